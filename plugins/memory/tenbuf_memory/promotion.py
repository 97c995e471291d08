"""Puts a function's small temporaries on the stack, at offsets in one frame.

func.func @f() {                    func.func @f() {
  scf.for ... {                       %frame = memref.alloca()
    %t = memref.alloc()               scf.for ... {
    ...                                 %t = memref.view %frame[0][]
"""

from __future__ import annotations

from typing import NamedTuple

from tenbuf.api import I8, Block, IntegerAttr, MemRefType, Operation, Run, byte_size
from tenbuf.api.analysis import analyze_aliases, share_constants
from tenbuf_memory.arena.packing import (
    Item,
    alignment_of,
    carve,
    is_addressable,
    is_plain_allocation,
    own_allocations,
    pack_within,
)
from tenbuf_memory.local_allocations import LocalAllocation, local_allocations


class StackScope(NamedTuple):
    op: Operation  # the function, or the `memref.alloca_scope`, whose end cuts the stack back
    is_repeated: bool  # the allocation is in a loop within it, where an alloca would grow the stack


def stack_scope(allocation: LocalAllocation) -> StackScope | None:
    """The scope in which one piece of stack could stand for all runs of the allocation, if there is one.

    There is none for a buffer that a loop carries to its next iteration, or that each thread or task makes.
    """
    op, is_repeated = allocation.op, False
    while allocation.is_freed_by_name and (block := op.block) is not None:
        op = block.parent
        if _repeats(block, allocation):
            if allocation.leaves(block):
                return None
            is_repeated = True
        if op.kind.is_function:
            return StackScope(op, is_repeated)
        if op.name == "memref.alloca_scope":
            return None if allocation.leaves(block) else StackScope(op, is_repeated)
        if not (op.kind.flow.is_branch or op.kind.flow.is_loop):
            return None
    return None


def _repeats(block: Block, allocation: LocalAllocation) -> bool:
    return block in allocation.ranges.cycle_of or block.parent.kind.flow.is_loop


def promote_temporaries(run: Run) -> None:
    aliases, by_function = analyze_aliases(run), dict[Operation, list[LocalAllocation]]()
    for each in local_allocations(aliases, [op for op in own_allocations(run) if _is_small(run, op)]):
        scope = stack_scope(each)
        if scope is not None and scope.op.kind.is_function:
            by_function.setdefault(scope.op, []).append(each)
    for group in aliases.calls.callees_first(list(by_function)):
        # The frames of a recursion would add up, with no bound.
        if group[0] in by_function and not aliases.calls.is_recursive(group):
            _make_frame(run, group[0], sorted(by_function[group[0]], key=lambda each: each.live.start))


def _is_small(run: Run, op: Operation) -> bool:
    if not is_plain_allocation(run, op):
        return False
    type_ = op.result.type
    is_plain = type_.is_static and type_.space is None and is_addressable(type_)
    return is_plain and (byte_size(type_) or 0) <= run.options.stack_limit


def _make_frame(run: Run, function: Operation, allocations: list[LocalAllocation]) -> None:
    types = [each.op.result.type for each in allocations]
    # Even an empty buffer gets a byte, since buffers may be told apart by their addresses.
    items = [
        Item(each.live.start, each.live.stop, byte_size(type_) or 1)
        for each, type_ in zip(allocations, types, strict=True)
    ]
    alignment = alignment_of(types, run.options.alignment)
    offsets = pack_within(items, alignment, run.options.stack_limit)
    size = max(offset + items[at].size for at, offset in offsets.items())
    b = run.builder().before(function).at_start(function.body)
    frame = b.value("memref.alloca", type=MemRefType((size,), I8), alignment=IntegerAttr(alignment))
    for at, offset in offsets.items():
        del run.owned[allocations[at].op.result]
        carve(run, b, allocations[at].op, frame, offset)
    share_constants(function)
