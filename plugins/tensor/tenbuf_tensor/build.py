"""Builds tensor ops, for this plugin and others."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from tenbuf.api import (
    INDEX,
    ArrayAttr,
    Attribute,
    Builder,
    Groups,
    IntegerAttr,
    Mixed,
    Operation,
    TensorType,
    Type,
    Value,
    Window,
    collapsed_shape,
    merge_mixed,
    split_mixed,
    static_part,
    trace_size,
)
from tenbuf_memref.build import verifiable

_with_shape = lru_cache(1024)(TensorType.with_shape)


def insertion_point(user: Operation) -> Operation:
    """The op before which to build an operand of `user`. A terminator's region takes no new op."""
    parent = user.parent
    return parent if parent is not None and parent.kind.is_terminator else user


def size(b: Builder, tensor: Value, axis: int) -> int | Value:
    """May be a number even where the type has `?`; `sizes` follows the type."""
    found = trace_size(tensor, axis)
    if isinstance(found, tuple):
        return b.value("tensor.dim", found[0], b.index(found[1]), type=INDEX)
    return found


def sizes(b: Builder, tensor: Value) -> list[int | Value]:
    """Numbers exactly where the type is static, as a window of the whole tensor needs them."""
    if tensor.type.is_static:
        return list(tensor.type.shape)
    return typed_sizes(b, tensor.type, [size(b, tensor, axis) for axis in range(tensor.type.rank)])


def typed_sizes(b: Builder, type: TensorType, extents: Mixed) -> list[int | Value]:
    """`extents`, with the numbers of `type` where it is static, and values elsewhere."""
    pairs = zip(type.shape, extents, strict=True)
    return [b.index(extent) if static is None else static for static, extent in pairs]


def padding_of(pad: Operation, values: Sequence[Any] | None = None) -> tuple[Sequence[Any], Sequence[Any]]:
    """The low and the high padding of each axis. `values` stand in for the operands."""
    dynamic = iter((pad.operands if values is None else values)[1:])
    return merge_mixed(pad.attrs["static_low"], dynamic), merge_mixed(pad.attrs["static_high"], dynamic)


def empty(b: Builder, sizes: Mixed, element: Type, encoding: Attribute | None = None) -> Value:
    dynamic = [extent for extent in sizes if isinstance(extent, Value)]
    return b.value("tensor.empty", dynamic, type=TensorType(static_part(sizes), element, encoding))


def empty_of(b: Builder, type: TensorType, extents: Mixed) -> Value:
    """An empty tensor of exactly `type`; `extents` has an entry for every axis."""
    if type.is_static:
        return b.value("tensor.empty", type=type)
    return empty(b, typed_sizes(b, type, extents), type.element, type.encoding)


def empty_like(b: Builder, tensor: Value, element: Type | None = None) -> Value:
    return empty_of(b, tensor.type.with_element(element) if element else tensor.type, sizes(b, tensor))


def extract(b: Builder, tensor: Value, indices: Mixed) -> Value:
    return b.value("tensor.extract", tensor, [b.index(at) for at in indices], type=tensor.type.element)


def insert(b: Builder, scalar: Value, dest: Value, indices: Mixed) -> Value:
    return b.value("tensor.insert", scalar, dest, [b.index(at) for at in indices], type=dest.type)


def extract_slice(
    b: Builder, source: Value, window: Window, shape: Sequence[int | None] | None = None
) -> Value:
    """`shape` is the window's static sizes, less any unit axes to drop."""
    type_ = _with_shape(source.type, static_part(window.sizes) if shape is None else tuple(shape))
    groups, attrs = verifiable(b, window, source.type.shape).encode()
    return b.create("tensor.extract_slice", source, *groups, types=[type_], attrs=attrs).result


def insert_slice(b: Builder, source: Value, dest: Value, window: Window) -> Value:
    groups, attrs = verifiable(b, window, dest.type.shape).encode()
    return b.create("tensor.insert_slice", source, dest, *groups, types=[dest.type], attrs=attrs).result


def border(interior: Window, ends: Mixed, highs: Mixed, totals: Mixed) -> Iterator[Window]:
    """Disjoint strips that cover all but the interior. Those of outer axes are whole, and so contiguous."""
    lows, sizes, _ = interior
    for axis in range(len(totals)):
        later = totals[axis + 1 :]
        for start, width in ((0, lows[axis]), (ends[axis], highs[axis])):
            yield Window.at([*lows[:axis], start, *[0] * len(later)], [*sizes[:axis], width, *later])


def cast(b: Builder, value: Value, type: TensorType) -> Value:
    return value if value.type is type else b.value("tensor.cast", value, type=type)


def collapse_shape(b: Builder, source: Value, groups: Sequence[Sequence[int]]) -> Value:
    type_, reassociation = _collapse(source.type, tuple(map(tuple, groups)))
    return b.value("tensor.collapse_shape", source, type=type_, reassociation=reassociation)


def expand_shape(b: Builder, source: Value, groups: Sequence[Sequence[int]], sizes: Mixed) -> Value:
    """The source is cast first if it is more or less static than `sizes` make it."""
    type_ = source.type.with_shape(static_part(sizes))
    collapsed, reassociation = _collapse(type_, tuple(map(tuple, groups)))
    source = cast(b, source, collapsed)
    static, dynamic = split_mixed(sizes)
    attrs = {"reassociation": reassociation, "static_output_shape": static}
    return b.create("tensor.expand_shape", source, dynamic, types=[type_], attrs=attrs).result


@lru_cache(1024)
def _collapse(type: TensorType, groups: Groups) -> tuple[TensorType, ArrayAttr]:
    """The type with each group of axes merged, and the groups as an attribute."""
    reassociation = ArrayAttr(ArrayAttr(map(IntegerAttr, group)) for group in groups)
    return type.with_shape(collapsed_shape(type, groups)), reassociation
