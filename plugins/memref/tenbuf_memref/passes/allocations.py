"""Moves the allocations and frees of any memref program."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from tenbuf.api import (
    Block,
    Builder,
    Module,
    Operation,
    Options,
    Order,
    Run,
    blocks_in_cycles,
    byte_size,
    option,
)

from tenbuf_memref.passes.reach import Reach
from tenbuf_memref.reuse import Reuser


@dataclass(frozen=True)
class Promotion:
    max_alloc_size_in_bytes: int = option(1024, "The largest static buffer to promote.")
    max_rank_of_allocated_memref: int = option(
        1, "The highest rank of a buffer whose sizes are memref.rank results."
    )


def _allocations(module: Module, root: Operation) -> Iterator[tuple[Operation, Reach]]:
    """Those that can be followed to their end."""
    for op in root.walk():
        if op.name == "memref.alloc" and not (reach := Reach(op.result, module.symbols)).escapes:
            yield op, reach


def _cyclic_blocks(root: Operation) -> set[Block]:
    graphs = (region.blocks for op in root.walk() for region in op.regions if len(region.blocks) > 1)
    return {block for blocks in graphs for block in blocks_in_cycles(blocks)}


def hoist_from_loops(module: Module, root: Operation, _: None) -> None:
    reuser, builder = Reuser(Run(module.scoped_to(root), Options())), Builder(module.context)
    for op, reach in _allocations(module, root):
        while reach.is_temporary and (loop := op.parent) and loop.kind.flow.is_loop:
            if not reuser.lift_sizes(op, loop):
                break
            op.move_before(loop)
            for free in reach.frees:
                builder.after(loop).insert(free.detach())


def hoist_from_branches(module: Module, root: Operation, _: None) -> None:
    """A buffer that the program frees stays, since the paths that skip it now would then leak it."""
    cyclic = _cyclic_blocks(root)
    for op, reach in _allocations(module, root):
        while reach.leaves_block and not (reach.frees or op.operands or op.block in cyclic):
            block = op.result.block
            assert block.region is not None
            if block is not block.region.blocks[0]:
                op.move_before(block.region.blocks[0].terminator)
            elif block.parent.kind.flow.is_branch:
                op.move_before(block.parent)
            else:
                break
            reach = Reach(op.result, module.symbols)


def promote_to_stack(module: Module, root: Operation, limits: Promotion) -> None:
    cyclic = _cyclic_blocks(root)
    for op, reach in _allocations(module, root):
        if reach.is_freed_by_name and _is_small(op, limits) and _stack_will_do(op, reach, cyclic):
            op.kind = module.context.definition("memref.alloca")
            for free in reach.frees:
                free.erase()


def _is_small(allocation: Operation, limits: Promotion) -> bool:
    type_ = allocation.result.type
    element = byte_size(type_.element)
    known = math.prod(size for size in type_.shape if size is not None)
    if type_.layout or not element or known * element > limits.max_alloc_size_in_bytes:
        return False
    are_ranks = all(size.op is not None and size.op.name == "memref.rank" for size in allocation.operands)
    return type_.is_static or (are_ranks and type_.rank <= limits.max_rank_of_allocated_memref)


def _stack_will_do(op: Operation, reach: Reach, cyclic: set[Block]) -> bool:
    """The stack must neither grow round a loop, nor be cut back while the buffer is in use."""
    while (parent := op.parent) is not None and op.block not in cyclic:
        if parent.kind.is_function:
            return True
        if parent.name == "memref.alloca_scope":
            return not reach.leaves_block
        if not parent.kind.flow.is_branch:
            break
        op = parent
    return False


def free_early(module: Module, root: Operation, _: None) -> None:
    order = Order()
    for op, reach in _allocations(module, root):
        if not (reach.frees and reach.is_temporary):
            continue
        last, (free,) = op, reach.frees
        for user in reach.users:
            if (sibling := user.ancestor_in(op.result.block)) and order.precedes(last, sibling):
                last = sibling
        if last.next is not None and last.next is not free:
            order.move_before(free, last.next)
