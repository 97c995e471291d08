"""The place of a value that control flow chooses from several."""

from __future__ import annotations

from typing import final

from tenbuf.bufferization.extents import Extent
from tenbuf.bufferization.places import FROM_NOWHERE, HEAP, Buffer, Place
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.sites import EMPTY, Use, appended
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


def add_incoming(state: AnalysisState, incoming: Incoming, target: Value, use: Use) -> None:
    """Note that an operand flows to `target`."""
    places = incoming.get(target, EMPTY)
    if places and places[0].type.space is not use.place.type.space:
        state.give_new_buffer(use, Cause.LAYOUT, type=identity_type(target.type, places[0].type.space))
    elif is_tangled(use.place):
        state.give_new_buffer(use, Cause.TANGLED)
    incoming[target] = appended(places, use.place)


@final
class _Choice:
    """A list of places, which `count` values share."""

    def __init__(self, places: list[Place]) -> None:
        self.parts = _alias_set(places)
        self.is_exact = _are_alike(places)
        self.count = 0
        self.buffer: Buffer | None = None  # that of the first value to get one


@final
class _Holders:
    """The choices that have a part of some buffer in their alias sets."""

    def __init__(self) -> None:
        self.choices: list[_Choice] = []
        self.parts: list[Place] = []  # that part, as each of them has it


@final
class Join:
    """Values that are defined together at the position `now`. Several may share one list of places."""

    def __init__(self, state: AnalysisState, incoming: Incoming, now: int) -> None:
        self.state = state
        self.incoming = incoming
        self.now = now
        self._choices: dict[int, _Choice] = {}  # by the identity of a list of places
        self._shared: set[Place] | None = None

    def define_all(self, chosen_by: object = None) -> None:
        """`chosen_by` is the branch or the condition, if each value has one place for each of its paths."""
        places = [self.exact(target) or self._chosen(target, chosen_by) for target in self.incoming]
        for at, target in enumerate(self.incoming):
            self.state.define(self.state.tensors[target], places[at])

    def _chosen(self, target: Value, chosen_by: object) -> Place:
        place = self.any_of(target)
        if chosen_by is not None:
            place.buffer.choices, place.buffer.chosen_by = tuple(self.incoming[target]), chosen_by
        return place

    def type(self, target: Value) -> MemRefType:
        return common_type([place.type for place in self.incoming[target]])

    def exact(self, target: Value) -> Place | None:
        """The place, if every edge brings the same."""
        places = self.incoming[target]
        return Place(places[0].buffer, places[0].extent, self.type(target)) if _are_alike(places) else None

    def any_of(self, target: Value, type: MemRefType | None = None) -> Place:
        """A new buffer that aliases all that come in.

            %r = arith.select %c, %a, %b    // a write to %r conflicts with later reads of %a and of %b

        It forgets those that nothing else can reach any more, which keeps chains of joins linear.
        """
        place = self.state.new_place(target, self.now, type or self.type(target))
        buffer, choice = place.buffer, self._choice(self.incoming[target])
        if choice.buffer is None:
            _inherit(buffer, choice.parts)
            buffer.aliases = [part for part in choice.parts if self._is_needed(part)] or EMPTY
            choice.buffer = buffer
        else:
            _inherit(buffer, [Place(choice.buffer, choice.buffer.extent, place.type)])
            buffer.aliases = choice.buffer.aliases
        return place

    def _choice(self, places: list[Place]) -> _Choice:
        key = id(places)
        found = self._choices.get(key)
        if found is None:
            found = self._choices[key] = _Choice(places)
        return found

    def _is_needed(self, part: Place) -> bool:
        if part.buffer.is_visible_after(self.now):
            return True
        if len(self.incoming) == 1:
            return False
        if self._shared is None:
            self._shared = self._shared_parts()
        return part in self._shared

    def _shared_parts(self) -> set[Place]:
        """Enough of the parts that several of the values may be in to show which values may overlap.

        %x, %y = scf.if %c { scf.yield %a, %b } else { scf.yield %b, %a }    // %a stands for %b too
        """
        shared: set[Place] = set()
        stood_for: set[tuple[tuple[_Choice, ...], bool]] = set()
        for buffer, parts in self._dead_parts().items():
            choices = parts[0].choices
            is_uniform = all(each.choices == choices for each in parts)
            if is_uniform and len(choices) == 1 and choices[0].count == 1:
                continue
            # A value with only one place may keep that, and with it an alias set that is not made here.
            may_stand_in = is_uniform and not any(choice.is_exact for choice in choices)
            for each in parts:
                if may_stand_in and not each.parts[0].extent.is_empty:
                    key = tuple(choices), buffer.sources.has(HEAP)
                    if key in stood_for:
                        continue
                    stood_for.add(key)
                shared.update(each.parts)
        return shared

    def _dead_parts(self) -> dict[Buffer, list[_Holders]]:
        """For each buffer that is reached only through these values: its parts, and who holds them."""
        found: dict[Buffer, list[_Holders]] = {}
        by_part: dict[tuple[Buffer, Extent], _Holders] = {}
        for places in self.incoming.values():
            choice = self._choice(places)
            choice.count += 1
            if choice.count > 1:
                continue
            for part in choice.parts:
                if not part.buffer.is_visible_after(self.now):
                    holders = by_part.get((part.buffer, part.extent))
                    if holders is None:
                        holders = by_part[part.buffer, part.extent] = _Holders()
                        found[part.buffer] = appended(found.get(part.buffer, EMPTY), holders)
                    holders.choices.append(choice)
                    holders.parts.append(part)
        return found


def _are_alike(places: list[Place]) -> bool:
    return all(places[0].is_at(place) for place in places)


def _inherit(buffer: Buffer, parts: list[Place]) -> None:
    """Give a new buffer the restrictions of all that it aliases."""
    buffer.sources, buffer.oldest_definition = FROM_NOWHERE, parts[0].buffer.oldest_definition
    for part in parts:
        origin = part.buffer
        buffer.sources = origin.sources.union(buffer.sources)
        if buffer.why_read_only is None:
            buffer.why_read_only = origin.why_read_only
        if buffer.preferred_argument is None:
            buffer.preferred_argument = origin.preferred_argument
        buffer.has_escaped |= origin.has_escaped
        buffer.overlaps_itself |= origin.overlaps_itself
        buffer.is_scratch &= origin.is_scratch
        if origin.materialized:
            buffer.materialized = (buffer.extent,)
        buffer.oldest_definition = min(buffer.oldest_definition, origin.oldest_definition)


def _alias_set(places: list[Place]) -> list[Place]:
    """The parts of buffers that any of the places may be in, each once."""
    parts = _Parts()
    for place in places:
        parts.add(place)
        for alias in place.buffer.aliases:
            parts.add(alias)
    # A loop's carried buffer learns its aliases only when the loop ends, so look one level further.
    for at in range(len(parts.all)):
        if parts.all[at].buffer.is_carried:
            for alias in parts.all[at].buffer.aliases:
                parts.add(alias)
    return parts.all


@final
class _Parts:
    """An ordered set of places, in which only buffer and extent count. Most buffers come with one extent."""

    def __init__(self) -> None:
        self.all: list[Place] = []
        self._first: dict[Buffer, Extent] = {}
        self._others: dict[tuple[Buffer, Extent], None] = {}

    def add(self, part: Place) -> None:
        first = self._first.get(part.buffer)
        if first is None:
            self._first[part.buffer] = part.extent
        elif first == part.extent or (part.buffer, part.extent) in self._others:
            return
        else:
            self._others[part.buffer, part.extent] = None
        self.all.append(part)
