"""Describes a move's result, and each view of it, in terms of the move's source. It builds no op unasked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple, final

from tenbuf.api import (
    AffineMap,
    Builder,
    Dim,
    Operation,
    Shape,
    Value,
    Window,
    collapsed_shape,
    integer_of,
    kept_axes,
    static_part,
)
from tenbuf_affine.build import apply
from tenbuf_linalg.ops.loop_nests import CACHE_SIZE
from tenbuf_tensor import build as tensor


class Factor(NamedTuple):
    """An axis, or one of several that a reshape has merged. Its size is never a static 1."""

    size: int | None
    origin: int | None  # the source's axis that it runs along; None if it is a broadcast


Axis = tuple[Factor, ...]  # the outermost factor comes first


@final
class Rearranged:
    """A tensor that holds elements of `source()`. Axes of the source that no factor names have size 1."""

    def __init__(
        self,
        source: Value | Callable[[], Value],
        source_shape: Shape,
        axes: tuple[Axis, ...],
        is_contiguous: bool,
    ) -> None:
        self._source = source  # or what builds the views that lead to it
        self.source_shape = source_shape
        self.axes = axes
        self.is_contiguous = is_contiguous  # no slice leads to the source, so its axes can be merged

    def source(self) -> Value:
        if not isinstance(self._source, Value):
            self._source = self._source()
        return self._source

    def with_axes(self, axes: tuple[Axis, ...]) -> Rearranged:
        return Rearranged(self.source, self.source_shape, axes, self.is_contiguous)

    @property
    def origins(self) -> list[int | None]:
        return [factor.origin for axis in self.axes for factor in axis]


@lru_cache(CACHE_SIZE)
def moved_axes(source_shape: Shape, map_: AffineMap, shape: Shape) -> tuple[Axis, ...]:
    """Those of the result, of `shape`, of a move that takes each element from where `map_` says."""
    origins = {expr.position: at for at, expr in enumerate(map_.results) if isinstance(expr, Dim)}
    factors = [
        Factor(source_shape[origins[axis]], origins[axis]) if axis in origins else Factor(size, None)
        for axis, size in enumerate(shape)
    ]
    return tuple([() if factor.size == 1 else (factor,) for factor in factors])


def split_axes(b: Builder, value: Value, pieces: Sequence[Shape]) -> Value:
    """The tensor with each axis expanded into its pieces, of which at most one is dynamic."""
    if all(len(sizes) == 1 for sizes in pieces):
        return value
    extents: list[int | Value] = []
    for axis, sizes in enumerate(pieces):
        known = prod([size for size in sizes if size is not None])
        for size in sizes:
            if size is None:
                extents.append(b.index(apply(b, lambda n, by: n // by, tensor.size(b, value, axis), known)))
            else:
                extents.append(size)
    return tensor.expand_shape(b, value, consecutive(list(map(len, pieces))), extents)


def consecutive(counts: Sequence[int]) -> list[range]:
    """Groups of so many axes each."""
    groups, start = [], 0
    for count in counts:
        groups.append(range(start, start + count))
        start += count
    return groups


def collapsed(b: Builder, view: Operation, old: Rearranged, groups: Sequence[Sequence[int]]) -> Rearranged:
    """Factors that are neighbours in the source too become one, so that readers need not split a loop."""
    axes: list[list[Factor]] = []
    joined: set[int] = set()  # the source's axes that merge with the one before
    for group in groups:
        axes.append([])
        for size, origin in [factor for axis in group for factor in old.axes[axis]]:
            last = axes[-1][-1] if axes[-1] else None
            if last is None or not _are_neighbours(old, last.origin, origin):
                axes[-1].append(Factor(size, origin))
                continue
            axes[-1][-1] = Factor(None if size is None or last.size is None else size * last.size, origin)
            if origin is not None:
                joined.add(origin)
    if not joined:
        return old.with_axes(tuple(map(tuple, axes)))
    rank = len(old.source_shape)
    starts = [axis for axis in range(rank) if axis not in joined]
    merged = [range(start, end) for start, end in zip(starts, [*starts[1:], rank], strict=True)]
    renumbered = {axis: at for at, group in enumerate(merged) for axis in group}

    def source() -> Value:
        whole = old.source()
        return tensor.collapse_shape(b.before(view), whole, merged)

    return Rearranged(
        source,
        collapsed_shape(view.result.type.with_shape(old.source_shape), merged),
        tuple(
            tuple(Factor(size, None if at is None else renumbered[at]) for size, at in axis) for axis in axes
        ),
        True,
    )


def _are_neighbours(old: Rearranged, outer: int | None, inner: int | None) -> bool:
    if outer is None or inner is None:
        return outer is inner
    return old.is_contiguous and inner == outer + 1


def expanded(
    b: Builder, view: Operation, old: Rearranged, groups: Sequence[Sequence[int]]
) -> Rearranged | None:
    """None if a new axis ends within a factor that it does not divide, as from 2x3 to 3x2."""
    shape = view.result.type.shape
    pieces: list[list[int | None]] = [[] for _ in old.source_shape]
    cuts: list[list[tuple[Factor, int]]] = [[] for _ in shape]  # each with its place among the pieces
    for factors, group in zip(old.axes, groups, strict=False):
        axes = [axis for axis in group if shape[axis] != 1]
        found = _common_factors([factor.size for factor in factors], [shape[axis] for axis in axes])
        if found is None:
            return None
        for before, after, size in found:
            origin = factors[before].origin
            cuts[axes[after]].append((Factor(size, origin), 0 if origin is None else len(pieces[origin])))
            if origin is not None:
                pieces[origin].append(size)
    sizes = [
        tuple(each) if len(each) > 1 else (size,) for each, size in zip(pieces, old.source_shape, strict=True)
    ]
    places = consecutive(list(map(len, sizes)))

    def source() -> Value:
        whole = old.source()
        return split_axes(b.before(view), whole, sizes)

    return Rearranged(
        source,
        tuple(size for each in sizes for size in each),
        tuple(
            tuple(Factor(size, None if at is None else places[at][piece]) for (size, at), piece in axis)
            for axis in cuts
        ),
        old.is_contiguous,
    )


def _common_factors(old: list[int | None], new: list[int | None]) -> list[tuple[int, int, int | None]] | None:
    """The pieces that two factorings of one size share: the place of each in both, and its size."""
    if not old:
        return []
    if len(new) == 1:
        return [(at, 0, size) for at, size in enumerate(old)]
    if not new or new.count(None) > 1:
        return None
    if len(old) == 1:
        return [(0, at, size) for at, size in enumerate(new)]
    found: list[tuple[int, int, int | None]] = []
    while old and new:  # from the innermost outwards
        first, second = old.pop(), new.pop()
        if first == second:
            found.append((len(old), len(new), first))
        elif first is None or second is None or max(first, second) % min(first, second):
            return None
        else:
            found.append((len(old), len(new), min(first, second)))
            (old if first > second else new).append(max(first, second) // min(first, second))
    return None if old or new else found[::-1]


def sliced(b: Builder, view: Operation, old: Rearranged, window: Window) -> Rearranged | None:
    """None if the window takes more than one element of an axis of several factors, but not all."""
    shape, sizes = list(old.source_shape), static_part(window.sizes)
    cut: list[int] = []  # the axes of which the window takes a part
    axes: list[Axis] = []
    for axis, (factors, size) in enumerate(zip(old.axes, sizes, strict=True)):
        if len(factors) != 1 and size != 1:
            lengths = [factor.size or 0 for factor in factors]
            if (integer_of(window.offsets[axis]), size, window.strides[axis]) != (0, prod(lengths), 1):
                return None
            axes.append(factors)
            continue
        if any(factor.size is None for factor in factors[1:]):
            return None
        cut.append(axis)
        axes.append(() if size == 1 else (Factor(size, factors[0].origin),))
        for factor in factors:
            if factor.origin is not None:
                shape[factor.origin] = size

    def source() -> Value:
        whole = old.source()
        if not shape:
            return whole
        b.before(view)
        ranges: dict[int | None, tuple[int | Value, ...]] = {}
        for axis in cut:
            factors = old.axes[axis]
            for at, factor in enumerate(factors):
                offset = _offset_along(b, window.offsets[axis], factors, at)
                ranges[factor.origin] = offset, window.sizes[axis], window.strides[axis]
        parts = [ranges.get(at) or (0, size, 1) for at, size in enumerate(tensor.sizes(b, whole))]
        return tensor.extract_slice(b, whole, Window(*zip(*parts, strict=True)))

    kept = kept_axes(sizes, view.result.type.shape) or ()
    return Rearranged(source, tuple(shape), tuple(axes[axis] for axis in kept), False)


def _offset_along(b: Builder, offset: int | Value, factors: Axis, at: int) -> int | Value:
    """What an offset into an axis comes to along one of its factors."""
    inner, size = prod([factor.size or 0 for factor in factors[at + 1 :]]), factors[at].size

    def along(each: Any) -> Any:
        return each // inner % size if at else each // inner

    return int(along(offset)) if isinstance(offset, int) else apply(b, along, offset)
