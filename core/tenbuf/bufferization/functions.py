"""Analyses a module's functions, callees first, and summarises each for its callers."""

from __future__ import annotations

from typing import Final, final

from tenbuf.analysis.call_graph import CallGraph, has_body
from tenbuf.bufferization.destinations import find_destinations
from tenbuf.bufferization.extents import Geometry
from tenbuf.bufferization.facts import Facts
from tenbuf.bufferization.places import FROM_ELSEWHERE, FROM_HEAP, FROM_NOWHERE
from tenbuf.bufferization.plan import NEW, NOTHING, Analysis, Boundary, Outcome, Plan, Summary
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.returns import Returns
from tenbuf.bufferization.run import Run
from tenbuf.bufferization.sites import EMPTY
from tenbuf.bufferization.state import AnalysisState
from tenbuf.bufferization.sweep import Sweep
from tenbuf.ir.layouts import may_overlap_itself
from tenbuf.ir.nodes import Operation
from tenbuf.ir.sets import IntSet
from tenbuf.ir.symbols import Symbols, symbol_name
from tenbuf.ir.types import MemRefType

_OTHER_MEMORY: Final = FROM_HEAP.union(FROM_ELSEWHERE)


def analyze(run: Run, geometry: Geometry) -> Analysis:
    return _Analyzer(run, geometry).analyze()


@final
class _Analyzer:
    def __init__(self, run: Run, geometry: Geometry) -> None:
        self.run = run
        self.analysis, self.hooks = Analysis(geometry), run.hooks
        self.summaries = self.analysis.summaries
        self.boundaries: dict[Operation, Boundary] = {}
        for function in run.module.functions():
            if interface := run.interface(function):
                self.boundaries[function] = interface.boundary(function, run)
        symbols = Symbols()
        for op in run.ops(lambda kind: kind.is_call):
            if (callee := symbols.called_by(op)) in self.boundaries and callee and run.interface(op):
                self.analysis.callees[op] = callee
        self.graph = CallGraph(run.module.op, list(self.analysis.callees))
        self.graph.symbols = symbols
        self.materializes = bool(run.options.copy_before_write) and _has_materialization(run)
        run.forget_ops()  # The sweeps need the memory.

    def analyze(self) -> Analysis:
        for group in self.graph.callees_first(self.run.module.scopes()):
            if self.graph.is_recursive(group):
                self._recursive(group)
            elif has_body(group[0]):
                plan, summary = self._sweep(group[0], None)
                self.analysis.add(plan)
                if summary is not None:
                    self.summaries[group[0]] = summary
            elif group[0] in self.boundaries:
                self.summaries[group[0]] = self._declared(group[0])
        return self.analysis

    def _declared(self, function: Operation) -> Summary:
        """The summary of a function with no body. Each result may be new, or any argument."""
        boundary = self.boundaries[function]
        parameters = boundary.parameters
        anything, outcomes = NEW.union(parameters), {}
        for number, type_ in boundary.results.items():
            outcomes[number] = outcome = Outcome(type_, anything, 0)
            outcome.overlaps_itself = self._may_overlap(type_)
        return Summary(
            boundary,
            IntSet.of([at for at, parameter in parameters.items() if parameter.reads or boundary.results]),
            IntSet.of([at for at, parameter in parameters.items() if parameter.writes]),
            FROM_NOWHERE,
            outcomes,
        )

    def _may_overlap(self, declared: MemRefType) -> bool:
        """Whether a result's elements may share memory. Only mlir-opt's convention trusts dynamic strides."""
        layout = declared.strides_and_offset() if declared.layout else None
        is_dynamic = layout is not None and None in layout[0]
        return may_overlap_itself(declared) or (is_dynamic and not self.run.options.upstream_convention)

    def _recursive(self, group: list[Operation]) -> None:
        """Find a fixed point: start from optimistic summaries, and weaken each until its body agrees."""
        callers: dict[Operation, list[Operation]] = {function: [] for function in group}
        for function in group:
            self.summaries[function] = self._optimistic(function)
            for callee in self.graph.called_from(function):
                callers.get(callee, []).append(function)
        plans, pending = {}, dict.fromkeys(group)
        while pending:
            function, _ = pending.popitem()
            assumed = self.summaries[function]
            plans[function], found = self._sweep(function, assumed)
            assert found is not None
            found = found._replace(  # A union that adds nothing is the very same set.
                reads=assumed.reads.union(found.reads),
                writes=assumed.writes.union(found.writes),
                escapes=assumed.escapes.union(found.escapes),
                materializes=assumed.materializes.union(found.materializes),
            )
            if found != assumed:
                self.summaries[function] = found
                pending.update(dict.fromkeys(callers[function]))
        for plan in plans.values():
            self.analysis.add(plan)

    def _optimistic(self, function: Operation) -> Summary:
        """A summary in which nothing is read or written, and each result is the next argument of its type."""
        boundary, signature = self.boundaries[function], function.attrs["function_type"]
        unmatched: dict[object, list[int]] = {}  # by type, the first last
        for at in reversed(list(boundary.parameters)):
            if boundary.parameters[at].is_writable:
                unmatched.setdefault(signature.inputs[at], []).append(at)
        outcomes = {}
        for number, type_ in enumerate(signature.results):
            if type_.is_tensor:
                fresh = boundary.results.get(number) or self.run.fresh_type(type_)
                outcomes[number] = Outcome(fresh, NEW, number)
                if alike := unmatched.get(type_):
                    at = alike.pop()
                    held = boundary.results.get(number) or boundary.parameters[at].type
                    outcomes[number] = Outcome(held, NOTHING, number, at, True)
        return Summary(boundary, FROM_NOWHERE, FROM_NOWHERE, FROM_NOWHERE, outcomes)

    def _sweep(self, unit: Operation, assumed: Summary | None) -> tuple[Plan, Summary | None]:
        """The plan for a function or a module's own ops, and its summary if it has a boundary."""
        run, boundary = self.run, self.boundaries.get(unit)
        callees = {call: self.summaries[self.analysis.callees[call]] for call in self.graph.calls_in(unit)}
        naive = run.options.copy_before_write
        always_copy = naive if isinstance(naive, bool) else symbol_name(unit) in naive
        facts = Facts(self.analysis.geometry, self.hooks, unit, callees)
        state = AnalysisState(facts, always_copy, self.materializes)
        if boundary is None:
            Sweep(state).region(unit.regions[0], None, EMPTY, 0)
            return state.finish(), None
        _define_arguments(state, unit, boundary)
        # `find_destinations` looks back at the ops of a private function that leaves an argument unread.
        read = [at for at in boundary.parameters if state.tensors[unit.body.args[at]].is_read]
        reads, is_all_read = IntSet.of(read), len(read) == len(boundary.parameters)
        state.may_forget = (boundary.owns_results or is_all_read) and not run.keeps_places
        returns = Returns(state, boundary, assumed)
        Sweep(state).region(unit.regions[0], returns, EMPTY, 0)
        outcomes = returns.outcomes()  # It may add a write.
        writes, escapes = _arguments_in(state.written), _arguments_in(state.escaped)
        summary = Summary(boundary, reads, writes, escapes, outcomes, _arguments_in(state.materialized))
        if assumed is None and run.options.optimize and not run.options.upstream_convention:
            destinations = find_destinations(facts, summary)
            summary = summary._replace(destinations=destinations) if destinations else summary
        return state.finish(), summary


def _arguments_in(sources: IntSet) -> IntSet:
    return sources.minus(_OTHER_MEMORY)


def _has_materialization(run: Run) -> bool:
    names = run.overriding("materializes")
    ops = run.ops(lambda kind: kind.name in names)
    return any((interface := run.interface(op)) and interface.materializes(op) for op in ops)


def _define_arguments(state: AnalysisState, function: Operation, boundary: Boundary) -> None:
    state.owns_results, arguments = boundary.owns_results, function.body.args
    for at, parameter in boundary.parameters.items():
        place = state.new_place(arguments[at], 0, parameter.type)
        place.buffer.sources, place.buffer.is_scratch = IntSet.of([at]), parameter.is_scratch
        place.buffer.preferred_argument = at
        place.buffer.why_read_only = None if parameter.is_writable else Cause.ARGUMENT
        if may_overlap_itself(parameter.type):
            place.buffer.note_self_overlap()
        state.define(state.tensors[arguments[at]], place)
