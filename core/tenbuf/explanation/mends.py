"""Changes to the input that may remove a copy. A reason proposes one, and a trial must confirm it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from tenbuf.bufferization.pipeline import bufferize_in_place
from tenbuf.bufferization.reasons import Cause, Reason
from tenbuf.errors import TenbufError
from tenbuf.explanation.costs import Costs
from tenbuf.explanation.heap_usage import HeapUsage
from tenbuf.explanation.model import Mend
from tenbuf.explanation.names import function_name, name_of
from tenbuf.explanation.sizes import Sizes, typical
from tenbuf.interpreter.functions import marked_writable
from tenbuf.ir.attributes import TRUE, ArrayAttr, Attribute, DictAttr, StringAttr
from tenbuf.ir.behaviour import inits
from tenbuf.ir.nodes import Operation
from tenbuf.ir.symbols import Symbols, enclosing_scope, is_private, symbol_name
from tenbuf.module import Module

TRIAL_BUDGET = 20_000  # ops to bufferize in separate trials; past that, all mends share one
TOGETHER = " (tried together with the other mends)"

# Identifies a copy across trials, whatever its cause: the offset of the op in the text, and its operand.
Site = tuple[int, int | None] | None


class Change(NamedTuple):
    """`mend` concerns the op at `position` in a walk of the input."""

    mend: Mend
    position: int


def find_mends(costs: Costs, read_input: Callable[[], Module]) -> dict[Operation, tuple[Mend, ...]]:
    """The mends for each copy of the output. `read_input` gives a fresh copy of the input."""
    heap, reasons = costs.heap, costs.heap.run.reasons
    copies = [event.op for _, event in heap.events() if event.kind == "copy" and event.op in reasons]
    copies = [op for op in copies if reasons[op].cause is not Cause.INSERTED]
    if not copies:
        return {}
    proposer, proposed = _Proposer(read_input()), dict[Change, list[Operation]]()
    for op in copies:
        for change in proposer.changes(reasons[op]):
            proposed.setdefault(change, []).append(op)
    is_separate = len(proposed) <= 1 or len(proposed) * len(proposer.ops) <= TRIAL_BUDGET
    remark = "" if is_separate else TOGETHER
    before, found = _copying(costs), dict[Operation, tuple[Mend, ...]]()
    for changes in [[each] for each in proposed] if is_separate else [list(proposed)]:
        after = _try(changes, read_input(), heap)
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


def _try(changes: list[Change], module: Module, heap: HeapUsage) -> Counter[Site] | None:
    ops, marks = module.op.walk(), dict[Operation, list[tuple[int, str, Attribute]]]()
    for mend, position in changes:
        op = ops[position]
        if mend.kind == "donate":
            marks.setdefault(op, []).append((mend.argument, op.kind.marks.writable, TRUE))
        elif mend.kind == "declare-read-only":
            marks.setdefault(op, []).append((mend.argument, op.kind.marks.access, StringAttr("read")))
        else:
            slot = inits(op)[mend.argument]
            for user, at in op.operands[slot].uses():
                if user is not op and user.is_within(op):
                    user.set_operand(at, op.body.args[slot - len(op.operands)])
    for function, own in marks.items():
        mark_arguments(function, own)
    try:
        after = HeapUsage(bufferize_in_place(module, heap.run.options))
    except TenbufError:
        return None
    return _copying(Costs(after, Sizes(after, {})))


def mark_arguments(function: Operation, marks: list[tuple[int, str, Attribute]]) -> None:
    unmarked = ArrayAttr([DictAttr(())] * len(function.attrs["function_type"].inputs))
    slots = list(function.attrs.get("arg_attrs", unmarked).items)
    for at, name, value in marks:
        slots[at] = DictAttr.of({**slots[at].as_dict(), name: value})
    function.attrs["arg_attrs"] = ArrayAttr(slots)


class _Proposer:
    def __init__(self, module: Module) -> None:
        self.ops, self.symbols = module.op.walk(), Symbols()
        self.positions = {op: position for position, op in enumerate(self.ops)}
        self.at = {op.location.offset: op for op in reversed(self.ops) if op.location}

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
            yield self._change(
                callee, Mend("declare-read-only", message, symbol_name(callee) or "", slot, callee.location)
            )
        if writer.kind.flow.is_for_like and reason.read and reason.cause in (Cause.STILL_READ, Cause.OVERLAP):
            reader = self.at.get(reason.read.offset)
            if slot is not None and slot in inits(writer) and reader and reader.is_within(writer):
                yield self._slice_carried(writer, slot)

    def _change(self, op: Operation, mend: Mend) -> Change:
        return Change(mend, self.positions[op])

    def _donate(self, function: Operation, at: int) -> Change:
        argument = function.body.args[at]
        is_fixed = is_private(function) or at in marked_writable(function, False)
        mark = function.kind.marks.writable
        flag = "" if is_fixed else f", or pass --donate {at}"
        message = f"if the caller can spare {name_of(argument)}, donate it: mark it {{{mark} = true}}{flag}"
        return self._change(
            function, Mend("donate", message, symbol_name(function) or "", at, argument.location)
        )

    def _slice_carried(self, loop: Operation, slot: int) -> Change:
        init, carried = name_of(loop.operands[slot]), loop.body.args[slot - len(loop.operands)]
        message = (
            f"if no round reads what an earlier one wrote, use the loop's own {name_of(carried)} "
            f"instead of {init} within it"
        )
        function, number = symbol_name(enclosing_scope(loop)) or "", slot - inits(loop).start
        return self._change(loop, Mend("slice-carried", message, function, number, carried.location))
