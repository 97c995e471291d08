"""A layout that is being built from offset 0 upwards.

Time runs from left to right, in *sections* during which no buffer is both allocated and freed. The *skyline*
is the lowest offset that is still open in each section. A *valley* is a level stretch of it with higher
ground on both sides.

    offset |         CCCC
           | AAAAA   CCCC
           | AAAAABBBBBBB      the valley is on B, between A and C
           +-------------- time
"""

from __future__ import annotations

from itertools import accumulate
from typing import Final

UNPLACED: Final = -1
UNBOUNDED: Final = 1 << 256

Valley = tuple[int, int, int]  # its least slack, its first section, and the section after its last


class Problem:
    """Buffer `n` holds `sizes[n]` units from section `starts[n]` until just before `ends[n]`."""

    def __init__(self, lifetimes: list[tuple[int, int]], sizes: list[int]) -> None:
        self.sizes = sizes
        self.starts, self.ends = [0] * len(sizes), [0] * len(sizes)
        self.starting: list[list[int]] = []  # the buffers that start in each section
        events = [(start, True, n) for n, (start, _) in enumerate(lifetimes)]
        events += [(end, False, n) for n, (_, end) in enumerate(lifetimes)]
        was_start = False
        for _, is_start, n in sorted(events):
            if is_start:
                self.starting += [] if was_start else [[]]
                self.starting[-1].append(n)
                self.starts[n] = len(self.starting) - 1
            else:
                self.ends[n] = len(self.starting)
            was_start = is_start
        self.sections = len(self.starting)
        loads, crossing = [0] * (self.sections + 1), [0] * (self.sections + 1)
        for start, end, size in zip(self.starts, self.ends, sizes, strict=True):
            loads[start] += size
            loads[end] -= size
            crossing[start + 1] += 1
            crossing[end] -= 1
        self.loads: list[int] = list(accumulate(loads))  # the units that are live in each section
        self.crossing: list[int] = list(accumulate(crossing))  # the buffers live in it and the one before


class Skyline:
    """`steps` counts the work done, in sections and buffers looked at."""

    def __init__(self, problem: Problem, capacity: int) -> None:
        self.problem, self.capacity = problem, capacity
        self.heights = [0] * (problem.sections + 1)
        self.offsets = [UNPLACED] * len(problem.sizes)
        self.loads, self.crossing = problem.loads.copy(), problem.crossing.copy()  # of unplaced buffers
        self.steps = 0

    def place(self, buffer: int, offset: int) -> None:
        self.offsets[buffer] = offset
        self._update(buffer, offset + self.problem.sizes[buffer], -1)

    def remove(self, buffer: int) -> None:
        self._update(buffer, self.offsets[buffer], 1)
        self.offsets[buffer] = UNPLACED

    def _update(self, buffer: int, height: int, sign: int) -> None:
        start, end = self.problem.starts[buffer], self.problem.ends[buffer]
        loads, crossing, change = self.loads, self.crossing, sign * self.problem.sizes[buffer]
        self.level(start, end, height)
        for section in range(start, end):
            loads[section] += change
            crossing[section] += sign
        crossing[start] -= sign
        self.steps += 2 * (end - start)

    def level(self, start: int, end: int, height: int) -> None:
        self.heights[start:end] = [height] * (end - start)

    def left_of(self, start: int) -> int:
        """The height before a section. Where no unplaced buffer crosses, the two sides are independent."""
        return self.heights[start - 1] if self.crossing[start] else UNBOUNDED

    def right_of(self, end: int) -> int:
        return self.heights[end] if self.crossing[end] else UNBOUNDED

    def valleys(self, start: int, end: int) -> list[Valley]:
        """Those that overlap or adjoin the sections from `start` to `end`."""
        heights, loads, crossing, found = self.heights, self.loads, self.crossing, []
        first, last = start - (crossing[start] > 0), end + (crossing[end] > 0)
        while crossing[first] and heights[first - 1] == heights[first]:
            first -= 1
        while first < last:
            height, load, after = heights[first], loads[first], first + 1
            while crossing[after] and heights[after] == height:
                load = max(load, loads[after])
                after += 1
            if load and self.left_of(first) > height < self.right_of(after):
                found.append((self.capacity - height - load, first, after))
            self.steps += after - first + 2
            first = after
        return found

    def unplaced_within(self, start: int, end: int) -> list[int]:
        offsets, ends, found = self.offsets, self.problem.ends, []
        for buffers in self.problem.starting[start:end]:
            self.steps += len(buffers) + 1
            for buffer in buffers:
                if ends[buffer] <= end and offsets[buffer] < 0:
                    found.append(buffer)
        return found

    def basins(self, buffer: int) -> list[tuple[int, int]]:
        """The stretches on either side of a placed buffer that lie below its top."""
        start, end = self.problem.starts[buffer], self.problem.ends[buffer]
        heights, crossing, top, left, right = self.heights, self.crossing, self.heights[start], start, end
        while crossing[left] and heights[left - 1] < top:
            left -= 1
        while crossing[right] and heights[right] < top:
            right += 1
        return [(first, after) for first, after in [(left, start), (end, right)] if first < after]

    def overflow(self, start: int, end: int, rim: int) -> int | None:
        """A section of a basin with no room for the buffers that stick out, which must lie above `rim`."""
        problem, changes = self.problem, [0] * (end - start + 1)
        for buffer in self.unplaced_within(start, end):
            changes[problem.starts[buffer] - start] += problem.sizes[buffer]
            changes[problem.ends[buffer] - start] -= problem.sizes[buffer]
        self.steps += end - start
        loads, room = self.loads, self.capacity - rim
        for section in range(start, end):
            room += changes[section - start]
            if loads[section] > room:
                return section
        return None
