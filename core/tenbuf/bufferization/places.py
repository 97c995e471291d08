"""Abstract buffers, and the place in one where a tensor lives."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from operator import itemgetter

from tenbuf.bufferization.extents import Extent, Geometry
from tenbuf.bufferization.reasons import Cause
from tenbuf.ir.indices import MAX_INDEX, Index, terms_of
from tenbuf.ir.nodes import Value
from tenbuf.ir.sets import IntSet
from tenbuf.ir.types import MemRefType

# Where a buffer's memory may come from: these two, or the number of a function argument.
HEAP, ELSEWHERE = -1, -2
FROM_HEAP, FROM_ELSEWHERE, FROM_NOWHERE = IntSet.of([HEAP]), IntSet.of([ELSEWHERE]), IntSet.of([])
MAX_UNINDEXED = 16  # live values in a buffer, past which they are indexed by offset
MAX_CHOICES = 64  # that one question follows back through branches and selects
MAX_APART = 8
NO_AXIS = -1
_start = itemgetter(0)


class Buffer:
    """One memref, whichever memory that is at run time.

    A buffer that control flow chooses has `aliases`: it may be that part of any of them.
    """

    def __init__(self, extent: Extent, defined_at: int) -> None:
        self.extent = extent
        self.defined_at = defined_at  # a position of the sweep
        self.oldest_definition = defined_at  # the same for the oldest memory that it may be
        self.live_end = defined_at  # no value that lives in it is used later
        self.sources = FROM_HEAP
        self.preferred_argument: int | None = None  # of the arguments in `sources`, that of the first edge
        self.why_read_only: Cause | None = None
        self.has_escaped = False  # the program holds a memref of it
        self.overlaps_itself = False  # its elements may share memory
        self.is_scratch = True  # may be written where the program does not say so
        self.thread_windows: list[Extent] | None = None  # if threads share it: all that one may write
        self.materialized: list[Extent] = []  # parts that the program has filled, and may look at
        self.allocated_by: object = None  # the result or the move that allocates it
        self.aliases: tuple[BufferPart, ...] = ()
        self.is_carried = False  # by a loop of regions, and so with no `aliases` until that ends
        self.choices: tuple[Place, ...] = ()  # if a branch or a select chooses it: the place on each path
        self.chosen_by: object = None  # the branch or the condition; buffers that share it take the same path
        self.apart_from: tuple[Buffer, ...] = ()  # a cache: a few that it overlaps on no path
        self.live_values: list[LiveValue] = []
        self.by_offset: dict[tuple[int, Index], OffsetIndex] | None = None

    @property
    def is_on_heap(self) -> bool:
        """Whether it is new memory on every path."""
        return self.sources.equals(FROM_HEAP)

    @property
    def holds_nothing(self) -> bool:
        return not self.live_values and not self.by_offset

    def is_visible_after(self, position: int) -> bool:
        """Whether a value in it is used later, or other threads share it."""
        return self.live_end > position or self.thread_windows is not None

    def note_self_overlap(self) -> None:
        """Make the buffer read-only, since a write to one element might change others."""
        self.overlaps_itself, self.why_read_only = True, self.why_read_only or Cause.SELF_OVERLAP

    def add_live_value(self, live: LiveValue) -> None:
        if len(self.live_values) < MAX_UNINDEXED:
            self.live_values.append(live)
            return
        if self.by_offset is None:
            self.by_offset = {}
        axis = _narrowest_axis(live.extent, self.extent)
        base, span = _span(live.extent, axis) or (0, range(1))
        self.by_offset.setdefault((axis, base), OffsetIndex()).add(live, span)

    def live_near(self, extent: Extent, now: int) -> Iterable[LiveValue]:
        """The live values that may overlap `extent`. Those not used from `now` on are forgotten."""
        self.live_values = [live for live in self.live_values if live.live_end >= now]
        return self._live_in_indices(self.by_offset, extent, now) if self.by_offset else self.live_values

    def _live_in_indices(
        self, by_offset: dict[tuple[int, Index], OffsetIndex], extent: Extent, now: int
    ) -> Iterator[LiveValue]:
        """The same, lazily, since the first few conflicts settle the question."""
        yield from self.live_values
        for (axis, base), index in list(by_offset.items()):
            found = _span(extent, axis)
            yield from index.near(found[1] if found and found[0] == base else None, now)
            if not index.entries:
                del by_offset[axis, base]


BufferPart = tuple[Buffer, Extent]


def sources_of(buffers: Iterable[Buffer]) -> IntSet:
    """Where the memory of any of the buffers may come from."""
    sources = FROM_NOWHERE
    for buffer in buffers:
        sources = buffer.sources.union(sources)
    return sources


class Place:
    """Where a tensor lives. `enclosing` has what it was sliced from, and so is known to lie within."""

    def __init__(
        self, buffer: Buffer, extent: Extent, type: MemRefType, enclosing: tuple[Extent, ...] = ()
    ) -> None:
        self.buffer = buffer
        self.extent = extent
        self.type = type
        self.enclosing = enclosing

    def with_extent(self, extent: Extent) -> Place:
        return Place(self.buffer, extent, self.type, self.enclosing)

    def with_type(self, type: MemRefType) -> Place:
        return Place(self.buffer, self.extent, type, self.enclosing)

    @property
    def alias_set(self) -> list[BufferPart]:
        """Its own part of its buffer, and the parts of other buffers that it may be in."""
        own = [(self.buffer, self.extent)]
        return own + list(self.buffer.aliases) if self.buffer.aliases else own

    @property
    def is_whole(self) -> bool:
        return self.extent.box == self.buffer.extent.box and not self.extent.reshapes

    @property
    def fills_buffer(self) -> bool:
        """Whether it has all the buffer's elements, under whatever shape."""
        own, all_ = self.extent, self.buffer.extent
        if not own.reshapes:
            return own.box == all_.box
        shape = tuple([size for _, size, _ in own.box])
        return own.reshapes == ((all_.box, shape),)

    @property
    def is_allocation(self) -> bool:
        """Whether it is all of a heap allocation, which nothing reaches by way of another buffer."""
        buffer = self.buffer
        return buffer.is_on_heap and self.fills_buffer and not buffer.aliases and not self.type.layout

    def is_at(self, other: Place) -> bool:
        return self.buffer is other.buffer and self.extent == other.extent


def same_memory(first: Place, second: Place) -> bool:
    return first.buffer is second.buffer and first.extent.same_elements(second.extent)


def overlap(geometry: Geometry, first: Place, second: Place) -> bool:
    """Whether the two may have an element in common, on one and the same path.

    %x = arith.select %c, %a, %b
    %y = arith.select %c, %b, %a        // either may be %a, but never both
    """
    if not (first.buffer.choices or second.buffer.choices):
        return _alias_sets_overlap(geometry, first, second)
    pending = [(first, second)]
    for one, other in pending:
        if other.buffer not in one.buffer.apart_from and _alias_sets_overlap(geometry, one, other):
            earlier = _earlier_pairs(one, other)
            if not earlier or len(pending) > MAX_CHOICES:
                return True
            for left, right in earlier:
                if (left, right) not in pending and (right, left) not in pending:
                    pending.append((left, right))
    if len(pending) > 1 and first.fills_buffer and second.fills_buffer:
        first.buffer.apart_from = (second.buffer, *first.buffer.apart_from[:MAX_APART])
        second.buffer.apart_from = (first.buffer, *second.buffer.apart_from[:MAX_APART])
    return False


def _earlier_pairs(first: Place, second: Place) -> list[tuple[Place, Place]]:
    """All pairs of places that the two may be, ahead of the later one's choice; none if there is no such."""
    if first.buffer.defined_at > second.buffer.defined_at:
        first, second = second, first
    older, newer = first.buffer, second.buffer
    if older is newer:
        return []
    is_derived = any(buffer is older for buffer, _ in newer.aliases)
    if older.chosen_by is newer.chosen_by and len(older.choices) == len(newer.choices) and not is_derived:
        return list(zip(older.choices, newer.choices, strict=True))
    return [(first, choice) for choice in newer.choices] if older.defined_at < newer.defined_at else []


def _alias_sets_overlap(geometry: Geometry, first: Place, second: Place) -> bool:
    if first.buffer is second.buffer:
        return not geometry.disjoint(first.extent, second.extent)
    others = second.alias_set
    buffers = {other for other, _ in others}
    return any(
        buffer is other and not geometry.disjoint(extent, other_extent)
        for buffer, extent in first.alias_set
        if buffer in buffers
        for other, other_extent in others
    )


class PlaceSet:
    """Places, indexed by the buffers in their alias sets, so that `overlaps` looks at few of them."""

    def __init__(self, geometry: Geometry, places: Iterable[Place] = ()) -> None:
        self.geometry = geometry
        self.places: dict[Buffer, list[Place]] = {}
        for place in places:
            self.add(place)

    def add(self, place: Place) -> None:
        for buffer, _ in place.alias_set:
            self.places.setdefault(buffer, []).append(place)

    def overlaps(self, place: Place) -> bool:
        for buffer, _ in place.alias_set if self.places else []:
            for other in self.places.get(buffer, []):
                if overlap(self.geometry, place, other):
                    return True
        return False


class LiveValue:
    """A value that lives, or may live, in `extent` of a buffer."""

    def __init__(self, value: Value, place: Place, extent: Extent, live_end: int) -> None:
        self.value, self.place, self.extent, self.live_end = value, place, extent, live_end


class OffsetIndex:
    """Live values, sorted by offsets that differ by constants, so that a write checks few of them."""

    def __init__(self) -> None:
        self.widest = 0
        self.entries: list[tuple[int, LiveValue]] = []

    def add(self, live: LiveValue, span: range) -> None:
        self.widest = max(self.widest, span.stop - span.start)
        insort(self.entries, (span.start, live), key=_start)

    def near(self, span: range | None, now: int) -> Iterator[LiveValue]:
        at = 0 if span is None else bisect_left(self.entries, span.start - self.widest + 1, key=_start)
        while at < len(self.entries) and (span is None or self.entries[at][0] < span.stop):
            live = self.entries[at][1]
            if live.live_end < now:
                self.entries.pop(at)
            else:
                at += 1
                yield live


def _span(extent: Extent, axis: int) -> tuple[Index, range] | None:
    """The part of an axis' offset that is not constant, and the positions covered from there on."""
    if axis == NO_AXIS:
        return None
    offset, size, stride = (extent.reshapes[0].box if extent.reshapes else extent.box)[axis]
    if not (isinstance(size, int) and isinstance(stride, int) and stride > 0):
        return None
    start = terms_of(offset).get((), 0)
    if abs(start) + size * stride > MAX_INDEX // 2:
        return None  # Constants this far apart may wrap round and meet.
    return offset - start, range(start, start + (size - 1) * stride + 1)


def _narrowest_axis(extent: Extent, all_: Extent) -> int:
    """The axis along which the extent covers the least share of its buffer."""
    shares = []
    for axis, (_, size, _) in enumerate(all_.box):
        if (found := _span(extent, axis)) and (length := found[1].stop - found[1].start) != size:
            shares.append((length / (size if isinstance(size, int) and size else 2**32), axis))
    return min(shares)[1] if shares else NO_AXIS
