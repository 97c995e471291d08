"""Tensors that branches pass between blocks. An edge that passes any is the only one out of its block."""

from __future__ import annotations

from tenbuf.bufferization.facts import Site
from tenbuf.bufferization.joins import Incoming, Join, add_incoming
from tenbuf.bufferization.places import FROM_HEAP, Place
from tenbuf.bufferization.plan import PlaceSet
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.state import AnalysisState
from tenbuf.ir.layouts import common_type, conforms, identity_type
from tenbuf.ir.nodes import Block


class Edges:
    """The edges of one region. A block that an edge leads back to carries its arguments as a loop does."""

    def __init__(self, state: AnalysisState) -> None:
        self.state = state
        self.incoming: dict[Block, Incoming] = {}
        self.back: dict[Block, list[tuple[Site, dict[int, Place]]]] = {}
        self.entries: dict[
            Block, list[Place | None]
        ] = {}  # where a header's arguments start, if in one place

    def leave(self, site: Site) -> None:
        state, target = self.state, site.op.successors[0]
        if target in self.back:
            self.back[target].append((site, state.operands))
            return
        first = site.op.kind.successor_operands(site.op, 0).start
        for use in site.uses:
            if use.writes:
                state.make_writable(use)
            add_incoming(state, self.incoming.setdefault(target, {}), target.args[use.slot - first], use.slot)

    def enter(self, block: Block) -> None:
        if block not in self.incoming:
            return
        state, incoming = self.state, self.incoming[block]
        join = Join(state, incoming, state.facts.spans[block][0])
        if block not in state.facts.headers:
            join.define_all()
            return
        self.back[block], self.entries[block] = [], [join.exact(argument) for argument in incoming]
        types = [join.type(argument) for argument in incoming]
        places = [
            join.chosen(argument, common_type([type_, identity_type(type_)]))
            for argument, type_ in zip(incoming, types, strict=True)
        ]
        sources = FROM_HEAP.union(*[place.buffer.sources for place in places])
        for argument, place in zip(incoming, places, strict=True):
            place.buffer.sources = sources
            state.define(argument, place)

    def close(self) -> None:
        """Check the edges that lead back, inner loops first."""
        state = self.state
        for header, edges in reversed(self.back.items()):
            carried = [state.plan.places[argument] for argument in self.incoming[header]]
            for site, operands in edges:
                state.site, state.operands = site, operands
                self._hand_back(site, carried)
            for number, (place, entry) in enumerate(zip(carried, self.entries[header], strict=True)):
                passed = [state.resolved(operands[site.uses[number].slot]) for site, operands in edges]
                if entry is not None and all(map(place.is_at, passed)):
                    state.pinned[place.buffer] = entry

    def _hand_back(self, site: Site, carried: list[Place]) -> None:
        state = self.state
        taken = PlaceSet(state.geometry)
        for use, own in zip(site.uses, carried, strict=True):
            place = state.operands[use.slot]
            is_unshared = all(
                home[0].defined_at >= own.buffer.defined_at or home in own.buffer.aliases
                for home in place.alias_set
            )
            if (
                is_unshared
                and (place.buffer.sources is own.buffer.sources or place.buffer.sources <= own.buffer.sources)
                and not state.why_read_only(place)
                and conforms(place.type, own.type)
                and not taken.overlaps(place)
            ):
                taken.add(place)
            else:
                state.give_new_buffer(
                    use.slot, state.reason(Cause.CARRIED, use.slot), type=identity_type(own.type)
                )
