"""Abstract buffers, and the place in one where a tensor lives."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final, final

from tenbuf.bufferization.extents import Extent, Geometry
from tenbuf.bufferization.live_values import LiveIndex, LiveValue
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.sites import EMPTY, appended
from tenbuf.ir.sets import IntSet
from tenbuf.ir.types import MemRefType

# Where a buffer's memory may come from: these two, or the number of a function argument.
HEAP: Final = -1
ELSEWHERE: Final = -2
FROM_HEAP: Final = IntSet.of([HEAP])
FROM_ELSEWHERE: Final = IntSet.of([ELSEWHERE])
FROM_NOWHERE: Final = IntSet.of([])
MAX_UNINDEXED = 16  # live values in a buffer, past which they are indexed by offset
MAX_CHOICES: Final = 64  # that one question follows back through branches and selects
MAX_APART: Final = 8
MANY_ALIASES: Final = 64


@final
class Buffer:
    """One memref, whichever memory that is at run time.

    A buffer that control flow chooses has `aliases`: it may lie in any of those places.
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
        self.materialized: tuple[Extent, ...] = ()  # parts that the program has filled, and may look at
        self.allocated_by: object = None  # the result or the move that allocates it
        self.aliases: list[Place] = EMPTY  # never changed in place, since buffers share it
        self.is_carried = False  # by a loop of regions, and so with no `aliases` until that ends
        self.choices: tuple[Place, ...] = ()  # if a branch or a select chooses it: the place on each path
        self.chosen_by: object = None  # the branch or the condition; buffers that share it take the same path
        self.apart_from: tuple[Buffer, ...] = ()  # a cache: a few that it overlaps on no path
        self._live: list[LiveValue] = EMPTY  # those that are not in the index
        self._index: LiveIndex | None = None

    @property
    def is_on_heap(self) -> bool:
        """Whether it is new memory on every path."""
        return self.sources.equals(FROM_HEAP)

    @property
    def holds_nothing(self) -> bool:
        return not self._live and (self._index is None or self._index.is_empty)

    def is_visible_after(self, position: int) -> bool:
        """Whether a value in it is used later, or other threads share it."""
        return self.live_end > position or self.thread_windows is not None

    def note_self_overlap(self) -> None:
        """Make the buffer read-only, since a write to one element might change others."""
        self.overlaps_itself, self.why_read_only = True, self.why_read_only or Cause.SELF_OVERLAP

    def add_live_value(self, live: LiveValue) -> None:
        self._live = appended(self._live, live)

    def live_near(self, extent: Extent, now: int) -> Iterable[LiveValue]:
        """The live values that may overlap `extent`. Those that are not live `now` are forgotten."""
        self._live = [live for live in self._live if live.is_live(now)]
        if self._index is None or self._index.is_empty:
            if len(self._live) <= MAX_UNINDEXED:
                return self._live
            self._index = LiveIndex(self.extent)
        for live in self._live:
            self._index.add(live)
        self._live = EMPTY
        return self._index.near(extent, now)

    def cut_cycles(self) -> None:
        """For when no value in it is live any more, since the collector is paused."""
        self._live, self._index, self.apart_from = EMPTY, None, ()


def sources_of(places: list[Place]) -> IntSet:
    """Where the memory of any of the places may come from."""
    sources = FROM_NOWHERE
    for place in places:
        sources = place.buffer.sources.union(sources)
    return sources


@final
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
    def alias_set(self) -> list[Place]:
        """Itself, and the parts of other buffers that it may be in."""
        found = [self]
        if self.buffer.aliases:
            found += self.buffer.aliases
        return found

    @property
    def is_whole(self) -> bool:
        return self.extent.same_elements(self.buffer.extent)

    @property
    def fills_buffer(self) -> bool:
        """Whether it has all the buffer's elements, under whatever shape."""
        own, all_ = self.extent, self.buffer.extent
        if not own.reshapes:
            return own.same_elements(all_)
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
    is_derived = any(alias.buffer is older for alias in newer.aliases)
    if older.chosen_by is newer.chosen_by and len(older.choices) == len(newer.choices) and not is_derived:
        return list(zip(older.choices, newer.choices, strict=True))
    return [(first, choice) for choice in newer.choices] if older.defined_at < newer.defined_at else []


def _alias_sets_overlap(geometry: Geometry, first: Place, second: Place) -> bool:
    if first.buffer is second.buffer:
        return not geometry.disjoint(first.extent, second.extent)
    others = second.alias_set
    # Where both have many aliases, a set spares comparing all pairs.
    buffers = {other.buffer for other in others} if len(first.buffer.aliases) > MANY_ALIASES else None
    for part in first.alias_set:
        if buffers is None or part.buffer in buffers:
            for other in others:
                if part.buffer is other.buffer and not geometry.disjoint(part.extent, other.extent):
                    return True
    return False


@final
class PlaceSet:
    """Places, indexed by the buffers in their alias sets, so that `overlaps` looks at few of them."""

    def __init__(self, geometry: Geometry, places: list[Place] = EMPTY) -> None:
        self.geometry = geometry
        self.places: dict[Buffer, list[Place]] = {}
        for place in places:
            self.add(place)

    def add(self, place: Place) -> None:
        for part in place.alias_set:
            self.places[part.buffer] = appended(self.places.get(part.buffer, EMPTY), place)

    def overlaps(self, place: Place) -> bool:
        if not self.places:
            return False
        for part in place.alias_set:
            for other in self.places.get(part.buffer, EMPTY):
                if overlap(self.geometry, place, other):
                    return True
        return False
