"""The part of a buffer that a value covers, and whether two parts are equal, disjoint or nested."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any, Final, NamedTuple, final

from mypy_extensions import mypyc_attr

from tenbuf.analysis.arithmetic import Arithmetic, coefficient
from tenbuf.bufferization.aliasing import Relation
from tenbuf.bufferization.run import Run
from tenbuf.ir.definition import Induction
from tenbuf.ir.indices import MAX_INDEX, Call, Index, Polynomial, atoms, is_tractable, residue, unknown
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.windows import Window, kept_axes, static_part

Range = tuple[Index, Index, Index]  # offset, size, stride
Box = tuple[Range, ...]
Axes = tuple[int | None, ...]
MAX_RESHAPES: Final = 4


class Exact(Polynomial):
    """An offset that is known not to have wrapped. Any other is only right modulo 2^64.

    Either way it has no `wrap` in it, so that equal offsets compare equal however they were computed.
    """

    __slots__ = ()


def _offset(index: Index, is_exact: bool) -> Index:
    reduced = residue(index)
    return Exact(index.terms) if is_exact and reduced is index and isinstance(index, Polynomial) else reduced


def _is_exact(offset: Index) -> bool:
    return isinstance(offset, (int, Exact))


class Reshape(NamedTuple):
    """`box`, read in row-major order, is given the shape `shape`. An opaque one has a `shape` of its own."""

    box: Box
    shape: Hashable


@final
class Extent:
    """`box` is in the coordinates that `reshapes` lead to from the buffer's own.

    `axes` maps each axis of the value to one of the box, or to None for an added axis of size 1.
    """

    def __init__(self, reshapes: tuple[Reshape, ...], box: Box, axes: Axes) -> None:
        self.reshapes, self.box, self.axes = reshapes, box, axes

    def same_elements(self, other: Extent) -> bool:
        return self is other or (self.box == other.box and self.reshapes == other.reshapes)

    @property
    def is_empty(self) -> bool:
        return any(size == 0 for _, size, _ in self.box)

    def without_axes(self) -> Extent:
        """A key that is equal for extents with the same elements."""
        return Extent(self.reshapes, self.box, ())

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Extent) and self.same_elements(other) and self.axes == other.axes
        )

    def __hash__(self) -> int:
        return hash((self.box, self.reshapes))


Hits = tuple[Extent, ...]  # the elements written, then ever larger extents that are known to hold them


def whole(shape: Sequence[Index]) -> Extent:
    return Extent((), tuple([(0, size, 1) for size in shape]), tuple(range(len(shape))))


def reshaped(extent: Extent, shape: tuple[Index, ...]) -> Extent:
    reshapes, box = extent.reshapes, extent.box
    covers_all = bool(reshapes) and reshapes[-1].shape == tuple([size for _, size, _ in box])
    if covers_all and all(offset == 0 and stride == 1 for offset, _, stride in box):
        reshapes, box = reshapes[:-1], reshapes[-1].box
    old = [axis for axis, (_, size, _) in enumerate(box) if size != 1]
    new = [axis for axis, size in enumerate(shape) if size != 1]
    # With the element count fixed, one axis may differ in spelling alone, as after a cast.
    if len(old) == len(new) and sum(box[a][1] != shape[b] for a, b in zip(old, new, strict=True)) <= 1:
        if old == new and len(box) == len(shape):
            return Extent(reshapes, box, tuple(range(len(shape))))
        return Extent(reshapes, box, tuple(map(dict(zip(new, old, strict=True)).get, range(len(shape)))))
    return _within(reshapes, Reshape(box, shape), shape)


def _within(reshapes: tuple[Reshape, ...], last: Reshape, shape: Sequence[Index]) -> Extent:
    chain = (*reshapes, last)
    if len(chain) > MAX_RESHAPES:
        chain = (Reshape(chain[0].box, object()),)
    all_ = whole(shape)
    return Extent(chain, all_.box, all_.axes)


@mypyc_attr(allow_interpreted_subclasses=True)
class Geometry(Arithmetic):
    """Each question is answered True only when that is proven.

    A window that is used is in bounds, so its offsets and its ends lie in [0, 2^63). The difference of two
    of them then fits in 64 bits, and can be found from their residues.
    """

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run
        self._wholes: dict[object, Extent] = {}

    def _same_shape(self, op: Operation, result: int) -> Value | None:
        if interface := self.run.interface(op):
            for index, operand in enumerate(op.operands):
                if operand.is_tensor and interface.aliasing(op, index) == (result, Relation.SAME):
                    return operand
        return None

    def extent_of(self, value: Value) -> Extent:
        """All of a value."""
        extent = self._wholes.get(value.type)
        if extent is None:
            extent = whole(self.shape(value))
            if value.type.is_static:
                self._wholes[value.type] = extent
        return extent

    def window(self, extent: Extent, window: Window, shape: Sequence[int | None] | None = None) -> Extent:
        """The window of a value that covers `extent`; `shape` is that of a view which drops unit axes."""
        box, axes = list(extent.box), extent.axes
        offsets, sizes, strides = window
        for at, axis in enumerate(axes):
            offset: Any = offsets[at]  # Compiled, an `int` would be copied, and extents are many.
            size, stride = sizes[at], strides[at]
            if axis is None:
                if size == 1:
                    continue
                return self._somewhere_in(extent, window, shape)
            start, _, step = box[axis]
            first: Index = self.form(offset) if isinstance(offset, Value) else offset
            count = size if isinstance(size, int) else self.form(size)
            if type(start) is not int or type(step) is not int or start or step != 1:
                first = start + first * step
                first = residue(first) if isinstance(first, int) else first
                if not is_tractable(residue(first)) or not is_tractable(step):
                    return self._somewhere_in(extent, window, shape)
            if not isinstance(first, int):
                first = _offset(first, _is_exact(start))
            box[axis] = first, count, 1 if count == 1 else step if stride == 1 else self.form(stride) * step
        if shape is not None and len(shape) != len(axes):
            axes = tuple([axes[axis] for axis in kept_axes(static_part(window.sizes), shape) or ()])
        return Extent(extent.reshapes, tuple(box), axes)

    def _somewhere_in(self, extent: Extent, window: Window, shape: Sequence[int | None] | None) -> Extent:
        sizes = [unknown(object()) for _ in (window.sizes if shape is None else shape)]
        return _within(extent.reshapes, Reshape(extent.box, object()), sizes)

    def disjoint(self, first: Extent, second: Extent) -> bool:
        a, b = _diverging(first, second) if first.reshapes or second.reshapes else (first.box, second.box)
        return len(a) == len(b) and any(self._ranges_disjoint(own, b[axis]) for axis, own in enumerate(a))

    def misses(self, extent: Extent, hits: Hits) -> bool:
        return not _is_among(extent, hits) and any(self.disjoint(extent, hit) for hit in hits)

    def covers(self, extent: Extent, hits: Hits) -> bool:
        return _is_among(extent, hits) or any(self.contains(extent, hit) for hit in hits)

    def _ranges_disjoint(self, first: Range, second: Range) -> bool:
        if first[1] == 0 or second[1] == 0:
            return True
        first_span, second_span = _span(first), _span(second)
        if first == second or first_span is None or second_span is None:
            return False
        if self._precedes(first[0], first_span, second[0]) or self._precedes(
            second[0], second_span, first[0]
        ):
            return True
        stride = first[2] if second[1] == 1 or first[2] == second[2] else second[2] if first[1] == 1 else 1
        phase = 0 if stride == 1 else self._distance(first[0], second[0]) % stride
        return isinstance(phase, int) and phase != 0

    def _distance(self, start: Index, end: Index) -> Index:
        """`end - start`, for two offsets."""
        return end - start if _is_exact(start) and _is_exact(end) else self.ranges.wrapped(end - start)

    def _precedes(self, start: Index, span: Index, limit: Index) -> bool:
        """Whether `start + span <= limit`, where `start` and `limit` are offsets and `span` is exact."""
        if type(start) is int and type(span) is int and type(limit) is int:
            return start + span <= limit
        wrapped = self.ranges.wrapped
        gap = wrapped(limit - start - span)
        if isinstance(gap, int):
            return gap >= 0
        return (
            self.at_most(0, gap)
            or self.at_most(span, self._distance(start, limit))
            or self.at_most(wrapped(start + span), wrapped(limit))
        )

    def contains(self, outer: Extent, inner: Extent) -> bool:
        depth = len(outer.reshapes)
        if inner.reshapes[:depth] != outer.reshapes:
            return False
        box = inner.reshapes[depth].box if len(inner.reshapes) > depth else inner.box
        return box == outer.box or all(
            self._range_contains(own, box[axis]) for axis, own in enumerate(outer.box[: len(box)])
        )

    def _range_contains(self, outer: Range, inner: Range) -> bool:
        if outer == inner:
            return True
        if outer[0] == inner[0] and outer[2] == inner[2] == 1:
            return self.at_most(inner[1], outer[1])
        span = _span(inner)
        if outer[2] != 1 or span is None or not self._precedes(outer[0], 0, inner[0]):
            return False
        distance = self._distance(outer[0], inner[0])
        return self.at_most(distance + span, outer[1]) or self._precedes(inner[0], span, outer[0] + outer[1])

    def is_private(self, access: Extent, written: Extent, loops: Sequence[Operation]) -> bool:
        """Whether `access` overlaps the `written` of no other iteration of `loops`, given outermost first.

        So it is if `written` stays in a cell of a grid, one cell for each iteration, and `access` does too.
        Every iteration must write `written`.

            scf.for %i = 0 to 64 step 4 {
              %a = tensor.extract_slice %t[%i] [2] [1]          // private; with size 5 it would not be
              %r = tensor.insert_slice %x into %t[%i] [4] [1]
            }
        """
        if self.trip_count(loops[0]) in (0, 1) and len(loops) == 1:
            return True
        inductions = [each for loop in loops for each in self.inductions(loop)]
        if access.reshapes or written.reshapes or not all(self.inductions(loop) for loop in loops):
            return False
        moving = [each for each in inductions if self.trips(each) not in (0, 1)]
        if not all(self._is_fixed(self.form(each.step), loops[0]) for each in moving):
            return False
        if not all(each.step == 1 or self._is_fixed(self.form(each.lower), loops[0]) for each in moving):
            return False
        told_apart: set[Hashable] = set()
        for own, other in zip(written.box, access.box, strict=True):
            if isinstance(own[0], int):
                continue
            width, variables = self._cell(own[0], moving, loops[0])
            if variables and all(self._is_in_cell(each, own[0], width) for each in (own, other)):
                told_apart.update(variables)
        return all(_is_determined(each.variable, told_apart) for each in moving)

    def _is_in_cell(self, range_: Range, start: Index, width: Index) -> bool:
        span, distance = _span(range_), self._distance(start, range_[0])
        return span is not None and self.at_most(0, distance) and self.at_most(distance + span, width)

    def _cell(self, offset: Index, moving: list[Induction], loop: Operation) -> tuple[Index, list[Hashable]]:
        """The least distance between two values of `offset`, and the variables that it tells apart."""
        digits: list[tuple[Index, int | None, Hashable]] = []  # distance, number of values, variable
        variables = {each.variable: each for each in moving}
        whole_offset = offset
        for atom in set(atoms(offset)):
            factor = coefficient(offset, atom)
            if factor == 0 or not self._is_fixed(factor, loop):
                continue
            if isinstance(atom, Value) and atom in variables:
                step, count = self.form(variables[atom].step), self.trips(variables[atom])
                count = count if self._is_fixed(self.form(variables[atom].lower), loop) else None
            elif any(_is_digit(atom, variable) for variable in variables):
                step, count = 1, None
            else:
                continue
            offset -= factor * unknown(atom)
            distance = self.ranges.wrapped((abs(factor) if isinstance(factor, int) else factor) * step)
            digits.append((abs(distance) if isinstance(distance, int) else distance, count, atom))
        if not digits or not self._is_fixed(offset, loop):
            return 0, []
        moved = whole_offset - offset
        if not (
            _is_exact(whole_offset)
            or self._never_skips([atom for _, _, atom in digits], moving, loop)
            or self.ranges.is_within(moved, 0, MAX_INDEX)
            or self.ranges.is_within(moved, -MAX_INDEX, 0)
        ):
            return 0, []  # It may wrap round.
        digits.sort(key=lambda digit: digit[0] if isinstance(digit[0], int) else 0)
        for (distance, count, _), (above, _, _) in pairwise(digits):
            if count is None or not isinstance(distance, int) or not self.at_most(distance * count, above):
                return 0, []
        return digits[0][0], [variable for _, _, variable in digits]

    def _never_skips(self, digits: list[Hashable], moving: list[Induction], loop: Operation) -> bool:
        """Whether the iterations take every cell from the first to the last.

        An offset cannot then wrap round to an earlier cell, since it would go out of bounds on the way.
        """
        for each in moving:
            lower, upper, step = map(self.form, each[1:])
            if not self._is_fixed(lower, loop) or not self._is_fixed(upper, loop):
                return False
            if (lower, step) != (0, 1) and any(_is_digit(digit, each.variable) for digit in digits):
                return False
        return True

    def _is_fixed(self, index: Index, loop: Operation) -> bool:
        """Whether `index` is the same in every iteration."""
        for atom in () if isinstance(index, int) else atoms(index):
            value = atom.arguments[0] if isinstance(atom, Call) and atom.function == "dim" else atom
            if isinstance(value, Value) and value.block.parent.is_within(loop):
                return False
            if not isinstance(value, Value | Call):
                return False
        return True


def _span(range_: Range) -> Index | None:
    """The distance from a range's offset to its end."""
    _, size, stride = range_
    if not isinstance(stride, int) or stride <= 0:
        return None
    return size if stride == 1 else (size - 1) * stride + 1


def _is_among(extent: Extent, hits: Hits) -> bool:
    return any(extent == hit for hit in hits)


def _diverging(first: Extent, second: Extent) -> tuple[Box, Box]:
    """The boxes that hold the two extents in the last coordinates that they share."""
    depth, shared = 0, min(len(first.reshapes), len(second.reshapes))
    while depth < shared and first.reshapes[depth] == second.reshapes[depth]:
        depth += 1
    return (
        first.reshapes[depth].box if depth < len(first.reshapes) else first.box,
        second.reshapes[depth].box if depth < len(second.reshapes) else second.box,
    )


def _is_digit(atom: Hashable, variable: Value) -> bool:
    """Whether `atom` is the variable's quotient or remainder by a number."""
    if not isinstance(atom, Call) or atom.function not in ("floordiv", "mod"):
        return False
    return bool(atom.arguments[0] == unknown(variable)) and isinstance(atom.arguments[1], int)


def _is_determined(variable: Value, known: set[Hashable]) -> bool:
    digits = [atom for atom in known if isinstance(atom, Call) and _is_digit(atom, variable)]
    return variable in known or any(
        a.function != b.function and a.arguments == b.arguments for a in digits for b in digits
    )
