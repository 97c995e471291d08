"""Gives an edge between blocks a block of its own to put ops in, and takes it away if none came."""

from collections.abc import Iterable, Mapping, Sequence

from tenbuf.ir.builder import Builder
from tenbuf.ir.nodes import Block, Operation, Value

Splits = dict[Operation, list[int]]  # for each branch, the numbers of some successors


def passed_values(branch: Operation, successor: int) -> list[Value]:
    """The operands that become a successor's arguments."""
    return [branch.operands[at] for at in branch.kind.successor_operands(branch, successor)]


def split_edges(builder: Builder, splits: Splits) -> None:
    """Lead each edge through a new block that only jumps on, with the values that the edge passed."""
    for branch, successors in splits.items():
        assert branch.block is not None and branch.block.region is not None
        blocks = {successor: branch.block.region.append(Block()) for successor in successors}
        for successor, block in blocks.items():
            builder.before(branch).at_end(block)
            builder.context.service("jump")(
                builder, branch.successors[successor], passed_values(branch, successor)
            )
        _retarget(branch, blocks, {successor: [] for successor in blocks})


def rejoin_edges(splits: Splits) -> None:
    """Undo `split_edges` for each edge whose block still holds nothing but its jump."""
    emptied: set[Block] = set()
    for branch, successors in splits.items():
        jumps = _bare_jumps(branch, successors) if branch.block is not None else {}
        emptied.update([branch.successors[successor] for successor in jumps])
        targets = {successor: jump.successors[0] for successor, jump in jumps.items()}
        _retarget(branch, targets, {successor: jump.operands for successor, jump in jumps.items()})
        for jump in jumps.values():
            jump.erase()
    for region in {block.region for block in emptied}:
        assert region is not None
        region.blocks = [block for block in region.blocks if block not in emptied]


def _bare_jumps(branch: Operation, successors: Iterable[int]) -> dict[int, Operation]:
    blocks = {successor: branch.successors[successor] for successor in successors}
    return {successor: block.terminator for successor, block in blocks.items() if block.first is block.last}


def _retarget(branch: Operation, blocks: Mapping[int, Block], passed: Mapping[int, Sequence[Value]]) -> None:
    if blocks:
        branch.kind.set_successor_operands(branch, passed)
        branch.successors = tuple([blocks.get(at, block) for at, block in enumerate(branch.successors)])
