"""Proves inequalities between indices, and so that index arithmetic does not wrap."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from tenbuf.ir.indices import (
    MAX_INDEX,
    MIN_INDEX,
    Call,
    Index,
    Monomial,
    is_tractable,
    residue,
    unknown,
    wrap,
)

PROOF_STEPS = 64
Interval = tuple[int, int]  # the least and the greatest value


class Bounds(NamedTuple):
    """The least and the greatest value of an induction variable, and how deep its loop is nested."""

    least: Index
    greatest: Index
    depth: int


class IndexRanges:
    """Indices are read as integers of any size here. An SSA value lies in the signed 64-bit range."""

    def __init__(self) -> None:
        self._bounds: dict[Hashable, Bounds] = {}
        self._intervals: dict[Hashable, Interval] = {}
        self._wrapped: dict[Index, Index] = {}
        self._steps_left = 0

    def bound(self, variable: Hashable, bounds: Bounds) -> None:
        """Note an induction variable's bounds, before anything is asked about it."""
        self._bounds[variable] = bounds
        least, greatest = self.interval(bounds.least)[0], self.interval(bounds.greatest)[1]
        is_size = isinstance(variable, Call)
        self._intervals[variable] = max(least, 0 if is_size else MIN_INDEX), min(greatest, MAX_INDEX)

    def limit(self, atom: Hashable, least: int, greatest: int) -> None:
        """Note the range of a value or a size, unless it has one."""
        self._intervals.setdefault(atom, (least, greatest))

    def wrapped(self, index: Index) -> Index:
        """The signed 64-bit number that is congruent to `index`; congruent indices give equal answers.

        %a = arith.addi %iv, %c1        // %iv + 1, since %iv is below its loop's bound
        %b = arith.addi %argument, %c1  // wrap(%argument + 1)
        """
        if isinstance(index, int):
            return wrap(index)
        found = self._wrapped.get(index)
        if found is None:
            found = residue(index)
            if not is_tractable(found) or not self.is_within(found, MIN_INDEX, MAX_INDEX):
                found = wrap(found)
            self._wrapped[index] = found
        return found

    def is_within(self, index: Index, least: int, greatest: int) -> bool:
        low, high = self.interval(index)
        return (least <= low or self.at_most(least, index)) and (
            high <= greatest or self.at_most(index, greatest)
        )

    def at_most(self, low: Index, high: Index) -> bool:
        """Whether low <= high is proven."""
        gap = high - low
        if isinstance(gap, int):
            return gap >= 0
        self._steps_left = PROOF_STEPS
        return self._not_negative(gap)

    def _not_negative(self, index: Index) -> bool:
        """Replaces one atom after another by its bounds, the most derived first."""
        if isinstance(index, int):
            return index >= 0
        low, high = self.interval(index)
        self._steps_left -= 1
        if low >= 0 or high < 0 or self._steps_left < 0:
            return low >= 0
        terms = index.terms
        monomial = max(
            filter(None, terms),
            key=lambda each: (_splits_exactly(each, terms[each]), max(map(self._derivation, each))),
        )
        factor = index.terms[monomial]
        term: Index = factor
        for atom in monomial:
            term *= unknown(atom)
        rest, atom = index - term, monomial[0]
        if len(monomial) > 1:
            return factor > 0 and all(self._not_negative(each) for each in (*map(unknown, monomial), rest))
        if isinstance(atom, Call) and atom.function != "dim":
            return self._call_not_negative(rest, factor, atom)
        if (bounds := self._bounds.get(atom)) is not None:
            return self._not_negative(rest + factor * (bounds.least if factor > 0 else bounds.greatest))
        return False

    def _call_not_negative(self, rest: Index, factor: int, call: Call) -> bool:
        if call.function in ("min", "max"):
            needed = all if (call.function == "min") == (factor > 0) else any
            return needed([self._not_negative(rest + factor * each) for each in call.arguments])
        if call.function == "select":
            return all(self._not_negative(rest + factor * each) for each in call.arguments[1:])
        if call.function == "wrap":
            # Wrapping lowers only what is above the range, and raises only what is below it.
            exact: Index = call.arguments[0]
            margin = MAX_INDEX - exact if factor > 0 else exact - MIN_INDEX
            return self._not_negative(margin) and self._not_negative(rest + factor * exact)
        dividend, divisor = call.arguments
        if not isinstance(divisor, int) or divisor <= 0:
            return False
        if call.function == "mod":
            return self._not_negative(rest if factor > 0 else rest + factor * (divisor - 1))
        bound = dividend - (divisor - 1) if factor > 0 else dividend
        return self._not_negative(divisor * rest + factor * bound + divisor - 1)

    def _derivation(self, atom: Hashable) -> int:
        """An atom's bounds mention only atoms of a lower number."""
        if isinstance(atom, Call) and atom.function != "dim":
            return 1000 + atom.depth
        return self._bounds[atom].depth if atom in self._bounds else 0

    def interval(self, index: Index) -> Interval:
        """Bounds that take no account of how the terms depend on one another."""
        if isinstance(index, int):
            return index, index
        low = high = 0
        for monomial, factor in index.terms.items():
            least, greatest = self._term_interval(monomial, factor)
            low, high = low + least, high + greatest
        return low, high

    def _term_interval(self, monomial: Monomial, factor: int) -> Interval:
        low = high = factor
        for atom in monomial:
            least, greatest = self._atom_interval(atom)
            corners = [low * least, low * greatest, high * least, high * greatest]
            low, high = min(corners), max(corners)
        return low, high

    def _atom_interval(self, atom: Hashable) -> Interval:
        found = self._intervals.get(atom)
        if found is None:
            if not isinstance(atom, Call):
                return MIN_INDEX, MAX_INDEX
            found = self._intervals[atom] = self._call_interval(atom)
        return found

    def _call_interval(self, call: Call) -> Interval:
        if call.function == "dim":
            return 0, MAX_INDEX
        lows, highs = zip(*[self.interval(each) for each in call.arguments], strict=True)
        if call.function == "wrap":
            return (
                (lows[0], highs[0])
                if MIN_INDEX <= lows[0] <= highs[0] <= MAX_INDEX
                else (MIN_INDEX, MAX_INDEX)
            )
        if call.function == "select":
            arms = slice(2 if highs[0] < 0 else 1, 2 if lows[0] >= 0 else 3)
            return min(lows[arms]), max(highs[arms])
        if call.function == "min":
            return min(lows), min(highs)
        if call.function == "max":
            return max(lows), max(highs)
        if call.function == "mod":
            return min(lows[1] + 1, 0), max(highs[1] - 1, 0)
        if lows[1] > 0:
            return (
                min(lows[0] // lows[1], lows[0] // highs[1]),
                max(highs[0] // lows[1], highs[0] // highs[1]),
            )
        largest = max(-lows[0], highs[0])
        return 0 if lows[0] >= 0 and lows[1] >= 0 else -largest, largest


def _splits_exactly(monomial: Monomial, factor: int) -> bool:
    """Whether a proof loses nothing by taking this term apart, as `x <= min(a, b)` into two inequalities."""
    atom = monomial[0]
    return len(monomial) == 1 and isinstance(atom, Call) and atom.function == ("min" if factor > 0 else "max")
