"""Decides where each tensor result of a function lives, once all of its returns are swept."""

from __future__ import annotations

from collections import Counter

from tenbuf.bufferization.facts import Site
from tenbuf.bufferization.joins import are_tangled
from tenbuf.bufferization.places import (
    ELSEWHERE,
    FROM_ELSEWHERE,
    FROM_HEAP,
    FROM_NOWHERE,
    HEAP,
    Buffer,
    Place,
    PlaceSet,
    sources_of,
)
from tenbuf.bufferization.plan import NEW, Action, Boundary, Move, Outcome, Summary
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.state import AnalysisState
from tenbuf.ir.layouts import common_type, conforms, identity_type, may_overlap_itself
from tenbuf.ir.sets import IntSet
from tenbuf.ir.types import MemRefType, Type


class Returns:
    """`assumed` is what a recursive function's callers were analysed with. A `number` counts results."""

    def __init__(self, state: AnalysisState, boundary: Boundary, assumed: Summary | None) -> None:
        self.state, self.boundary, self.assumed = state, boundary, assumed
        self.function, self.deallocates = state.facts.root, state.run.options.deallocate
        self.exits: list[tuple[Site, dict[int, Place]]] = []  # each return, and its operands' places
        self.used_arguments: set[int] = set()  # those that earlier results live in
        self.used_buffers: set[tuple[Site, Buffer]] = set()  # likewise
        self._shared_sources = FROM_NOWHERE  # those that several results may live in
        self._sharers: Counter[Buffer] | None = None  # how many returned values may live in each buffer

    def add(self, site: Site) -> None:
        self.exits.append((site, self.state.operands))

    def outcomes(self) -> dict[int, Outcome]:
        for _, places in self.exits:
            for number, place in places.items():
                places[number] = self.state.resolved(place)
        seen, shared = FROM_NOWHERE, FROM_NOWHERE
        for number in self.exits[0][1] if self.exits else ():
            own = self._sources(number)
            seen, shared = own.union(seen), own.minus(own.minus(seen)).union(shared)
        self._shared_sources = shared
        found = {}
        for number, type_ in enumerate(self.function.attrs["function_type"].results):
            if type_.is_tensor:
                found[number] = self._outcome(number, type_)
                if not found[number].is_argument and self._may_overlap_itself(number):
                    found[number] = found[number]._replace(overlaps_itself=True)
        return found if self.deallocates or self.assumed else self._grouped(found)

    def _places(self, number: int) -> list[Place]:
        return [places[number] for _, places in self.exits]

    def _sources(self, number: int) -> IntSet:
        return sources_of([place.buffer for place in self._places(number)])

    def _outcome(self, number: int, tensor: Type) -> Outcome:
        if outcome := self._already_in_argument(number) or self._copied_into_argument(number):
            return outcome
        stated, types = self.boundary.results.get(number), [place.type for place in self._places(number)]
        if self.boundary.owns_results or self.assumed or not self.exits:
            return self._owned(number, stated or self.state.run.fresh_type(tensor))
        sources = self._sources(number)
        if are_tangled(len(self.exits[0][1]), sources) or (
            self.deallocates and sources.has(HEAP) and not self._may_stay_in_arguments(number)
        ):
            return self._owned(number, stated or common_type([*types, identity_type(types[0])]))
        return self._as_it_is(number, stated or common_type(types))

    def _may_stay_in_arguments(self, number: int) -> bool:
        """Whether a result that is new memory on some paths is left in an argument on the others.

        %r = arith.select %c, %new, %arg
        return %r                               // the caller frees it unless it is %arg
        """
        may_return, places = self.boundary.may_return, self._places(number)
        sources = self._sources(number)
        if may_return is None or sources.equals(FROM_HEAP) or sources.has(ELSEWHERE):
            return False
        if self._sharers is None:
            self._sharers = Counter(
                [part[0] for _, all_ in self.exits for place in all_.values() for part in place.alias_set]
            )
        own = Counter([buffer for place in places for buffer, _ in place.alias_set])
        for buffer, count in own.items():
            if buffer.has_escaped or (buffer.sources.has(HEAP) and self._sharers[buffer] > count):
                return False
        unwritten = sources.minus(self.state.written).numbers()
        return all(may_return(number, at) for at in unwritten if at != HEAP)

    def _may_overlap_itself(self, number: int) -> bool:
        stated = self.boundary.results.get(number)
        return (
            (self.assumed is not None and self.assumed.outcomes[number].overlaps_itself)
            or (stated is not None and may_overlap_itself(stated))
            or any(place.buffer.overlaps_itself for place in self._places(number))
        )

    def _argument_of(self, places: list[Place]) -> int | None:
        """The argument whose own buffer all the places are in, if any."""
        buffers = {place.buffer for place in places}
        if len(buffers) != 1:
            return None
        at, *others = places[0].buffer.sources.numbers(2)
        return at if at >= 0 and not others and self._argument(at).buffer in buffers else None

    def _argument(self, at: int) -> Place:
        return self.state.plan.places[self.function.body.args[at]]

    def _already_in_argument(self, number: int) -> Outcome | None:
        """The outcome for a result that every return has in one argument, if the convention allows that.

        %r = tensor.insert %x into %arg[%i]     // in place, if %arg is writable
        return %r
        """
        places = self._places(number)
        if (at := self._argument_of(places)) is None:
            return None
        argument, first = self._argument(at), places[0].type
        is_all = all(place.is_at(argument) for place in places) and argument.type.ranked == first.ranked
        if not (is_all or self.boundary.owns_results):
            return None
        own = argument.type
        if is_all and own.shape != first.shape:
            own = own.with_shape(first.shape)
        outcome = Outcome(self.boundary.results.get(number) or own, frozenset([at]), at, is_all, number)
        if self.assumed is not None and self.assumed.outcomes[number] != outcome:
            return None
        if not all(conforms(own if is_all else place.type, outcome.type) for place in places):
            return None
        if not self.boundary.owns_results:
            return outcome
        if at in self.used_arguments or not self.boundary.parameters[at].is_writable or argument.type.layout:
            return None
        self.used_arguments.add(at)
        return outcome

    def _copied_into_argument(self, number: int) -> Outcome | None:
        """The outcome for a result that is a donated argument on some paths. The others copy into that.

        %r = arith.select %c, %arg, %other
        return %r                               // copied into %arg, unless it is there
        """
        state, places = self.state, self._places(number)
        preferred = [place.buffer.preferred_argument for place in places]
        at = next((each for each in preferred if each is not None), None)
        if at is None or at in self.used_arguments or self.assumed or not self.boundary.owns_results:
            return None
        argument, type_ = self._argument(at), self.boundary.results[number]
        if argument.buffer.why_read_only or argument.type is not type_ or not type_.is_static or type_.layout:
            return None
        if self._shared_sources.has(at) or not all(conforms(place.type, type_) for place in places):
            return None
        for site, operands in self.exits:
            if not operands[number].is_at(argument):
                state.resume(site, operands)
                reason = state.reason(Cause.RETURNED, number)
                state.add_move(site.op, Move(Action.COPY_TO_ARGUMENT, [(site.op, number)], type_, reason, at))
        state.written = argument.buffer.sources.union(state.written)
        self.used_arguments.add(at)
        return Outcome(type_, frozenset([at]), at, True, number)

    def _owned(self, number: int, type_: MemRefType) -> Outcome:
        """The outcome for a result that the caller frees. It is copied where it may be shared."""
        for site, places in self.exits:
            buffer = places[number].buffer
            # A caller in another module would write to it, unaware that elements share memory.
            is_unwritable = buffer.has_escaped or (self.boundary.owns_results and buffer.overlaps_itself)
            if (
                is_unwritable
                or self._is_shared(site, places[number])
                or not conforms(places[number].type, type_)
            ):
                self._copy(site, places, number, type_, Cause.RETURNED)
            parts = places[number].alias_set[: 1 if self.deallocates else None]
            self.used_buffers.update((site, each) for each, _ in parts)
        return Outcome(type_, NEW, group=number)

    def _is_shared(self, site: Site, place: Place) -> bool:
        """Whether the place is not new, or another result has it. Deallocation checks the unclear cases."""
        if self.deallocates:
            return not place.buffer.sources.has(HEAP) or (site, place.buffer) in self.used_buffers
        is_used = any((site, buffer) in self.used_buffers for buffer, _ in place.alias_set)
        return is_used or not place.buffer.is_on_heap

    def _as_it_is(self, number: int, type_: MemRefType) -> Outcome:
        """The outcome for a result that stays where it is, so that callers learn all that it may alias."""
        sources = FROM_NOWHERE
        for site, places in self.exits:
            if not conforms(places[number].type, type_):
                self._copy(site, places, number, type_, Cause.LAYOUT)
            sources = places[number].buffer.sources.union(sources)
            if any(buffer.has_escaped for buffer, _ in places[number].alias_set):
                sources = sources.union(FROM_ELSEWHERE)
        return Outcome(type_, frozenset(sources.numbers()), group=number)

    def _copy(self, site: Site, places: dict[int, Place], number: int, type_: MemRefType, why: Cause) -> None:
        contiguous = identity_type(type_)
        self.state.resume(site, places)
        self.state.give_new_buffer(number, why, type=contiguous if conforms(contiguous, type_) else type_)

    def _grouped(self, outcomes: dict[int, Outcome]) -> dict[int, Outcome]:
        """The outcomes, with all results that may share new memory with another in one group."""
        new = [number for number, outcome in outcomes.items() if outcome.is_new]
        for _, places in self.exits:
            for numbers in (new, new[::-1]):
                passed = PlaceSet(self.state.geometry)
                for number in numbers:
                    if passed.overlaps(places[number]):
                        outcomes[number] = outcomes[number]._replace(group=-1)
                    passed.add(places[number])
        return outcomes
