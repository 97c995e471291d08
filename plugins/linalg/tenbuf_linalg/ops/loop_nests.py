"""The loop nest of a structured op, and what follows from it and the operands' shapes."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from tenbuf.api import AffineExpr, AffineMap, Constant, Dim, Shape
from tenbuf_linalg.build import PARALLEL, REDUCTION

CACHE_SIZE = 8192
POINT = "linalg.point"  # in `machine.notes`: the loop positions of the innermost structured op


class Invalid(Exception):
    """What is wrong with an op, raised by cached code that does not know which op it is."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise Invalid(message)


class Linear(NamedTuple):
    """`offset` plus each loop's position times its factor. No factor is 0."""

    factors: dict[int, int]
    offset: int


def linear_form(expr: AffineExpr) -> Linear | None:
    if isinstance(expr, Dim):
        return Linear({expr.position: 1}, 0)
    sum_ = AffineMap(expr.dim_count, expr.symbol_count, [expr]).as_strided()
    if sum_ is None or sum_.offset is None or None in sum_.strides:
        return None
    return Linear({loop: factor for loop, factor in enumerate(sum_.strides) if factor}, sum_.offset)


def separated_loops(map_: AffineMap) -> set[int]:
    """The loops whose position can be told from the element that the map gives."""
    forms = map(linear_form, map_.results)
    return {loop for form in forms if form and len(form.factors) == 1 for loop in form.factors}


class LoopNest:
    """One indexing map per operand, and one iterator type per loop."""

    def __init__(self, maps: Iterable[AffineMap], iterators: Iterable[str] | None = None) -> None:
        """By default a loop is a reduction unless it indexes the last operand."""
        self.maps = tuple(maps)
        if iterators is None:
            kept = separated_loops(self.maps[-1])
            iterators = (PARALLEL if loop in kept else REDUCTION for loop in range(self.maps[-1].dim_count))
        self.iterators = tuple(iterators)

    @cached_property
    def axes(self) -> list[list[tuple[int, int]]]:
        """For each loop, the (operand, axis) pairs that it runs along. The first gives its trip count."""
        axes: list[list[tuple[int, int]]] = [[] for _ in self.iterators]
        for operand, map_ in enumerate(self.maps):
            for axis, expr in enumerate(map_.results):
                if isinstance(expr, Dim):
                    axes[expr.position].append((operand, axis))
        return axes

    def sizes(self, shapes: Sequence[Sequence[Any]]) -> list[list[Any]]:
        """For each loop, the sizes of its `axes`."""
        return [[shapes[operand][axis] for operand, axis in pairs] for pairs in self.axes]


def shape_of(type: Any) -> Shape:
    return type.shape if type.is_tensor or type.is_memref else ()


def check_nest(nest: LoopNest, shapes: Sequence[Shape], exact: bool) -> None:
    """With `exact`, a dynamic size does not match a static one."""
    loops = len(nest.iterators)
    require(len(nest.maps) == len(shapes), f"has {len(nest.maps)} indexing maps for {len(shapes)} operands")
    for operand, (map_, shape) in enumerate(zip(nest.maps, shapes, strict=True)):
        require(not map_.symbol_count, f"cannot have symbols in indexing map #{operand}")
        require(
            map_.dim_count == loops, f"has {loops} loops, but indexing map #{operand} has {map_.dim_count}"
        )
        require(
            len(map_.results) == len(shape),
            f"needs rank {len(map_.results)} for operand #{operand}, not {len(shape)}",
        )
    sizes = nest.sizes(shapes)
    for loop, along in enumerate(sizes):
        require(along or not shapes, f"has no operand axis that gives the range of loop {loop}")
        require(not exact or len(set(along)) == 1, f"has operands whose sizes differ along loop {loop}")
    trips = tuple(along[0] for along in sizes if along)
    if None not in trips:
        for operand, (map_, shape) in enumerate(zip(nest.maps, shapes, strict=True)):
            _check_corners(operand, map_, shape, trips)


@lru_cache(maxsize=CACHE_SIZE)
def _check_corners(operand: int, map_: AffineMap, shape: Shape, trips: tuple[int, ...]) -> None:
    """Like MLIR, look only at the first point and the last."""
    try:
        corners = map_.evaluate([0] * len(trips)), map_.evaluate([count - 1 for count in trips])
    except ZeroDivisionError:
        raise Invalid(f"divides by zero in indexing map #{operand}") from None
    for axis, (expr, size, *ends) in enumerate(zip(map_.results, shape, *corners, strict=True)):
        if size:
            needed = max(ends) + 1
            if min(ends) < 0:
                raise Invalid(f"has a negative index on axis {axis} of operand #{operand}")
            if needed > size or (needed < size and isinstance(expr, Dim)):
                raise Invalid(f"needs size {needed} on axis {axis} of operand #{operand}, not {size}")


class Footprint(NamedTuple):
    """Which elements of one operand the loops reach, and in what order."""

    is_whole: bool  # every element is reached, whatever the dynamic sizes are
    order: Hashable  # equal for operands that meet the same element at each point; None if one is met twice


@lru_cache(maxsize=CACHE_SIZE)
def footprints(nest: LoopNest, types: tuple[Any, ...]) -> tuple[Footprint, ...]:
    shapes = [shape_of(type_) for type_ in types]
    trips = tuple(next((size for size in along if size is not None), None) for along in nest.sizes(shapes))
    return tuple(_footprint(map_, shape, trips) for map_, shape in zip(nest.maps, shapes, strict=True))


@lru_cache(maxsize=CACHE_SIZE)
def _footprint(map_: AffineMap, shape: Shape, trips: Shape) -> Footprint:
    return Footprint(_is_whole(map_, shape, trips), _order(map_, shape, trips))


def _is_whole(map_: AffineMap, shape: Shape, trips: Sequence[int | None]) -> bool:
    """An axis indexed by a loop alone is as long as that loop; no other index ties a dynamic size."""
    swept: set[int] = set()
    for expr, size in zip(map_.results, shape, strict=True):
        if size != 1:
            if not isinstance(expr, Dim) or expr.position in swept:
                return False
            swept.add(expr.position)
    return all(count or loop in swept for loop, count in enumerate(trips))


def _order(map_: AffineMap, shape: Shape, trips: Sequence[int | None]) -> Hashable:
    separated = separated_loops(map_)
    if not all(count in (0, 1) or loop in separated for loop, count in enumerate(trips)):
        return None
    point = [Constant(0) if count == 1 else Dim(loop) for loop, count in enumerate(trips)]
    indices = zip(map_.evaluate(point), shape, strict=True)
    # A dynamic axis is as long as a loop only if that loop alone indexes it.
    untied = [size is None and not isinstance(at, Dim) for at, size in zip(map_.results, shape, strict=True)]
    return shape, tuple(untied), tuple(None if size == 1 else str(index) for index, size in indices)
