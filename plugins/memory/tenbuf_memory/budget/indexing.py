"""Which part of each operand an op needs for a part of its results, from its indexing map or its window.

Equal indexings are one object, which remembers its answers: networks repeat the same ops many times.
"""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache
from typing import Any, Final, NamedTuple

from tenbuf_memory.budget.boxes import (
    STATIC,
    Box,
    Range,
    is_dynamic,
    moves,
    part_of,
    shape_of,
    static_axis,
    volume,
)

FOREVER: Final = 2**62
MAX_OVERLAP: Final = 4  # A window over this many steps long would straddle a border in too many iterations.
DROPPED: Final = -1


class Need:
    """A part of a tensor that some op reads. Equal needs are one object."""

    def __init__(self, box: Box) -> None:
        self.box = box
        self._tiles: dict[tuple[Indexing, int], Tile] = {}

    def tile_of(self, producer: Indexing, result: int) -> Tile:
        """The smallest tile that makes it, as this result of an op."""
        found = self._tiles.get((producer, result))
        if found is None:
            found = self._tiles[producer, result] = producer.tile(producer.domain_of(result, self.box))
        return found


class Tile:
    """An op on a part of its domain. `operands` has None for each that is no tensor, or is not needed."""

    def __init__(
        self,
        domain: Box,
        results: tuple[Box, ...],
        operands: tuple[Box | None, ...],
        indexing: Indexing,
        iterations: int = FOREVER,
    ) -> None:
        self.domain, self.results, self.operands = domain, results, operands
        self.indexing = indexing  # of the smaller op
        self.iterations = iterations  # for how many, from this one, the tile only moves and keeps its form
        self.needs: list[Need | None] = [None if box is None else interned(Need, box) for box in operands]
        self.points, self.moves = volume(domain), moves(domain)


class Indexing:
    """The domain is an op's loops, or else the axes of its result."""

    def __init__(self, domain: Box, work: int = 0) -> None:
        self.domain = domain
        self.points = volume(domain)
        self.work = work  # scalar ops at each point
        self.cost = work  # what it costs to repeat a point, where moving data counts too
        self.reduction = DROPPED  # the one reduction loop that can be cut without changing the order
        self.parallel = list(range(len(domain)))  # the other axes that can be cut
        self._tiles: dict[Box, Tile] = {}

    def tile(self, box: Box) -> Tile:
        """The smallest tile whose domain contains the box."""
        found = self._tiles.get(box)
        if found is None:
            found = self._tiles[box] = self._tile(box)
        return found

    def _tile(self, box: Box) -> Tile:
        raise NotImplementedError

    def domain_of(self, result: int, box: Box) -> Box:
        """The part of the domain that makes a part of a result."""
        return box

    def ties(self) -> list[tuple[int, int, int]]:
        """Each operand's axis that runs along an axis of the domain, as (operand, its axis, the domain's)."""
        raise NotImplementedError

    def axis_of(self, result: int, axis: int) -> int:
        """The axis of the domain that a result's axis runs along."""
        return axis


@lru_cache(maxsize=2**14)
def interned(kind: Any, *arguments: Hashable) -> Any:
    return kind(*arguments)


class Sum(NamedTuple):
    """The index `offset + factor * loop + ...`. No number is negative."""

    terms: tuple[tuple[int, int], ...]  # (loop, factor)
    offset: int


class Loops(Indexing):
    """An op with indexing maps. An operand that is no tensor has None for its indices and its shape.

    The `fixed` loops are part of an index that is no `Sum`, and are never cut.
    """

    def __init__(
        self,
        indices: tuple[tuple[Sum, ...] | None, ...],
        shapes: tuple[Box | None, ...],
        outputs: tuple[int, ...],
        domain: Box,
        fixed: frozenset[int],
        work: int,
    ) -> None:
        super().__init__(domain, work)
        self.indices, self.shapes, self.outputs, self.fixed = indices, shapes, outputs, fixed
        self.cost = max(work, 1)
        kept = {loop for index in indices[outputs[0]] or () for loop, _ in index.terms}
        self.parallel = sorted(kept - fixed)
        reductions = [loop for loop, axis in enumerate(domain) if loop not in kept and axis != static_axis(1)]
        if reductions and reductions[0] not in fixed:
            self.reduction = reductions[0]

    def domain_of(self, result: int, box: Box) -> Box:
        ranges = list(self.domain)
        for index, wanted in zip(self.indices[self.outputs[result]] or (), box, strict=True):
            if index.terms and not wanted.whole and (loop := index.terms[0][0]) not in self.fixed:
                ranges[loop] = part_of(ranges[loop], wanted.start, wanted.size, wanted.step)
        return tuple(ranges)

    def axis_of(self, result: int, axis: int) -> int:
        terms = (self.indices[self.outputs[result]] or ())[axis].terms
        return terms[0][0] if terms else DROPPED

    def _tile(self, box: Box) -> Tile:
        operands = tuple(
            [
                None if indices is None or shape is None else _read(indices, shape, box)
                for indices, shape in zip(self.indices, self.shapes, strict=True)
            ]
        )
        shapes = tuple([None if each is None else shape_of(each) for each in operands])
        smaller = interned(Loops, self.indices, shapes, self.outputs, shape_of(box), self.fixed, self.work)
        return Tile(box, tuple([operands[at] or () for at in self.outputs]), operands, smaller)

    def ties(self) -> list[tuple[int, int, int]]:
        return [
            (operand, axis, index.terms[0][0])
            for operand, indices in enumerate(self.indices)
            for axis, index in enumerate(indices or ())
            if len(index.terms) == 1
        ]


def _read(indices: tuple[Sum, ...], shape: Box, box: Box) -> Box:
    """What the loops in `box` reach. It starts ahead of an index's offset, so that the map stays as it is."""
    ranges = []
    for index, axis in zip(indices, shape, strict=True):
        start, size, step, is_cut = 0, index.offset + 1, 0, False
        for loop, factor in index.terms:
            along = box[loop]
            start, step = start + factor * along.start, step + factor * along.step
            size += factor * (along.size - 1)
            is_cut = is_cut or not along.whole
        ranges.append(part_of(axis, start, size, step) if is_cut else axis)
    return tuple(ranges)


class Reshape(Indexing):
    """Each group of axes of the higher rank is one axis of the lower."""

    def __init__(self, groups: tuple[tuple[int, ...], ...], source: Box, result: Box) -> None:
        super().__init__(result)
        self.groups, self.source = groups, source
        self.collapses = len(result) < len(source)

    def _tile(self, box: Box) -> Tile:
        result, source = list(box), list(self.source)
        for low, group in enumerate(self.groups):
            if self.collapses:
                result[low] = _collapse(box[low], self.domain[low], source, group)
            else:
                source[low] = _expand(result, self.domain, self.source[low], group)
        made, read = tuple(result), tuple(source)
        smaller = interned(Reshape, self.groups, shape_of(read), shape_of(made))
        return Tile(made, (made,), (read,), smaller)

    def ties(self) -> list[tuple[int, int, int]]:
        high = self.source if self.collapses else self.domain
        pairs = [(low, _leading(high, group)) for low, group in enumerate(self.groups)]
        return [(0, axis, low) if self.collapses else (0, low, axis) for low, axis in pairs]


def _leading(shape: Box | list[Range], group: tuple[int, ...]) -> int:
    """The first axis of the group that may be longer than 1, or its last."""
    longer = [axis for axis in group if shape[axis].size != 1 or is_dynamic(shape[axis])]
    return longer[0] if longer else group[-1]


def _collapse(wanted: Range, axis: Range, source: list[Range], group: tuple[int, ...]) -> Range:
    """Cuts the group's leading axis in `source`, and returns `wanted` rounded out to whole rows of it."""
    lead = _leading(source, group)
    inner = tuple(source[lead + 1 : group[-1] + 1])
    row = volume(inner)
    if wanted.whole or wanted.step % row or any(is_dynamic(each) for each in inner):
        return axis
    first, end = wanted.start // row, -(-(wanted.start + wanted.size) // row)
    source[lead] = part_of(source[lead], first, end - first, wanted.step // row)
    return axis if source[lead].whole else part_of(axis, first * row, (end - first) * row, wanted.step)


def _expand(wanted: list[Range], shape: Box, axis: Range, group: tuple[int, ...]) -> Range:
    """Widens the group in `wanted` until it is contiguous, and returns it as a range of the source's axis."""
    for at in group:
        if any(is_dynamic(each) for each in shape[at + 1 : group[-1] + 1]):
            wanted[at] = shape[at]  # Its stride in the source is not static.
    inner = slice(_leading(wanted, group) + 1, group[-1] + 1)
    wanted[inner] = shape[inner]
    start, size, step = 0, 1, 0
    for at in group:
        start, step = start * shape[at].size + wanted[at].start, step * shape[at].size + wanted[at].step
        size *= wanted[at].size
    read = part_of(axis, start, size, step)
    if read.whole or any(is_dynamic(wanted[at]) for at in group) or all(wanted[at].whole for at in group):
        wanted[group[0] : group[-1] + 1] = shape[group[0] : group[-1] + 1]
        return axis
    return read


class WindowAxis(NamedTuple):
    """One axis of a slice's window. A `stride` of 0 means that the window is not static there.

    `kept` is the slice's own axis for it, or `DROPPED`.
    """

    offset: int
    stride: int
    kept: int


class _Windowed(Indexing):
    def __init__(self, axes: tuple[WindowAxis, ...], whole: Box, part: Box, domain: Box) -> None:
        super().__init__(domain)
        self.axes, self.whole, self.part = axes, whole, part

    def covers(self, axis: int) -> bool:
        """Whether the window is all of an axis."""
        offset, stride, kept = self.axes[axis]
        return (offset, stride) == (0, 1) and self.length(kept) == self.whole[axis]

    def length(self, kept: int) -> Range:
        return static_axis(1) if kept == DROPPED else self.part[kept]


class Slice(_Windowed):
    """Like `tensor.extract_slice`."""

    def __init__(self, axes: tuple[WindowAxis, ...], whole: Box, part: Box) -> None:
        super().__init__(axes, whole, part, part)
        self.parallel = [each.kept for each in axes if each.kept != DROPPED and each.stride]

    def _tile(self, box: Box) -> Tile:
        made, read, axes = list(box), list(self.whole), list(self.axes)
        for axis, (offset, stride, kept) in enumerate(self.axes):
            wanted = static_axis(1) if kept == DROPPED else box[kept]
            if not stride and kept != DROPPED:
                made[kept] = self.part[kept]
            elif stride and not is_dynamic(wanted):
                start, size = offset + wanted.start * stride, (wanted.size - 1) * stride + 1
                read[axis] = part_of(self.whole[axis], start, size, wanted.step * stride)
                axes[axis] = WindowAxis(0, stride, kept)
        result, source = tuple(made), tuple(read)
        smaller = interned(Slice, tuple(axes), shape_of(source), shape_of(result))
        return Tile(result, (result,), (source,), smaller)

    def ties(self) -> list[tuple[int, int, int]]:
        return [(0, axis, each.kept) for axis, each in enumerate(self.axes) if each.kept != DROPPED]


def slice_of(outer: Box, inner: Box) -> Slice:
    """What takes `inner` out of a tensor that holds `outer`."""
    pairs = enumerate(zip(outer, inner, strict=True))
    axes = [
        WindowAxis(small.start - big.start, int(small.step == big.step), at) for at, (big, small) in pairs
    ]
    found: Slice = interned(Slice, tuple(axes), shape_of(outer), shape_of(inner))
    return found


class Insert(_Windowed):
    """Like `tensor.insert_slice`, whose operands are the part and the whole."""

    def __init__(self, axes: tuple[WindowAxis, ...], whole: Box, part: Box) -> None:
        super().__init__(axes, whole, part, whole)
        self.parallel = [axis for axis in range(len(axes)) if self._can_cut(axis)]

    def _can_cut(self, axis: int) -> bool:
        is_static = self.axes[axis].stride > 0 and not is_dynamic(self.length(self.axes[axis].kept))
        return is_static or self.covers(axis)

    def _tile(self, box: Box) -> Tile:
        made, read, axes = list(box), list(self.part), list(self.axes)
        iterations, is_missed = FOREVER, not volume(self.part)
        for axis, (offset, stride, kept) in enumerate(self.axes):
            wanted, length = box[axis], self.length(kept)
            if wanted.whole:
                continue
            if self.covers(axis):
                if kept != DROPPED:
                    read[kept] = wanted
                continue
            is_uneven = wanted.step and (
                wanted.step % (stride or 1) or wanted.size > MAX_OVERLAP * wanted.step
            )
            if is_uneven or not self._can_cut(axis):
                made[axis] = self.whole[axis]
                continue
            first, end, lasting = _meeting(wanted, offset, length.size, stride)
            iterations, is_missed = min(iterations, lasting), is_missed or first >= end
            axes[axis] = WindowAxis(offset + first * stride - wanted.start, stride, kept)
            if kept != DROPPED:
                read[kept] = part_of(length, first, end - first, wanted.step // stride)
        result, part = tuple(made), tuple(read)
        if is_missed:
            nothing = (Range(0, 0, 0, STATIC),) * max(1, len(part))
            smaller = interned(
                Insert, tuple([WindowAxis(0, 1, DROPPED)] * len(axes)), shape_of(result), nothing
            )
            return Tile(result, (result,), (None, result), smaller, iterations)
        smaller = interned(Insert, tuple(axes), shape_of(result), shape_of(part))
        return Tile(result, (result,), (part, result), smaller, iterations)

    def ties(self) -> list[tuple[int, int, int]]:
        kept = [(0, each.kept, axis) for axis, each in enumerate(self.axes) if each.kept != DROPPED]
        return kept + [(1, axis, axis) for axis in range(len(self.axes))]


def _meeting(wanted: Range, offset: int, count: int, stride: int) -> tuple[int, int, int]:
    """Which of `count` inserted elements lie in `wanted`, as first and end; and how long that keeps its form.

    wanted     [----]->                     ahead of the window: until it reaches it
    window            [xxxxxxxxxxxxxxxx]
    wanted               [----]->           within: until it reaches the end
    """
    first, end = -((offset - wanted.start) // stride), -((offset - wanted.start - wanted.size) // stride)
    if not wanted.step or first >= count:
        lasting = FOREVER
    elif end <= 0:
        lasting = -end * stride // wanted.step + 1
    elif first >= 0 and end <= count:
        lasting = (count - end) * stride // wanted.step + 1
    else:
        lasting = 1
    return max(first, 0), min(end, count), lasting
