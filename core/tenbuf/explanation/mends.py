"""Changes to the input that may remove a copy. A reason proposes one, and a trial must confirm it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tenbuf.bufferization.reasons import Cause, Reason
from tenbuf.explanation.costs import Costs
from tenbuf.explanation.model import Mend
from tenbuf.explanation.names import function_name, name_of
from tenbuf.explanation.sizes import Sizes, typical
from tenbuf.explanation.trials import Edit, Trials
from tenbuf.interpreter.functions import marked_writable
from tenbuf.ir.behaviour import inits
from tenbuf.ir.nodes import Operation
from tenbuf.ir.symbols import Symbols, enclosing_scope, is_private, symbol_name

TOGETHER = " (tried together with the other mends)"

# Identifies a copy across trials, whatever its cause: the offset of the op in the text, and its operand.
Site = tuple[int, int | None] | None


class Change(NamedTuple):
    """`mend` concerns this op of the input."""

    mend: Mend
    op: Operation


def find_mends(costs: Costs, trials: Trials) -> dict[Operation, tuple[Mend, ...]]:
    """The mends for each copy of the output."""
    heap, reasons = costs.heap, costs.heap.run.reasons
    copies = [event.op for _, event in heap.events() if event.kind == "copy" and event.op in reasons]
    copies = [op for op in copies if reasons[op].cause is not Cause.INSERTED]
    if not copies:
        return {}
    proposer, proposed = _Proposer(trials.ops), dict[Change, list[Operation]]()
    for op in copies:
        for change in proposer.changes(reasons[op]):
            proposed.setdefault(change, []).append(op)
    if not proposed:
        return {}
    is_separate = len(proposed) <= max(1, trials.affordable)
    remark = "" if is_separate else TOGETHER
    before, found = _copying(costs), dict[Operation, tuple[Mend, ...]]()
    for changes in [[each] for each in proposed] if is_separate else [list(proposed)]:
        after = _try(changes, trials)
        if after is None or after.total() >= before.total():
            continue
        for change in changes:
            mend = replace(change.mend, message=change.mend.message + remark)
            gone = [op for op in proposed[change] if not after[_site(reasons[op])]]
            found.update({op: (*found.get(op, ()), mend) for op in gone})
    return found


def _site(reason: Reason | None) -> Site:
    return (reason.written.offset, reason.operand) if reason and reason.written else None


def _copying(costs: Costs) -> Counter[Site]:
    """Roughly the bytes copied at each site, and never 0 where there is a copy."""
    found: Counter[Site] = Counter()
    for scope, event in costs.heap.events():
        if event.kind == "copy":
            cost = costs.of(scope, event.op, costs.sizes.of_event(event))
            found[_site(costs.heap.run.reasons.get(event.op))] += 1 + typical(cost)
    return found


def _try(changes: list[Change], trials: Trials) -> Counter[Site] | None:
    after = trials.run([Edit(mend.kind, op, mend.argument) for mend, op in changes])
    return None if after is None else _copying(Costs(after, Sizes(after, {})))


class _Proposer:
    def __init__(self, ops: list[Operation]) -> None:
        self.symbols = Symbols()
        self.at = {op.location.offset: op for op in reversed(ops) if op.location}
        self._read_only: dict[Operation, set[int]] = {}  # the arguments that each function marks so

    def changes(self, reason: Reason) -> Iterator[Change]:
        writer = self.at.get(reason.written.offset) if reason.written else None
        if writer is None:
            return
        function, slot = enclosing_scope(writer), reason.operand
        if reason.argument is not None and function.kind.is_function:
            yield self._donate(function, reason.argument)
        callee = self.symbols.called_by(writer)
        if callee and not callee.regions[0].blocks and slot is not None and reason.cause is not Cause.LAYOUT:
            mark = callee.kind.marks.access
            message = (
                f'if {function_name(callee)} only reads its argument {slot}, mark that {{{mark} = "read"}}'
            )
            yield Change(
                Mend("declare-read-only", message, symbol_name(callee) or "", slot, callee.location), callee
            )
        if writer.kind.flow.is_for_like and reason.read and reason.cause in (Cause.STILL_READ, Cause.OVERLAP):
            reader = self.at.get(reason.read.offset)
            if slot is not None and slot in inits(writer) and reader and reader.is_within(writer):
                yield self._slice_carried(writer, slot)

    def _donate(self, function: Operation, at: int) -> Change:
        argument = function.body.args[at]
        if function not in self._read_only:
            self._read_only[function] = marked_writable(function, False)
        is_fixed = is_private(function) or at in self._read_only[function]
        mark = function.kind.marks.writable
        flag = "" if is_fixed else f", or pass --donate {at}"
        message = f"if the caller can spare {name_of(argument)}, donate it: mark it {{{mark} = true}}{flag}"
        return Change(Mend("donate", message, symbol_name(function) or "", at, argument.location), function)

    def _slice_carried(self, loop: Operation, slot: int) -> Change:
        init, carried = name_of(loop.operands[slot]), loop.body.args[slot - len(loop.operands)]
        message = (
            f"if no round reads what an earlier one wrote, use the loop's own {name_of(carried)} "
            f"instead of {init} within it"
        )
        function, number = symbol_name(enclosing_scope(loop)) or "", slot - inits(loop).start
        return Change(Mend("slice-carried", message, function, number, carried.location), loop)
