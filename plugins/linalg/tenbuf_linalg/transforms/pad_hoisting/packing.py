"""Pads every tile once, ahead of the loops, into a tensor with one more axis per variable that it uses.

for i, k:                           packed = for k: pad(B[k])
    use(pad(B[k]))          =>      for i, k: use(packed[k])
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from tenbuf.api import (
    I64,
    INDEX,
    Builder,
    DenseArrayAttr,
    Index,
    Induction,
    Mixed,
    Operation,
    Value,
    Window,
    integer_of,
    trace_size,
)
from tenbuf_affine.build import apply
from tenbuf_linalg.transforms.pad_hoisting.guards import Guard, guarded_fill, guarded_tile, zero_sizes_unless
from tenbuf_linalg.transforms.pad_hoisting.loops import BackwardSlice, LoopNest, invariant_slice, mapped
from tenbuf_linalg.transforms.pad_hoisting.pads import Hoisted, copy_of, padded_sizes, total
from tenbuf_scf.build import loop as build_loop
from tenbuf_tensor import build as tensor
from tenbuf_tensor.build import padding_of

MAX_BOUND = 1 << 20  # on a size that varies between iterations; a larger one is not allocated ahead


class _PaddedSize(NamedTuple):
    """A size of the tile that is known only at run time: the sum of these three."""

    low: int | Value
    inner: int | Value | tuple[Value, int]
    high: int | Value


class Packing:
    """A plan. The constructor checks everything and changes nothing; `apply` cannot fail."""

    def __init__(self, loops: LoopNest, transpose: Sequence[int] | None = None) -> None:
        self.loops, self.pad, self.info = loops, loops.pad, loops.info
        rank = self.pad.result.type.rank
        self.order = list(range(rank) if transpose is None else transpose)
        if sorted(self.order) != list(range(rank)):
            raise loops.error(f"{self.order} is not a permutation of its {rank} axes")
        self.slice = BackwardSlice(loops, [self.pad.result])
        for each in reversed(loops.inductions.values()):
            if each.variable in self.slice.variables:
                self.slice.add(each[1:])
        self.packed = [each for each in loops.inductions.values() if each.variable in self.slice.variables]
        # The pad does not depend on these variables, so their iterations share a tile.
        self.shared = [each for each in loops.inductions.values() if each not in self.packed]
        self.guard = Guard(loops, self.shared)
        if self.packed and self.pad.result.type.encoding is not None:
            raise loops.error("its encoding may not suit a tensor of higher rank")
        self.may_go_unused = False  # tiles are allocated for a loop that perhaps never runs
        self._size_slice = BackwardSlice(loops, ())
        self._packed_sizes = [
            *map(self._count, self.packed),
            *map(self._size, self.order if self.packed else ()),
        ]

    def _count(self, induction: Induction) -> int | Induction:
        """How many values a variable takes, or takes at most."""
        if (trips := self.info.trips(induction)) is not None:
            return trips
        if self._is_invariant(induction[1:]):
            return induction
        lower, upper, step = map(self.info.form, induction[1:])
        if not isinstance(step, int) or step <= 0:
            raise self.loops.error("the step of a loop cannot be told ahead of the loops")
        self.may_go_unused |= not self.info.surely_runs(induction)
        return -(-self._bound(upper - lower, "the trip count of a loop") // step)

    def _size(self, axis: int) -> int | _PaddedSize:
        """The size of the tile along an axis, or the largest that it has."""
        source, static = self.pad.operands[0], self.pad.result.type.shape[axis]
        if static is not None:
            return int(static)
        low, high = (amounts[axis] for amounts in padding_of(self.pad))
        size = self.info.form(low) + self.info.shape(source)[axis] + self.info.form(high)
        inner = trace_size(source, axis)
        needed = [low, inner[0] if isinstance(inner, tuple) else inner, high]
        if not isinstance(size, int) and self._is_invariant(needed):
            return _PaddedSize(low, inner, high)
        return self._bound(size, f"its size along axis {axis}")

    def _is_invariant(self, values: Mixed) -> bool:
        if invariant_slice(self.loops, values) is None:
            return False
        self._size_slice.add(values)
        return True

    def _bound(self, index: Index, subject: str) -> int:
        bound = bisect_left(range(MAX_BOUND), True, 1, key=lambda limit: self.info.at_most(index, limit))
        if bound == MAX_BOUND:
            raise self.loops.error(f"{subject} varies, and has no constant bound")
        return bound

    def apply(self) -> Hoisted:
        b = self.info.run.builder().before(self.loops.ops[0])
        b.location = self.pad.location
        mapping: dict[Value, Value] = {}
        runs, tile_type = self.guard.condition(b), self.pad.result.type
        tile_type = tile_type.with_shape([tile_type.shape[axis] for axis in self.order])
        if self.packed:
            tiles = self._pack(b, runs, mapping)
            tile = tensor.extract_slice(
                b.before(self.pad), tiles, self._window(b, self.pad, {}), tile_type.shape
            )
        else:
            tile = guarded_tile(b, runs, tile_type, lambda inner: self._only_tile(inner, mapping))
            tile = tensor.cast(b.before(self.pad), tile, tile_type)
        back = sorted(range(len(self.order)), key=self.order.__getitem__)
        return Hoisted(_transposed(b.before(self.pad), tile, back), copy_of(self.pad, mapping))

    def _only_tile(self, b: Builder, mapping: dict[Value, Value]) -> Value:
        self.slice.copy(b, mapping)
        return _transposed(b, mapping[self.pad.result], self.order)

    def _pack(self, b: Builder, runs: Value | None, mapping: dict[Value, Value]) -> Value:
        early: dict[Value, Value] = {}
        self._size_slice.copy(b, early)
        sizes: Mixed = [self._build_size(b, extent, early) for extent in self._packed_sizes]
        if runs is not None:
            sizes = zero_sizes_unless(b, runs, sizes)
        tiles = tensor.empty(b, sizes, self.pad.result.type.element)
        # Each op stays within the same loops, so that it runs only for values that it ran for before.
        steps: list[Induction | Operation] = []
        for loop in self.loops.ops:
            steps += (*(each for each in loop.kind.inductions(loop) if each in self.packed), loop)
        return guarded_fill(b, runs, tiles, lambda inner, dest: self._fill(inner, dest, steps, mapping))

    def _fill(
        self, b: Builder, tiles: Value, steps: Sequence[Induction | Operation], mapping: dict[Value, Value]
    ) -> Value:
        """`tiles`, filled. Each step is a variable to loop over, or an old loop whose ops to clone."""
        if not steps:
            pad = copy_of(self.pad, mapping)
            window = self._window(self.info.run.builder().before(pad), pad, mapping)
            return tensor.insert_slice(b, _transposed(b, pad.result, self.order), tiles, window)
        step, *rest = steps
        if isinstance(step, Operation):
            self.slice.copy(b, mapping, step)
            return self._fill(b, tiles, rest, mapping)

        def body(inner: Builder, variable: Value, carried: list[Value]) -> list[Value]:
            mapping[step.variable] = variable
            return [self._fill(inner, carried[0], rest, mapping)]

        lower, upper, stride = mapped(mapping, *step[1:])
        return build_loop(b, lower, upper, stride, [tiles], body)[0]

    def _may_overflow(self, induction: Induction) -> bool:
        """Whether the distance between a loop's bounds may not fit in a signed index."""
        lower, upper = map(self.info.form, induction[1:3])
        return not self.info.ranges.is_within(upper - lower, -(2**63), 2**63 - 1)

    def _window(self, b: Builder, pad: Operation, mapping: dict[Value, Value]) -> Window:
        """Where the tile of the current iteration lies."""
        positions: list[int | Value] = []
        for each in self.packed:
            at, lower, step = mapped(mapping, each.variable, each.lower, each.step)
            if self._may_overflow(each):
                positions.append(_unsigned_steps(b, "arith.divui", lower, at, step))
            else:
                positions.append(apply(b, lambda at, lower, step: (at - lower) // step, at, lower, step))
        sizes = padded_sizes(b, pad)
        return Window.at(
            [*positions, *[0] * len(sizes)], [*[1] * len(positions), *(sizes[axis] for axis in self.order)]
        )

    def _build_size(
        self, b: Builder, extent: int | Induction | _PaddedSize, mapping: dict[Value, Value]
    ) -> int | Value:
        """One size of the packed tensor. It is clamped, since operands may be anything if no loop runs."""
        if isinstance(extent, int):
            return extent
        if isinstance(extent, Induction):
            lower, upper, step = mapped(mapping, *extent[1:])
            step = _at_least(b, step, 1)
            if self._may_overflow(extent):
                upper = b.value("arith.maxsi", b.index(lower), b.index(upper), type=INDEX)
                return _unsigned_steps(b, "arith.ceildivui", lower, upper, step)
            size = apply(b, lambda lower, upper, step: (upper - lower).ceildiv(step), lower, upper, step)
        else:
            inner = extent.inner
            if isinstance(inner, tuple):
                inner = tensor.size(b, mapping.get(inner[0], inner[0]), inner[1])
            size = total(b, *mapped(mapping, extent.low, inner, extent.high))
        return _at_least(b, size, 0)


def _unsigned_steps(
    b: Builder, divide: str, lower: int | Value, upper: int | Value, step: int | Value
) -> Value:
    """`(upper - lower) / step` for `lower <= upper`, whose difference always fits as an unsigned number."""
    distance = b.value("arith.subi", b.index(upper), b.index(lower), type=INDEX)
    return b.value(divide, distance, b.index(step), type=INDEX)


def _at_least(b: Builder, size: int | Value, least: int) -> int | Value:
    if (number := integer_of(size)) is not None:
        return max(number, least)
    return b.value("arith.maxsi", b.index(size), b.index(least), type=INDEX)


def _transposed(b: Builder, tile: Value, order: list[int]) -> Value:
    if order == sorted(order):
        return tile
    sizes = tensor.sizes(b, tile)
    dest = tensor.empty(b, [sizes[axis] for axis in order], tile.type.element, tile.type.encoding)
    permutation = DenseArrayAttr(I64, tuple(order))
    return b.value("linalg.transpose", tile, dest, type=dest.type, permutation=permutation)
