"""The live-range analysis: when a buffer is in use, by any value that `aliases` leads to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mypy_extensions import mypyc_attr

from tenbuf.analysis.aliases import AliasAnalysis
from tenbuf.analysis.reach import Node, Role, UseEffect
from tenbuf.ir.graphs import components
from tenbuf.ir.nodes import Block, Operation, Region, Value


class Cycle(NamedTuple):
    """Positions that repeat, and the values that pass from one iteration to the next."""

    positions: range
    carried: Sequence[Value]


def hull(ranges: Sequence[range]) -> range:
    return range(min([each.start for each in ranges]), max([each.stop for each in ranges]))


@mypyc_attr(allow_interpreted_subclasses=True)
class LiveRanges:
    """For one function, as it is now. A position is an index into `ops`, and a live range is one interval.

    Control only goes back to an earlier position within a loop, or within one of `cycles` of blocks. So a
    value that is used in a loop, but defined outside it, is live throughout the loop.
    """

    def __init__(self, aliases: AliasAnalysis, scope: Operation) -> None:
        self.aliases, self.scope = aliases, scope
        self.ops: list[Operation] = []  # without unreachable blocks, and functions and modules in `scope`
        self.spans: dict[Operation | Block, range] = {}  # with all that is nested in each
        self.cycles: list[Cycle] = []  # inner ones first
        self.cycle_of: dict[Block, range] = {}  # for a block that edges lead back to
        self._ranges: dict[Node, range] = {}
        self._waits: list[Operation] | None = None
        self._number(scope.regions[0])

    def of(self, value: Value, role: Role = Role.POINTER) -> range:
        """From the first definition to the last use of the value and of all that it leads to."""
        return self.aliases.fold((value, role), self._ranges, self._own_range, hull)

    def between(self, value: Value, users: Sequence[Operation]) -> range:
        """From the value's definition to the last of these ops."""
        home = value.block
        if home not in self.spans:
            return range(0)
        # An argument is defined on the way into its block, ahead of the first op.
        start = self.spans[value.op].start if value.op else self.spans[home].start - 1
        return hull(
            [range(start, start + 1), *[self.seen_from(home, op) for op in users if op in self.spans]]
        )

    def seen_from(self, home: Block, op: Operation) -> range:
        """The op's positions, or those of the outermost loop around it that `home` is not in."""
        found = self.spans[op]
        while (block := op.block) is not home and block is not None:
            found = self.cycle_of.get(block, found)
            op = block.parent
            if op is self.scope or block.region is home.region:
                break
            if not op.kind.flow.is_branch:
                found = self.spans[op]
        return found

    def op_at(self, position: int, block: Block) -> Operation | None:
        """The op of `block` that is, or holds, the op at a position."""
        return self.ops[position].ancestor_in(block)

    def last_wait_after(self, op: Operation) -> range | None:
        """The positions of the last op that may wait for a task that `op` starts, if any op may.

        Another op of the same name and attributes is taken to start a task too, and not to wait for one.
        """
        first = self.seen_from(self.scope.body, op).start
        if self._waits is None:
            self._waits = self._find_waits()
        for wait in self._waits:
            if self.spans[wait].start < first:
                break
            if not (_are_alike(wait, op) or wait.is_within(op) or self._is_in_other_task(wait, op)):
                assert wait.block is not None
                is_certain = self.spans[wait].start > self.spans[op].start and op.ancestor_in(wait.block)
                outermost = hull([self.seen_from(self.scope.body, each) for each in (op, wait)])
                return self.spans[wait] if is_certain else range(self.spans[op].start, outermost.stop)
        return None

    def _is_in_other_task(self, wait: Operation, op: Operation) -> bool:
        """Whether the wait is in a task that `op` is not in. Control goes on without it."""
        return any(
            not task.kind.is_unknown and not op.is_within(task)
            for task in self.aliases.tasks_around(wait.block)
        )

    def _find_waits(self) -> list[Operation]:
        """Latest first. Of ops that are alike, and follow one another here, the last stands for all."""
        found: list[Operation] = []
        for op in reversed(self.ops):
            is_covered = found and _are_alike(op, found[-1]) and not self._is_in_other_task(found[-1], op)
            if not is_covered and self.aliases.may_wait(op):
                found.append(op)
        return found

    def _own_range(self, node: Node, effect: UseEffect) -> range:
        return self.between(node[0], effect.ends)

    def _number(self, region: Region) -> None:
        is_plain = len(region.blocks) == 1 and not region.blocks[0].successors
        groups = (
            [region.blocks] if is_plain else components(region.blocks[:1], lambda block: block.successors)
        )
        for blocks in reversed(list(groups)):
            start = len(self.ops)
            for block in blocks:
                self._number_block(block)
            if len(blocks) > 1 or blocks[0] in blocks[0].successors:
                self.cycle_of.update(dict.fromkeys(blocks, range(start, len(self.ops))))
                carried = [argument for block in blocks for argument in block.args]
                self.cycles.append(Cycle(range(start, len(self.ops)), carried))

    def _number_block(self, block: Block) -> None:
        first = len(self.ops)
        for op in block.ops():
            if op.kind.is_function or op.kind.is_symbol_table:
                continue
            start = len(self.ops)
            self.ops.append(op)
            for region in op.regions:
                self._number(region)
            self.spans[op] = range(start, len(self.ops))
            if op.kind.flow.is_loop:
                self.cycles.append(Cycle(self.spans[op], op.body.args))
        self.spans[block] = range(first, len(self.ops))


def _are_alike(first: Operation, second: Operation) -> bool:
    return first.kind is second.kind and first.attrs == second.attrs and not first.kind.is_indirect_call
