"""Finds what the output copies, moves and allocates, and how long each buffer lives.

Where control flow chooses between buffers, each is held until the last free that may release it. So the peak
is exact in straight-line code, and an upper bound elsewhere. Sizes are left to `costs` and `peaks`.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import Literal, NamedTuple

from tenbuf.analysis.aliases import AliasAnalysis
from tenbuf.analysis.call_graph import CallGraph, has_body
from tenbuf.analysis.control_flow import exits
from tenbuf.analysis.live_ranges import LiveRanges, hull
from tenbuf.analysis.liveness import is_buffer
from tenbuf.analysis.origins import is_opaque, starts_task
from tenbuf.analysis.reach import Fate, Role
from tenbuf.bufferization.run import Run
from tenbuf.bufferization.workspace import WorkspaceConvention, size_functions
from tenbuf.ir.behaviour import is_allocation
from tenbuf.ir.definition import DataMovement
from tenbuf.ir.effects import Access
from tenbuf.ir.graphs import summarize_reach
from tenbuf.ir.nodes import Block, Operation, Value
from tenbuf.ir.symbols import is_private

CHOICES = "a buffer that control flow passes on counts until the last free that may release it"
THREADS = "the peak counts one thread of each parallel loop"
TASKS = "what a task allocates counts from its start until the wait, and for one run of it at a time"
INDIRECT = "an indirect call counts as a call of each function of its type whose address the module takes"
ESCAPES = "a buffer that a callee frees, or whose address is stored, counts as never freed"
EXTERNAL = "a function whose body is not known adds only its results, and only to the peak"

# A placement is a temporary at an offset in a pool or an arena, which allocates nothing itself.
# A move is a fill, a transpose, a broadcast or a copy by an op of the computation.
Kind = Literal["copy", "allocation", "placement", "move"]


class Event(NamedTuple):
    """An op that copies `buffer`, allocates it, places it in a pool or an arena, or moves data into it."""

    kind: Kind
    op: Operation
    buffer: Value
    movement: DataMovement | None = None


class Span(NamedTuple):
    """Memory held from step `start` until `end`. `buffer` is None for what the callee of `op` holds."""

    op: Operation
    buffer: Value | None
    start: int
    end: int
    instances: int = 1  # that may be live together, since a loop carries the older ones
    is_leak: bool = False  # It is never freed, so each run adds one.


def is_call(op: Operation) -> bool:
    return op.kind.is_call or op.kind.is_indirect_call


class HeapUsage:
    """The heap usage of a whole module. `functions` has callees first; `caveats` say what is not exact.

    `entries` are the functions that are public, or that nothing calls but their own recursion.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        self.caveats: set[str] = set()
        self.functions: dict[Operation, FunctionUsage] = {}
        self.calls = CallGraph(run.module.op)
        self.aliases = AliasAnalysis(self.calls)
        helpers = size_functions(run.module.functions()) if run.options.workspace else ()
        scopes = [each for each in run.module.scopes() if has_body(each) and each not in helpers]
        functions = [each for each in scopes if each.kind.is_function and run.options.workspace]
        self.conventions = {each: found for each in functions if (found := WorkspaceConvention.of(each))}
        schedules = {scope: LiveRanges(self.aliases, scope) for scope in scopes}
        # For each call, the functions with a body that it may reach.
        self.callees: dict[Operation, list[Operation]] = {}
        self.callers: dict[Operation, Operation] = {}
        for scope, schedule in schedules.items():
            for op in schedule.ops:
                if is_call(op) and (
                    callees := [each for each in self.calls.callees(op) if each in schedules]
                ):
                    self.callees[op], self.callers[op] = callees, scope
        self._calls_of: dict[Operation, list[Operation]] = {scope: [] for scope in scopes}
        for call, callees in self.callees.items():
            for callee in callees:
                self._calls_of[callee].append(call)
        self.entries: set[Operation] = set()
        self.recursive: dict[Operation, Operation] = {}  # with one function for all of its recursion
        self._conditional: dict[Block, bool] = {}
        for group in self.calls.callees_first(scopes):
            if group[0] in schedules:
                self._add(group, schedules)
        self._called_conditionally: set[Operation] = set()
        for scope in reversed(self.functions):
            if any(self.is_conditional(self.callers[call], call) for call in self.calls_of(scope)):
                self._called_conditionally.add(scope)

    def _add(self, group: list[Operation], schedules: dict[Operation, LiveRanges]) -> None:
        if self.calls.is_recursive(group):
            self.recursive.update(dict.fromkeys(group, group[0]))
        is_called = any(
            not self.is_recursive_call(call, each) for each in group for call in self.calls_of(each)
        )
        self.entries.update(each for each in group if not (is_called and is_private(each)))
        usages = {scope: FunctionUsage(self, schedules[scope], grows=False) for scope in group}
        if group[0] in self.recursive and any(usage.spans for usage in usages.values()):
            usages = {scope: FunctionUsage(self, schedules[scope], grows=True) for scope in group}
        self.functions.update(usages)

    def calls_of(self, function: Operation) -> list[Operation]:
        return self._calls_of.get(function, [])

    def is_recursive_call(self, call: Operation, callee: Operation) -> bool:
        recursion = self.recursive.get(callee)
        return recursion is not None and recursion is self.recursive.get(self.callers[call])

    def is_conditional(self, scope: Operation, op: Operation) -> bool:
        """Whether the op lies in a branch, or in a function that one calls."""
        block = op.block
        assert block is not None and block.region is not None
        if block not in self._conditional:
            parent = block.parent
            self._conditional[block] = block is not block.region.blocks[0] or (
                parent is not scope
                and (
                    (parent.kind.flow.is_branch and len(parent.regions) > 1)
                    or self.is_conditional(scope, parent)
                )
            )
        return self._conditional[block] or scope in self._called_conditionally

    def events(self) -> list[tuple[Operation, Event]]:
        return [(scope, event) for scope, usage in self.functions.items() for event in usage.events]


class FunctionUsage:
    """The heap usage of one call of one function. A step is an op's position in `schedule.ops`.

    With `grows`, the function is in a recursion that holds memory, so a recursive call has an unknown peak.
    """

    def __init__(self, heap: HeapUsage, schedule: LiveRanges, grows: bool) -> None:
        self.heap, self.schedule, self.grows = heap, schedule, grows
        self.aliases = heap.aliases
        self.events: list[Event] = []
        self._makers: list[Operation] = []  # allocations and calls
        self._frees: list[tuple[int, Value]] = []  # each with the step after it
        for step, op in enumerate(schedule.ops):
            self._note(step, op)
        self.returns = [op for op in exits(schedule.scope) if op in schedule.spans]
        self.end = len(schedule.ops)
        self.returned = self._latest([(self.end, each) for op in self.returns for each in op.operands])
        self.freed = self._latest(self._frees)
        self.has_open_tasks = False  # They may allocate after the function has returned.
        self.spans = list(map(self._in_tasks, self._spans()))
        self.has_leaks = any(span.is_leak for span in self.spans)
        self.new_results = self._new_results() if heap.calls_of(schedule.scope) else set()

    def _note(self, step: int, op: Operation) -> None:
        run, kind = self.heap.run, op.kind
        if is_allocation(op):
            self.events.append(Event("allocation", op, op.result))
            self._makers.append(op)
        elif is_call(op):
            self._makers.append(op)
        elif kind.is_view and op in run.reasons:
            self.events.append(Event("placement", op, op.result))
        has_memref = False
        for at, value in enumerate(op.operands):
            if value.type.is_memref:
                has_memref = True
                if not kind.is_destination_style and Access.FREE in kind.access(op, at):
                    self._frees.append((step + 1, value))
        if has_memref and (source := run.buffers.copied(op)) is not None:
            self.events.append(Event("copy", op, source))
        elif kind.may_move_data and (movement := kind.data_movement(op)) is not None:
            self.events.append(Event("move", op, op.operands[movement.target], movement))

    def _callees(self, op: Operation) -> list[FunctionUsage]:
        """Without those of the function's own recursion."""
        functions = self.heap.functions
        return [functions[each] for each in self.heap.callees.get(op, ()) if each in functions]

    def _recurses(self, op: Operation) -> bool:
        return any(self.heap.is_recursive_call(op, each) for each in self.heap.callees.get(op, ()))

    def sources(self, value: Value) -> Sequence[Value]:
        return self.aliases.sources(value) if is_buffer(value) else ()

    def _latest(self, events: list[tuple[int, Value]]) -> dict[Value, int]:
        """For each value, the step of the last event that may touch its memory. They come in order."""
        found: dict[Value, int] = {}
        for step, value in reversed(events):
            pending = [value]
            for each in pending:
                if each not in found:
                    found[each] = step
                    pending += self.sources(each)
        return found

    def _count_pointers(
        self, values: Sequence[Value], is_wanted: Callable[[Value], bool]
    ) -> dict[Value, int]:
        """For each wanted value that these may point into, how many of them may."""
        takers: dict[Value, list[Value]] = {
            each: [] for each in self.aliases.trace(values, is_wanted) if is_wanted(each)
        }
        for each in takers:
            for source in filter(takers.__contains__, self.sources(each)):
                takers[source].append(each)
        numbers = {value: at for at, value in enumerate(values)}

        def merge(group: list[Value], masks: list[int]) -> int:
            return reduce(or_, masks + [1 << numbers[each] for each in group if each in numbers])

        return {
            each: mask.bit_count()
            for each, mask in summarize_reach(takers, takers.__getitem__, merge).items()
        }

    def _made_by(self, op: Operation) -> Sequence[Value]:
        """The results of an allocation or a call that are new memory."""
        if is_allocation(op):
            return op.results[:1]
        callees = self._callees(op)
        is_named = op.kind.is_call or not (op.operands[0].op is None or op.operands[0].op.operands)
        if not (is_named and op in self.heap.callees):
            self.heap.caveats.add(INDIRECT if op in self.heap.callees else EXTERNAL)
        if callees and not self._recurses(op):
            return [
                each for each in op.results if any(each.index in callee.new_results for callee in callees)
            ]
        return [each for each in op.results if each.type.is_memref]

    def _spans(self) -> Iterator[Span]:
        made = {value for op in self._makers for value in self._made_by(op)}
        older, reach = self._carried(made)
        for op in self._makers:
            step, callees = self.schedule.spans[op].start, self._callees(op)
            if any(each.spans for each in callees) or (self.grows and self._recurses(op)):
                yield Span(op, None, step, step + 1)
                self._note_threads(op)
            if any(each.has_leaks for each in callees):
                yield self._leak(op, None, step)
            for value in filter(made.__contains__, op.results):
                self._note_threads(op)
                if end := self.returned.get(value) or self.freed.get(value):
                    steps = self._until_freed(value, reach.get(value, range(step, step + 1)))
                    yield Span(op, value, steps.start, max(end, steps.stop), 1 + older[value])
                    self._note_control_flow(value)
                else:
                    yield self._leak(op, value, step)

    def _until_freed(self, buffer: Value, steps: range) -> range:
        """The steps, and those of a loop that frees the buffer: any of its iterations may be the one."""
        if buffer not in self.freed:
            return steps
        free = self.schedule.ops[self.freed[buffer] - 1]
        around = self.schedule.seen_from(buffer.block, free)
        if around != self.schedule.spans[free]:
            self.heap.caveats.add(CHOICES)
        return hull([steps, around])

    def _in_tasks(self, span: Span) -> Span:
        """The span, widened to all steps at which a task that it lies in may run."""
        op, callees = span.op, self._callees(span.op)
        task = next(iter(self.aliases.tasks_around(op.block)), op)
        is_left_open = any(each.has_open_tasks for each in callees)
        if task is op and not is_left_open and not (callees and starts_task(op)):
            return span
        self.heap.caveats.add(TASKS)
        tokens = [each for each in task.results if is_opaque(each.type)]
        steps = [range(span.start, span.end), self.schedule.seen_from(self.schedule.scope.body, task)]
        steps += [self.schedule.of(each, Role.TOKEN) for each in tokens]
        if is_left_open or not any(
            Fate.AWAITED in self.aliases.reach(each, Role.TOKEN).fate for each in tokens
        ):
            self.has_open_tasks = True
            steps.append(range(span.start, self.end))
        return span._replace(start=max(hull(steps).start, 0), end=hull(steps).stop)

    def _leak(self, op: Operation, buffer: Value | None, step: int) -> Span:
        """The span of a buffer that is never freed: from the first iteration until the function returns."""
        if buffer is not None and self.aliases.reach(buffer).fate & (Fate.FREED | Fate.CAPTURED):
            self.heap.caveats.add(ESCAPES)
        start = self.schedule.seen_from(self.schedule.scope.body, op).start
        return Span(op, buffer, min(start, step), self.end, is_leak=True)

    def _note_threads(self, op: Operation) -> None:
        while (parent := op.parent) is not None and parent is not self.schedule.scope:
            if parent.kind.inductions(parent) and not parent.kind.flow.is_loop:
                self.heap.caveats.add(THREADS)
            op = parent

    def _note_control_flow(self, buffer: Value) -> None:
        """Add a caveat if control flow or a `select` passes on the buffer, or a view of it."""
        pending = [] if CHOICES in self.heap.caveats else [buffer]
        for value in pending:
            for op in value.users:
                kind = op.kind
                if kind.is_view and op.operands[0] is value:
                    pending.append(op.result)
                elif kind.flow or kind.is_lanewise or (kind.is_terminator and op not in self.returns[:1]):
                    self.heap.caveats.add(CHOICES)

    def _carried(self, made: set[Value]) -> tuple[Counter[Value], dict[Value, range]]:
        """For each loop-carried buffer: how many older instances may be live, and the loop's steps."""
        older: Counter[Value] = Counter()
        reach: dict[Value, range] = {}
        starts = [self.schedule.spans[op].start for op in self._makers]
        for steps, carried in self.schedule.cycles:  # Inner ones come first.
            if bisect_left(starts, steps.start) == bisect_left(starts, steps.stop):
                continue  # It makes no buffer.

            def is_inside(value: Value, steps: range = steps) -> bool:
                maker = value.op or value.block.first
                return maker in self.schedule.spans and self.schedule.spans[maker].start in steps

            counts = self._count_pointers(list(filter(is_buffer, carried)), is_inside)
            for value in filter(made.__contains__, counts):
                older[value] += counts[value]
                reach[value] = steps
        return older, reach

    def _new_results(self) -> set[int]:
        """The positions of the results that may be new memory."""
        made = {span.buffer for span in self.spans}
        returned = [value for op in self.returns for value in op.operands]
        is_new: dict[Value, bool] = summarize_reach(
            returned, self.sources, lambda values, below: any(below) or not made.isdisjoint(values)
        )
        return {at for op in self.returns for at, value in enumerate(op.operands) if is_new[value]}

    def placements(self) -> Iterator[Span]:
        """The temporaries in pools, arenas, workspaces and stack frames, each until its last use."""
        for kind, op, buffer, _ in self.events:
            if kind == "placement":
                yield Span(op, buffer, self.schedule.spans[op].start, self.schedule.of(buffer).stop)
