"""The values that are live in a buffer, indexed so that a write checks few of them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from operator import attrgetter
from typing import TYPE_CHECKING, Final, final

from tenbuf.bufferization.extents import Extent
from tenbuf.bufferization.sites import Tensor
from tenbuf.ir.indices import Index

if TYPE_CHECKING:
    from tenbuf.bufferization.places import Place

NO_AXIS: Final = -1
MAX_CHUNK = 512
_START: Final = attrgetter("start")
MAX_REACH: Final = 2**61  # Constant offsets that are further apart may wrap round and meet.


@final
class LiveValue:
    """A tensor in `place`, which so lives, or may live, in `extent` of a buffer."""

    def __init__(self, tensor: Tensor, place: Place, extent: Extent) -> None:
        self.tensor, self.place, self.extent = tensor, place, extent
        self.start = 0  # what an index sorts it by

    def is_live(self, now: int) -> bool:
        """Whether it may be used from `now` on, and has not been copied out."""
        return self.tensor.live_end >= now and self.tensor.place is self.place


@final
class _Sorted:
    """Live values whose offsets along one axis differ by constants, sorted by those.

    They are kept in chunks, as in a B-tree of two levels, so that adding or dropping one moves few others.
    """

    def __init__(self) -> None:
        self.widest = 0
        self.chunks: list[list[LiveValue]] = []  # none is empty

    def add(self, live: LiveValue, width: int) -> None:
        self.widest = max(self.widest, width)
        if not self.chunks:
            self.chunks.append([live])
            return
        number = self._chunk_before(live.start + 1)
        chunk = self.chunks[number]
        chunk.insert(_first_from(chunk, live.start + 1), live)
        if len(chunk) > MAX_CHUNK:
            half = len(chunk) // 2
            self.chunks[number : number + 1] = [chunk[:half], chunk[half:]]

    def between(self, low: int, high: int, now: int) -> Iterator[LiveValue]:
        """Those that start from `low` on and before `high`. Any that is not live `now` is dropped."""
        number = self._chunk_before(low)
        while number < len(self.chunks) and self.chunks[number][0].start < high:
            chunk = self.chunks[number]
            at = _first_from(chunk, low)
            while at < len(chunk) and chunk[at].start < high:
                if chunk[at].is_live(now):
                    at += 1
                    yield chunk[at - 1]
                else:
                    chunk.pop(at)
            if chunk:
                number += 1
            else:
                self.chunks.pop(number)

    def _chunk_before(self, start: int) -> int:
        """The number of the last chunk that begins below `start`, or else 0."""
        low, high = 0, len(self.chunks) - 1
        while low < high:
            middle = (low + high + 1) >> 1
            if self.chunks[middle][0].start < start:
                low = middle
            else:
                high = middle - 1
        return low


def _first_from(chunk: list[LiveValue], start: int) -> int:
    """The index of the first value that starts at `start` or later."""
    return bisect_left(chunk, start, key=_START) if chunk[-1].start >= start else len(chunk)


@final
class LiveIndex:
    """For a buffer that covers `extent`. Each value is filed under the axis along which it is narrowest."""

    def __init__(self, extent: Extent) -> None:
        self._extent = extent
        self._groups: dict[tuple[int, Index], _Sorted] = {}  # by axis, and the varying part of the offset
        self._emptied: set[tuple[int, Index]] = set()  # groups to delete, which `near` cannot while it goes

    @property
    def is_empty(self) -> bool:
        return len(self._groups) == len(self._emptied)

    def add(self, live: LiveValue) -> None:
        axis = self._narrowest_axis(live.extent)
        key, width = (axis, _base(live.extent, axis)), 1
        if axis != NO_AXIS:
            live.start, width = _span(live.extent, axis)
        self._emptied.discard(key)
        group = self._groups.get(key)
        if group is None:
            group = self._groups[key] = _Sorted()
        group.add(live, width)

    def near(self, extent: Extent, now: int) -> Iterator[LiveValue]:
        """Those that may overlap `extent`; lazily, since the first few conflicts settle the question."""
        while self._emptied:
            del self._groups[self._emptied.pop()]
        for (axis, base), group in self._groups.items():
            start, width = (0, 0) if axis == NO_AXIS else _span(extent, axis)
            low, high = -MAX_REACH, MAX_REACH
            if width > 0 and _base(extent, axis) == base:
                low, high = start - group.widest + 1, start + width
            yield from group.between(low, high, now)
            if not group.chunks:
                self._emptied.add((axis, base))

    def _narrowest_axis(self, extent: Extent) -> int:
        """The axis along which the extent covers the least share of the buffer."""
        narrowest, least = NO_AXIS, 0.0
        for axis, (_, size, _) in enumerate(() if extent is self._extent else self._extent.box):
            _, width = _span(extent, axis)
            total = size if isinstance(size, int) and size else 2**32
            if width > 0 and width != total and (narrowest == NO_AXIS or width / total < least):
                narrowest, least = axis, width / total
        return narrowest


def _range(extent: Extent, axis: int) -> tuple[Index, Index, Index]:
    return (extent.reshapes[0].box if extent.reshapes else extent.box)[axis]


def _constant(offset: Index) -> int:
    return offset if isinstance(offset, int) else offset.terms.get((), 0)


def _base(extent: Extent, axis: int) -> Index:
    """The part of an axis' offset that is not constant."""
    offset = 0 if axis == NO_AXIS else _range(extent, axis)[0]
    return 0 if isinstance(offset, int) else offset - _constant(offset)


def _span(extent: Extent, axis: int) -> tuple[int, int]:
    """The first position that is covered from the base on, and the width; that is 0 if it is not known."""
    offset, size, stride = _range(extent, axis)
    if not (isinstance(size, int) and isinstance(stride, int) and size > 0 and stride > 0):
        return 0, 0
    start = _constant(offset)
    return (start, (size - 1) * stride + 1) if abs(start) + size * stride < MAX_REACH else (0, 0)
