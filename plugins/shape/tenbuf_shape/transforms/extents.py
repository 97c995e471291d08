"""Builds index arithmetic on shapes. One of known rank is a list of values, and takes no memory."""

from collections.abc import Callable, Sequence
from typing import Any

from tenbuf.api import INDEX, TRUE, Builder, Value, integer_of
from tenbuf_affine.build import compare
from tenbuf_scf import build as scf
from tenbuf_tensor import build as tensor

Number = int | Value
Extents = list[Value] | Value  # the latter is a tensor<?xindex>


def arith(b: Builder, name: str, first: Number, second: Number) -> Value:
    first, second = b.index(first), b.index(second)
    if name in ("eq", "slt"):
        return compare(b, name, first, second)
    return b.value(f"arith.{name}", first, second, type=first.type)


def count(b: Builder, name: str, first: Number, second: Number) -> Number:
    """As `arith`, but ranks and axes that are numbers stay numbers."""
    if isinstance(first, int) and isinstance(second, int):
        return {
            "addi": first + second,
            "subi": first - second,
            "maxsi": max(first, second),
            "minsi": min(first, second),
        }[name]
    return arith(b, name, first, second)


def select(b: Builder, condition: Value, then: Number, otherwise: Number) -> Value:
    then, otherwise = b.index(then), b.index(otherwise)
    return b.value("arith.select", condition, then, otherwise, type=then.type)


def rank_of(b: Builder, shape: Extents) -> Number:
    return len(shape) if isinstance(shape, list) else tensor.size(b, shape, 0)


def extent(b: Builder, shape: Extents, axis: Number) -> Value:
    if isinstance(shape, Value):
        return tensor.extract(b, shape, [axis])
    if (known := integer_of(axis)) is not None and 0 <= known < len(shape):
        return shape[known]
    chosen = shape[0] if shape else b.index(0)
    for at, size in enumerate(shape[1:], 1):
        chosen = select(b, arith(b, "eq", axis, at), size, chosen)
    return chosen


def if_below(
    b: Builder,
    axis: Number,
    bound: Number,
    then: Callable[[Builder], Value],
    otherwise: Callable[[Builder], Value],
) -> Value:
    if isinstance(axis, int) and isinstance(bound, int):
        return then(b) if axis < bound else otherwise(b)
    return scf.branch(b, arith(b, "slt", axis, bound), lambda b: [then(b)], lambda b: [otherwise(b)])[0]


def fold(
    b: Builder,
    rank: Number,
    carried: Sequence[Value],
    step: Callable[[Builder, Any, list[Value]], Sequence[Value]],
) -> list[Value]:
    """What is carried after `step(builder, axis, carried)` for each axis."""
    if isinstance(rank, Value):
        return scf.loop(b, 0, rank, 1, carried, step)
    for axis in range(rank):
        carried = step(b, axis, list(carried))
    return list(carried)


def tabulate(b: Builder, rank: Number, size: Callable[[Builder, Any], Value]) -> Extents:
    if isinstance(rank, int):
        return [size(b, axis) for axis in range(rank)]
    empty = tensor.empty(b, [rank], INDEX)
    return fold(b, rank, [empty], lambda b, axis, sizes: [tensor.insert(b, size(b, axis), sizes[0], [axis])])[
        0
    ]


def all_axes(b: Builder, rank: Number, test: Callable[[Builder, Any], Value]) -> Value:
    return fold(
        b, rank, [b.constant(TRUE)], lambda b, axis, holds: [arith(b, "andi", holds[0], test(b, axis))]
    )[0]


def _padded(b: Builder, shape: Extents, rank: Number, axis: Number) -> Value:
    """An extent of the shape after ones are put in front of it, up to `rank`."""
    missing = count(b, "subi", rank, rank_of(b, shape))
    return if_below(
        b, axis, missing, lambda b: b.index(1), lambda b: extent(b, shape, count(b, "subi", axis, missing))
    )


def broadcast(b: Builder, *shapes: Extents) -> Extents:
    rank: Number = 0
    for shape in shapes:
        rank = count(b, "maxsi", rank, rank_of(b, shape))

    def size(b: Builder, axis: Number) -> Value:
        found = b.index(1)
        for shape in shapes:
            own = _padded(b, shape, rank, axis)
            found = select(b, arith(b, "eq", own, 1), found, own)
        return found

    return tabulate(b, rank, size)


def are_broadcastable(b: Builder, *shapes: Extents) -> Value:
    common = broadcast(b, *shapes)
    rank = rank_of(b, common)

    def fits(b: Builder, axis: Number) -> Value:
        holds, size = b.constant(TRUE), extent(b, common, axis)
        for shape in shapes:
            own = _padded(b, shape, rank, axis)
            holds = arith(
                b, "andi", holds, arith(b, "ori", arith(b, "eq", own, 1), arith(b, "eq", own, size))
            )
        return holds

    return all_axes(b, rank, fits)


def are_equal(b: Builder, *shapes: Extents) -> Value:
    def pair(first: Extents, second: Extents) -> Value:
        ranks = rank_of(b, first), rank_of(b, second)
        alike = all_axes(
            b,
            count(b, "minsi", *ranks),
            lambda b, axis: arith(b, "eq", extent(b, first, axis), extent(b, second, axis)),
        )
        return arith(b, "andi", arith(b, "eq", *ranks), alike)

    holds = b.constant(TRUE)
    for shape in shapes[1:]:
        holds = arith(b, "andi", holds, pair(shapes[0], shape))
    return holds


def concat(b: Builder, head: Extents, tail: Extents) -> Extents:
    length = rank_of(b, head)

    def size(b: Builder, axis: Number) -> Value:
        return if_below(
            b,
            axis,
            length,
            lambda b: extent(b, head, axis),
            lambda b: extent(b, tail, count(b, "subi", axis, length)),
        )

    return tabulate(b, count(b, "addi", length, rank_of(b, tail)), size)


def split(b: Builder, shape: Extents, position: Value) -> tuple[Extents, Extents]:
    """A negative position counts from the end."""
    rank, known = rank_of(b, shape), integer_of(position)
    at = position if known is None else known
    if known is None:
        at = select(b, arith(b, "slt", at, 0), arith(b, "addi", at, rank), at)
    elif known < 0:
        at = count(b, "addi", at, rank)
    head = tabulate(b, at, lambda b, axis: extent(b, shape, axis))
    return head, tabulate(
        b, count(b, "subi", rank, at), lambda b, axis: extent(b, shape, count(b, "addi", axis, at))
    )


def product(b: Builder, shape: Extents) -> Value:
    return fold(
        b,
        rank_of(b, shape),
        [b.index(1)],
        lambda b, axis, total: [arith(b, "muli", total[0], extent(b, shape, axis))],
    )[0]
