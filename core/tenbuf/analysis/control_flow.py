"""Follows values along the edges between blocks, and along those of the region-branch interface."""

from __future__ import annotations

from mypy_extensions import mypyc_attr

from tenbuf.ir.behaviour import inits
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.ir.region_branch import EACH, PARENT


def exits(op: Operation) -> list[Operation]:
    """The terminators that leave the op's regions."""
    found = []
    for region in op.regions:
        for block in region.blocks:
            end = block.last
            if end is not None and not end.successors and not end.kind.is_dead_end:
                found.append(end)
    return found


def successor_inputs(op: Operation) -> list[list[Value]]:
    """For each edge from a region op or a region's terminator: the values that its last operands become."""
    owner = None if op.successors else op.parent if op.kind.is_terminator else op
    found: list[list[Value]] = []
    if owner is None:
        return found
    flow = owner.kind.flow
    for source, target, group in flow:
        if owner is op and source == PARENT:
            count = len(op.span(group)) if group else 0
        elif owner is not op and (source == EACH or (source != PARENT and _is_in(op, owner, source))):
            count = len(op.operands)
            if flow.is_loop:  # Operands before these, such as a condition, are not passed on.
                count = len(inits(owner) if target == 0 or flow.is_for_like else owner.results)
        else:
            continue
        if target == PARENT:
            found.append(last_values(owner.results, count))
            continue
        for number, region in enumerate(owner.regions):
            if region.blocks and target in (EACH, number):
                found.append(last_values(region.blocks[0].args, count))
    return found


def _is_in(op: Operation, owner: Operation, region: int) -> bool:
    return op.block is not None and region < len(owner.regions) and op.block.region is owner.regions[region]


def last_values(values: list[Value], count: int) -> list[Value]:
    """The last so many. An edge passes its last operands to the last arguments or results."""
    return [values[at] for at in range(max(len(values) - count, 0), len(values))]


def passed_on(op: Operation) -> list[tuple[int, Value]]:
    """Each operand position that control flow passes on, with a value that it becomes."""
    pairs: list[tuple[int, Value]] = []
    for number, block in enumerate(op.successors):
        if block.args:
            pairs += zip(op.kind.successor_operands(op, number), block.args, strict=False)
    for values in successor_inputs(op):
        for at, value in enumerate(values):
            pairs.append((len(op.operands) - len(values) + at, value))
    return pairs


def carried_values(loop: Operation) -> list[Value]:
    """The arguments of a loop's first region that its inits become."""
    return last_values(loop.body.args, len(inits(loop)))


@mypyc_attr(allow_interpreted_subclasses=True)
class ValueFlow:
    """Answers for one value at a time, and remembers each op's and region's edges from the first question."""

    def __init__(self) -> None:
        self._incoming: dict[Value, list[Value]] = {}
        self._followed: set[Operation | Region] = set()
        self._outgoing: dict[Operation, dict[int, list[Value]]] = {}

    def incoming(self, value: Value) -> list[Value] | None:
        """The values that control flow may pass to a block argument or a result; None if it passes none."""
        known = self._incoming.get(value)
        if known is not None:
            return known
        block = value.argument_of
        if block is not None and block.region is not None and block is not block.region.blocks[0]:
            if block.region not in self._followed:
                self._follow(block.region, _branches(block.region.blocks))
        elif (op := value.op or value.block.parent).kind.flow and op not in self._followed:
            self._follow(op, [op, *exits(op)])
        return self._incoming.get(value)

    def outgoing(self, op: Operation, slot: int) -> list[Value]:
        """The block arguments and results that an operand may become."""
        if not (op.kind.flow or op.kind.is_terminator or op.successors):
            return []
        if op not in self._outgoing:
            self._outgoing[op] = {}
            for at, receiver in passed_on(op):
                self._outgoing[op].setdefault(at, []).append(receiver)
        return self._outgoing[op].get(slot, [])

    def _follow(self, owner: Operation | Region, senders: list[Operation]) -> None:
        self._followed.add(owner)
        for sender in senders:
            for slot, receiver in passed_on(sender):
                self._incoming.setdefault(receiver, []).append(sender.operands[slot])


def _branches(blocks: list[Block]) -> list[Operation]:
    return [block.terminator for block in blocks if block.successors]
