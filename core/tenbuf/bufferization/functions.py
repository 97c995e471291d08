"""Analyses a module's functions, callees first, and summarises each for its callers."""

from __future__ import annotations

from itertools import islice

from tenbuf.bufferization.extents import Geometry
from tenbuf.bufferization.facts import Facts, Site
from tenbuf.bufferization.places import ELSEWHERE, FROM_HEAP, HEAP, Buffer, Place
from tenbuf.bufferization.plan import Action, Analysis, Boundary, Move, Outcome, PlaceSet, Plan, Summary
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.run import Run
from tenbuf.bufferization.state import AnalysisState
from tenbuf.bufferization.sweep import Sweep
from tenbuf.ir.graphs import components
from tenbuf.ir.layouts import common_type, conforms, identity_type, may_overlap_itself
from tenbuf.ir.nodes import Operation
from tenbuf.ir.symbols import Symbols, enclosing_scope, symbol_name
from tenbuf.ir.types import MemRefType

NOTHING: frozenset[int] = frozenset()


def analyze(run: Run, geometry: Geometry) -> Analysis:
    return _Analyzer(run, geometry).analyze()


class _Analyzer:
    def __init__(self, run: Run, geometry: Geometry) -> None:
        self.run = run
        self.analysis = Analysis(geometry)
        self.summaries = self.analysis.summaries
        self.boundaries: dict[Operation, Boundary] = {}
        self.calls: dict[Operation, dict[Operation, Operation]] = {}  # caller, call, callee

    def analyze(self) -> Analysis:
        run, symbols = self.run, Symbols()
        for unit in run.module.scopes():
            if unit.kind.is_function and (interface := run.interface(unit)):
                self.boundaries[unit] = interface.boundary(unit, run)
            self.calls[unit] = {}
        for op in run.ops(lambda kind: kind.is_call):
            callee = symbols.called_by(op)
            if callee in self.boundaries and run.interface(op):
                self.calls[enclosing_scope(op)][op] = self.analysis.callees[op] = callee
        for group in components(self.calls, lambda unit: self.calls[unit].values()):
            if len(group) > 1 or group[0] in self.calls[group[0]].values():
                self._recursive(group)
            elif group[0].regions[0].blocks:
                plan, summary = self._sweep(group[0], None)
                self.analysis.add(plan)
                self.summaries.update({group[0]: summary} if summary else {})
            elif group[0] in self.boundaries:
                self.summaries[group[0]] = self._declared(group[0])
        return self.analysis

    def _declared(self, function: Operation) -> Summary:
        boundary = self.boundaries[function]
        parameters = boundary.parameters
        anything = FROM_HEAP.union(parameters)
        return Summary(
            boundary,
            frozenset(at for at, parameter in parameters.items() if parameter.reads or boundary.results),
            frozenset(at for at, parameter in parameters.items() if parameter.writes),
            NOTHING,
            {
                number: Outcome(type_, anything, overlaps_itself=self._may_overlap(type_))
                for number, type_ in boundary.results.items()
            },
        )

    def _may_overlap(self, declared: MemRefType) -> bool:
        """Only mlir-opt's convention promises that a result's dynamic strides keep its elements apart."""
        layout = declared.strides_and_offset() if declared.layout else None
        is_dynamic = layout is not None and None in layout[0]
        return may_overlap_itself(declared) or (is_dynamic and not self.run.options.upstream_convention)

    def _recursive(self, group: list[Operation]) -> None:
        """Start from the best hope, and give up what the bodies disprove until they disprove nothing."""
        callers: dict[Operation, list[Operation]] = {function: [] for function in group}
        for function in group:
            self.summaries[function] = self._hope(function)
            for callee in self.calls[function].values():
                callers.get(callee, []).append(function)
        plans, pending = {}, dict.fromkeys(group)
        while pending:
            function, _ = pending.popitem()
            assumed = self.summaries[function]
            plans[function], found = self._sweep(function, assumed)
            assert found is not None
            found = found._replace(
                reads=found.reads | assumed.reads,
                writes=found.writes | assumed.writes,
                escapes=found.escapes | assumed.escapes,
                materializes=found.materializes | assumed.materializes,
            )
            if found != assumed:
                self.summaries[function] = found
                pending.update(dict.fromkeys(callers[function]))
        for plan in plans.values():
            self.analysis.add(plan)

    def _hope(self, function: Operation) -> Summary:
        """Nothing is read or written, and each result is the next argument of its type."""
        boundary, signature = self.boundaries[function], function.attrs["function_type"]
        unmatched = [at for at, each in boundary.parameters.items() if each.is_writable]
        outcomes = {}
        for number, type_ in enumerate(signature.results):
            if type_.is_tensor:
                fresh = boundary.results.get(number) or self.run.fresh_type(type_)
                outcomes[number] = Outcome(fresh, FROM_HEAP, group=number)
                if (at := next((at for at in unmatched if signature.inputs[at] is type_), None)) is not None:
                    unmatched.remove(at)
                    held = boundary.results.get(number) or boundary.parameters[at].type
                    outcomes[number] = Outcome(held, frozenset([at]), at, True, number)
        return Summary(boundary, NOTHING, NOTHING, NOTHING, outcomes)

    def _sweep(self, unit: Operation, assumed: Summary | None) -> tuple[Plan, Summary | None]:
        run, boundary = self.run, self.boundaries.get(unit)
        callees = {call: self.summaries[callee] for call, callee in self.calls[unit].items()}
        naive = run.options.copy_before_write
        always_copy = naive if isinstance(naive, bool) else symbol_name(unit) in naive
        state = AnalysisState(
            run, Facts(run, self.analysis.geometry, unit, callees), self.analysis.geometry, always_copy
        )
        sweep = Sweep(state, callees)
        if boundary is None:
            sweep.define_foreign(unit.body.args, [], 0)
            sweep.region(unit.regions[0])
            return state.plan, None
        state.owns_results = boundary.owns_results
        for at, parameter in boundary.parameters.items():
            place = state.new_place(unit.body.args[at], 0, parameter.type)
            place.buffer.sources, place.buffer.is_scratch = frozenset([at]), parameter.is_scratch
            place.buffer.preferred_argument = at
            place.buffer.why_read_only = None if parameter.is_writable else Cause.ARGUMENT
            if may_overlap_itself(parameter.type):
                place.buffer.note_self_overlap()
            state.define(unit.body.args[at], place)
        unchanged = [each for each in unit.body.args if each.index not in boundary.parameters]
        sweep.define_foreign(unchanged, [], 0)
        returns = _Returns(state, unit, boundary, assumed)
        sweep.region(unit.regions[0], returns.add)
        outcomes = returns.outcomes()
        reads = frozenset(at for at in boundary.parameters if state.is_ever_read(unit.body.args[at]))
        arguments = frozenset(boundary.parameters)
        writes, escapes = arguments & state.written, arguments & state.escaped
        return state.plan, Summary(boundary, reads, writes, escapes, outcomes, arguments & state.materialized)


class _Returns:
    """Decides where each result lives, once every return is known."""

    def __init__(
        self, state: AnalysisState, function: Operation, boundary: Boundary, assumed: Summary | None
    ) -> None:
        self.state, self.function, self.boundary, self.assumed = state, function, boundary, assumed
        self.exits: list[tuple[Site, dict[int, Place]]] = []
        self.claimed: set[int] = set()
        self.results_from: dict[int, set[int]] = {}  # enough of each source's to tell one from several
        self.given: set[tuple[Site, Buffer]] = set()  # the buffers that earlier results have

    def add(self, site: Site) -> None:
        self.exits.append((site, self.state.operands))

    def outcomes(self) -> dict[int, Outcome]:
        for _, places in self.exits:
            places.update({number: self.state.resolved(place) for number, place in places.items()})
        alike: dict[frozenset[int], set[int]] = {}
        for _, places in self.exits:
            for number, place in places.items():
                alike.setdefault(place.buffer.sources, set()).add(number)
        for sources, numbers in alike.items():
            for source in sources:
                self.results_from.setdefault(source, set()).update(islice(numbers, 2))
        found = {}
        for number, tensor in enumerate(self.function.attrs["function_type"].results):
            if not tensor.is_tensor:
                continue
            fresh = self.boundary.results.get(number) or self.state.run.fresh_type(tensor)
            may_be_new = any(HEAP in places[number].buffer.sources for _, places in self.exits)
            if outcome := self._in_argument(number) or self._into_argument(number):
                found[number] = outcome
            elif self.boundary.owns_results or self.assumed or not self.exits:
                found[number] = self._owned(number, Outcome(fresh, FROM_HEAP, group=number))
            elif may_be_new and self.state.run.options.deallocate:
                types = [places[number].type for _, places in self.exits]
                type_ = self.boundary.results.get(number) or common_type([*types, identity_type(types[0])])
                found[number] = self._owned(number, Outcome(type_, FROM_HEAP, group=number))
            else:
                found[number] = self._as_it_is(number)
            if not found[number].is_argument and self._may_overlap(number):
                found[number] = found[number]._replace(overlaps_itself=True)
        return found if self.state.run.options.deallocate or self.assumed else self._grouped(found)

    def _may_overlap(self, number: int) -> bool:
        """Whether elements of a result may share memory."""
        if self.assumed is not None and self.assumed.outcomes[number].overlaps_itself:
            return True
        stated = self.boundary.results.get(number)
        if stated is not None and may_overlap_itself(stated):
            return True
        return any(places[number].buffer.overlaps_itself for _, places in self.exits)

    def _in_argument(self, number: int) -> Outcome | None:
        places = [each[number] for _, each in self.exits]
        if not places or any(place.buffer is not places[0].buffer for place in places):
            return None
        if len(places[0].buffer.sources) > 1:
            return None
        (at,) = places[0].buffer.sources
        home = self.state.plan.places[self.function.body.args[at]] if at >= 0 else None
        if home is None or home.buffer is not places[0].buffer:
            return None
        is_all = all(place.is_at(home) for place in places) and home.type.ranked == places[0].type.ranked
        if not (is_all or self.boundary.owns_results):
            return None
        own = (
            home.type.with_shape(places[0].type.shape)
            if is_all and home.type.shape != places[0].type.shape
            else home.type
        )
        type_ = self.boundary.results.get(number) or own
        outcome = Outcome(type_, frozenset([at]), at, is_all, number)
        if self.assumed is not None and self.assumed.outcomes[number] != outcome:
            return None
        if not all(conforms(own if is_all else place.type, type_) for place in places):
            return None
        if not self.boundary.owns_results:
            return outcome
        if at in self.claimed or not self.boundary.parameters[at].is_writable or home.type.layout:
            return None
        self.claimed.add(at)
        return outcome

    def _into_argument(self, number: int) -> Outcome | None:
        """A result that is a donated argument on some paths is copied into it on the others."""
        state, places = self.state, [each[number] for _, each in self.exits]
        at = next(
            (
                place.buffer.preferred_argument
                for place in places
                if place.buffer.preferred_argument is not None
            ),
            None,
        )
        if at is None or at in self.claimed or self.assumed or not self.boundary.owns_results:
            return None
        home, type_ = state.plan.places[self.function.body.args[at]], self.boundary.results[number]
        if home.buffer.why_read_only or home.type is not type_ or not type_.is_static or type_.layout:
            return None
        if self.results_from[at] != {number} or not all(conforms(p.type, type_) for p in places):
            return None
        for site, operands in self.exits:
            state.site, state.operands = site, operands
            if not operands[number].is_at(home):
                reason = state.reason(Cause.RETURNED, number)
                state.add_move(site.op, Move(Action.COPY_TO_ARGUMENT, [(site.op, number)], type_, reason, at))
        state.written.add(at)
        self.claimed.add(at)
        return Outcome(type_, frozenset([at]), at, True, number)

    def _owned(self, number: int, outcome: Outcome) -> Outcome:
        """Copy a result that is certainly not new and unshared; deallocation checks the rest at run time."""
        state = self.state
        for site, places in self.exits:
            place = places[number]
            if state.run.options.deallocate:
                is_shared = HEAP not in place.buffer.sources or (site, place.buffer) in self.given
            else:
                is_shared = place.buffer.sources != FROM_HEAP or any(
                    (site, buffer) in self.given for buffer, _ in place.alias_set
                )
            # A caller in another module would take it for a buffer that it can write.
            is_unwritable = self.boundary.owns_results and place.buffer.overlaps_itself
            if (
                is_shared
                or is_unwritable
                or place.buffer.has_escaped
                or not conforms(place.type, outcome.type)
            ):
                self._copy(site, places, number, outcome, Cause.RETURNED)
            alias_set = places[number].alias_set[: 1 if state.run.options.deallocate else None]
            self.given.update((site, buffer) for buffer, _ in alias_set)
        return outcome

    def _as_it_is(self, number: int) -> Outcome:
        type_ = self.boundary.results.get(number) or common_type(
            [each[number].type for _, each in self.exits]
        )
        sources: set[int] = set()
        for site, places in self.exits:
            if not conforms(places[number].type, type_):
                self._copy(site, places, number, Outcome(type_, NOTHING), Cause.LAYOUT)
            sources |= places[number].buffer.sources
            sources |= (
                {ELSEWHERE} if any(buffer.has_escaped for buffer, _ in places[number].alias_set) else set()
            )
        return Outcome(type_, frozenset(sources), group=number)

    def _copy(
        self, site: Site, places: dict[int, Place], number: int, outcome: Outcome, cause: Cause
    ) -> None:
        state, contiguous = self.state, identity_type(outcome.type)
        state.site, state.operands = site, places
        type_ = contiguous if conforms(contiguous, outcome.type) else outcome.type
        state.give_new_buffer(number, state.reason(cause, number), type=type_)

    def _grouped(self, outcomes: dict[int, Outcome]) -> dict[int, Outcome]:
        """Put all results that may share new memory with another into one group."""
        new = [number for number, outcome in outcomes.items() if HEAP in outcome.sources]
        for _, places in self.exits if len(new) > 1 else ():
            for numbers in (new, new[::-1]):
                passed = PlaceSet(self.state.geometry)
                for number in numbers:
                    if passed.overlaps(places[number]):
                        outcomes[number] = outcomes[number]._replace(group=-1)
                    passed.add(places[number])
        return outcomes
