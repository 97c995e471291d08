"""Pads every tile once, ahead of the loops, into a tensor with one more axis per variable that it uses."""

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
from tenbuf_linalg.transforms.pad_hoisting.guards import Guard, emptied_unless, guarded_fill, guarded_tile
from tenbuf_linalg.transforms.pad_hoisting.loops import Loops, Recipe, ahead_of_loops, mapped
from tenbuf_linalg.transforms.pad_hoisting.pads import Hoisted, copy_of, margins, padded_sizes, total
from tenbuf_scf.build import loop as build_loop
from tenbuf_tensor import build as tensor

MAX_BOUND = 1 << 20  # Room is not set aside for a varying size that may be larger.


class _Sum(NamedTuple):
    """A size of the tile that is known only at run time."""

    low: int | Value
    inner: int | Value | tuple[Value, int]
    high: int | Value


class Packing:
    """Making one checks everything and changes nothing; `apply` cannot fail."""

    def __init__(self, loops: Loops, transpose: Sequence[int] | None = None) -> None:
        self.loops, self.pad, self.facts = loops, loops.pad, loops.facts
        rank = self.pad.result.type.rank
        self.order = list(range(rank) if transpose is None else transpose)
        if sorted(self.order) != list(range(rank)):
            raise loops.refusal(f"{self.order} is not a permutation of its {rank} axes")
        self.recipe = Recipe(loops, [self.pad.result])
        for each in reversed(loops.inductions.values()):
            if each.variable in self.recipe.variables:
                self.recipe.add(each[1:])
        self.packed = [each for each in loops.inductions.values() if each.variable in self.recipe.variables]
        self.shared = [each for each in loops.inductions.values() if each not in self.packed]
        self.guard = Guard(loops, self.shared)
        if self.packed and self.pad.result.type.encoding is not None:
            raise loops.refusal("its encoding may not suit a tensor of higher rank")
        self.may_go_unused = False  # room is set aside for a loop that perhaps never runs
        self._size_recipe = Recipe(loops, ())
        self._room = [*map(self._count, self.packed), *map(self._size, self.order if self.packed else ())]

    def _count(self, induction: Induction) -> int | Induction:
        """How many values a variable takes, or takes at most."""
        if (trips := self.facts.trips(induction)) is not None:
            return trips
        if self._is_known_ahead(induction[1:]):
            return induction
        lower, upper, step = map(self.facts.form, induction[1:])
        if not isinstance(step, int) or step <= 0:
            raise self.loops.refusal("the step of a loop cannot be told ahead of the loops")
        self.may_go_unused |= not self.facts.surely_runs(induction)
        return -(-self._bound(upper - lower, "the trip count of a loop") // step)

    def _size(self, axis: int) -> int | _Sum:
        """The size of the tile along an axis, or the largest that it has."""
        source, static = self.pad.operands[0], self.pad.result.type.shape[axis]
        if static is not None:
            return int(static)
        low, high = (amounts[axis] for amounts in margins(self.pad))
        size = self.facts.form(low) + self.facts.shape(source)[axis] + self.facts.form(high)
        inner = trace_size(source, axis)
        needed = [low, inner[0] if isinstance(inner, tuple) else inner, high]
        if not isinstance(size, int) and self._is_known_ahead(needed):
            return _Sum(low, inner, high)
        return self._bound(size, f"its size along axis {axis}")

    def _is_known_ahead(self, values: Mixed) -> bool:
        if ahead_of_loops(self.loops, values) is None:
            return False
        self._size_recipe.add(values)
        return True

    def _bound(self, index: Index, subject: str) -> int:
        bound = bisect_left(range(MAX_BOUND), True, 1, key=lambda limit: self.facts.at_most(index, limit))
        if bound == MAX_BOUND:
            raise self.loops.refusal(f"{subject} varies, and has no constant bound")
        return bound

    def apply(self) -> Hoisted:
        b = self.facts.run.builder().before(self.loops.ops[0])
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
        self.recipe.copy(b, mapping)
        return _transposed(b, mapping[self.pad.result], self.order)

    def _pack(self, b: Builder, runs: Value | None, mapping: dict[Value, Value]) -> Value:
        early: dict[Value, Value] = {}
        self._size_recipe.copy(b, early)
        sizes: Mixed = [self._build_room(b, room, early) for room in self._room]
        if runs is not None:
            sizes = emptied_unless(b, runs, sizes)
        tiles = tensor.empty(b, sizes, self.pad.result.type.element)
        # Each op stays within the same loops, so that it runs only for values that it ran for before.
        steps: list[Induction | Operation] = []
        for loop in self.loops.ops:
            steps += (*(each for each in loop.kind.inductions(loop) if each in self.packed), loop)
        return guarded_fill(b, runs, tiles, lambda inner, dest: self._fill(inner, dest, steps, mapping))

    def _fill(
        self, b: Builder, tiles: Value, steps: Sequence[Induction | Operation], mapping: dict[Value, Value]
    ) -> Value:
        """A step is a variable to loop over, or a loop whose part of the recipe is due."""
        if not steps:
            pad = copy_of(self.pad, mapping)
            window = self._window(self.facts.run.builder().before(pad), pad, mapping)
            return tensor.insert_slice(b, _transposed(b, pad.result, self.order), tiles, window)
        step, *rest = steps
        if isinstance(step, Operation):
            self.recipe.copy(b, mapping, step)
            return self._fill(b, tiles, rest, mapping)

        def body(inner: Builder, variable: Value, carried: list[Value]) -> list[Value]:
            mapping[step.variable] = variable
            return [self._fill(inner, carried[0], rest, mapping)]

        lower, upper, stride = mapped(mapping, *step[1:])
        return build_loop(b, lower, upper, stride, [tiles], body)[0]

    def _may_overflow(self, induction: Induction) -> bool:
        """Whether the distance between a loop's bounds may not fit in a signed index."""
        lower, upper = map(self.facts.form, induction[1:3])
        return not self.facts.ranges.is_within(upper - lower, -(2**63), 2**63 - 1)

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

    def _build_room(
        self, b: Builder, room: int | Induction | _Sum, mapping: dict[Value, Value]
    ) -> int | Value:
        """The operands may be anything where a loop does not run, so they are clamped."""
        if isinstance(room, int):
            return room
        if isinstance(room, Induction):
            lower, upper, step = mapped(mapping, *room[1:])
            step = _at_least(b, step, 1)
            if self._may_overflow(room):
                upper = b.value("arith.maxsi", b.index(lower), b.index(upper), type=INDEX)
                return _unsigned_steps(b, "arith.ceildivui", lower, upper, step)
            size = apply(b, lambda lower, upper, step: (upper - lower).ceildiv(step), lower, upper, step)
        else:
            inner = room.inner
            if isinstance(inner, tuple):
                inner = tensor.size(b, mapping.get(inner[0], inner[0]), inner[1])
            size = total(b, *mapped(mapping, room.low, inner, room.high))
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
