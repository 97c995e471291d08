"""The place of a value that control flow chooses from several."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from tenbuf.bufferization.extents import Extent
from tenbuf.bufferization.places import HEAP, Buffer, BufferPart, Place, sources_of
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.state import AnalysisState
from tenbuf.ir.layouts import common_type, identity_type
from tenbuf.ir.nodes import Value
from tenbuf.ir.sets import IntSet
from tenbuf.ir.types import MemRefType

MAX_ALIASES = 64  # live buffers that a value may alias; a copy ends a longer chain, whose cost would be cubic

# The places that each value may get, in the order that their edges were swept.
Incoming = dict[Value, list[Place]]


def is_tangled(place: Place) -> bool:
    """Whether the place aliases too many buffers to pass them all on."""
    return len(place.buffer.aliases) > MAX_ALIASES


def are_tangled(count: int, sources: IntSet) -> bool:
    """Whether a function has too many results for its callers to follow one that has these sources."""
    return count > MAX_ALIASES and len(sources.numbers(MAX_ALIASES + 1)) > MAX_ALIASES


def add_incoming(state: AnalysisState, incoming: Incoming, target: Value, slot: int) -> None:
    """Note that an operand of the current op flows to `target`."""
    places = incoming.setdefault(target, [])
    if places and places[0].type.space is not state.operands[slot].type.space:
        type_ = identity_type(target.type, places[0].type.space)
        state.give_new_buffer(slot, Cause.LAYOUT, type=type_)
    elif is_tangled(state.operands[slot]):
        state.give_new_buffer(slot, Cause.TANGLED)
    places.append(state.operands[slot])


class Join:
    """Values that are defined together at the position `now`. Several may share one list of places."""

    def __init__(self, state: AnalysisState, incoming: Incoming, now: int) -> None:
        self.state = state
        self.incoming = incoming
        self.now = now
        self._made: dict[int, Buffer] = {}  # by the identity of a list of places
        self._shared: set[BufferPart] | None = None

    def define_all(self, chosen_by: object = None) -> None:
        """`chosen_by` is the branch or the condition, if each value has one place for each of its paths."""
        places = {target: self.exact(target) or self._chosen(target, chosen_by) for target in self.incoming}
        for target, place in places.items():
            self.state.define(target, place)

    def _chosen(self, target: Value, chosen_by: object) -> Place:
        place = self.any_of(target)
        if chosen_by is not None:
            place.buffer.choices, place.buffer.chosen_by = tuple(self.incoming[target]), chosen_by
        return place

    def type(self, target: Value) -> MemRefType:
        return common_type([place.type for place in self.incoming[target]])

    def exact(self, target: Value) -> Place | None:
        """The place, if every edge brings the same."""
        first, *others = self.incoming[target]
        return Place(first.buffer, first.extent, self.type(target)) if all(map(first.is_at, others)) else None

    def any_of(self, target: Value, type: MemRefType | None = None) -> Place:
        """A new buffer that aliases all that come in.

            %r = arith.select %c, %a, %b    // a write to %r conflicts with later reads of %a and of %b

        It forgets those that nothing else can reach any more, which keeps chains of joins linear.
        """
        place = self.state.new_place(target, self.now, type or self.type(target))
        buffer, places = place.buffer, self.incoming[target]
        alike = self._made.setdefault(id(places), buffer)
        if alike is buffer:
            alias_set = _alias_set(places)
            _inherit(buffer, [origin for origin, _ in alias_set])
            buffer.aliases = tuple([part for part in alias_set if self._is_needed(part)])
        else:
            _inherit(buffer, [alike])
            buffer.aliases = alike.aliases
        return place

    def _is_needed(self, part: BufferPart) -> bool:
        if part[0].is_visible_after(self.now):
            return True
        if self._shared is None:
            self._shared = self._shared_parts() if len(self.incoming) > 1 else set()
        return part in self._shared

    def _shared_parts(self) -> set[BufferPart]:
        """Enough of the parts that several of the values may be in to show which values may overlap.

        %x, %y = scf.if %c { scf.yield %a, %b } else { scf.yield %b, %a }    // %a stands for %b too
        """
        lists = {id(places): places for places in self.incoming.values()}
        counts = Counter([id(places) for places in self.incoming.values()])
        holders: dict[Buffer, dict[Extent, list[int]]] = {}
        for key, places in lists.items():
            for buffer, extent in _alias_set(places):
                if not buffer.is_visible_after(self.now):
                    holders.setdefault(buffer, {}).setdefault(extent, []).append(key)
        # A value with only one place may keep that, and with it an alias set that is not made here.
        exact = {key for key, places in lists.items() if all(map(places[0].is_at, places))}
        shared: set[BufferPart] = set()
        stand_ins: dict[tuple[tuple[int, ...], bool], BufferPart] = {}
        for buffer, extents in holders.items():
            keys, *others = {tuple(each) for each in extents.values()}
            if not others and len(keys) == 1 and counts[keys[0]] == 1:
                continue
            for extent in extents:
                part = buffer, extent
                if not (others or exact.intersection(keys) or self.state.geometry.disjoint(extent, extent)):
                    part = stand_ins.setdefault((keys, buffer.sources.has(HEAP)), part)
                shared.add(part)
        return shared


def _inherit(buffer: Buffer, origins: Sequence[Buffer]) -> None:
    """Give a buffer the restrictions of all that it aliases."""
    buffer.sources = sources_of(origins)
    buffer.why_read_only = next((origin.why_read_only for origin in origins if origin.why_read_only), None)
    preferred = [origin.preferred_argument for origin in origins]
    buffer.preferred_argument = next((each for each in preferred if each is not None), None)
    buffer.has_escaped = any(origin.has_escaped for origin in origins)
    buffer.overlaps_itself = any(origin.overlaps_itself for origin in origins)
    buffer.is_scratch = all(origin.is_scratch for origin in origins)
    buffer.materialized = [buffer.extent] if any(origin.materialized for origin in origins) else []
    buffer.oldest_definition = min(origin.oldest_definition for origin in origins)


def _alias_set(places: Iterable[Place]) -> list[BufferPart]:
    # A loop's carried buffer learns its aliases only when the loop ends, so look one level further.
    direct = dict.fromkeys([part for place in places for part in place.alias_set])
    direct.update({part: None for buffer, _ in direct if buffer.is_carried for part in buffer.aliases})
    return list(direct)
