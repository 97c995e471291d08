"""Follows values along the edges between blocks, and along those of the region-branch interface."""

from __future__ import annotations

from collections.abc import Sequence
from typing import final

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


def edges_from(op: Operation) -> list[tuple[Sequence[int], list[Value]]]:
    """For each edge from the op: the positions of the operands that it passes, and what those become."""
    edges: list[tuple[Sequence[int], list[Value]]] = []
    for number, block in enumerate(op.successors):
        if block.args:
            edges.append((op.kind.successor_operands(op, number), block.args))
    for values in successor_inputs(op):
        if values:
            edges.append((range(len(op.operands) - len(values), len(op.operands)), values))
    return edges


def passed_on(op: Operation) -> list[tuple[int, Value]]:
    """Each operand position that control flow passes on, with a value that it becomes."""
    return [pair for slots, receivers in edges_from(op) for pair in zip(slots, receivers, strict=False)]


def carried_values(loop: Operation) -> list[Value]:
    """The arguments of a loop's first region that its inits become."""
    return last_values(loop.body.args, len(inits(loop)))


@final
class _Edge:
    def __init__(self, passed: list[Value], receivers: list[Value]) -> None:
        self.passed, self.receivers = passed, receivers

    def passed_to(self, value: Value) -> Value | None:
        receivers, at = self.receivers, value.index - self.receivers[0].index
        if not (0 <= at < len(receivers) and receivers[at] is value):  # Others may have been dropped since.
            at = receivers.index(value) if value in receivers else len(receivers)
        return self.passed[at] if at < min(len(self.passed), len(receivers)) else None


@mypyc_attr(allow_interpreted_subclasses=True)
class ValueFlow:
    """Answers for one value at a time, and remembers each op's and region's edges from the first question."""

    def __init__(self) -> None:
        self._edges: dict[Operation | Block, list[_Edge]] = {}  # to an op's results or a block's arguments
        self._followed: set[Operation | Region] = set()
        self._outgoing: dict[Operation, dict[int, list[Value]]] = {}

    def incoming(self, value: Value) -> list[Value] | None:
        """The values that control flow may pass to a block argument or a result; None if it passes none."""
        block = value.argument_of
        if block is not None and block.region is not None and block is not block.region.blocks[0]:
            if block.region not in self._followed:
                self._follow(block.region, _branches(block.region.blocks))
        elif not (op := value.op or value.block.parent).kind.flow:
            return None
        elif op not in self._followed:
            self._follow(op, [op, *exits(op)])
        edges = self._edges.get(value.op or value.block, [])
        return [passed for edge in edges if (passed := edge.passed_to(value)) is not None] or None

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
            for slots, receivers in edges_from(sender):
                if slots:
                    edge = _Edge([sender.operands[slot] for slot in slots], receivers)
                    self._edges.setdefault(receivers[0].op or receivers[0].block, []).append(edge)


def _branches(blocks: list[Block]) -> list[Operation]:
    return [block.terminator for block in blocks if block.successors]
