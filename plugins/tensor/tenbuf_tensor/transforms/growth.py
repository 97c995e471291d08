"""Allocates a loop-carried tensor once, at its final size, if each iteration joins a fixed amount to it.

scf.for %i = 0 to 31 iter_args(%rows = %first) {        // carries a tensor of 32 rows instead,
  %longer = tensor.concat dim(0) %rows, %row            // of which %rows is a slice; %row is inserted
  scf.yield %longer
}
"""

from __future__ import annotations

from tenbuf.api import (
    INDEX,
    UNCHANGED,
    Builder,
    Geometry,
    Induction,
    Operation,
    Run,
    Value,
    Window,
    inits,
    integer_of,
)
from tenbuf.api.analysis import Motion
from tenbuf_tensor import build
from tenbuf_tensor.ops.assembly import NO_SIGNED_WRAP, Concat, advance, insert_part

Size = int | Value


def preallocate_growing_carries(run: Run) -> object:
    is_changed = False
    for concat in run.ops(lambda kind: isinstance(kind, Concat)):
        loop = concat.parent
        if loop is None or not loop.kind.flow.is_for_like or not run.interface(loop):
            continue
        end = loop.body.terminator
        if run.interface(concat) and len(slots := end.positions_of(concat.result)) == 1:
            is_changed |= _preallocate(run, loop, slots[0] - len(end.operands), concat)
    return None if is_changed else UNCHANGED


def _preallocate(run: Run, loop: Operation, slot: int, concat: Operation) -> bool:
    """Whether the slot, counted from the end, now carries a tensor of its final size."""
    geometry, axis, parts = Geometry(run), concat.attrs["dim"].value, concat.operands.copy()
    inductions = geometry.inductions(loop)
    if len(inductions) != 1 or -slot > len(inits(loop)) or concat.result.type.encoding is not None:
        return False
    carried, init, step = loop.body.args[slot], loop.operands[slot], geometry.number(inductions[0].step)
    lengths = [geometry.size(part, axis) for part in parts]
    if lengths.count((carried, axis)) != 1 or step is None or step < 1 or geometry.trip_count(loop) in (0, 1):
        return False
    at = lengths.index((carried, axis))
    others = lengths[:at] + lengths[at + 1 :]
    if not all(_is_fixed(each, loop) for each in others):
        return False
    if 0 in carried.type.shape or all(isinstance(each, int | Value) and _known(each) == 0 for each in others):
        return False  # It gains no element.
    if not _keeps_other_sizes(geometry, parts[at], carried, axis) or not Motion().will_return(loop):
        return False

    b = run.builder().before(loop)
    added = [0 if number == at else _as_size(b, each) for number, each in enumerate(lengths)]
    ahead, growth = _sum(b, added[:at]), _sum(b, added)
    trips, shape = _trip_count(b, geometry, inductions[0], step), build.sizes(b, init)
    first = build.size(b, init, axis)
    totals = [*shape[:axis], advance(b, first, _product(b, trips, growth)), *shape[axis + 1 :]]

    def window(offset: Size, sizes: list[Size]) -> Window:
        return Window.at([offset if each == axis else 0 for each in range(len(sizes))], sizes)

    whole = build.empty(b, totals, carried.type.element)
    loop.set_operand(
        len(loop.operands) + slot,
        insert_part(b, init, whole, window(_product(b, trips, ahead), shape)),
    )

    # Within the loop, the old value is the part that is filled so far.
    type_, uses, carried.type = carried.type, carried.uses(), whole.type
    done = _iterations_done(b.at_start(loop.body), inductions[0], step)
    left = _difference(b, trips, done) if ahead != 0 else 0
    offset, length = _product(b, left, ahead), advance(b, first, _product(b, done, growth))
    sizes = [*shape[:axis], length, *shape[axis + 1 :]]
    old = build.cast(b, build.extract_slice(b, carried, window(offset, sizes)), type_)
    for user, position in uses:
        user.set_operand(position, old)

    b.before(concat)
    grown, start = carried, _difference(b, offset, ahead)
    sizes[axis], offset = advance(b, length, growth), start
    for number, part in enumerate(concat.operands):
        own, size = build.sizes(b, part), length if number == at else added[number]
        if part is not old:
            own[axis] = own[axis] if isinstance(own[axis], int) else b.index(size)
            grown = build.insert_slice(b, part, grown, window(offset, own))
        offset = advance(b, offset, size)
    loop.body.terminator.set_operand(len(loop.body.terminator.operands) + slot, grown)
    concat.replace([build.cast(b, build.extract_slice(b, grown, window(start, sizes)), type_)])

    result = loop.results[slot]
    uses, result.type = result.uses(), whole.type
    final = build.cast(b.after(loop), result, type_)
    for user, position in uses:
        user.set_operand(position, final)
    return True


def _is_fixed(size: Size | tuple[Value, int], loop: Operation) -> bool:
    """Whether the size is known ahead of the loop, and surely not negative."""
    if isinstance(size, tuple):
        return size[0].is_tensor and not size[0].block.parent.is_within(loop)
    if isinstance(size, Value) and size.op and size.op.kind.measured(size.op):
        return not size.block.parent.is_within(loop)
    number = integer_of(size)
    return number is not None and number >= 0


def _keeps_other_sizes(geometry: Geometry, part: Value, carried: Value, axis: int) -> bool:
    others = [each for each in range(carried.type.rank) if each != axis]
    return all(geometry.size(part, each) == geometry.size(carried, each) for each in others)


def _as_size(b: Builder, size: Size | tuple[Value, int]) -> Size:
    return build.size(b, *size) if isinstance(size, tuple) else _known(size)


def _known(size: Size) -> Size:
    return size if (number := integer_of(size)) is None else number


def _trip_count(b: Builder, geometry: Geometry, induction: Induction, step: int) -> Size:
    if (trips := geometry.trips(induction)) is not None:
        return trips
    end = b.value("arith.maxsi", b.index(induction.lower), b.index(induction.upper), type=INDEX)
    return _quotient(b, advance(b, _difference(b, end, _known(induction.lower)), step - 1), step)


def _iterations_done(b: Builder, induction: Induction, step: int) -> Size:
    return _quotient(b, _difference(b, induction.variable, _known(induction.lower)), step)


# All of these count elements or iterations of a loop that ends, so none wraps.
def _sum(b: Builder, sizes: list[Size]) -> Size:
    total: Size = 0
    for size in sizes:
        total = advance(b, total, size)
    return total


def _difference(b: Builder, first: Size, second: Size) -> Size:
    if second == 0:
        return first
    return b.value("arith.subi", b.index(first), b.index(second), type=INDEX, overflowFlags=NO_SIGNED_WRAP)


def _product(b: Builder, first: Size, second: Size) -> Size:
    if isinstance(first, int) and isinstance(second, int):
        return first * second
    if second in (0, 1):
        return first if second else 0
    return b.value("arith.muli", b.index(first), b.index(second), type=INDEX, overflowFlags=NO_SIGNED_WRAP)


def _quotient(b: Builder, size: Size, step: int) -> Size:
    return size if step == 1 else b.value("arith.divui", b.index(size), b.index(step), type=INDEX)
