"""The tensors that a loop carries.

Each carried value owns its memory alone and may write it. The loop takes that memory from the init, as
any write would, and every yield must hand back memory that is as good.
"""

from __future__ import annotations

from tenbuf.bufferization.facts import Site
from tenbuf.bufferization.joins import Join
from tenbuf.bufferization.passive import Passive
from tenbuf.bufferization.places import FROM_HEAP, Buffer, Place
from tenbuf.bufferization.plan import Action, LoopPlan, Move, Territory
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.writes import Tracker
from tenbuf.ir.layouts import common_type, conforms, identity_type
from tenbuf.ir.nodes import Value


class Loop:
    """Slots count from the end, so one indexes inits, arguments, yields and a `for`'s results alike."""

    def __init__(self, tracker: Tracker, site: Site) -> None:
        self.tracker, self.site, self.op = tracker, site, site.op
        self.plan = tracker.plan.loops[site.op] = LoopPlan()
        count = len(site.op.operands)
        self.inits = {use.slot - count: tracker.make_writable(use) for use in site.uses if use.writes}
        self.carried: dict[int, Place] = {}
        self.keeps_shape: set[int] = set()
        self.forwarded: dict[Value, Place] = {}  # what a `while` passes to its second region
        self.holders: dict[Buffer, list[Value]] = {}  # those of them in each buffer
        self.successors: dict[int, int] = {}  # slot: the slot whose whole buffer it gets next
        self._sources = FROM_HEAP.union(*[place.buffer.sources for place in self.inits.values()])
        for slot, init in self.inits.items():
            self._carry(slot, init)
        self.passive: dict[int, Place] = {}
        if site.op in tracker.facts.passive:
            self._lend(tracker.facts.passive[site.op])

    def _lend(self, passive: Passive) -> None:
        """A slot that is never written may be any of the values that it is handed."""
        tracker, arguments, count = self.tracker, self.op.body.args, len(self.op.operands)
        inits = [tracker.operands[slot + count] for slot in passive.slots]
        new = tracker.new_place(arguments[next(iter(passive.slots))], self.site.start)
        places = [*inits, *[tracker.places[value] for value in passive.outer]]
        if not all(passive.slots.values()) or len({place.type.space for place in places}) > 1:
            places.append(new)
        join = Join(tracker, {arguments[slot]: places for slot in passive.slots}, self.site.start)
        for slot, init in zip(passive.slots, inits, strict=True):
            alike = [each.type for each in places if identity_type(each.type) is identity_type(init.type)]
            type_ = common_type([*alike, identity_type(init.type)])
            self.passive[slot] = join.chosen(arguments[slot], type_)
            tracker.define(arguments[slot], self.passive[slot])

    def _carry(self, slot: int, init: Place) -> None:
        tracker, argument, type_ = self.tracker, self.op.body.args[slot], init.type
        geometry, start = tracker.geometry, self.op.operands[slot]
        if self.op.kind.flow.is_parallel or (
            argument.type.ranked and geometry.shape(argument) == geometry.shape(start)
        ):
            self.keeps_shape.add(slot)
        else:
            type_ = common_type([type_, identity_type(type_)])
        place = self.carried[slot] = tracker.new_place(argument, self.site.start + 1, type_)
        place.buffer.sources, place.buffer.horizon = self._sources, self.site.end + 1
        place.buffer.likeliest = init.buffer.likeliest
        if any(buffer.materialized for buffer, _ in init.homes):
            place.buffer.materialized = [place.extent]
        tracker.carriers.add(place.buffer)
        tracker.define(argument, place)

    def forward(self, condition: Site) -> None:
        arguments, count = self.op.regions[1].blocks[0].args, len(condition.op.operands)
        for use in condition.uses:
            argument = arguments[use.slot - count]
            self.forwarded[argument] = self.tracker.operands[use.slot]
            self.holders.setdefault(self.forwarded[argument].buffer, []).append(argument)
            self.tracker.define(argument, self.forwarded[argument])

    def hand_back(self, site: Site) -> None:
        """The yield is a parallel move: keep what can be carried on as it is, and copy the rest."""
        tracker, count = self.tracker, len(site.op.operands)
        yielded = {slot: tracker.operands[slot + count] for slot in self.carried}
        self.plan.pinned = [slot for slot, place in yielded.items() if place.is_at(self.carried[slot])]
        moving = {slot: place for slot, place in yielded.items() if not place.is_at(self.carried[slot])}
        # A window must keep its layout, so its buffer stays put and is given to no other slot.
        rigid = {slot: None for slot in moving if slot in self.keeps_shape and self.carried[slot].type.layout}
        geometry = tracker.geometry
        taken = Territory(
            geometry, [self.carried[slot] for slot in (*self.plan.pinned, *rigid)] if moving else []
        )
        sources = Territory(geometry, yielded.values() if moving else [])
        restored, copied = list(rigid), []
        for slot, place in moving.items():
            if slot in rigid:
                continue
            if self._can_carry(slot, place) and not taken.meets(place):
                taken.add(place)
            elif slot in self.keeps_shape and not sources.meets(self.carried[slot]):
                restored.append(slot)
            else:
                copied.append(slot)
        targets = Territory(geometry, [self.carried[slot] for slot in restored])
        for slot in copied + [slot for slot in restored if targets.meets(yielded[slot])]:
            type_ = identity_type(self.carried[slot].type)
            moving[slot] = tracker.relocate(
                slot + count, tracker.reason(Cause.CARRIED, slot + count), type=type_
            )
        written = Territory(geometry, [*self.carried.values(), *moving.values()] if self.passive else [])
        # Each unwritten slot may already be whatever the others may be.
        peers = {own.buffer for own in self.passive.values()}
        for slot, own in self.passive.items():
            place, is_lent = tracker.operands[slot + count], tracker.facts.passive[self.op].slots[slot]
            is_peer = place.buffer in peers and place.is_whole
            is_apart = is_lent or is_peer or not (tracker.refusal(place) or written.meets(place))
            if not is_apart or not conforms(place.type, own.type):
                tracker.relocate(
                    slot + count, tracker.reason(Cause.CARRIED, slot + count), type=identity_type(own.type)
                )
        for slot in restored:
            reason = tracker.reason(Cause.CARRIED, slot + count)
            move = Move(Action.RESTORE, [(site.op, slot + count)], self.carried[slot].type, reason, slot)
            tracker.add_move(site.op, move)
            del moving[slot]
        self.plan.pinned += restored
        slots = {self.carried[slot].buffer: slot for slot in moving}
        handed = Territory(geometry, moving.values())
        for slot, place in moving.items():
            if place.buffer in slots and place.is_at(self.carried[slots[place.buffer]]):
                self.successors[slot] = slots[place.buffer]
            if not handed.meets(self.carried[slot]):
                self._find_spare(slot, place, site)

    def _can_carry(self, slot: int, place: Place) -> bool:
        return not self.tracker.refusal(place) and conforms(place.type, self.carried[slot].type)

    def _find_spare(self, slot: int, place: Place, site: Site) -> None:
        """See whether a slot whose buffer is left over can swap with a spare instead of allocating anew."""
        own, maker = self.carried[slot], place.buffer.maker
        if isinstance(maker, Value):
            made_in, type_ = maker.block, self.tracker.plan.places[maker].type
        elif isinstance(maker, Move):
            made_in, type_ = maker.operands[0][0].block or maker, maker.type  # type: ignore[assignment]
        else:
            return
        holders = [
            argument
            for argument in self.holders.get(own.buffer, [])
            if self.forwarded[argument].is_at(own) and self.forwarded[argument].type is own.type
        ]
        holders += [self.op.body.args[slot]] if self.op.kind.flow.is_for_like else []
        if (
            holders
            and self.tracker.run.options.optimize
            and slot in self.keeps_shape
            and made_in is site.op.block
            and type_ is own.type
            and place.extent == place.buffer.extent
        ):
            self.plan.spares[slot] = maker, holders[0]

    def finish(self) -> None:
        """Define the results."""
        tracker, op, plan = self.tracker, self.op, self.plan
        if op.kind.flow.is_parallel:
            plan.pinned = list(self.carried)
        pinned = set(plan.pinned)
        known = {slot: self.inits[slot] for slot in pinned}
        loose = [slot for slot in self.carried if slot not in pinned]
        trips = tracker.geometry.trip_count(op) if loose else None
        if trips is not None and all(slot in self.successors or slot in plan.spares for slot in loose):
            known.update((slot, self._after(slot, trips)) for slot in loose)
        homes = [home for slot in loose for home in self.inits[slot].homes]
        reachable = tuple(
            [home for home in homes if home[0].horizon > self.site.end or home[0].published is not None]
        )
        is_scratch = all(init.buffer.is_scratch for init in self.inits.values())
        for slot, place in self.carried.items():
            if place.buffer.materialized:
                tracker.note_materialized(self.inits[slot])
            place.buffer.under = tuple(self.inits[slot].homes) if slot in pinned else reachable
            place.buffer.horizon = self.site.end
            tracker.carriers.remove(place.buffer)
            place.buffer.is_scratch = is_scratch
        if not op.kind.flow.is_while_like:
            for slot, place in (self.carried | self.passive).items():
                tracker.define(op.results[slot], known.get(slot, place).with_type(place.type))
            return
        incoming = {op.results[argument.index]: [place] for argument, place in self.forwarded.items()}
        for slot, init in known.items():
            for argument in self.holders.get(self.carried[slot].buffer, []):
                if (place := self.forwarded[argument]).is_at(self.carried[slot]):
                    incoming[op.results[argument.index]] = [init.with_type(place.type)]
        join, carriers = (
            Join(tracker, incoming, self.site.end),
            {each.buffer for each in self.carried.values()},
        )
        for result, (place,) in incoming.items():
            is_stale = any(buffer in carriers for buffer, _ in place.buffer.under)
            tracker.define(result, join.chosen(result) if is_stale else place)

    def _after(self, slot: int, trips: int) -> Place:
        """Where a slot's value is once its buffers have gone round so many times."""
        if slot in self.plan.spares:
            self.plan.ends_in[slot] = slot, bool(trips % 2)
            return (
                self.tracker.new_place(self.op.results[slot], self.site.start)
                if trips % 2
                else self.inits[slot]
            )
        if slot not in self.plan.ends_in:
            cycle = [slot]
            while self.successors[cycle[-1]] != slot:
                cycle.append(self.successors[cycle[-1]])
            for at, member in enumerate(cycle):
                self.plan.ends_in[member] = cycle[(at + trips) % len(cycle)], False
        return self.inits[self.plan.ends_in[slot][0]]
