"""Hands out offsets in a buffer that grows as needed, and takes them back."""

from bisect import bisect_left, insort


class FreeList:
    def __init__(self) -> None:
        self._top = 0
        self._ends: dict[int, int] = {}  # of each gap, by its start
        self._starts: dict[int, int] = {}
        self._by_size: list[tuple[int, int]] = []

    def take(self, size: int) -> int:
        """The start of the smallest gap that will do, or else the top."""
        at = bisect_left(self._by_size, (size, 0))
        if at == len(self._by_size):
            self._top += size
            return self._top - size
        start = self._by_size[at][1]
        self.give(start + size, self._close(start) - start - size)
        return start

    def give(self, start: int, size: int) -> None:
        if not size:
            return
        end = self._close(start + size) if start + size in self._ends else start + size
        if start in self._starts:
            start = self._starts[start]
            self._close(start)
        if end == self._top:
            self._top = start
        else:
            self._ends[start], self._starts[end] = end, start
            insort(self._by_size, (end - start, start))

    def _close(self, start: int) -> int:
        end = self._ends.pop(start)
        del self._starts[end], self._by_size[bisect_left(self._by_size, (end - start, start))]
        return end
