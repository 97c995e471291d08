"""Carries out the planner's choices in a whole module, and notes what each costs."""

from __future__ import annotations

from typing import Final, NamedTuple

from tenbuf.api import Location, Operation, Run, is_private
from tenbuf.api.analysis import CallGraph, has_body, remove_dead_code
from tenbuf_memory.budget.describe import Describer
from tenbuf_memory.budget.emission import emit_loops, keep_copy, runs_of
from tenbuf_memory.budget.graph import Graph, work_of
from tenbuf_memory.budget.groups import Group
from tenbuf_memory.budget.iteration import Iteration
from tenbuf_memory.budget.planner import Choice, Planner
from tenbuf_memory.budget.shapes import Shapes

ALLOWANCE: Final = 10  # `least` may add this part of the arithmetic.


class Program:
    """The graphs of a module's functions, as they are now."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.describer = Describer(run, Shapes(run))
        calls = CallGraph(run.module.op)
        functions = [each for each in run.module.functions() if has_body(each)]
        callees_first = [each for group in calls.callees_first(functions) for each in group]
        self.work: dict[Graph, int] = {}  # the arithmetic of one run of each graph
        for function in callees_first:
            self._count_work(self.describer.graphs_in(function))
        self.functions = [each for each in reversed(callees_first) if has_body(each)]
        entries = [each for each in functions if not is_private(each) or not calls.calls_of(each)]
        self.entries = [graph for each in entries for graph in self.describer.graphs_in(each)]
        self.total_work = sum([self.work[graph] for graph in self.entries])
        self.runs: dict[Graph, int] = dict.fromkeys(self.entries, 1)  # how often each graph runs
        for graph in reversed(self.work):
            for node in graph.nodes:
                for inner in node.inner:
                    self.runs[inner] = self.runs.get(inner, 0) + self.runs.get(graph, 0) * node.trips

    def _count_work(self, graphs: list[Graph]) -> int:
        for graph in [graph for graph in graphs if graph not in self.work]:
            self.work[graph] = work_of(graph.nodes) + sum(
                [node.trips * self._count_work(node.inner) for node in graph.nodes if node.inner]
            )
        return sum([self.work[graph] for graph in graphs])


class Sliced(NamedTuple):
    """A group that now runs in a loop. `before` and `after` are estimates of the bytes held there."""

    group: Group
    function: Operation
    locations: list[Location]
    extra_work: int
    before: int
    after: int
    is_nested: bool


class _Body(NamedTuple):
    loop: Operation
    function: Operation
    room: int
    runs: int


def slice_program(program: Program, planner: Planner, room: int) -> list[Sliced]:
    """The planner must have a plan for `room`. Callers go first, so a callee fits its tightest call."""
    run = program.run
    slicer = _Slicer(run, planner, program.describer)
    slicer.rooms.update(dict.fromkeys(program.entries, room))
    for function in program.functions:
        for graph in reversed(program.describer.graphs_in(function)):
            if graph in slicer.rooms:
                slicer.apply(graph, slicer.rooms[graph], function, program.runs, 0)
    depth = 0
    cleaned = 0  # of the loops, those whose old ops are gone
    while cleaned < len(slicer.done):
        remove_dead_code(run.module.op)
        cleaned = len(slicer.done)
        bodies, slicer.bodies, depth = slicer.bodies, [], depth + 1
        slicer.describer = Describer(run, Shapes(run))
        for loop, function, left, runs in bodies:
            for graph in slicer.describer.graphs_in(loop) if loop.block is not None else []:
                graph.is_body = True
                slicer.apply(graph, left, function, {graph: runs}, depth)
    return slicer.done


class _Slicer:
    def __init__(self, run: Run, planner: Planner, describer: Describer) -> None:
        self.run, self.planner, self.describer = run, planner, describer
        self.rooms: dict[Graph, int] = {}  # for the blocks of functions
        self.bodies: list[_Body] = []  # of the new loops that may need more
        self.done: list[Sliced] = []

    def apply(self, graph: Graph, room: int, function: Operation, runs: dict[Graph, int], depth: int) -> None:
        """The last choice goes first, so that the values which each one's ops use are still the graph's."""
        plan = self.planner.fit(graph, room, depth)
        if plan is None:  # A first or last slice may differ from the one that was planned with.
            nearest = self.planner.least([graph], work_of(graph.nodes) // ALLOWANCE, low=room, depth=depth)
            plan = self.planner.fit(graph, nearest, depth)
        for choice in plan.choices() if plan else []:
            node = graph.nodes[choice.start]
            if choice.size:
                self._slice(graph, choice, function, runs.get(graph, 0), depth)
                continue
            for inner in reversed(node.inner):
                if node.op.kind.is_call:
                    self.rooms[inner] = min(choice.room, self.rooms.get(inner, choice.room))
                else:
                    self.apply(inner, choice.room, function, runs, depth)
        for insert in self.planner.survey(graph).heap.copying:
            keep_copy(self.run, insert)
        self.planner.forget(graph)

    def _slice(self, graph: Graph, choice: Choice, function: Operation, times: int, depth: int) -> None:
        survey = self.planner.survey(graph)
        group = survey.group(choice.start, choice.end, choice.axis, choice.size)
        if group is None:
            return
        runs = runs_of(group)
        locations = [
            node.op.location for node in reversed(group.members) if node.op.location and not node.is_view
        ]
        loops = emit_loops(self.run, group, runs, self.describer.motion)
        body = self.planner.survey(group.body())
        if len(runs) > 1 or body.peak > choice.room or body.heap.copying:  # Else it is as planned, and fits.
            self.bodies += [
                _Body(loop, function, choice.room, times * length)
                for loop, (_, length) in zip(loops, runs, strict=True)
            ]
        before = max(survey.needs[choice.start : choice.end])
        after = survey.heap.ahead[choice.start] + group.held + min(choice.room, body.peak)
        self.done.append(
            Sliced(group, function, locations, times * _extra_work(group, runs), before, after, depth > 0)
        )


def _extra_work(group: Group, runs: list[tuple[Iteration, int]]) -> int:
    new = sum(
        [length * tile.points * tile.indexing.work for each, length in runs for _, tile in each.instances]
    )
    return new - work_of(group.members)
