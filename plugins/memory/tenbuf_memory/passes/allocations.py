"""Moves the allocations and frees of any memref program."""

from __future__ import annotations

import math
from dataclasses import dataclass

from tenbuf.api import (
    Builder,
    Geometry,
    Module,
    Operation,
    Options,
    Run,
    byte_size,
    nearest_table,
    option,
)
from tenbuf.api.analysis import AliasAnalysis, CallGraph, is_deallocation
from tenbuf_memory.local_allocations import LocalAllocation, local_allocations
from tenbuf_memory.promotion import stack_scope
from tenbuf_memory.reuse.hoisting import Hoister, is_small
from tenbuf_memory.stack import cyclic_blocks
from tenbuf_memref.build import MANUAL_DEALLOCATION


@dataclass(frozen=True)
class Promotion:
    max_alloc_size_in_bytes: int = option(1024, "The largest static buffer to promote.")
    max_rank_of_allocated_memref: int = option(
        1, "The highest rank of a buffer whose sizes are memref.rank results."
    )


def _allocations(module: Module, root: Operation, *, only_freed: bool = False) -> list[LocalAllocation]:
    buffers = module.context.service("buffers")
    ops = [op for op in root.walk() if buffers.allocates(op) and MANUAL_DEALLOCATION not in op.attrs]
    if only_freed:
        ops = [op for op in ops if any(map(is_deallocation, op.result.users))]
    return local_allocations(AliasAnalysis(CallGraph(nearest_table(root))), ops)


def hoist_from_loops(module: Module, root: Operation, _: None) -> None:
    run = Run(module.scoped_to(root), Options())
    hoister = Hoister(run, Geometry(run))
    for allocation in _allocations(module, root):
        op: Operation | None = allocation.op if allocation.is_temporary else None
        while op and (loop := op.parent) and loop.kind.flow.is_loop and (op := hoister.hoist(op, loop)):
            for free in allocation.frees:
                assert loop.next is not None
                hoister.motion.move_before(free, loop.next)


def hoist_from_branches(module: Module, root: Operation, _: None) -> None:
    """A buffer that the program frees stays, since the paths that skip it now would then leak it."""
    cyclic, has_moved = cyclic_blocks(root), True
    while has_moved:
        has_moved = False
        for each in _allocations(module, root):
            op, block = each.op, each.op.result.block
            assert block.region is not None
            if (
                not (each.leaves(block) and each.is_freed_by_name and is_small(op))
                or each.frees
                or block in cyclic
            ):
                continue
            if block is not block.region.blocks[0]:
                op.move_before(block.region.blocks[0].terminator)
            elif block.parent.kind.flow.is_branch:
                op.move_before(block.parent)
            has_moved |= op.block is not block


def promote_to_stack(module: Module, root: Operation, limits: Promotion) -> None:
    for each in _allocations(module, root):
        if _fits_stack(each.op, limits) and (scope := stack_scope(each)) and not scope.is_repeated:
            each.op.kind = module.context.definition("memref.alloca")
            for free in each.frees:
                free.erase()


def _fits_stack(allocation: Operation, limits: Promotion) -> bool:
    type_ = allocation.result.type
    element = byte_size(type_.element)
    known = math.prod(size for size in type_.shape if size is not None)
    if type_.layout or not element or known * element > limits.max_alloc_size_in_bytes:
        return False
    are_ranks = all(size.op is not None and size.op.name == "memref.rank" for size in allocation.operands)
    return type_.is_static or (are_ranks and type_.rank <= limits.max_rank_of_allocated_memref)


def free_early(module: Module, root: Operation, _: None) -> None:
    for each in _allocations(module, root, only_freed=True):
        if each.is_temporary and (last_user := each.last_user) is not None:
            free = each.frees[0].detach()
            Builder(module.context).after(last_user).insert(free)
