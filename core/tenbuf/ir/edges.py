"""Gives an edge between blocks a block of its own to put ops in, and takes it away if none came."""

from tenbuf.ir.builder import Builder
from tenbuf.ir.nodes import Block, Operation


def split_edge(builder: Builder, branch: Operation, successor: int) -> Block:
    """A new block that only jumps on, with the values that the edge passed."""
    assert branch.block is not None and branch.block.region is not None
    passed = [branch.operands[at] for at in branch.kind.successor_operands(branch, successor)]
    block = branch.block.region.append(Block())
    builder.before(branch).at_end(block)
    builder.context.service("jump")(builder, branch.successors[successor], passed)
    branch.kind.set_successor_operands(branch, successor, [])
    _retarget(branch, successor, block)
    return block


def rejoin_edges(splits: list[tuple[Operation, int]]) -> None:
    """Undo `split_edge` for each of these edges whose block still holds nothing but its jump."""
    emptied: set[Block] = set()
    for branch, successor in splits:
        block = branch.successors[successor]
        if branch.block is not None and block.first is block.last:
            jump = block.terminator
            branch.kind.set_successor_operands(branch, successor, jump.operands)
            _retarget(branch, successor, jump.successors[0])
            jump.erase()
            emptied.add(block)
    for region in {block.region for block in emptied}:
        assert region is not None
        region.blocks = [block for block in region.blocks if block not in emptied]


def _retarget(branch: Operation, successor: int, block: Block) -> None:
    branch.successors = (*branch.successors[:successor], block, *branch.successors[successor + 1 :])
