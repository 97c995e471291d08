"""A depth-first search for a layout within a given capacity.

Buffers can be pushed down until each rests on another, so only such layouts are tried. Each choice takes the
tightest valley of the skyline and one section of it, and says which buffer lies on the floor there, if any.
A valley in which none may lie is filled with waste up to its lower side.

A dead end is due to a stretch of sections. The search jumps back over all choices that lie outside of it.
"""

from __future__ import annotations

from bisect import insort
from typing import Final

from tenbuf_memory.arena.skyline import UNBOUNDED, UNPLACED, Problem, Skyline, Valley

# The alternatives of a choice, apart from buffers.
SKIP: Final = -1  # none of the buffers lies on the floor
FILL: Final = -2

STEPS_PER_CHOICE: Final = 100  # what a choice costs beside its loops over sections and buffers
FLUSH_BONUS: Final = 3  # for each edge of a buffer that lines up with the valley's


class Hints:
    """What earlier searches have learned. It changes the order of the search, and never prunes it."""

    def __init__(self, problem: Problem) -> None:
        self.priorities = [1.0] * len(problem.sizes)
        self.offsets = [UNPLACED] * len(problem.sizes)  # each buffer is tried first at this one
        self.dead_ends = [0.0] * problem.sections  # how often each section has overflowed


class _Choice:
    def __init__(self, valleys: list[Valley], skyline: Skyline) -> None:
        (_, self.start, self.end), self.other_valleys = valleys[0], valleys[1:]
        self.floor = skyline.heights[self.start]
        self.left, self.right = skyline.left_of(self.start), skyline.right_of(self.end)
        self.untried: list[int] = []  # the best is last
        self.taken = SKIP
        self.excluded: list[tuple[int, int]] = []  # buffers that were tried, with their earlier exclusions
        self.cause_start, self.cause_end = self.start, self.end  # the sections that its dead ends are due to


class Search:
    """After `run`, `fullest` has the offsets at the deepest dead end, and `obstacle` its section."""

    def __init__(self, problem: Problem, capacity: int, hints: Hints) -> None:
        self.problem, self.hints = problem, hints
        self.skyline = Skyline(problem, capacity)
        self.excluded_at = [UNPLACED] * len(problem.sizes)  # an offset at which each buffer has failed
        self.placed = self.most_placed = self.obstacle = 0
        self.fullest = self.skyline.offsets.copy()
        self.is_exhausted = False  # there is no layout

    def run(self, max_choices: int, max_steps: int) -> list[int] | None:
        """The offsets of a layout, if one is found within the limits."""
        valleys = sorted(self.skyline.valleys(0, self.problem.sections))
        path: list[_Choice] = []
        while valleys:
            max_choices -= 1
            if max_choices < 0 or self.skyline.steps > max_steps:
                return None
            path.append(self._choice(valleys))
            while not self._advance(path[-1]):
                self._backjump(path)
                if not path:
                    self.is_exhausted = True
                    return None
            valleys = path[-1].other_valleys.copy()
            for valley in self.skyline.valleys(path[-1].start, path[-1].end):
                insort(valleys, valley)
        return self.skyline.offsets

    def _choice(self, valleys: list[Valley]) -> _Choice:
        skyline, sizes = self.skyline, self.problem.sizes
        skyline.steps += STEPS_PER_CHOICE + len(valleys)
        choice = _Choice(valleys, skyline)
        self._widen_cause(choice, choice.start, choice.end)
        within, side = skyline.unplaced_within(choice.start, choice.end), min(choice.left, choice.right)
        candidates = [buffer for buffer in within if self.excluded_at[buffer] != choice.floor]
        # Where no buffer lies on the floor, the lowest one is at least this high.
        next_floor = min([side] + [choice.floor + sizes[buffer] for buffer in candidates])
        section = self._tightest_section(choice, candidates, skyline.capacity - next_floor)
        if section is None:
            return choice
        if candidates:
            choice.untried = [SKIP] if next_floor + skyline.loads[section] <= skyline.capacity else []
            choice.untried += self._ranked(choice, candidates, section)
        elif min([UNBOUNDED] + [choice.floor + sizes[buffer] for buffer in within]) > side:
            choice.untried = [FILL]  # Else a buffer that has failed here would do at least as well as waste.
        return choice

    def _tightest_section(self, choice: _Choice, candidates: list[int], room: int) -> int | None:
        """The one with few candidates, little slack and many dead ends; None if one is sure to overflow."""
        skyline, changes = self.skyline, [0] * (choice.end - choice.start + 1)
        for buffer in candidates:
            changes[self.problem.starts[buffer] - choice.start] += 1
            changes[self.problem.ends[buffer] - choice.start] -= 1
        skyline.steps += 2 * len(changes) + 3 * len(candidates)
        loads, dead_ends = skyline.loads, self.hints.dead_ends
        ceiling = skyline.capacity - choice.floor + skyline.capacity // 100 + 1  # so that no product is zero
        count, tightest, least = 0, choice.start, float(UNBOUNDED)
        for section in range(choice.start, choice.end):
            count += changes[section - choice.start]
            if count:
                freedom = float(count * (ceiling - loads[section])) / (1.0 + dead_ends[section])
                if freedom < least:
                    tightest, least = section, freedom
            elif loads[section] > room:
                self._note_dead_end(section)
                return None
        return tightest

    def _ranked(self, choice: _Choice, candidates: list[int], section: int) -> list[int]:
        """The candidates that are live in the section, the most promising last."""
        problem, hints, ranked = self.problem, self.hints, []
        for buffer in candidates:
            start, end = problem.starts[buffer], problem.ends[buffer]
            if start <= section < end:
                top, flush = choice.floor + problem.sizes[buffer], 0
                if start == choice.start:
                    flush += 2 if top == choice.left else 1
                if end == choice.end:
                    flush += 2 if top == choice.right else 1
                priority = hints.priorities[buffer] * (1 + FLUSH_BONUS * flush)
                ranked.append((hints.offsets[buffer] == choice.floor, priority, buffer))
        self.skyline.steps += 8 * len(ranked)
        ranked.sort()
        return [buffer for _, _, buffer in ranked]

    def _advance(self, choice: _Choice) -> bool:
        """Take the next alternative that is no immediate dead end. False if there is none."""
        while choice.untried:
            choice.taken = taken = choice.untried.pop()
            if taken == FILL:
                self.skyline.level(choice.start, choice.end, min(choice.left, choice.right))
            elif taken != SKIP and not self._place(choice, taken):
                self._undo(choice)
                continue
            return True
        return False

    def _place(self, choice: _Choice, buffer: int) -> bool:
        skyline = self.skyline
        skyline.place(buffer, choice.floor)
        skyline.steps += STEPS_PER_CHOICE // 2
        self.placed += 1
        for start, end in skyline.basins(buffer):
            section = skyline.overflow(start, end, choice.floor + self.problem.sizes[buffer])
            if section is not None:
                self._note_dead_end(section)
                self._widen_cause(choice, start, end)
                return False
        return True

    def _undo(self, choice: _Choice) -> None:
        """Take back the latest alternative. Its buffer is not tried at this offset in the later ones."""
        if choice.taken == FILL:
            self.skyline.level(choice.start, choice.end, choice.floor)
        elif choice.taken != SKIP:
            self.skyline.remove(choice.taken)
            self.placed -= 1
            choice.excluded.append((choice.taken, self.excluded_at[choice.taken]))
            self.excluded_at[choice.taken] = choice.floor

    def _backjump(self, path: list[_Choice]) -> None:
        """Drop the last choice, which has failed, and all before it that had no part in that."""
        start, end = path[-1].cause_start, path[-1].cause_end
        while True:
            for buffer, offset in path.pop().excluded:
                self.excluded_at[buffer] = offset
            if not path:
                return
            choice = path[-1]
            self._undo(choice)
            if choice.start < end and start < choice.end:
                choice.cause_start = min(choice.cause_start, start)
                choice.cause_end = max(choice.cause_end, end)
                return

    def _widen_cause(self, choice: _Choice, start: int, end: int) -> None:
        """What happens in a stretch also depends on the heights beside it."""
        crossing = self.skyline.crossing
        choice.cause_start = min(choice.cause_start, start - (crossing[start] > 0))
        choice.cause_end = max(choice.cause_end, end + (crossing[end] > 0))

    def _note_dead_end(self, section: int) -> None:
        self.hints.dead_ends[section] += 1.0
        if self.placed > self.most_placed:
            self.most_placed, self.obstacle, self.fullest = self.placed, section, self.skyline.offsets.copy()
            self.skyline.steps += len(self.fullest) // 8
