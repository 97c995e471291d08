"""Removes read-after-write conflicts, by reading the old value earlier or from another tensor."""

from __future__ import annotations

from tenbuf.api import (
    Access,
    Block,
    Geometry,
    Operation,
    Relation,
    Run,
    Value,
    Window,
    inits,
    is_overwritten,
    is_pure,
    updated_window,
    whole,
)
from tenbuf.api.analysis import motion_for


def hoist_reads(run: Run) -> None:
    """Move a read of a few elements ahead of the write that would otherwise need a copy of them all.

    %u = tensor.insert %x into %t[%i]
    %old = tensor.extract %t[%i]            // moves above the insert, which is then in place
    """
    motion = motion_for(run)
    first_writes: dict[Value, dict[Block | None, Operation]] = {}
    writing = run.overriding("writes")
    readers = run.interfaces.keys() - writing - (run.overriding("expand") - run.overriding("aliasing"))
    for read in run.ops(lambda kind: kind.name in readers and not kind.regions):
        for at, tensor in enumerate(read.operands):
            if not tensor.type.is_tensor or not _is_cheap_read(run, read, at):
                continue
            if tensor not in first_writes:
                writes = [op for op, slot in tensor.uses() if _may_write(run, op, slot)]
                first_writes[tensor] = {
                    op.block: op for op in sorted(writes, key=motion.number, reverse=True)
                }
            if write := first_writes[tensor].get(read.block):
                is_late = motion.precedes(write, read) and motion.may_move(read, write, Access.READ)
                if is_late and motion.make_visible(read.operands, write, _is_scalar_arithmetic):
                    motion.move_before(read, write)


def _is_cheap_read(run: Run, op: Operation, slot: int) -> bool:
    """Whether the op reads scalars, or takes a view, which can be copied in place of the whole tensor."""
    interface = run.interface(op)
    if interface is None or not op.results or not is_pure(op):
        return False
    if alias := interface.aliasing(op, slot):
        return alias.relation in (Relation.SLICE, Relation.MAYBE)
    return interface.reads(op, slot) and not any(result.type.is_tensor for result in op.results)


def _may_write(run: Run, op: Operation, slot: int) -> bool:
    interface = run.interface(op)
    writes = interface is not None and interface.writes(op, slot) and not is_overwritten(run, op, slot)
    return bool(writes or op.kind.flow or op.kind.is_call)


def _is_scalar_arithmetic(op: Operation) -> bool:
    values = op.operands + op.results
    return not (
        op.regions or op.kind.is_call or any(each.type.is_tensor or each.type.is_memref for each in values)
    )


def read_tiles_from_carried(run: Run) -> None:
    """Read a tile from the loop-carried tensor instead of the init, if no earlier iteration has changed it.

    scf.for %i ... iter_args(%t = %init) {
      %tile = tensor.extract_slice %init[%i]        // becomes %t[%i], so the loop need not copy %init
      %next = tensor.insert_slice %new into %t[%i]
    """
    geometry = Geometry(run)
    for loop in run.ops(lambda kind: kind.flow.is_for_like):
        for number, init in enumerate(loop.operands[inits(loop).start :]):
            if not init.type.is_tensor or len(init.users) == 1 or not (tiling := _tiling(run, loop, number)):
                continue
            nest, carried, window = tiling
            everything = whole(geometry.shape(init))
            for op in nest[-1].walk()[1:]:
                interface = run.interface(op) if op.operands and op.operands[0] is init else None
                read = interface.window(op, 0) if interface and not interface.writes(op, 0) else None
                if read:
                    taken, changed = geometry.window(everything, read), geometry.window(everything, window)
                    if geometry.is_private(taken, changed, nest):
                        op.set_operand(0, carried)


def _tiling(run: Run, loop: Operation, number: int) -> tuple[list[Operation], Value, Window] | None:
    """The loops that carry a tensor, the innermost one's argument for it, and the window that it updates."""
    nest = [loop]
    while True:
        slot = number - len(nest[-1].results)
        carried, yielded = nest[-1].body.args[slot], nest[-1].body.terminator.operands[slot]
        op = yielded.op
        if op is None:
            return None
        if update := updated_window(run, yielded):
            return (nest, carried, update[1]) if update[0] is carried else None
        is_plain_loop = op.kind.flow.is_for_like and len(op.results) == len(inits(op))
        if not is_plain_loop or op.operands[inits(op)[yielded.index]] is not carried:
            return None
        nest, number = [*nest, op], yielded.index
