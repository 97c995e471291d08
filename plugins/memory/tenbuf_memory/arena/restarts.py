"""Improves a layout by many short searches, each for a capacity between the bound and the best so far.

Effort is counted in steps, and the random numbers are seeded, so every run gives the same layout.
"""

from __future__ import annotations

from math import gcd
from random import Random
from typing import Final

from tenbuf_memory.arena.backtracking import Hints, Search
from tenbuf_memory.arena.skyline import UNPLACED, Problem

MAX_STEPS: Final = 150_000_000  # a few seconds, when compiled
MAX_STEPS_PER_PAIR: Final = 4_000  # of buffers, so that a small problem takes little time
LARGE_EXCESS: Final = 0.05  # of a layout over the bound; a smaller one is worth fewer steps, in proportion
CHOICES_PER_BUFFER: Final = 3  # in one search


def improve(lifetimes: list[tuple[int, int]], sizes: list[int], size: int) -> list[int] | None:
    """The offsets of a layout that is smaller than `size`, if one is found. No buffer may be empty."""
    unit = gcd(*sizes)
    problem = Problem(lifetimes, [each // unit for each in sizes])
    bound, best_size = max(problem.loads), size // unit
    best: list[int] | None = None
    guide, steps, searches = _Guide(problem), 0, 0
    # The steps shrink with the excess at the start, and again with what is left of it.
    most = min(MAX_STEPS, MAX_STEPS_PER_PAIR * len(sizes) ** 2) * _worth(best_size, bound)
    while steps < (allowed := int(most * _worth(best_size, bound))):
        searches += 1
        # In turn: any gain, a small gain, and the bound, which prunes the most.
        share = [0.0, guide.random(), 1.0 - 0.3 * guide.random()][searches % 3]
        capacity = bound + int((best_size - 1 - bound) * share)
        search = Search(problem, min(capacity, best_size - 1), guide.next_hints(best_size))
        offsets = search.run(CHOICES_PER_BUFFER * len(sizes), allowed - steps)
        steps += search.skyline.steps + 20 * len(sizes)
        guide.offsets, guide.obstacle = offsets or search.fullest, search.obstacle
        if offsets is not None:
            best = offsets
            best_size = max([at + each for at, each in zip(offsets, problem.sizes, strict=True)])
        elif search.is_exhausted:
            bound = search.skyline.capacity + 1
    return None if best is None else [offset * unit for offset in best]


def _worth(size: int, bound: int) -> float:
    return min(1.0, (size - bound) / bound / LARGE_EXCESS)


class _Guide:
    """Turns how far the last search came, its `offsets` and its `obstacle`, into hints for the next."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.hints, self.random = problem, Hints(problem), Random(0).random
        self.offsets, self.obstacle = [UNPLACED] * len(problem.sizes), -1
        self.urgencies = [0.0] * len(problem.sizes)

    def next_hints(self, size: int) -> Hints:
        """Long-lived buffers go first, and those that were left over at recent obstacles.

        The last layout is tried again, but for a random part above and around its obstacle.
        """
        problem, hints, obstacle = self.problem, self.hints, self.obstacle
        height, radius = int(self.random() * size), int(self.random() * 0.15 * problem.sections)
        starts_afresh = self.random() < 0.1
        for buffer, offset in enumerate(self.offsets):
            start, end = problem.starts[buffer], problem.ends[buffer]
            is_left_over = offset == UNPLACED and start <= obstacle < end
            self.urgencies[buffer] = urgency = 0.9 * self.urgencies[buffer] + (1.0 if is_left_over else 0.0)
            hints.priorities[buffer] = (end - start) * (1.0 + urgency) * (1.0 + 0.3 * self.random())
            is_near = start - radius <= obstacle < end + radius and offset + problem.sizes[buffer] > height
            hints.offsets[buffer] = UNPLACED if starts_afresh or is_near else offset
        hints.dead_ends = [0.8 * count for count in hints.dead_ends]
        return hints
