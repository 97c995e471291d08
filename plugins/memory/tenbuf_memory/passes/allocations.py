"""Moves the allocations and frees of any memref program."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from tenbuf.api import (
    Block,
    Builder,
    Geometry,
    Module,
    Operation,
    Options,
    Run,
    byte_size,
    enclosing_scope,
    nearest_table,
    option,
)
from tenbuf.api.analysis import AliasAnalysis, CallGraph, Fate, LiveRanges, Role, hull, is_deallocation
from tenbuf_memory.reuse.hoisting import Hoister, is_small
from tenbuf_memory.stack import cyclic_blocks
from tenbuf_memref.build import MANUAL_DEALLOCATION


@dataclass(frozen=True)
class Promotion:
    max_alloc_size_in_bytes: int = option(1024, "The largest static buffer to promote.")
    max_rank_of_allocated_memref: int = option(
        1, "The highest rank of a buffer whose sizes are memref.rank results."
    )


class _Allocation(NamedTuple):
    """A `memref.alloc` whose memory is done with when its function returns."""

    op: Operation
    frees: list[Operation]
    is_freed_by_name: bool  # each free, if there is any, is a plain one of the buffer itself
    leaves_block: bool
    last_user: Operation | None  # in its own block, apart from the frees

    @property
    def is_temporary(self) -> bool:
        """Whether it is done with when its block ends, and is freed there or nowhere."""
        is_confined = self.is_freed_by_name and not self.leaves_block
        return is_confined and [op.block for op in self.frees] in ([], [self.op.block])


def _allocations(module: Module, root: Operation) -> list[_Allocation]:
    """Those that can be followed to their end, as they are before any moves."""
    aliases, ranges, found = AliasAnalysis(CallGraph(nearest_table(root))), dict[Operation, LiveRanges](), []
    buffers = module.context.service("buffers")
    for op in root.walk():
        if not buffers.allocates(op) or MANUAL_DEALLOCATION in op.attrs:
            continue
        reach, scope = aliases.reach(op.result), enclosing_scope(op)
        if not reach.escapes and not reach.fate & (Fate.IN_FLIGHT | Fate.UNKNOWN_USE):
            if scope not in ranges:
                ranges[scope] = LiveRanges(aliases, scope)
            found += [_follow(op, ranges[scope])] if op in ranges[scope].spans else []
    return found


def _follow(op: Operation, ranges: LiveRanges) -> _Allocation:
    buffer, aliases = op.result, ranges.aliases
    frees = list(filter(is_deallocation, buffer.users))
    effect = aliases.effect_of_uses([use for use in buffer.uses() if use[0] not in frees], Role.POINTER)
    live = hull([ranges.between(buffer, effect.ends), *[ranges.of(*node) for node in effect.onward]])
    own = ranges.spans[buffer.block]
    leaves_block = live.start < own.start or live.stop >= own.stop
    is_freed_by_name = Fate.FREED not in aliases.reach_beyond(effect).fate
    return _Allocation(op, frees, is_freed_by_name, leaves_block, ranges.op_at(live.stop - 1, buffer.block))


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
        for op, frees, is_freed_by_name, leaves_block, _last in _allocations(module, root):
            block = op.result.block
            assert block.region is not None
            if not (leaves_block and is_freed_by_name and is_small(op)) or frees or block in cyclic:
                continue
            if block is not block.region.blocks[0]:
                op.move_before(block.region.blocks[0].terminator)
            elif block.parent.kind.flow.is_branch:
                op.move_before(block.parent)
            has_moved |= op.block is not block


def promote_to_stack(module: Module, root: Operation, limits: Promotion) -> None:
    cyclic = cyclic_blocks(root)
    for each in _allocations(module, root):
        if each.is_freed_by_name and _fits_stack(each.op, limits) and _stack_will_do(each, cyclic):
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


def _stack_will_do(allocation: _Allocation, cyclic: set[Block]) -> bool:
    """The stack must neither grow round a loop, nor be cut back while the buffer is in use."""
    op = allocation.op
    while (parent := op.parent) is not None and op.block not in cyclic:
        if parent.kind.is_function:
            return True
        if parent.name == "memref.alloca_scope":
            return not allocation.leaves_block
        if not parent.kind.flow.is_branch:
            break
        op = parent
    return False


def free_early(module: Module, root: Operation, _: None) -> None:
    for each in _allocations(module, root):
        if each.frees and each.is_temporary and each.last_user is not None:
            free = each.frees[0].detach()
            Builder(module.context).after(each.last_user).insert(free)
