"""Follows values along the edges between blocks, and along those of the region-branch interface."""

from __future__ import annotations

from mypy_extensions import mypyc_attr

from tenbuf.ir.behaviour import inits
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.ir.region_branch import EACH, PARENT


def exits(op: Operation) -> list[Operation]:
    """The terminators that leave the op's regions."""
    return [end for region in op.regions for end in _region_exits(region)]


def _region_exits(region: Region) -> list[Operation]:
    ends = [block.last for block in region.blocks if not block.successors]
    return [end for end in ends if end is not None and not end.kind.is_dead_end]


def _regions(op: Operation, number: int) -> tuple[Region, ...]:
    return op.regions if number == EACH else op.regions[number : number + 1]


def successor_inputs(op: Operation) -> list[list[Value]]:
    """For each edge from a region op or a region's terminator: the values that its last operands become."""
    owner = op.parent if op.kind.is_terminator else op
    if owner is None or op.successors:
        return []
    found = []
    for source, target, group in owner.kind.flow:
        if owner is op and source == PARENT:
            count = len(op.span(group)) if group else 0
        elif owner is not op and source != PARENT and op.block and op.block.region in _regions(owner, source):
            count = len(op.operands)
            if owner.kind.flow.is_loop:  # Operands before these, such as a condition, are not passed on.
                count = len(inits(owner) if target == 0 or owner.kind.flow.is_for_like else owner.results)
        else:
            continue
        entries = [block.args for region in _regions(owner, target) for block in region.blocks[:1]]
        for values in [owner.results] if target == PARENT else entries:
            found.append(values[max(len(values) - count, 0) :])
    return found


def passed_on(op: Operation) -> list[tuple[int, Value]]:
    """Each operand position that control flow passes on, with a value that it becomes."""
    pairs: list[tuple[int, Value]] = []
    for number, block in enumerate(op.successors):
        pairs += zip(op.kind.successor_operands(op, number), block.args, strict=False)
    for values in successor_inputs(op):
        pairs += enumerate(values, len(op.operands) - len(values))
    return pairs


def carried_values(loop: Operation) -> list[Value]:
    """The arguments of a loop's first region that its inits become."""
    return loop.body.args[len(loop.body.args) - len(inits(loop)) :]


@mypyc_attr(allow_interpreted_subclasses=True)
class ValueFlow:
    """Answers for one value at a time, and remembers each op's and region's edges from the first question."""

    def __init__(self) -> None:
        self._incoming: dict[Value, list[Value]] = {}
        self._followed: set[Operation | Region] = set()
        self._outgoing: dict[Operation, dict[int, list[Value]]] = {}

    def incoming(self, value: Value) -> list[Value] | None:
        """The values that control flow may pass to a block argument or a result; None if it passes none."""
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
