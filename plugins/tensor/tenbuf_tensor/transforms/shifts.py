"""Moves a window within its own tensor with no second buffer.

    %kept = tensor.extract_slice %t[16] [48] [1]
    %r = tensor.insert_slice %kept into %t[0] [48] [1]

A copy must not overlap itself, so this becomes a loop over chunks as long as the shift: 16 to 0, 32 to 16,
48 to 32. A shift towards the end starts with the last chunk.
"""

from __future__ import annotations

from math import prod

from tenbuf.api import Builder, Geometry, Mixed, Operation, Run, Value, Window, as_slice
from tenbuf_affine.build import apply
from tenbuf_scf.build import loop
from tenbuf_tensor import build
from tenbuf_tensor.ops.slices import InsertSlice

MIN_STRIDED_CHUNK = 16  # elements; each copy of a strided chunk is a call into MLIR's runtime


def shift_in_chunks(run: Run) -> None:
    if run.options.upstream_convention:
        return
    geometry = Geometry(run)
    for op in run.ops(lambda kind: kind.name == InsertSlice.name):
        source, tensor = op.operands[:2]
        part = as_slice(run, source.op) if source.op in tensor.users else None
        if part is None or part.source is not tensor or run.is_read_only(tensor) or not run.interface(op):
            continue
        if source.sole_user and source.block is op.block:
            _shift(run, geometry, op, part.window, Window.of(op))


def _shift(run: Run, geometry: Geometry, op: Operation, old: Window, new: Window) -> None:
    form, tensor = geometry.form, op.operands[1]
    if any(form(stride) != 1 for stride in (*old.strides, *new.strides)):
        return
    if list(map(form, old.sizes)) != list(map(form, new.sizes)):
        return
    everything = geometry.extent_of(tensor)
    if geometry.disjoint(geometry.window(everything, old), geometry.window(everything, new)):
        return
    for axis, (start, end) in enumerate(zip(old.offsets, new.offsets, strict=True)):
        distance = form(end) - form(start)
        if isinstance(distance, int) and distance and _is_cheap(tensor, new.sizes, axis, abs(distance)):
            op.replace([_move_chunks(run.builder().before(op), tensor, old, new, axis, distance)])
            return


def _is_cheap(tensor: Value, sizes: Mixed, axis: int, length: int) -> bool:
    """Whether a chunk of this length along the axis is contiguous, or large enough for a copy of its own."""
    chunk = _with(sizes, axis, length)
    is_row = (
        all(size == 1 for size in chunk[:axis]) and tuple(chunk[axis + 1 :]) == tensor.type.shape[axis + 1 :]
    )
    return (
        is_row
        or prod(size if isinstance(size, int) else MIN_STRIDED_CHUNK for size in chunk) >= MIN_STRIDED_CHUNK
    )


def _move_chunks(b: Builder, tensor: Value, old: Window, new: Window, axis: int, distance: int) -> Value:
    length, size = abs(distance), new.sizes[axis]

    def move(b: Builder, within: Value, done: int | Value, count: int | Value) -> Value:
        """Move the next `count` rows, after `done` of them."""
        at = (
            done
            if distance < 0
            else apply(b, lambda size, done, count: size - done - count, size, done, count)
        )
        start = apply(b, lambda first, at: first + at, old.offsets[axis], at)
        end = apply(b, lambda start: start + distance, start)
        sizes = _with(new.sizes, axis, count)
        chunk = build.extract_slice(b, within, Window.at(_with(old.offsets, axis, start), sizes))
        return build.insert_slice(b, chunk, within, Window.at(_with(new.offsets, axis, end), sizes))

    rest = apply(b, lambda size: size % length, size)
    whole_chunks = apply(b, lambda size, rest: size - rest, size, rest)
    (tensor,) = loop(
        b, 0, whole_chunks, length, [tensor], lambda b, done, own: [move(b, own[0], done, length)]
    )
    return tensor if rest == 0 else move(b, tensor, whole_chunks, rest)


def _with(items: Mixed, axis: int, item: int | Value) -> list[int | Value]:
    return [*items[:axis], item, *items[axis + 1 :]]
