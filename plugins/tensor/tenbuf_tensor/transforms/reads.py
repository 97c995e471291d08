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
from tenbuf.api.analysis import Motion, motion_for
from tenbuf_tensor.transforms.destinations import MANY_USERS


def hoist_reads(run: Run) -> None:
    """Move a read of a few elements ahead of the write that would otherwise need a copy of them all.

    %u = tensor.insert %x into %t[%i]
    %old = tensor.extract %t[%i]            // moves above the insert, which is then in place
    """
    motion = motion_for(run)
    writing = run.overriding("writes")
    writes = _FirstWrites(run, motion, writing)
    readers = run.interfaces.keys() - writing - (run.overriding("expand") - run.overriding("aliasing"))
    for read in run.ops(lambda kind: kind.name in readers and not kind.regions):
        for at, tensor in enumerate(read.operands):
            write = writes.ahead_of(read, tensor) if tensor.is_tensor and len(tensor.users) > 1 else None
            if write is None or not _is_cheap_read(run, read, at):
                continue
            may_move = motion.may_move(read, write, Access.READ)
            if may_move and motion.make_visible(read.operands, write, _is_scalar_arithmetic):
                motion.move_before(read, write)


class _FirstWrites:
    def __init__(self, run: Run, motion: Motion, writing: set[str]) -> None:
        self.run, self.motion, self.writing = run, motion, writing
        self.known: set[Value] = set()
        self.users: dict[tuple[Value, Block | None], list[Operation]] = {}  # that may write it, latest first
        self.found: set[tuple[Value, Operation]] = set()  # those that do

    def ahead_of(self, read: Operation, tensor: Value) -> Operation | None:
        """The first op of the read's block that may write the tensor, if it comes before the read."""
        if tensor not in self.known:
            self.known.add(tensor)
            writers = [
                op for op in tensor.users if op.name in self.writing or op.kind.flow or op.kind.is_call
            ]
            for op in reversed(self.motion.in_order(writers)):
                self.users.setdefault((tensor, op.block), []).append(op)
        users = self.users.get((tensor, read.block))
        while users and self.motion.precedes(users[-1], read):
            if (tensor, users[-1]) in self.found or _may_write(self.run, users[-1], tensor):
                self.found.add((tensor, users[-1]))
                return users[-1]
            users.pop()
        return None


def _is_cheap_read(run: Run, op: Operation, slot: int) -> bool:
    """Whether the op reads scalars, or takes a view, which can be copied in place of the whole tensor."""
    interface = run.interface(op)
    if interface is None or not op.results or not is_pure(op):
        return False
    if alias := interface.aliasing(op, slot):
        return alias.relation in (Relation.SLICE, Relation.MAYBE)
    return interface.reads(op, slot) and not any(result.is_tensor for result in op.results)


def _may_write(run: Run, op: Operation, tensor: Value) -> bool:
    if op.kind.flow or op.kind.is_call:
        return True
    interface = run.interface(op)
    return interface is not None and any(
        interface.writes(op, slot) and not is_overwritten(run, op, slot) for slot in op.positions_of(tensor)
    )


def _is_scalar_arithmetic(op: Operation) -> bool:
    values = op.operands + op.results
    return not (op.regions or op.kind.is_call or any(each.is_tensor or each.is_memref for each in values))


def read_tiles_from_carried(run: Run) -> None:
    """Read a tile from the loop-carried tensor instead of the init, if no earlier iteration has changed it.

    scf.for %i ... iter_args(%t = %init) {
      %tile = tensor.extract_slice %init[%i]        // becomes %t[%i], so the loop need not copy %init
      %next = tensor.insert_slice %new into %t[%i]
    """
    geometry = Geometry(run)
    for loop in run.ops(lambda kind: kind.flow.is_for_like):
        for number, init in enumerate(loop.operands[inits(loop).start :]):
            if (
                not init.is_tensor
                or not _is_used_in(init, loop)
                or not (tiling := _tiling(run, loop, number))
            ):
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


def _is_used_in(init: Value, loop: Operation) -> bool:
    """Whether an op in the loop's body may take its init as the first operand."""
    if len(init.users) > MANY_USERS:
        return True
    return any(user is not loop and user.operands[0] is init and user.is_within(loop) for user in init.users)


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
