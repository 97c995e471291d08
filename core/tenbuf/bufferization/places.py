"""Abstract buffers, and the place in one where a tensor lives."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterator
from operator import itemgetter

from tenbuf.bufferization.extents import Extent
from tenbuf.bufferization.reasons import Cause
from tenbuf.ir.nodes import Value
from tenbuf.ir.types import MemRefType

# Where a buffer's memory may come from: these two, or the number of a function argument.
HEAP, ELSEWHERE = -1, -2
FROM_HEAP = frozenset([HEAP])
CROWD = 16  # residents, past which those with static extents are shelved by offset


class Buffer:
    """One memref, whichever memory that is at run time.

    A buffer that control flow chooses lies `under` others: it may be that part of any of them.
    """

    __slots__ = (
        "born", "extent", "horizon", "is_frozen", "is_scratch", "likeliest", "maker", "oldest", "published",
        "refusal", "residents", "shelves", "sources", "under",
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
        self.is_scratch = True  # may be written where the program does not say so
        self.published: list[Extent] | None = None  # of a shared output: all that this thread may write
        self.maker: object = None  # the result or the move that allocates it
        self.under: tuple[Home, ...] = ()
        self.residents: list[Resident] = []
        self.shelves: dict[int, Shelf] | None = None

    def house(self, resident: Resident) -> None:
        if (
            len(self.residents) >= CROWD
            and (axis := _narrowest_axis(resident.extent, self.extent)) is not None
        ):
            if self.shelves is None:
                self.shelves = {}
            self.shelves.setdefault(axis, Shelf(axis)).add(resident)
        else:
            self.residents.append(resident)

    def neighbours(self, extent: Extent, now: int) -> list[Resident]:
        """The residents that may meet `extent`. Those not used from `now` on are forgotten."""
        self.residents = found = [resident for resident in self.residents if resident.horizon >= now]
        if self.shelves:
            return found + [each for shelf in self.shelves.values() for each in shelf.near(extent, now)]
        return found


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
    """Residents sorted by their offset along one axis, so that many slices of one buffer stay cheap."""

    def __init__(self, axis: int) -> None:
        self.axis = axis
        self.widest = 0
        self.entries: list[tuple[int, Resident]] = []

    def add(self, resident: Resident) -> None:
        span = _static_span(resident.extent, self.axis)
        assert span is not None
        self.widest = max(self.widest, len(span))
        insort(self.entries, (span.start, resident), key=itemgetter(0))

    def near(self, extent: Extent, now: int) -> Iterator[Resident]:
        start, stop = 0, len(self.entries)
        if (span := _static_span(extent, self.axis)) is not None:
            start = bisect_left(self.entries, span.start - self.widest + 1, key=itemgetter(0))
            stop = bisect_left(self.entries, span.stop, key=itemgetter(0))
        self.entries[start:stop] = alive = [
            each for each in self.entries[start:stop] if each[1].horizon >= now
        ]
        return map(itemgetter(1), alive)


def _static_span(extent: Extent, axis: int) -> range | None:
    offset, size, stride = (extent.reshapes[0].box if extent.reshapes else extent.box)[axis]
    if isinstance(offset, int) and isinstance(size, int) and isinstance(stride, int) and stride > 0:
        return range(offset, offset + (size - 1) * stride + 1)
    return None


def _narrowest_axis(extent: Extent, all_: Extent) -> int | None:
    shares = [
        (len(span) / (size if isinstance(size, int) and size else 2**32), axis)
        for axis, (_, size, _) in enumerate(all_.box)
        if (span := _static_span(extent, axis)) is not None and len(span) != size
    ]
    return min(shares)[1] if shares else None
