"""Where the values that control flow chooses come from."""

from __future__ import annotations

from mypy_extensions import mypyc_attr

from tenbuf.ir.behaviour import Flow
from tenbuf.ir.graphs import predecessors
from tenbuf.ir.nodes import Block, Operation, Value


def exits(op: Operation) -> list[Operation]:
    """The terminators that leave the op's regions."""
    ends = [block.last for region in op.regions for block in region.blocks if not block.successors]
    return [end for end in ends if end is not None and not end.kind.is_dead_end]


@mypyc_attr(allow_interpreted_subclasses=True)
class Flows:
    """Remembers each region's edges from its first question on."""

    def __init__(self) -> None:
        self._predecessors: dict[Block, list[Block]] = {}

    def choices(self, value: Value) -> list[Value] | None:
        """The values that a block argument or a region op's result may be; None for any other value."""
        block = value.argument_of
        if block is not None and block.region is not None and block is not block.region.blocks[0]:
            return [branch.operands[at] for branch, at in self.passers(value)]
        op = value.op or value.block.parent
        flow = op.kind.flow
        if flow is None or flow is Flow.PARALLEL or (flow is Flow.BRANCH and value.op is None):
            return None
        if flow is Flow.BRANCH:
            return [terminator.operands[value.index] for terminator in exits(op)]
        if flow is Flow.WHILE and block is not op.body:
            return [op.body.terminator.operands[value.index + 1]]
        slot = value.index - len(op.results if value.op else op.body.args)
        return [op.operands[slot], op.regions[-1].blocks[0].terminator.operands[slot]]

    def passers(self, argument: Value) -> list[tuple[Operation, int]]:
        """The branch operands that become a block's argument."""
        block = argument.block
        if block not in self._predecessors:
            assert block.region is not None
            self._predecessors.update(predecessors(block.region.blocks))
        return [
            (branch, at)
            for branch in [source.terminator for source in dict.fromkeys(self._predecessors[block])]
            for number, successor in enumerate(branch.successors)
            if successor is block
            for at in branch.kind.successor_operands(branch, number)[argument.index : argument.index + 1]
        ]
