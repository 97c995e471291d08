"""The memref types of views, computed as MLIR's verifiers expect them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from tenbuf.errors import BufferizeError
from tenbuf.ir.affine import AffineMap, Binary, Dim
from tenbuf.ir.attributes import Attribute, StridedLayout
from tenbuf.ir.types import MemRefType, Shape, ShapedType, row_major_strides, shapes_agree
from tenbuf.ir.windows import kept_axes
from tenbuf.locations import Location

Groups = tuple[tuple[int, ...], ...]  # of a reshape: for each collapsed axis, its expanded axes
MAX_ENUMERATED = 2**20  # elements whose addresses are compared one by one


def _times(a: int | None, b: int | None) -> int | None:
    return 0 if a == 0 or b == 0 else None if a is None or b is None else _static_if_fits(a * b)


def _static_if_fits(number: int) -> int | None:
    """The number, or None (dynamic) if it does not fit in 64 bits."""
    return number if abs(number) < 2**63 else None


@lru_cache(4096)
def identity_type(shaped: ShapedType, space: Attribute | None = None) -> MemRefType:
    """The contiguous buffer for a tensor type, or for the contents of a memref type."""
    own = shaped.space if isinstance(shaped, MemRefType) else space
    return MemRefType(shaped.shape, shaped.element, None, own, shaped.ranked)


def has_identity_map(type_: MemRefType) -> bool:
    """Whether MLIR's verifiers take the layout for the identity, as they also do `strided<[1]>`."""
    return type_.layout is None or type_.strides_and_offset() == ((1,), 0)


def strided_type(
    like: MemRefType, shape: Iterable[int | None], strides: Iterable[int | None], offset: int | None
) -> MemRefType:
    return MemRefType(shape, like.element, StridedLayout(tuple(strides), offset), like.space)


def permutation_of(type_: MemRefType) -> tuple[int, ...] | None:
    """The axes from outermost to innermost in memory, if the layout is a map such as `(i, j) -> (j, i)`."""
    layout = type_.layout
    dims = layout.dims if isinstance(layout, AffineMap) and not layout.symbol_count else None
    return tuple(dims) if dims and len(dims) > 1 and sorted(dims) == list(range(type_.rank)) else None


def as_strided(type_: MemRefType, shape: Iterable[int] | None = None) -> MemRefType:
    """The type with strides in place of a permutation, on which MLIR allows no view and no cast.

    memref<4x6xf32, affine_map<(i, j) -> (j, i)>>   gives   memref<4x6xf32, strided<[1, 4]>>

    `shape` has the sizes at run time. Any other layout stays as it is.
    """
    order = permutation_of(type_)
    if order is None:
        return type_
    sizes: Shape = type_.shape if shape is None else tuple(map(int, shape))
    strides = row_major_strides(tuple([sizes[axis] for axis in order]))
    return strided_type(type_, sizes, [strides[order.index(axis)] for axis in range(type_.rank)], 0)


def any_layout_type(like: MemRefType) -> MemRefType:
    """The type that every strided buffer of this shape can be cast to."""
    return strided_type(like, like.shape, (None,) * like.rank, None) if like.ranked else like


@lru_cache(4096)
def subview_type(source: MemRefType, offsets: Shape, sizes: Shape, steps: Shape, shape: Shape) -> MemRefType:
    """`shape` is `sizes`, less any unit axes that the view drops."""
    layout, kept = as_strided(source).strides_and_offset(), kept_axes(sizes, shape)
    assert layout is not None and kept is not None
    strides, offset = layout
    for axis, stride in enumerate(strides):
        start = _times(offsets[axis], stride)
        offset = None if offset is None or start is None else _static_if_fits(offset + start)
    stepped = tuple([_times(strides[axis], steps[axis]) for axis in kept])
    # Equal strides share the source's tuple, which saves memory where there are many views.
    return strided_type(source, shape, strides if stepped == strides else stepped, offset)


def expanded_type(source: MemRefType, groups: Groups, shape: Shape) -> MemRefType:
    """The type of the view that splits each axis into a group of axes."""
    layout = source.strides_and_offset()
    if has_identity_map(source) or layout is None:
        return identity_type(source).with_shape(shape)
    strides: list[int | None] = [1] * len(shape)
    for group, stride in zip(groups, layout[0], strict=True):
        for axis in reversed(group):
            strides[axis], stride = stride, _times(stride, shape[axis])
    return strided_type(source, shape, strides, layout[1])


def collapsed_type(
    source: MemRefType, groups: Groups, shape: Shape, *, proven: bool = True
) -> MemRefType | None:
    """None unless each group is contiguous. Without `proven`, dynamic strides are trusted to be."""
    if has_identity_map(source):
        return identity_type(source).with_shape(shape)
    layout = source.strides_and_offset()
    if layout is None:
        return None
    sizes, old = source.shape, layout[0]
    strides = []
    for group in groups:
        axes = [axis for axis in group if sizes[axis] != 1] or [group[0]]
        stride = old[axes[-1]] if sizes[axes[-1]] is not None or axes[-1] == group[0] else None
        strides.append(stride)
        for outer, inner in reversed([*pairwise(group)]):
            stride = _times(stride, sizes[inner])
            if sizes[outer] != 1 and not shapes_agree((stride,), (old[outer],)):
                return None
        if proven and any(old[a] is None or old[a] != _times(old[b], sizes[b]) for a, b in pairwise(axes)):
            return None
    return strided_type(source, shape, strides, layout[1])


def is_contiguous(type_: MemRefType) -> bool:
    """Whether the elements are known to lie in row-major order with no gaps, from whatever offset."""
    if type_.layout is None:
        return type_.ranked
    layout = type_.strides_and_offset()
    return layout is not None and all(
        size == 1 or (stride is not None and stride == wanted)
        for size, stride, wanted in zip(type_.shape, layout[0], row_major_strides(type_.shape), strict=True)
    )


def may_overlap_itself(type_: MemRefType) -> bool:
    """Whether two elements may have one address, as in `strided<[0]>` or `strided<[1, 1]>`.

    Only static strides count: a dynamic one is for whoever supplies the buffer to choose well.
    """
    if type_.layout is None:
        return False
    layout = type_.strides_and_offset()
    if layout is None:
        return not (isinstance(type_.layout, AffineMap) and _is_injective(type_.layout))
    return _addresses_may_repeat(type_.shape, layout[0])


def overlaps_itself(type_: MemRefType) -> bool:
    """Whether two elements have one address even if each dynamic size is only 2."""
    layout = type_.strides_and_offset() if type_.layout else None
    if layout is None:
        return False
    return _addresses_may_repeat(tuple([2 if size is None else size for size in type_.shape]), layout[0])


def require_room(type_: MemRefType, location: Location | None) -> None:
    """Refuse to put a tensor into new memory whose layout cannot hold it."""
    if overlaps_itself(type_):
        message = f"cannot put a tensor into '{type_}': its layout gives several elements one address"
        raise BufferizeError(message, location)


def _addresses_may_repeat(shape: Shape, strides: Shape) -> bool:
    if 0 in shape:
        return False
    pairs = zip(strides, shape, strict=True)
    axes = sorted([(abs(step), size or 2**63) for step, size in pairs if step is not None and size != 1])
    reach, is_nested = 0, True
    for step, size in axes:
        is_nested = is_nested and step > reach
        reach += step * (size - 1)
    count = math.prod([size for _, size in axes])
    if is_nested or count > MAX_ENUMERATED:
        return not is_nested
    addresses = {0}
    for step, size in axes:
        addresses = {address + step * at for address in addresses for at in range(size)}
    return len(addresses) < count


def _is_injective(map_: AffineMap) -> bool:
    """Whether each dimension is a result, whole or as its quotient and remainder, as in a tiled layout."""
    results = set(map_.results)
    for dim in map(Dim, range(map_.dim_count)):
        divisors = [each.rhs for each in results if isinstance(each, Binary)]
        if dim not in results and not any(dim // by in results and dim % by in results for by in divisors):
            return False
    return True


def conforms(actual: MemRefType, wanted: MemRefType) -> bool:
    """Whether every buffer of type `actual` has the layout and space of `wanted`, so a cast cannot lie."""
    if actual is wanted:
        return True
    if actual.space is not wanted.space:
        return False
    if not wanted.ranked or (actual.layout is wanted.layout and actual.ranked):
        return True
    have, want = as_strided(actual).strides_and_offset(), wanted.strides_and_offset()
    if want is None or not actual.ranked:
        return wanted is any_layout_type(wanted)
    if have is None:
        return False
    if wanted.layout is None:
        return have[1] == 0 and is_contiguous(actual) and shapes_agree(have[0], want[0])
    return all(b is None or a == b for a, b in zip((*have[0], have[1]), (*want[0], want[1]), strict=True))


def common_type(types: Sequence[MemRefType]) -> MemRefType:
    """The most exact type that all of these, which have one shape, can be cast to."""
    first = types[0]
    if all(type_ is first for type_ in types):
        return first
    if all(conforms(type_, identity_type(first)) for type_ in types):
        return identity_type(first)
    layouts = [as_strided(type_).strides_and_offset() or ((None,) * first.rank, None) for type_ in types]
    columns = zip(*[(*strides, offset) for strides, offset in layouts], strict=True)
    *strides, offset = [column[0] if len(set(column)) == 1 else None for column in columns]
    return strided_type(first, first.shape, strides, offset)


def fit_layout(type: MemRefType, sizes: Sequence[Any]) -> tuple[Any, Any, list[Any]]:
    """The element count, offset and strides of new memory with the strided layout of `type`.

    `sizes` has a number or an affine expression for each axis.
    """
    layout = type.strides_and_offset()
    assert layout is not None
    strides = list[Any](layout[0])
    above: Any = 1
    below: Any = 0
    for size, stride in zip(sizes, strides, strict=True):
        steps = _steps(size)
        above, below = above + steps * max(stride or 0, 0), below + steps * max(-(stride or 0), 0)
    for axis in reversed(range(type.rank)):
        if strides[axis] is None:
            strides[axis] = above + below
            above = above + strides[axis] * _steps(sizes[axis])
    offset = below if layout[1] is None else layout[1]
    return offset + above, offset, strides


def _steps(size: Any) -> Any:
    """A bound on the steps along an axis that holds for a size of 0 too."""
    return max(size - 1, 0) if isinstance(size, int) else size


def collapsed_shape(expanded: ShapedType, groups: Sequence[Sequence[int]]) -> Shape:
    parts: list[list[Any]] = [[expanded.shape[axis] for axis in group] for group in groups]
    return tuple(None if None in sizes else math.prod(sizes) for sizes in parts)
