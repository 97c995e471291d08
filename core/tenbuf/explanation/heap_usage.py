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
from tenbuf.analysis.call_graph import CallGraph, has_body
from tenbuf.analysis.control_flow import exits
from tenbuf.analysis.liveness import is_buffer
from tenbuf.bufferization.extents import Geometry
from tenbuf.bufferization.run import Run
from tenbuf.explanation.amounts import total
from tenbuf.explanation.frequencies import Frequency, Schedule
from tenbuf.explanation.model import Kind
from tenbuf.explanation.names import function_name, name_of
from tenbuf.explanation.tiles import sizes_by_iteration
from tenbuf.ir.behaviour import is_allocation
from tenbuf.ir.effects import Access
from tenbuf.ir.graphs import summarize_reach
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
    """An op that copies `buffer`, allocates it, or places it in a pool or an arena."""

    kind: Kind
    op: Operation
    buffer: Value
    size: Index


class Span(NamedTuple):
    """Memory held from step `start` until `end`. `buffer` is None for what the callee of `op` holds."""

    op: Operation
    buffer: Value | None
    size: Index
    start: int
    end: int


class HeapUsage:
    """The heap usage of a whole module. `functions` has callees first; `caveats` say what is not exact."""

    def __init__(self, run: Run) -> None:
        self.run, self.geometry = run, Geometry(run)
        self.caveats: set[str] = set()
        self.functions: dict[Operation, FunctionUsage] = {}
        self.frequencies: dict[Operation, Frequency] = {}  # of each function
        self.aliases = AliasAnalysis(everything := CallGraph(run.module.op))
        scopes = list(filter(has_body, run.module.scopes()))
        schedules = {scope: Schedule(self.aliases, scope, self.geometry) for scope in scopes}
        # Only direct calls of functions with a body can be followed.
        self.callees = {
            op: callee
            for schedule in schedules.values()
            for op in schedule.ops
            for callee in everything.callees(op)
            if op.kind.is_call and callee in schedules
        }
        calls = CallGraph(run.module.op, list(self.callees))
        groups = calls.callees_first(scopes)
        for group in groups:
            usages = {scope: FunctionUsage(self, schedules[scope], grows=False) for scope in group}
            if calls.is_recursive(group) and any(usage.spans for usage in usages.values()):
                usages = {scope: FunctionUsage(self, schedules[scope], grows=True) for scope in group}
            self.functions.update(usages)
        arriving: dict[Operation, list[Frequency]] = {scope: [] for scope in scopes}
        for group in reversed(groups):
            for scope in group:
                self.frequencies[scope] = _combined(scope, arriving[scope], calls.is_recursive(group))
                for call in calls.calls_in(scope):
                    arriving[self.callees[call]].append(self.frequency(scope, call))

    def frequency(self, scope: Operation, op: Operation) -> Frequency:
        return self.frequencies[scope].times(self.functions[scope].schedule.frequency(op))

    def events(self) -> Iterator[tuple[Operation, Event, Frequency]]:
        for scope, usage in self.functions.items():
            for event in usage.events:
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
        sizes = sizes_by_iteration(size, self.geometry)
        return sum(sizes) * (runs // len(sizes)) if sizes else size * runs

    def largest(self, size: Index) -> Index:
        sizes = sizes_by_iteration(size, self.geometry)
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


class FunctionUsage:
    """The heap usage of one call of one function. A step is an op's position in `schedule.ops`.

    With `grows`, the function is in a recursion that holds memory, so a recursive call has an unknown peak.
    """

    def __init__(self, heap: HeapUsage, schedule: Schedule, grows: bool) -> None:
        self.heap, self.schedule, self.grows = heap, schedule, grows
        self.events = [event for op in schedule.ops for event in self._events(op)]
        self.aliases = heap.aliases
        self.returns = [op for op in exits(schedule.scope) if op in schedule.spans]
        self.end = len(schedule.ops)
        self.returned = self._latest((self.end, each) for op in self.returns for each in op.operands)
        self.freed = self._latest(self._frees())
        self.leaks: list[Index] = []
        self.spans = list(self._spans())
        self.peak_step, self.peak = self._peak()
        self.result_sizes = list(self._result_sizes())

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

    def _callee(self, op: Operation) -> FunctionUsage | None:
        return self.heap.functions.get(self.heap.callees[op]) if op in self.heap.callees else None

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
            yield from (pair for pair in zip(op.results, callee.result_sizes, strict=False) if pair[1])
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
                    self._note_control_flow(value)
                else:
                    yield self._leak(op, value, made[value], step)

    def _recursive_peak(self, call: Operation) -> Index:
        return unknown(f"peak({function_name(self.heap.callees[call])})") if self.grows else 0

    def _leak(self, op: Operation, buffer: Value | None, size: Index, step: int) -> Span:
        """The span of a buffer that is never freed: each iteration adds one, until the function returns."""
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

    def _note_control_flow(self, buffer: Value) -> None:
        """Add a caveat if control flow passes on the buffer, or a view of it."""
        pending = [buffer]
        for value in pending:
            for op in value.users:
                if op.kind.is_view and op.operands[0] is value:
                    pending.append(op.result)
                elif op.kind.flow or (op.kind.is_terminator and op not in self.returns[:1]):
                    self.heap.caveats.add(CHOICES)

    def _carried(self, made: dict[Value, Index]) -> tuple[Counter[Value], dict[Value, range]]:
        """For each loop-carried buffer: how many older instances may be live, and the loop's steps."""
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
        """The step at which the most memory is held, and how much."""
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

    def _result_sizes(self) -> Iterator[Index]:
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
