"""The most heap that each function holds at once, as a formula over the sizes of its arguments.

Which step holds the most may depend on the sizes. So the peak is the `max` of the sums at all steps where
memory stops growing, less those that another is never below.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from tenbuf.analysis.size_formulas import passed_for
from tenbuf.analysis.symbolic_bounds import (
    alternatives,
    has_more_atoms,
    is_parameter,
    is_small,
    leaves,
    parameters_of,
)
from tenbuf.explanation.costs import Costs
from tenbuf.explanation.heap_usage import FunctionUsage, HeapUsage, Span
from tenbuf.explanation.names import function_name
from tenbuf.explanation.sizes import Sizes, from_terms, is_manageable, total, typical
from tenbuf.ir.graphs import summarize_reach
from tenbuf.ir.indices import Index, Monomial, maximum, substitute, terms_of, unknown
from tenbuf.ir.nodes import Operation, Value

LOOSE = "the peak's formula takes each of its terms at their largest; --size gives the exact number"
MAX_CANDIDATES = 48  # sums that may each be the highest
MAX_PROVEN = 12  # With more candidates, they are compared only term by term.
MAX_RESULT_ATOMS = 256  # in the size of a result that may be any of many buffers
WORK_PER_STEP = 256  # terms that are compared, so that the time stays linear

Terms = dict[Monomial, int]


class Timeline(NamedTuple):
    """One call of a function: its peak, the step of that at typical sizes, and the size of each span."""

    peak: Index
    step: int
    sizes: dict[Span, Index]


class Peaks:
    """`peak` is the highest of the entry functions' peaks."""

    def __init__(self, heap: HeapUsage, sizes: Sizes) -> None:
        self.heap, self.sizes, self.costs = heap, sizes, Costs(heap, sizes)
        # For each function, over its own parameters:
        self._held: dict[Operation, dict[Span, Index]] = {}
        self._peaks: dict[Operation, Index] = {}
        self._results: dict[Operation, list[Index]] = {}
        self._leaks: dict[Operation, Index] = {}
        self._arguments: dict[Operation, dict[Hashable, Index]] = {}
        for function, usage in heap.functions.items():
            held = self._held[function] = {span: self._size(function, span) for span in usage.spans}
            peak = self._peak(held, usage.end)
            if peak is None or (heap.calls_of(function) and not is_manageable(peak)):
                peak = unknown(f"peak({function_name(function)})")
            self._peaks[function] = peak
            if heap.calls_of(function):
                self._leaks[function] = total([size for span, size in held.items() if span.is_leak])
                self._results[function] = self._result_sizes(usage, held)
        entries = [self.of(each) for each in heap.functions if each in heap.entries]
        found = self._highest(map(terms_of, entries), len(entries))
        self.peak = maximum(entries) if found is None else found

    def of(self, function: Operation) -> Index:
        return self.as_called(function, self._peaks[function])

    def timeline(self, function: Operation) -> Timeline:
        """As `as_called` has it."""
        sizes = {span: self.as_called(function, size) for span, size in self._held[function].items()}
        usage = _typical_usage(sizes, self.heap.functions[function].end)
        return Timeline(self.of(function), usage.index(max(usage)), sizes)

    def bound(self) -> int | None:
        """The most that the peak can be under `--max-size`; None if it has no bound."""
        if isinstance(self.peak, int):
            return self.peak
        if not all(map(is_parameter, leaves(self.peak))):
            return None
        bound = self.heap.run.size_bounds().upper_bound(self.peak)
        return bound if isinstance(bound, int) else None

    def as_called(self, function: Operation, index: Index) -> Index:
        """A function's formula over the entry functions' parameters, in the call with the highest peak."""
        if isinstance(index, int):
            return index
        if not self._arguments:
            for each in reversed(self.heap.functions):
                self._arguments[each] = self._costliest_arguments(each)
        return substitute(index, self._arguments[function])

    def _costliest_arguments(self, function: Operation) -> dict[Hashable, Index]:
        if function in self.heap.entries:
            return {
                each: self.sizes.given[each] for each in parameters_of(function) if each in self.sizes.given
            }
        if function in self.heap.recursive:
            return {}
        formulas, options = self.sizes.formulas, []
        for call in self.heap.calls_of(function):
            passed = {}
            for each in parameters_of(function):
                if (greatest := formulas.greatest(formulas.form(passed_for(each, call)))) is not None:
                    passed[each] = substitute(greatest, self._arguments[self.heap.callers[call]])
            options.append({each: size for each, size in passed.items() if is_small(size)})
        return max(options, key=lambda passed: typical(substitute(self._peaks[function], passed)))

    def _size(self, function: Operation, span: Span) -> Index:
        op = span.op
        if self.costs.per_call(function, op) == 0:
            return 0
        if op in self.heap.callees:
            size = maximum([self._in_call(span, each) for each in self.heap.callees[op]])
            if isinstance(size, int) or op.block is not function.body:
                size = self.sizes.not_negative(size)
        else:
            assert span.buffer is not None
            size = self.sizes.of(span.buffer)
        size = self.costs.per_call(function, op, size) if span.is_leak else self.sizes.largest(size)
        return size * span.instances if is_manageable(size) else unknown(f"size({function_name(function)})")

    def _in_call(self, span: Span, callee: Operation) -> Index:
        """What the callee returns in the span's buffer, leaks, or holds besides its results."""
        if self.heap.is_recursive_call(span.op, callee):
            return self.sizes.of(span.buffer) if span.buffer else unknown(f"peak({function_name(callee)})")
        results = self._results[callee]
        if span.buffer is not None:
            size = results[span.buffer.index] if results else 0
        else:
            size = self._leaks[callee] if span.is_leak else self._peaks[callee] - total(results)
        return self.sizes.in_caller(size, callee, span.op)

    def _result_sizes(self, usage: FunctionUsage, held: dict[Span, Index]) -> list[Index]:
        """For each result, the new memory that it may bring."""
        sizes = {span.buffer: size for span, size in held.items()}

        def largest(values: Sequence[Value], below: list[Index]) -> Index:
            options = list(dict.fromkeys([sizes[each] for each in values if each in sizes] + below))
            found = options[0] if len(options) == 1 else self._highest(map(terms_of, options), len(options))
            found = self._ceiling(map(terms_of, options)) if found is None else found
            if found is None or has_more_atoms(found, MAX_RESULT_ATOMS):
                return unknown(f"size({function_name(usage.schedule.scope)})")
            return found

        returns = [op.operands for op in usage.returns]
        found = summarize_reach(chain(*returns), usage.sources, largest)
        return [largest((), [found[value] for value in values]) for values in zip(*returns, strict=True)]

    def _peak(self, held: dict[Span, Index], steps: int) -> Index | None:
        if all(isinstance(size, int) for size in held.values()):
            return max(_typical_usage(held, steps))
        peak = self._highest(_local_maxima(held), steps)
        return self._ceiling(_changed_terms(held)) if peak is None else peak

    def _highest(self, sums: Iterable[Terms], steps: int) -> Index | None:
        """The `max` of the sums; None if too many of them may be the highest."""
        kept: list[Terms] = []
        work = WORK_PER_STEP * (steps + 1024)
        for terms in sums:
            for each in map(terms_of, alternatives(from_terms(terms), "max")):
                work -= len(each) * (len(kept) + 1)
                if work < 0 or len(kept) > MAX_CANDIDATES:
                    return None
                if not any(self._covers(other, each) for other in kept):
                    kept = [other for other in kept if not self._covers(each, other)] + [each]
        highest = maximum(list(map(from_terms, kept)) or [0])
        return self.sizes.formulas.bounds.simplified(highest) if 1 < len(kept) <= MAX_PROVEN else highest

    def _ceiling(self, sums: Iterable[Terms]) -> Index | None:
        """A formula that is above all the sums, since it has each term at its largest."""
        ceiling: Terms = {}
        for terms in sums:
            for monomial, factor in terms.items():
                ceiling[monomial] = max(ceiling.get(monomial, 0), factor)
        self.sizes.caveats.add(LOOSE)
        return from_terms(ceiling) if all(map(self.sizes.is_product_not_negative, ceiling)) else None

    def _covers(self, high: Terms, low: Terms) -> bool:
        """Whether the first sum is never below the second, since none of its terms is."""
        for monomial in chain(low, high):
            gap = high.get(monomial, 0) - low.get(monomial, 0)
            if gap < 0 or (gap and not self.sizes.is_product_not_negative(monomial)):
                return False
        return True


def _typical_usage(held: dict[Span, Index], steps: int) -> list[int]:
    """The bytes that are held at each step, at typical sizes."""
    changes = [0] * (steps + 1)
    for span, size in held.items():
        changes[span.start] += (weight := typical(size))
        changes[span.end] -= weight
    return list(accumulate(changes))


def _changes(held: dict[Span, Index]) -> Iterator[tuple[bool, Terms, Iterable[Monomial]]]:
    """For each allocation or free: whether growth ends there, the sum after it, and the terms changed.

    The sum is one dictionary, which changes in place.
    """
    changes = [(span.start, 1, size) for span, size in held.items()]
    changes += [(span.end, -1, size) for span, size in held.items()]
    changes.sort(key=lambda change: change[:2])
    terms: Terms = {}
    for (_, sign, size), (_, next_sign, _) in pairwise(changes):
        for monomial, factor in terms_of(size).items():
            terms[monomial] = terms.get(monomial, 0) + sign * factor
            if not terms[monomial]:
                del terms[monomial]
        yield sign > 0 > next_sign, terms, terms_of(size)


def _local_maxima(held: dict[Span, Index]) -> Iterator[Terms]:
    return (terms for is_maximum, terms, _ in _changes(held) if is_maximum)


def _changed_terms(held: dict[Span, Index]) -> Iterator[Terms]:
    return ({each: terms.get(each, 0) for each in changed} for _, terms, changed in _changes(held))
