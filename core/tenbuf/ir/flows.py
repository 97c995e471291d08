"""Where the values that control flow chooses come from."""

from __future__ import annotations

from mypy_extensions import mypyc_attr

from tenbuf.ir.behaviour import Flow
from tenbuf.ir.nodes import Block, Operation, Value


def exits(op: Operation) -> list[Operation]:
    """The terminators that leave the op's regions."""
    ends = [block.last for region in op.regions for block in region.blocks if not block.successors]
    return [end for end in ends if end is not None and not end.kind.is_dead_end]


@mypyc_attr(allow_interpreted_subclasses=True)
class Flows:
    """Remembers each region's edges from its first question on."""

    def __init__(self) -> None:
        self._edges: dict[Block, list[tuple[Operation, int]]] = {}  # branches and successor numbers

    def choices(self, value: Value) -> list[Value] | None:
        """The values that a block argument or a region op's result may be; None for any other value."""
        block = value.argument_of
        if block is not None and block.region is not None and block is not block.region.blocks[0]:
            return self._passed_to(block, value.index)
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

    def _passed_to(self, block: Block, at: int) -> list[Value]:
        if block not in self._edges:
            assert block.region is not None
            self._edges.update({each: [] for each in block.region.blocks})
            for source in block.region.blocks:
                for number, successor in enumerate(source.successors):
                    self._edges[successor].append((source.terminator, number))
        return [
            branch.operands[slot]
            for branch, number in self._edges[block]
            for slot in branch.kind.successor_operands(branch, number)[at : at + 1]
        ]
