"""Counts what the output does with the heap: its copies, its allocations, and how long each lives.

Where control flow chooses between buffers, each is held until the last free that may release it. So the peak
is exact in straight-line code, and an upper bound elsewhere.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import accumulate, chain
from operator import itemgetter, or_
from typing import NamedTuple

from tenbuf.analysis.aliases import AliasAnalysis
from tenbuf.analysis.call_graph import CallGraph
from tenbuf.analysis.control_flow import exits
from tenbuf.analysis.liveness import is_buffer
from tenbuf.bufferization.extents import Geometry
from tenbuf.bufferization.run import Run
from tenbuf.explanation.amounts import total
from tenbuf.explanation.model import Kind
from tenbuf.explanation.names import function_name, name_of
from tenbuf.explanation.schedule import Frequency, Schedule
from tenbuf.explanation.tiles import sizes_by_round
from tenbuf.ir.behaviour import is_allocation
from tenbuf.ir.effects import Access
from tenbuf.ir.graphs import components, summarize_reach
from tenbuf.ir.indices import Index, estimate, is_tractable, unknown
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.symbols import is_private
from tenbuf.ir.types import byte_size

BRANCHES = "every branch is counted as taken"
CHOICES = "a buffer that control flow passes on counts until the last free that may release it"
THREADS = "the peak counts one thread of each parallel loop"
EXTERNAL = "a function whose body is not known adds only its results, and only to the peak"
TILES = "a buffer whose size changes from round to round counts towards the peak at its largest"


class Event(NamedTuple):
    """A copy of `buffer`, or its making."""

    kind: Kind
    op: Operation
    buffer: Value
    size: Index


class Span(NamedTuple):
    """`buffer` is None for what the callee of `op` holds."""

    op: Operation
    buffer: Value | None
    size: Index
    start: int
    end: int


class Heap:
    """`frames` has callees first. `caveats` says why the figures may not be exact."""

    def __init__(self, run: Run) -> None:
        self.run, self.geometry = run, Geometry(run)
        self.caveats: set[str] = set()
        self.frames: dict[Operation, Frame] = {}
        self.frequencies: dict[Operation, Frequency] = {}  # of each function
        scopes = [scope for scope in run.module.scopes() if scope.regions[0].blocks]
        self.aliases = aliases = AliasAnalysis(CallGraph(run.module.op))
        schedules = {scope: Schedule(aliases, scope, self.geometry) for scope in scopes}
        self.callees = {
            op: callee
            for scope in scopes
            for op in aliases.calls.calls_in(scope)
            for callee in aliases.calls.callees(op)
            if op.kind.is_call and callee in schedules and op in schedules[scope].spans
        }
        calls = {scope: [op for op in schedules[scope].ops if op in self.callees] for scope in scopes}

        def is_recursive(group: list[Operation]) -> bool:
            return len(group) > 1 or any(self.callees[op] is group[0] for op in calls[group[0]])

        groups = list(components(scopes, lambda scope: map(self.callees.__getitem__, calls[scope])))
        for group in groups:
            frames = {scope: Frame(self, schedules[scope], piles_up=False) for scope in group}
            if is_recursive(group) and any(frame.spans for frame in frames.values()):
                frames = {scope: Frame(self, schedules[scope], piles_up=True) for scope in group}
            self.frames.update(frames)
        arriving: dict[Operation, list[Frequency]] = {scope: [] for scope in scopes}
        for group in reversed(groups):
            repeats = is_recursive(group)
            for scope in group:
                self.frequencies[scope] = _combined(scope, arriving[scope], repeats)
                for call in calls[scope]:
                    arriving[self.callees[call]].append(self.frequency(scope, call))

    def frequency(self, scope: Operation, op: Operation) -> Frequency:
        return self.frequencies[scope].times(self.frames[scope].schedule.frequency(op))

    def events(self) -> Iterator[tuple[Operation, Event, Frequency]]:
        for scope, frame in self.frames.items():
            for event in frame.events:
                frequency = self.frequency(scope, event.op)
                if frequency.is_conditional:
                    self.caveats.add(BRANCHES)
                if frequency.is_parallel and event.kind == "allocation":
                    self.caveats.add(THREADS)
                yield scope, event, frequency

    def size(self, buffer: Value) -> Index:
        element = byte_size(buffer.type.element)
        if not buffer.type.ranked or element is None:
            return unknown(f"size({name_of(buffer)})")
        return math.prod(self.geometry.shape(buffer), start=element)

    def cost(self, size: Index, runs: Index) -> Index:
        sizes = sizes_by_round(size, self.geometry)
        return sum(sizes) * (runs // len(sizes)) if sizes else size * runs

    def largest(self, size: Index) -> Index:
        sizes = sizes_by_round(size, self.geometry)
        if sizes and len(set(sizes)) > 1:
            self.caveats.add(TILES)
        return max(sizes) if sizes else size


def _combined(scope: Operation, callers: list[Frequency], is_recursive: bool) -> Frequency:
    if not callers or not is_private(scope):
        callers = [*callers, Frequency()]
    runs = total(each.runs for each in callers)
    return Frequency(
        runs if is_tractable(runs) and not is_recursive else unknown(f"calls({function_name(scope)})"),
        any(each.is_conditional for each in callers),
        any(each.is_parallel for each in callers),
    )


class Frame:
    """One call of one function.

    A callee that has no frame yet is in a recursion with this one, and holds memory only if it `piles_up`.
    """

    def __init__(self, heap: Heap, schedule: Schedule, piles_up: bool) -> None:
        self.heap, self.schedule, self.piles_up = heap, schedule, piles_up
        self.events = [event for op in schedule.ops for event in self._events(op)]
        self.aliases, self.returns = (
            heap.aliases,
            [op for op in exits(schedule.scope) if op in schedule.spans],
        )
        self.end = len(schedule.ops)
        self.returned = self._latest((self.end, each) for op in self.returns for each in op.operands)
        self.freed = self._latest(self._frees())
        self.leaks: list[Index] = []
        self.spans = list(self._spans())
        self.peak_step, self.peak = self._peak()
        self.outcomes = list(self._outcomes())

    def _events(self, op: Operation) -> Iterator[Event]:
        heap = self.heap
        source = heap.run.buffers.copied(op)
        if is_allocation(op):
            yield Event("allocation", op, op.result, heap.size(op.result))
        elif op in heap.run.reasons and op.kind.is_view:
            yield Event("placement", op, op.result, heap.size(op.result))
        if source is not None:
            sizes = [heap.size(each) for each in (source, *op.operands[1:2]) if is_buffer(each)]
            yield Event("copy", op, source, next((n for n in sizes if isinstance(n, int)), sizes[0]))

    def _callee(self, op: Operation) -> Frame | None:
        return self.heap.frames.get(self.heap.callees[op]) if op in self.heap.callees else None

    def _sources(self, value: Value) -> Sequence[Value]:
        return self.aliases.sources(value) if is_buffer(value) else ()

    def _latest(self, events: Iterable[tuple[int, Value]]) -> dict[Value, int]:
        """For each value, the step of the last event that may touch its memory."""
        found: dict[Value, int] = {}
        for step, value in sorted(events, key=itemgetter(0), reverse=True):
            for each in self.aliases.trace([value], lambda each: each not in found and is_buffer(each)):
                found.setdefault(each, step)
        return found

    def _count_pointers(
        self, values: Sequence[Value], is_wanted: Callable[[Value], bool]
    ) -> dict[Value, int]:
        """For each wanted value that these may point into, how many of them may."""
        takers: dict[Value, list[Value]] = {
            each: [] for each in self.aliases.trace(values, is_wanted) if is_wanted(each)
        }
        for each in takers:
            for source in filter(takers.__contains__, self._sources(each)):
                takers[source].append(each)
        numbers = {value: at for at, value in enumerate(values)}

        def merge(group: list[Value], masks: list[int]) -> int:
            return reduce(or_, masks + [1 << numbers[each] for each in group if each in numbers])

        return {
            each: mask.bit_count()
            for each, mask in summarize_reach(takers, takers.__getitem__, merge).items()
        }

    def _frees(self) -> Iterator[tuple[int, Value]]:
        for step, op in enumerate(self.schedule.ops):
            for at, value in enumerate(op.operands):
                if value.type.is_memref and Access.FREE in op.kind.access(op, at):
                    yield step + 1, value

    def _made_by(self, op: Operation) -> Iterator[tuple[Value, Index]]:
        """The results that are new memory."""
        if is_allocation(op):
            yield op.result, self.heap.largest(self.heap.size(op.result))
        elif callee := self._callee(op):
            yield from (pair for pair in zip(op.results, callee.outcomes, strict=False) if pair[1])
        elif op.kind.is_call or op.kind.is_indirect_call:
            self.heap.caveats.update(() if op in self.heap.callees else [EXTERNAL])
            yield from ((each, self.heap.size(each)) for each in op.results if each.type.is_memref)

    def _spans(self) -> Iterator[Span]:
        made = {value: size for op in self.schedule.ops for value, size in self._made_by(op)}
        older, reach = self._carried(made)
        for step, op in enumerate(self.schedule.ops):
            if op in self.heap.callees:
                callee = self._callee(op)
                held = callee.peak if callee else self._recursive_peak(op)
                returned = total(made.get(result, 0) for result in op.results)
                passing = total([held, -returned])
                if not isinstance(passing, int) or passing > 0:
                    yield Span(op, None, passing, step, step + 1)
                if callee and (leaked := total(callee.leaks)):
                    yield self._leak(op, None, leaked, step)
            for value in filter(made.__contains__, op.results):
                if end := self.returned.get(value) or self.freed.get(value):
                    steps = reach.get(value, range(step, step + 1))
                    yield Span(op, value, made[value] * (1 + older[value]), steps.start, max(end, steps.stop))
                    self._check_is_plain(value)
                else:
                    yield self._leak(op, value, made[value], step)

    def _recursive_peak(self, call: Operation) -> Index:
        return unknown(f"peak({function_name(self.heap.callees[call])})") if self.piles_up else 0

    def _leak(self, op: Operation, buffer: Value | None, size: Index, step: int) -> Span:
        """What the program allocates and never frees piles up, round after round."""
        runs = self.schedule.frequency(op).runs
        size = (
            size * runs
            if is_tractable(size * runs)
            else unknown(f"leaks({function_name(self.schedule.scope)})")
        )
        self.leaks.append(size)
        start = (
            step
            if runs == 1
            else min((steps.start for steps, _ in self.schedule.cycles if step in steps), default=step)
        )
        return Span(op, buffer, size, start, self.end)

    def _check_is_plain(self, buffer: Value) -> None:
        pending = [buffer]
        for value in pending:
            for op in value.users:
                if op.kind.is_view and op.operands[0] is value:
                    pending.append(op.result)
                elif op.kind.flow or (op.kind.is_terminator and op not in self.returns[:1]):
                    self.heap.caveats.add(CHOICES)

    def _carried(self, made: dict[Value, Index]) -> tuple[Counter[Value], dict[Value, range]]:
        """How many instances from earlier rounds each buffer may have beside it, and in which steps."""
        older: Counter[Value] = Counter()
        reach: dict[Value, range] = {}
        for steps, carried in self.schedule.cycles:  # Inner ones come first.

            def is_inside(value: Value, steps: range = steps) -> bool:
                maker = value.op or value.block.first
                return maker in self.schedule.spans and self.schedule.spans[maker].start in steps

            counts = self._count_pointers(list(filter(is_buffer, carried)), is_inside)
            for value in filter(made.__contains__, counts):
                older[value] += counts[value]
                reach[value] = steps
        return older, reach

    def _peak(self) -> tuple[int, Index]:
        changes = [0] * (self.end + 1)
        for span in self.spans:
            changes[span.start] += (weight := abs(estimate(span.size)))
            changes[span.end] -= weight
        usage = list(accumulate(changes))
        step = usage.index(max(usage))
        peak = total(span.size for span in self.spans if span.start <= step < span.end)
        # A size that is unknown may be the largest, at whichever step.
        is_open = isinstance(peak, int) and not all(isinstance(span.size, int) for span in self.spans)
        name = function_name(self.schedule.scope)
        if is_open:
            return step, unknown(f"max({peak}, the dynamic buffers of {name})")
        return step, peak if isinstance(peak, int) or is_tractable(peak) else unknown(f"peak({name})")

    def _outcomes(self) -> Iterator[Index]:
        """For each result, the new memory that it may bring."""
        sizes = {span.buffer: span.size for span in self.spans}

        def largest(values: Sequence[Value], below: list[Index]) -> Index:
            options = [sizes[each] for each in values if each in sizes] + below
            return max(options, key=lambda n: (not isinstance(n, int), estimate(n)), default=0)

        returns = [op.operands for op in self.returns]
        found = summarize_reach(chain(*returns), self._sources, largest)
        for values in zip(*returns, strict=True):
            yield largest((), [found[value] for value in values])

    def placements(self) -> Iterator[Span]:
        """The temporaries in pools and arenas, each until its last use."""
        for kind, op, buffer, size in self.events:
            if kind == "placement":
                yield Span(op, buffer, size, self.schedule.spans[op].start, self.schedule.of(buffer).stop)
