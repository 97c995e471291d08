"""Tensors that branches pass between blocks. An edge that passes any is the only one out of its block."""

from __future__ import annotations

from typing import final

from tenbuf.bufferization.in_place import make_writable
from tenbuf.bufferization.joins import Incoming, Join, add_incoming
from tenbuf.bufferization.places import FROM_HEAP, Place, PlaceSet, sources_of
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.sites import Site
from tenbuf.bufferization.state import AnalysisState
from tenbuf.ir.layouts import common_type, conforms, identity_type
from tenbuf.ir.nodes import Block


@final
class Edges:
    """The edges of one region. A block that an edge leads back to carries its arguments as a loop does."""

    def __init__(self, state: AnalysisState) -> None:
        self.state = state
        self.incoming: dict[Block, Incoming] = {}
        self.back_edges: dict[Block, list[Site]] = {}
        self.carried: dict[Block, list[Place]] = {}  # the places of a header's arguments
        self.entries: dict[Block, list[Place | None]] = {}  # where a header's arguments start, if known

    def add(self, site: Site) -> bool:
        """Sweep a branch, and tell whether it is a back edge, which `close` checks."""
        state, target = self.state, site.op.successors[0]
        if target in self.back_edges:
            self.back_edges[target].append(site)
            return True
        for use in site.uses:
            if use.writes:
                make_writable(state, use)
            if use.is_passed and (argument := site.receivers[use.slot]) is not None:
                add_incoming(state, self.incoming.setdefault(target, {}), argument, use)
        return False

    def enter(self, block: Block) -> None:
        if block not in self.incoming:
            return
        state, incoming = self.state, self.incoming[block]
        join = Join(state, incoming, state.facts.spans[block].start)
        if block not in state.facts.headers:
            join.define_all()
            return
        self.back_edges[block], self.entries[block] = [], [join.exact(argument) for argument in incoming]
        types = [join.type(argument) for argument in incoming]
        places = self.carried[block] = [
            join.any_of(argument, common_type([type_, identity_type(type_)]))
            for argument, type_ in zip(incoming, types, strict=True)
        ]
        sources = FROM_HEAP.union(sources_of(places))
        for argument, place in zip(incoming, places, strict=True):
            place.buffer.sources = sources
            state.define(state.tensors[argument], place)

    def close(self) -> None:
        """Check the back edges, inner loops first, and pin the arguments that they leave in place."""
        state = self.state
        for header, edges in reversed(self.back_edges.items()):
            carried = self.carried[header]
            for site in edges:
                self._back_edge(site, carried)
            given = [use.place for site in edges for use in site.uses]
            given += [place for places in self.incoming[header].values() for place in places]
            state.note_exclusive(list(self.incoming[header]), given)
            for number, (place, entry) in enumerate(zip(carried, self.entries[header], strict=True)):
                passed = [state.resolved(site.uses[number].place) for site in edges]
                if entry is not None and all(map(place.is_at, passed)):
                    state.pinned[place.buffer] = entry

    def _back_edge(self, site: Site, carried: list[Place]) -> None:
        """Copy each operand that is not in memory which the header's argument could own alone.

        ^loop(%a: tensor<4xf32>):
          cf.br ^loop(%outer)       // copied, or the next iteration might write to %outer
        """
        state, taken = self.state, PlaceSet(self.state.geometry)
        for use, own in zip(site.uses, carried, strict=True):
            place, start = use.place, own.buffer.defined_at
            if (
                all(part.buffer.defined_at >= start or _is_alias(part, own) for part in place.alias_set)
                and place.buffer.sources.is_subset(own.buffer.sources)
                and not state.why_not_writable(place)
                and conforms(place.type, own.type)
                and not taken.overlaps(place)
            ):
                taken.add(place)
            else:
                state.give_new_buffer(use, Cause.CARRIED, type=identity_type(own.type))


def _is_alias(part: Place, of: Place) -> bool:
    return any(part.is_at(alias) for alias in of.buffer.aliases)
