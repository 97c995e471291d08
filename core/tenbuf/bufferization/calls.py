"""Sweeps a call, by its callee's summary."""

from __future__ import annotations

from tenbuf.bufferization.aliasing import Origin
from tenbuf.bufferization.in_place import make_writable
from tenbuf.bufferization.joins import Incoming, Join
from tenbuf.bufferization.places import ELSEWHERE, HEAP, Place
from tenbuf.bufferization.plan import NEW, Outcome, Summary
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.sites import Site
from tenbuf.bufferization.state import AnalysisState
from tenbuf.ir.layouts import conforms, identity_type


def sweep_call(state: AnalysisState, site: Site, summary: Summary) -> None:
    parameters = summary.boundary.parameters
    for use in site.uses:
        wanted = parameters[use.slot].type
        if not conforms(use.place.type, wanted):
            type_ = identity_type(wanted) if conforms(identity_type(wanted), wanted) else wanted
            state.give_new_buffer(use, Cause.LAYOUT, copy=use.reads, type=type_)
    for use in site.uses:
        if use.writes:
            wanted = parameters[use.slot].type
            make_writable(state, use, None if conforms(identity_type(wanted), wanted) else wanted)
        if summary.materializes.has(use.slot):
            state.note_materialized(use.place)
        if summary.escapes.has(use.slot):
            state.note_escape(use)
    _define_results(state, site, summary.outcomes)


def _define_results(state: AnalysisState, site: Site, outcomes: dict[int, Outcome]) -> None:
    results, incoming = site.op.results, _incoming(state, site, outcomes)
    join = Join(state, incoming, site.start)
    group_sizes: dict[int, int] = {}
    for outcome in outcomes.values():
        group_sizes[outcome.group] = group_sizes.get(outcome.group, 0) + 1
    for number, outcome in outcomes.items():
        result = results[number]
        if outcome.is_argument:
            place = incoming[result][0]
            if place.type.shape != result.type.shape:
                place = place.with_type(place.type.with_shape(result.type.shape))
        elif outcome.sources == NEW and group_sizes[outcome.group] == 1:
            place = incoming[result][0].with_type(outcome.type)
        else:
            place = join.any_of(result, outcome.type)
        if outcome.overlaps_itself:
            place.buffer.note_self_overlap()
        state.define(state.tensors[result], place)


def _incoming(state: AnalysisState, site: Site, outcomes: dict[int, Outcome]) -> Incoming:
    """Each result may be in the operands, the new memory or the other memory that its outcome names."""
    incoming: Incoming = {}
    new_memory: dict[int, Place] = {}  # by group
    choices: dict[tuple[frozenset[int], int], list[Place]] = {}  # by sources and group
    for number, outcome in outcomes.items():
        result, key = site.op.results[number], (outcome.sources, outcome.group)
        places = choices.get(key) if outcome.argument is None else [site.use(outcome.argument).place]
        if places is None:
            places = choices[key] = [site.use(source).place for source in outcome.sources if source >= 0]
            if HEAP in outcome.sources:
                places.append(new_memory.setdefault(outcome.group, state.new_place(result, site.start)))
            if ELSEWHERE in outcome.sources:
                places.append(state.origin_place(result, Origin.READ_ONLY, None, site.start))
        incoming[result] = places
    return incoming
