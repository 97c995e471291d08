"""Abstract buffers, and the place in one where a tensor lives."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from operator import itemgetter

from tenbuf.bufferization.extents import Extent
from tenbuf.bufferization.reasons import Cause
from tenbuf.ir.indices import MAX_INDEX, Index, terms_of
from tenbuf.ir.nodes import Value
from tenbuf.ir.types import MemRefType

# Where a buffer's memory may come from: these two, or the number of a function argument.
HEAP, ELSEWHERE = -1, -2
FROM_HEAP = frozenset([HEAP])
CROWD = 16  # residents, past which they are shelved by offset
NO_AXIS = -1
_start = itemgetter(0)


class Buffer:
    """One memref, whichever memory that is at run time.

    A buffer that control flow chooses lies `under` others: it may be that part of any of them.
    """

    __slots__ = (
        "born", "extent", "horizon", "is_frozen", "is_scratch", "likeliest", "maker", "materialized",
        "oldest", "overlaps_itself", "published", "refusal", "residents", "shelves", "sources", "under",
    )  # fmt: skip

    def __init__(self, extent: Extent, born: int, sources: frozenset[int] = FROM_HEAP) -> None:
        self.extent = extent
        self.born = born  # the position at which it comes to be
        self.oldest = born  # the same for the oldest memory that it may be
        self.horizon = born  # no value that lives in it is used later
        self.sources = sources
        self.likeliest: int | None = None  # of the arguments in `sources`, that of the first edge
        self.refusal: Cause | None = None  # why it must not be written
        self.is_frozen = False  # a memref of it has escaped
        self.overlaps_itself = False  # its elements may share memory
        self.is_scratch = True  # may be written where the program does not say so
        self.published: list[Extent] | None = None  # of a shared output: all that this thread may write
        self.materialized: list[Extent] = []  # parts that the program has filled, and may look at
        self.maker: object = None  # the result or the move that allocates it
        self.under: tuple[Home, ...] = ()
        self.residents: list[Resident] = []
        self.shelves: dict[tuple[int, Index], Shelf] | None = None

    @property
    def is_vacant(self) -> bool:
        return not self.residents and not self.shelves

    def note_self_overlap(self) -> None:
        """A write to one element might change others, so none is made in place."""
        self.overlaps_itself, self.refusal = True, self.refusal or Cause.SELF_OVERLAP

    def house(self, resident: Resident) -> None:
        if len(self.residents) < CROWD:
            self.residents.append(resident)
            return
        if self.shelves is None:
            self.shelves = {}
        axis = _narrowest_axis(resident.extent, self.extent)
        base, span = _span(resident.extent, axis) or (0, range(1))
        self.shelves.setdefault((axis, base), Shelf()).add(resident, span)

    def neighbours(self, extent: Extent, now: int) -> Iterable[Resident]:
        """The residents that may meet `extent`. Those not used from `now` on are forgotten."""
        self.residents = [resident for resident in self.residents if resident.horizon >= now]
        return self._with_shelved(self.shelves, extent, now) if self.shelves else self.residents

    def _with_shelved(
        self, shelves: dict[tuple[int, Index], Shelf], extent: Extent, now: int
    ) -> Iterator[Resident]:
        """One at a time, since a few that are in the way settle the question."""
        yield from self.residents
        for (axis, base), shelf in list(shelves.items()):
            found = _span(extent, axis)
            yield from shelf.near(found[1] if found and found[0] == base else None, now)
            if not shelf.entries:
                del shelves[axis, base]


Home = tuple[Buffer, Extent]


class Place:
    """`around` is what it was sliced from, and so lies within even if that cannot be proven."""

    __slots__ = ("around", "buffer", "extent", "type")

    def __init__(
        self, buffer: Buffer, extent: Extent, type: MemRefType, around: tuple[Extent, ...] = ()
    ) -> None:
        self.buffer = buffer
        self.extent = extent
        self.type = type
        self.around = around

    def with_extent(self, extent: Extent) -> Place:
        return Place(self.buffer, extent, self.type, self.around)

    def with_type(self, type: MemRefType) -> Place:
        return Place(self.buffer, self.extent, type, self.around)

    @property
    def homes(self) -> list[Home]:
        own = [(self.buffer, self.extent)]
        return own + list(self.buffer.under) if self.buffer.under else own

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
        return buffer.sources == FROM_HEAP and self.fills_buffer and not buffer.under and not self.type.layout

    def is_at(self, other: Place) -> bool:
        return self.buffer is other.buffer and self.extent == other.extent


class Resident:
    """A value that lives, or may live, in `extent` of a buffer."""

    __slots__ = ("extent", "horizon", "place", "value")

    def __init__(self, value: Value, place: Place, extent: Extent, horizon: int) -> None:
        self.value = value
        self.place = place
        self.extent = extent
        self.horizon = horizon


class Shelf:
    """Residents whose offsets along one axis differ by constants, sorted, so that many slices stay cheap."""

    def __init__(self) -> None:
        self.widest = 0
        self.entries: list[tuple[int, Resident]] = []

    def add(self, resident: Resident, span: range) -> None:
        self.widest = max(self.widest, span.stop - span.start)
        insort(self.entries, (span.start, resident), key=_start)

    def near(self, span: range | None, now: int) -> Iterator[Resident]:
        at = 0 if span is None else bisect_left(self.entries, span.start - self.widest + 1, key=_start)
        while at < len(self.entries) and (span is None or self.entries[at][0] < span.stop):
            resident = self.entries[at][1]
            if resident.horizon < now:
                self.entries.pop(at)
            else:
                at += 1
                yield resident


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
    shares = []
    for axis, (_, size, _) in enumerate(all_.box):
        if (found := _span(extent, axis)) and (length := found[1].stop - found[1].start) != size:
            shares.append((length / (size if isinstance(size, int) and size else 2**32), axis))
    return min(shares)[1] if shares else NO_AXIS
