"""The place of a value that control flow chooses from several."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from tenbuf.bufferization.places import Buffer, Home, Place
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.writes import Tracker
from tenbuf.ir.layouts import common_type, identity_type
from tenbuf.ir.nodes import Value
from tenbuf.ir.types import MemRefType

MAX_UNDER = 64  # live buffers that a value may be; a copy ends a longer chain, whose cost would be cubic

# The places that each value may get, in the order that their edges were swept.
Incoming = dict[Value, list[Place]]


def arrive(tracker: Tracker, incoming: Incoming, target: Value, slot: int) -> None:
    """Note that an operand of the current op flows to `target`."""
    places = incoming.setdefault(target, [])
    if places and places[0].type.space is not tracker.operands[slot].type.space:
        type_ = identity_type(target.type, places[0].type.space)
        tracker.relocate(slot, tracker.reason(Cause.LAYOUT, slot), type=type_)
    elif len(tracker.operands[slot].buffer.under) > MAX_UNDER:
        tracker.relocate(slot, tracker.reason(Cause.TANGLED, slot))
    places.append(tracker.operands[slot])


class Join:
    """Values that are defined together at the position `now`."""

    def __init__(self, tracker: Tracker, incoming: Incoming, now: int) -> None:
        self.tracker = tracker
        self.incoming = incoming
        self.now = now
        self._sharers: Counter[Buffer] | None = None

    def define_all(self) -> None:
        places = {target: self.exact(target) or self.chosen(target) for target in self.incoming}
        for target, place in places.items():
            self.tracker.define(target, place)

    def type(self, target: Value) -> MemRefType:
        return common_type([place.type for place in self.incoming[target]])

    def exact(self, target: Value) -> Place | None:
        """The place, if every edge brings the same."""
        first, *others = self.incoming[target]
        return Place(first.buffer, first.extent, self.type(target)) if all(map(first.is_at, others)) else None

    def chosen(self, target: Value, type: MemRefType | None = None) -> Place:
        """A new buffer that lies under all that come in.

        It forgets those that nothing else can reach any more, which keeps chains of joins linear.
        """
        place = self.tracker.new_place(target, self.now, type or self.type(target))
        homes = _homes(self.incoming[target])
        inherit(place.buffer, [buffer for buffer, _ in homes])
        place.buffer.under = tuple(home for home in homes if self._is_reachable(home[0]))
        return place

    def _is_reachable(self, buffer: Buffer) -> bool:
        if self._sharers is None:
            homes = map(_homes, self.incoming.values())
            self._sharers = Counter([buffer for each in homes for buffer in {buffer for buffer, _ in each}])
        return buffer.horizon > self.now or self._sharers[buffer] > 1 or buffer.published is not None


def inherit(buffer: Buffer, origins: Sequence[Buffer]) -> None:
    """Give a buffer the limits of all that it may be."""
    buffer.sources = frozenset().union(*[origin.sources for origin in origins])
    buffer.refusal = next((origin.refusal for origin in origins if origin.refusal), None)
    buffer.likeliest = next((each.likeliest for each in origins if each.likeliest is not None), None)
    buffer.is_frozen = any(origin.is_frozen for origin in origins)
    buffer.overlaps_itself = any(origin.overlaps_itself for origin in origins)
    buffer.is_scratch = all(origin.is_scratch for origin in origins)
    buffer.materialized = [buffer.extent] if any(origin.materialized for origin in origins) else []
    buffer.oldest = min(origin.oldest for origin in origins)


def _homes(places: Iterable[Place]) -> list[Home]:
    # A loop's carried buffer learns what it lies under only when the loop ends, so look one level further.
    direct = dict.fromkeys([home for place in places for home in place.homes])
    return list(dict.fromkeys([*direct, *[home for buffer, _ in direct for home in buffer.under]]))
