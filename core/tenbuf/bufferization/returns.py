"""Decides where each tensor result of a function lives, once all of its returns are swept."""

from __future__ import annotations

from collections import Counter
from typing import final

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
from tenbuf.bufferization.plan import NEW, NOTHING, Action, Boundary, Move, Outcome, Summary
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.sites import EMPTY, Site, Use
from tenbuf.bufferization.state import AnalysisState
from tenbuf.ir.layouts import common_type, conforms, identity_type, may_overlap_itself
from tenbuf.ir.sets import IntSet
from tenbuf.ir.types import MemRefType, Type


@final
class Returns:
    """`assumed` is what a recursive function's callers were analysed with.

    A `number` counts results, and `uses` has that result's operand in each return.
    """

    def __init__(self, state: AnalysisState, boundary: Boundary, assumed: Summary | None) -> None:
        self.state, self.boundary, self.assumed = state, boundary, assumed
        self.function, self.deallocates = state.facts.root, state.run.options.deallocate
        self.exits: list[Site] = []
        self.is_taken = [False] * len(self.function.body.args)  # by argument: an earlier result lives in it
        self.used_buffers: set[tuple[Site, Buffer]] = set()  # those that earlier results live in
        self._first_sources: list[IntSet] = EMPTY  # of each tensor result, ahead of all copies
        self._shared_sources: IntSet | None = None  # those that several results may live in
        self._sharers: Counter[Buffer] | None = None  # how many returned values may live in each buffer

    def outcomes(self) -> dict[int, Outcome]:
        for site in self.exits:
            for use in site.uses:
                use.place = self.state.resolved(use.place)
        if self.exits and self.boundary.owns_results:
            self._first_sources = [_sources(self._uses(use.slot)) for use in self.exits[0].uses]
        found = {}
        for number, type_ in enumerate(self.function.attrs["function_type"].results):
            if type_.is_tensor:
                uses = self._uses(number)
                outcome = found[number] = self._outcome(number, uses, type_)
                outcome.overlaps_itself = not outcome.is_argument and self._may_overlap_itself(number, uses)
        if not self.deallocates and self.assumed is None:
            self._group(found)
        return found

    def _uses(self, number: int) -> list[Use]:
        return [site.use(number) for site in self.exits]

    def _is_source_of_several(self, at: int) -> bool:
        if self._shared_sources is None:
            seen = self._shared_sources = FROM_NOWHERE
            for own in self._first_sources:
                self._shared_sources = own.minus(own.minus(seen)).union(self._shared_sources)
                seen = own.union(seen)
        return self._shared_sources.has(at)

    def _outcome(self, number: int, uses: list[Use], tensor: Type) -> Outcome:
        if outcome := self._already_in_argument(number, uses) or self._copied_into_argument(number, uses):
            return outcome
        stated, types = self.boundary.results.get(number), [use.place.type for use in uses]
        if self.boundary.owns_results or self.assumed or not self.exits:
            return self._owned(number, uses, stated or self.state.run.fresh_type(tensor))
        sources = _sources(uses)
        if are_tangled(len(self.exits[0].uses), sources) or (
            self.deallocates and sources.has(HEAP) and not self._may_stay_in_arguments(number, uses)
        ):
            return self._owned(number, uses, stated or common_type([*types, identity_type(types[0])]))
        return self._as_it_is(number, uses, stated or common_type(types))

    def _may_stay_in_arguments(self, number: int, uses: list[Use]) -> bool:
        """Whether a result that is new memory on some paths is left in an argument on the others.

        %r = arith.select %c, %new, %arg
        return %r                               // the caller frees it unless it is %arg
        """
        may_return, sources = self.boundary.may_return, _sources(uses)
        if may_return is None or sources.equals(FROM_HEAP) or sources.has(ELSEWHERE):
            return False
        if self._sharers is None:
            self._sharers = Counter(
                [part.buffer for site in self.exits for use in site.uses for part in use.place.alias_set]
            )
        own = Counter([part.buffer for use in uses for part in use.place.alias_set])
        for buffer, count in own.items():
            if buffer.has_escaped or (buffer.sources.has(HEAP) and self._sharers[buffer] > count):
                return False
        unwritten = sources.minus(self.state.written).numbers()
        return all(may_return(number, at) for at in unwritten if at != HEAP)

    def _may_overlap_itself(self, number: int, uses: list[Use]) -> bool:
        stated = self.boundary.results.get(number)
        return (
            (self.assumed is not None and self.assumed.outcomes[number].overlaps_itself)
            or (stated is not None and may_overlap_itself(stated))
            or any(use.place.buffer.overlaps_itself for use in uses)
        )

    def _argument_of(self, uses: list[Use]) -> int | None:
        """The argument whose own buffer all the operands are in, if any."""
        at = uses[0].place.buffer.preferred_argument if uses else None
        if at is None:
            return None
        buffer = self._argument(at).buffer
        return at if all(use.place.buffer is buffer for use in uses) else None

    def _argument(self, at: int) -> Place:
        return self.state.tensors[self.function.body.args[at]].home

    def _already_in_argument(self, number: int, uses: list[Use]) -> Outcome | None:
        """The outcome for a result that every return has in one argument, if the convention allows that.

        %r = tensor.insert %x into %arg[%i]     // in place, if %arg is writable
        return %r
        """
        if (at := self._argument_of(uses)) is None:
            return None
        argument, first = self._argument(at), uses[0].place.type
        is_all = all(use.place.is_at(argument) for use in uses) and argument.type.ranked == first.ranked
        if not (is_all or self.boundary.owns_results):
            return None
        own = argument.type
        if is_all and own.shape != first.shape:
            own = own.with_shape(first.shape)
        outcome = Outcome(self.boundary.results.get(number) or own, NOTHING, number, at, is_all)
        if self.assumed is not None and self.assumed.outcomes[number] != outcome:
            return None
        if not all(conforms(own if is_all else use.place.type, outcome.type) for use in uses):
            return None
        if not self.boundary.owns_results:
            return outcome
        if self.is_taken[at] or not self.boundary.parameters[at].is_writable or argument.type.layout:
            return None
        self.is_taken[at] = True
        return outcome

    def _copied_into_argument(self, number: int, uses: list[Use]) -> Outcome | None:
        """The outcome for a result that is a donated argument on some paths. The others copy into that.

        %r = arith.select %c, %arg, %other
        return %r                               // copied into %arg, unless it is there
        """
        state, at = self.state, None
        for use in uses:
            at = use.place.buffer.preferred_argument if at is None else at
        if at is None or self.is_taken[at] or self.assumed or not self.boundary.owns_results:
            return None
        argument, type_ = self._argument(at), self.boundary.results[number]
        if argument.buffer.why_read_only or argument.type is not type_ or not type_.is_static or type_.layout:
            return None
        if self._is_source_of_several(at) or not all(conforms(use.place.type, type_) for use in uses):
            return None
        for use in uses:
            if not use.place.is_at(argument):
                op, reason = use.site.op, state.reason(Cause.RETURNED, use)
                state.add_move(op, Move(Action.COPY_TO_ARGUMENT, op, number, type_, reason, at))
        state.written = argument.buffer.sources.union(state.written)
        self.is_taken[at] = True
        return Outcome(type_, NOTHING, number, at, True)

    def _owned(self, number: int, uses: list[Use], type_: MemRefType) -> Outcome:
        """The outcome for a result that the caller frees. It is copied where it may be shared."""
        for use in uses:
            buffer = use.place.buffer
            # A caller in another module would write to it, unaware that elements share memory.
            is_unwritable = buffer.has_escaped or (self.boundary.owns_results and buffer.overlaps_itself)
            if is_unwritable or self._is_shared(use.site, use.place) or not conforms(use.place.type, type_):
                self._copy(use, type_, Cause.RETURNED)
            for part in [use.place] if self.deallocates else use.place.alias_set:
                self.used_buffers.add((use.site, part.buffer))
        return Outcome(type_, NEW, number)

    def _is_shared(self, site: Site, place: Place) -> bool:
        """Whether the place is not new, or another result has it. Deallocation checks the unclear cases."""
        if self.deallocates:
            return not place.buffer.sources.has(HEAP) or (site, place.buffer) in self.used_buffers
        is_used = any((site, part.buffer) in self.used_buffers for part in place.alias_set)
        return is_used or not place.buffer.is_on_heap

    def _as_it_is(self, number: int, uses: list[Use], type_: MemRefType) -> Outcome:
        """The outcome for a result that stays where it is, so that callers learn all that it may alias."""
        sources = FROM_NOWHERE
        for use in uses:
            if not conforms(use.place.type, type_):
                self._copy(use, type_, Cause.LAYOUT)
            sources = use.place.buffer.sources.union(sources)
            if any(part.buffer.has_escaped for part in use.place.alias_set):
                sources = sources.union(FROM_ELSEWHERE)
        return Outcome(type_, NEW if sources is FROM_HEAP else frozenset(sources.numbers()), number)

    def _copy(self, use: Use, type_: MemRefType, why: Cause) -> None:
        contiguous = identity_type(type_)
        self.state.give_new_buffer(use, why, type=contiguous if conforms(contiguous, type_) else type_)

    def _group(self, outcomes: dict[int, Outcome]) -> None:
        """Put all results that may share new memory with another in one group."""
        new = [number for number, outcome in outcomes.items() if outcome.is_new]
        for site in self.exits:
            for numbers in (new, new[::-1]):
                passed = PlaceSet(self.state.geometry)
                for number in numbers:
                    if passed.overlaps(site.use(number).place):
                        outcomes[number].group = -1
                    passed.add(site.use(number).place)


def _sources(uses: list[Use]) -> IntSet:
    return sources_of([use.place for use in uses])
