"""Creates memref ops, for this plugin and for others."""

import operator
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from tenbuf.api import (
    INDEX,
    Builder,
    MemRefType,
    Mixed,
    Shape,
    Value,
    Window,
    as_strided,
    kept_axes,
    permutation_of,
    shapes_agree,
    static_part,
    subview_type,
)
from tenbuf_affine.build import apply, compare

MANUAL_DEALLOCATION = "bufferization.manual_deallocation"  # marks an allocation that no pass may free


def subview(b: Builder, source: Value, window: Window, shape: Sequence[int | None] | None = None) -> Value:
    """`shape` is the window's static sizes, less any unit axes to drop."""
    source = _strided_view(b, source)
    window = verifiable(b, window, source.type.shape)
    offsets, sizes, strides = map(static_part, window)
    type_ = subview_type(source.type, offsets, sizes, strides, sizes if shape is None else tuple(shape))
    if type_.rank < len(sizes) and is_misread(source.type, sizes, strides, type_.shape):
        whole, kept = subview(b, source, window), kept_axes(sizes, type_.shape) or []
        _, offset, _, steps = metadata(b, whole)
        kept_sizes = [window.sizes[axis] for axis in kept]
        return reinterpret(b, whole, type_, offset, kept_sizes, [steps[axis] for axis in kept])
    groups, attrs = window.encode()
    return b.value("memref.subview", source, *groups, type=type_, **attrs)


def verifiable(b: Builder, window: Window, shape: Shape) -> Window:
    """The window, with a value for each static offset that MLIR would find out of bounds.

    MLIR refuses it even if it is empty or never taken, as `[4] [%n] [1]` of `memref<4xf32>` may be.
    """
    if not (axes := window.refused_axes(shape)):
        return window
    offsets = [b.index(offset) if axis in axes else offset for axis, offset in enumerate(window.offsets)]
    return window._replace(offsets=offsets)


@lru_cache(4096)
def is_misread(source: MemRefType, sizes: Shape, steps: Shape, shape: Shape) -> bool:
    """Whether MLIR may drop the wrong axis of a subview. It tells axes by strides, which may be alike."""
    whole: Any = subview_type(source, (0,) * len(sizes), sizes, steps, sizes)
    part: Any = subview_type(source, (0,) * len(sizes), sizes, steps, shape)
    old, new = whole.strides_and_offset()[0], part.strides_and_offset()[0]
    if 1 in part.shape and None in old:
        return True  # Folding a constant into a dynamic stride may change its mind, and then it crashes.
    dropped = dropped_by_strides(whole.shape, old, new)
    kept = [axis for at, axis in enumerate(zip(whole.shape, old, strict=True)) if at not in dropped]
    return kept != list(zip(part.shape, new, strict=True))


def reinterpret(
    b: Builder, source: Value, type: MemRefType, offset: int | Value, sizes: Mixed, strides: Mixed
) -> Value:
    """The memory of `source` under other metadata. Where `type` gives a number, that number is used."""
    layout = type.strides_and_offset()
    assert layout is not None
    offsets, sizes, strides = (
        [b.index(item) if known is None else known for known, item in zip(static, given, strict=True)]
        for static, given in (([layout[1]], [offset]), (type.shape, sizes), (layout[0], strides))
    )
    groups, attrs = Window(offsets, sizes, strides).encode()
    return b.value("memref.reinterpret_cast", source, *groups, type=type, **attrs)


def _strided_view(b: Builder, buffer: Value) -> Value:
    """The buffer, with strides in place of a layout that permutes its axes."""
    order = permutation_of(buffer.type)
    if order is None:
        return buffer
    sizes = [dim(b, buffer, axis) if size is None else size for axis, size in enumerate(buffer.type.shape)]
    strides: list[int | Value] = [1] * len(order)
    for inner, outer in pairwise(reversed(order)):
        strides[outer] = apply(b, operator.mul, strides[inner], sizes[inner])
    return reinterpret(b, buffer, as_strided(buffer.type), 0, sizes, strides)


def metadata(b: Builder, buffer: Value) -> tuple[Value, Value, list[Value], list[Value]]:
    """The base buffer, offset, sizes and strides."""
    buffer, rank = _strided_view(b, buffer), buffer.type.rank
    types = [base_type(buffer.type), *[INDEX] * (1 + 2 * rank)]
    base, offset, *rest = b.create("memref.extract_strided_metadata", buffer, types=types).results
    return base, offset, rest[:rank], rest[rank:]


def base_type(type: MemRefType) -> MemRefType:
    return MemRefType((), type.element, None, type.space)


def cast(b: Builder, value: Value, type: MemRefType) -> Value:
    """The same buffer as another type, which must be true of it at run time."""
    if value.type.space is not type.space:
        source = value.type
        moved = MemRefType(source.shape, source.element, source.layout, type.space, source.ranked)
        value = b.value("memref.memory_space_cast", value, type=moved)
    if value.type is type:
        return value
    if value.type.layout is not type.layout and permutation_of(value.type):
        return cast(b, _strided_view(b, value), type)
    if can_cast(value.type, type) or None in (value.type.strides_and_offset(), type.strides_and_offset()):
        return b.value("memref.cast", value, type=type)
    # Two casts would do, but MLIR folds them into the one that it refuses.
    _, offset, sizes, strides = metadata(b, value)
    return reinterpret(b, value, type, offset, sizes, strides)


@lru_cache(4096)
def can_cast(source: MemRefType, target: MemRefType) -> bool:
    """Whether MLIR allows one `memref.cast` between these types."""
    if source.element is not target.element or source.space is not target.space:
        return False
    if not (source.ranked and target.ranked):
        return source.ranked or target.ranked
    if not source.shape_agrees(target):
        return False
    if source.layout is target.layout:
        return True
    have, want = source.strides_and_offset(), target.strides_and_offset()
    if have is None or want is None:
        return False
    return shapes_agree((have[1], *have[0]), (want[1], *want[0]))


def address(b: Builder, buffer: Value) -> Value:
    """Where the allocation that the buffer points into starts."""
    return b.value("memref.extract_aligned_pointer_as_index", buffer, type=INDEX)


def compare_allocations(b: Builder, first: Value, second: Value, *, equal: bool) -> Value:
    return compare(b, "eq" if equal else "ne", address(b, first), address(b, second))


def dim(b: Builder, buffer: Value, axis: int | Value) -> Value:
    return b.value("memref.dim", buffer, b.index(axis), type=INDEX)


def load(b: Builder, buffer: Value, indices: Mixed) -> Value:
    return b.value("memref.load", buffer, [b.index(index) for index in indices], type=buffer.type.element)


def store(b: Builder, value: Value, buffer: Value, indices: Mixed) -> None:
    b.create("memref.store", value, buffer, [b.index(index) for index in indices])


def dropped_by_strides(sizes: Shape, whole: Shape, part: Shape) -> list[int]:
    """The unit axes that MLIR takes a subview to drop: the first ones whose strides `part` is short of."""
    spare = Counter(whole) - Counter(part)
    dropped = []
    for axis, (size, stride) in enumerate(zip(sizes, whole, strict=True)):
        if size == 1 and spare[stride]:
            spare[stride] -= 1
            dropped.append(axis)
    return dropped
