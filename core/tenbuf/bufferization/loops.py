"""The tensors that a loop carries.

Each carried value owns its memory alone and may write it. The loop takes that memory from the init, as
any write would, and every yield must hand back memory that is as good.
"""

from __future__ import annotations

from tenbuf.bufferization.facts import Site
from tenbuf.bufferization.joins import Join
from tenbuf.bufferization.places import FROM_HEAP, Buffer, Place
from tenbuf.bufferization.plan import Action, LoopPlan, Move, PlaceSet
from tenbuf.bufferization.read_only_slots import ReadOnlySlots
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.state import AnalysisState
from tenbuf.ir.layouts import common_type, conforms, identity_type
from tenbuf.ir.nodes import Value


class Loop:
    """Slots count from the end, so one indexes inits, arguments, yields and a `for`'s results alike."""

    def __init__(self, state: AnalysisState, site: Site) -> None:
        self.state, self.site, self.op = state, site, site.op
        self.plan = state.plan.loops[site.op] = LoopPlan()
        count = len(site.op.operands)
        self.inits = {use.slot - count: state.make_writable(use) for use in site.uses if use.writes}
        self.carried: dict[int, Place] = {}
        self.keeps_shape: set[int] = set()
        self.forwarded: dict[Value, Place] = {}  # what a `while` passes to its second region
        self.holders: dict[Buffer, list[Value]] = {}  # those of them in each buffer
        self.successors: dict[int, int] = {}  # slot: the slot whose whole buffer it gets next
        self._sources = FROM_HEAP.union(*[place.buffer.sources for place in self.inits.values()])
        for slot, init in self.inits.items():
            self._carry(slot, init)
        self.read_only: dict[int, Place] = {}
        if site.op in state.facts.read_only:
            self._lend(state.facts.read_only[site.op])

    def _lend(self, read_only: ReadOnlySlots) -> None:
        """A slot that is never written may be any of the values that it is handed."""
        state, arguments, count = self.state, self.op.body.args, len(self.op.operands)
        inits = [state.operands[slot + count] for slot in read_only.slots]
        new = state.new_place(arguments[next(iter(read_only.slots))], self.site.start)
        places = [*inits, *[state.places[value] for value in read_only.outer]]
        if not all(read_only.slots.values()) or len({place.type.space for place in places}) > 1:
            places.append(new)
        join = Join(state, {arguments[slot]: places for slot in read_only.slots}, self.site.start)
        for slot, init in zip(read_only.slots, inits, strict=True):
            alike = [each.type for each in places if identity_type(each.type) is identity_type(init.type)]
            type_ = common_type([*alike, identity_type(init.type)])
            self.read_only[slot] = join.chosen(arguments[slot], type_)
            state.define(arguments[slot], self.read_only[slot])

    def _carry(self, slot: int, init: Place) -> None:
        state, argument, type_ = self.state, self.op.body.args[slot], init.type
        geometry, start = state.geometry, self.op.operands[slot]
        if self.op.kind.flow.is_parallel or (
            argument.type.ranked and geometry.shape(argument) == geometry.shape(start)
        ):
            self.keeps_shape.add(slot)
        else:
            type_ = common_type([type_, identity_type(type_)])
        place = self.carried[slot] = state.new_place(argument, self.site.start + 1, type_)
        place.buffer.sources, place.buffer.live_end = self._sources, self.site.end + 1
        place.buffer.preferred_argument = init.buffer.preferred_argument
        if any(buffer.materialized for buffer, _ in init.alias_set):
            place.buffer.materialized = [place.extent]
        state.carried_buffers.add(place.buffer)
        state.define(argument, place)

    def forward(self, condition: Site) -> None:
        arguments, count = self.op.regions[1].blocks[0].args, len(condition.op.operands)
        for use in condition.uses:
            argument = arguments[use.slot - count]
            self.forwarded[argument] = self.state.operands[use.slot]
            self.holders.setdefault(self.forwarded[argument].buffer, []).append(argument)
            self.state.define(argument, self.forwarded[argument])

    def hand_back(self, site: Site) -> None:
        """The yield is a parallel move: keep what can be carried on as it is, and copy the rest."""
        state, count = self.state, len(site.op.operands)
        yielded = {slot: state.operands[slot + count] for slot in self.carried}
        self.plan.pinned = [slot for slot, place in yielded.items() if place.is_at(self.carried[slot])]
        moving = {slot: place for slot, place in yielded.items() if not place.is_at(self.carried[slot])}
        # A window must keep its layout, so its buffer stays put and is given to no other slot.
        rigid = {slot: None for slot in moving if slot in self.keeps_shape and self.carried[slot].type.layout}
        geometry = state.geometry
        taken = PlaceSet(
            geometry, [self.carried[slot] for slot in (*self.plan.pinned, *rigid)] if moving else []
        )
        sources = PlaceSet(geometry, yielded.values() if moving else [])
        restored, copied = list(rigid), []
        for slot, place in moving.items():
            if slot in rigid:
                continue
            if self._can_carry(slot, place) and not taken.overlaps(place):
                taken.add(place)
            elif slot in self.keeps_shape and not sources.overlaps(self.carried[slot]):
                restored.append(slot)
            else:
                copied.append(slot)
        targets = PlaceSet(geometry, [self.carried[slot] for slot in restored])
        for slot in copied + [slot for slot in restored if targets.overlaps(yielded[slot])]:
            type_ = identity_type(self.carried[slot].type)
            moving[slot] = state.give_new_buffer(
                slot + count, state.reason(Cause.CARRIED, slot + count), type=type_
            )
        written = PlaceSet(geometry, [*self.carried.values(), *moving.values()] if self.read_only else [])
        # Each unwritten slot may already be whatever the others may be.
        peers = {own.buffer for own in self.read_only.values()}
        for slot, own in self.read_only.items():
            place, is_lent = state.operands[slot + count], state.facts.read_only[self.op].slots[slot]
            is_peer = place.buffer in peers and place.is_whole
            is_apart = is_lent or is_peer or not (state.why_read_only(place) or written.overlaps(place))
            if not is_apart or not conforms(place.type, own.type):
                state.give_new_buffer(
                    slot + count, state.reason(Cause.CARRIED, slot + count), type=identity_type(own.type)
                )
        for slot in restored:
            reason = state.reason(Cause.CARRIED, slot + count)
            move = Move(
                Action.COPY_TO_CARRIED, [(site.op, slot + count)], self.carried[slot].type, reason, slot
            )
            state.add_move(site.op, move)
            del moving[slot]
        self.plan.pinned += restored
        slots = {self.carried[slot].buffer: slot for slot in moving}
        handed = PlaceSet(geometry, moving.values())
        for slot, place in moving.items():
            if place.buffer in slots and place.is_at(self.carried[slots[place.buffer]]):
                self.successors[slot] = slots[place.buffer]
            if not handed.overlaps(self.carried[slot]):
                self._find_spare(slot, place, site)

    def _can_carry(self, slot: int, place: Place) -> bool:
        return not self.state.why_read_only(place) and conforms(place.type, self.carried[slot].type)

    def _find_spare(self, slot: int, place: Place, site: Site) -> None:
        """See whether a slot whose buffer is left over can swap with a spare instead of allocating anew."""
        own, allocated_by = self.carried[slot], place.buffer.allocated_by
        if isinstance(allocated_by, Value):
            made_in, type_ = allocated_by.block, self.state.plan.places[allocated_by].type
        elif isinstance(allocated_by, Move):
            made_in, type_ = allocated_by.operands[0][0].block or allocated_by, allocated_by.type  # type: ignore[assignment]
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
            and self.state.run.options.optimize
            and slot in self.keeps_shape
            and made_in is site.op.block
            and type_ is own.type
            and place.extent == place.buffer.extent
        ):
            self.plan.spares[slot] = allocated_by, holders[0]

    def finish(self) -> None:
        """Define the results."""
        state, op, plan = self.state, self.op, self.plan
        if op.kind.flow.is_parallel:
            plan.pinned = list(self.carried)
        pinned = set(plan.pinned)
        known = {slot: self.inits[slot] for slot in pinned}
        loose = [slot for slot in self.carried if slot not in pinned]
        trips = state.geometry.trip_count(op) if loose else None
        if trips is not None and all(slot in self.successors or slot in plan.spares for slot in loose):
            known.update((slot, self._after(slot, trips)) for slot in loose)
        alias_set = [home for slot in loose for home in self.inits[slot].alias_set]
        reachable = tuple(
            [home for home in alias_set if home[0].live_end > self.site.end or home[0].published is not None]
        )
        is_scratch = all(init.buffer.is_scratch for init in self.inits.values())
        for slot, place in self.carried.items():
            if place.buffer.materialized:
                state.note_materialized(self.inits[slot])
            place.buffer.aliases = tuple(self.inits[slot].alias_set) if slot in pinned else reachable
            place.buffer.live_end = self.site.end
            state.carried_buffers.remove(place.buffer)
            place.buffer.is_scratch = is_scratch
        if not op.kind.flow.is_while_like:
            for slot, place in (self.carried | self.read_only).items():
                state.define(op.results[slot], known.get(slot, place).with_type(place.type))
            return
        incoming = {op.results[argument.index]: [place] for argument, place in self.forwarded.items()}
        for slot, init in known.items():
            for argument in self.holders.get(self.carried[slot].buffer, []):
                if (place := self.forwarded[argument]).is_at(self.carried[slot]):
                    incoming[op.results[argument.index]] = [init.with_type(place.type)]
        join, carried_buffers = (
            Join(state, incoming, self.site.end),
            {each.buffer for each in self.carried.values()},
        )
        for result, (place,) in incoming.items():
            is_stale = any(buffer in carried_buffers for buffer, _ in place.buffer.aliases)
            state.define(result, join.chosen(result) if is_stale else place)

    def _after(self, slot: int, trips: int) -> Place:
        """Where a slot's value is once its buffers have gone round so many times."""
        if slot in self.plan.spares:
            self.plan.ends_in[slot] = slot, bool(trips % 2)
            return (
                self.state.new_place(self.op.results[slot], self.site.start)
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
