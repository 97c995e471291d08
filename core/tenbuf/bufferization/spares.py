"""Double buffering: one spare, which swaps with a loop's carried buffer, for an allocation in each iteration.

scf.for ... iter_args(%a = ...) {
  %new = linalg.matmul ins(%a, %w) outs(%zeros)     // goes into the spare
  %kept = arith.select %c, %new, %a
  scf.yield %kept                                   // the buffer that is not kept is the next spare
}
"""

from __future__ import annotations

from tenbuf.analysis.motion_rules import SMALL
from tenbuf.bufferization.places import MAX_CHOICES, Buffer, Place, PlaceSet
from tenbuf.bufferization.plan import Move, Spare
from tenbuf.bufferization.sites import EMPTY
from tenbuf.ir.nodes import Block, Operation, Value
from tenbuf.ir.types import MemRefType, byte_size


def find_spare(
    types: dict[Value, MemRefType], old: Value, own: Place, place: Place, end: Operation, yielded: PlaceSet
) -> Spare | None:
    """The spare for the slot that has `old` in `own`, and gets `place`. `end` yields all of `yielded`."""
    places = [place]
    for each in places:
        if len(places) > MAX_CHOICES or each.extent != each.buffer.extent:
            return None
        if each.buffer.choices:
            places += each.buffer.choices
    new: list[Buffer] = []
    always_swaps = True
    for each in places:
        if each.buffer is own.buffer:
            always_swaps = False
        elif not each.buffer.choices and each.buffer not in new:
            new.append(each.buffer)
    places.append(own)
    for each in places:
        if any(other is not place for other in yielded.places.get(each.buffer, EMPTY)):
            return None  # Another slot may take one of the two buffers.
    blocks = [block for buffer in new if (block := _allocating_block(types, buffer, own.type))]
    if not new or len(blocks) < len(new):
        return None
    if blocks != [end.block] and not (_are_arms(blocks, end) and _is_worth_hoisting(blocks, own.type)):
        return None
    return Spare(tuple([buffer.allocated_by for buffer in new]), old, always_swaps)


def _allocating_block(types: dict[Value, MemRefType], buffer: Buffer, type_: MemRefType) -> Block | None:
    """The block that allocates the buffer, if that is an allocation of this type."""
    allocation = buffer.allocated_by
    if isinstance(allocation, Value) and types[allocation] is type_:
        return allocation.block
    if isinstance(allocation, Move) and allocation.type is type_:
        return allocation.op.block
    return None


def _are_arms(blocks: list[Block], end: Operation) -> bool:
    """Whether the blocks are different arms of one branch in the loop's body, so that at most one runs."""
    branch = blocks[0].parent
    return (
        branch.kind.flow.is_branch
        and branch.block is end.block
        and all(len(region.blocks) <= 1 for region in branch.regions)
        and all(block.parent is branch for block in blocks)
        and len(set(blocks)) == len(blocks)
    )


def _is_worth_hoisting(arms: list[Block], type_: MemRefType) -> bool:
    """Whether every arm of the branch allocates, or else little is allocated in vain if none does."""
    size = byte_size(type_)
    return len(arms) == len(arms[0].parent.regions) or (size is not None and size <= SMALL)
