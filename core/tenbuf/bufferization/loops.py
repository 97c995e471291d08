"""Loop-carried tensors.

Each carried value owns its memory alone and may write it. The loop takes that memory from the init, as
any write would, and each iteration must yield memory that the next one can own in the same way.
"""

from __future__ import annotations

from typing import final

from tenbuf.bufferization.in_place import make_writable
from tenbuf.bufferization.joins import Incoming, Join, is_tangled
from tenbuf.bufferization.places import FROM_HEAP, Buffer, Place, PlaceSet, same_memory, sources_of
from tenbuf.bufferization.plan import Action, LoopPlan, Move
from tenbuf.bufferization.read_only_slots import ReadOnlySlots, read_only_slots
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.sites import EMPTY, NO_SLOT, Site, Use
from tenbuf.bufferization.spares import find_spare
from tenbuf.bufferization.state import AnalysisState
from tenbuf.ir.layouts import common_type, conforms, identity_type
from tenbuf.ir.nodes import Value
from tenbuf.ir.sets import IntSet
from tenbuf.ir.types import MemRefType

Slots = dict[int, Place]


@final
class Loop:
    """A slot is a carried value's position from the end: -1 is the last init, argument, yield and result."""

    def __init__(self, state: AnalysisState, site: Site) -> None:
        self.state, self.site, self.op = state, site, site.op
        self.plan = LoopPlan()
        found = read_only_slots(state.geometry, state.facts.hooks, self.op) if site.hooks.is_loop else None
        for slot in () if found is None else found.slots:
            _use(site, slot).writes = False
        self.inits: Slots = {}
        for use in site.uses:
            if use.writes and use.is_passed:
                self.inits[use.slot - len(site.op.operands)] = make_writable(state, use)
        given = {} if found is None else self._given(found)
        if any(is_tangled(place) for places in given.values() for place in places):
            # The read-only slots get buffers of their own after all, which ends a long chain of aliases.
            for slot in given:
                self.inits[slot] = state.give_new_buffer(_use(site, slot), Cause.TANGLED)
            found = None
        self.carried: Slots = {}  # the places of the arguments that are written
        self.read_only: Slots = {}  # and of those that are not
        self.has_known_origins = {} if found is None else found.slots  # by read-only slot
        self.keeps_shape: set[int] = set()
        self.forwarded: dict[Value, Place] = {}  # the arguments of a `while`'s second region
        self.forwarded_in: dict[Buffer, list[Value]] = {}  # the same, by buffer
        self.takes_buffer_of: dict[int, int] = {}  # by slot: the slot whose whole buffer is yielded to it
        sources = FROM_HEAP.union(sources_of(list(self.inits.values())))
        for slot in self.inits:
            self._define_carried(slot, sources)
        if found is not None:
            self._define_read_only(found, given)

    def _define_carried(self, slot: int, sources: IntSet) -> None:
        """Give the argument a buffer of its own. What that aliases is known only when the loop ends."""
        state, argument, init = self.state, self.op.body.args[slot], self.inits[slot]
        geometry, type_, hooks = state.geometry, init.type, self.site.hooks
        if hooks.is_parallel or (
            argument.type.ranked and geometry.shape(argument) == geometry.shape(self.op.operands[slot])
        ):
            self.keeps_shape.add(slot)
        else:
            type_ = common_type([type_, identity_type(type_)])
        place = self.carried[slot] = state.new_place(argument, self.site.start + 1, type_)
        place.buffer.sources, place.buffer.live_end = sources, self.site.end + 1
        place.buffer.preferred_argument, place.buffer.is_carried = init.buffer.preferred_argument, True
        if any(part.buffer.materialized for part in init.alias_set):
            place.buffer.materialized = (place.extent,)
        if hooks.is_parallel:
            windows = hooks.interface.thread_windows(self.op, slot + len(self.op.operands), state.run)
            place.buffer.thread_windows = [
                state.geometry.window(place.extent, window) if window else place.extent for window in windows
            ]
        state.carried_buffers.add(place.buffer)
        state.define(state.tensors[argument], place)

    def _given(self, found: ReadOnlySlots) -> dict[int, list[Place]]:
        """For each read-only slot, the places that come into it from outside the loop."""
        arguments = self.op.body.args
        if all(found.slots.values()):  # Each slot's own argument is the first of its origins.
            return {slot: self._entry_places(origins) for slot, origins in found.origins.items()}
        # Any slot may take any other's value, or a new one.
        values = [arguments[slot] for slot in found.slots]
        values += [each for origins in found.origins.values() for each in origins]
        return dict.fromkeys(found.slots, self._entry_places(list(dict.fromkeys(values))))

    def _entry_places(self, values: list[Value]) -> list[Place]:
        """Where the loop's arguments, and values from outside it, are when it starts."""
        body = self.op.body
        return [
            _use(self.site, value.index - len(body.args)).place
            if value.argument_of is body
            else self.state.tensors[value].place
            for value in values
        ]

    def _define_read_only(self, found: ReadOnlySlots, given: dict[int, list[Place]]) -> None:
        """Let each argument that is never written alias all the values that it may be given."""
        state, arguments, are_known = self.state, self.op.body.args, all(found.slots.values())
        incoming: Incoming = {}
        types: dict[int, MemRefType] = {}
        previous: list[Place] = EMPTY
        distinct: list[MemRefType] = EMPTY
        for slot, places in given.items():
            if places is not previous:
                if not are_known or any(place.type.space is not places[0].type.space for place in places):
                    places.append(state.new_place(arguments[slot], self.site.start))
                previous, distinct = places, list({place.type: None for place in places})
            plain = identity_type(_use(self.site, slot).place.type)
            alike = [each for each in distinct if each is plain or identity_type(each) is plain]
            alike.append(plain)
            types[slot], incoming[arguments[slot]] = common_type(alike), places
        join = Join(state, incoming, self.site.start)
        for slot, type_ in types.items():
            self.read_only[slot] = join.any_of(arguments[slot], type_)
        for slot, place in self.read_only.items():
            state.define(state.tensors[arguments[slot]], place)

    def visit_exit(self, site: Site) -> None:
        """Sweep a terminator that leaves one of the loop's regions."""
        block = site.op.block
        if self.site.hooks.is_parallel:
            self._visit_parallel_insertions(site)
        elif self.site.hooks.is_while_like and block is not None and block.region is self.op.regions[0]:
            self._visit_condition(site)
        else:
            self._visit_yield(site)

    def _visit_condition(self, site: Site) -> None:
        """Define the arguments of a `while`'s second region, in the places of the values passed to them."""
        arguments, count = self.op.regions[1].blocks[0].args, len(site.op.operands)
        for use in site.uses:
            if use.is_passed:
                argument, place = arguments[use.slot - count], use.place
                self.forwarded[argument] = place
                self.forwarded_in.setdefault(place.buffer, []).append(argument)
                self.state.define(self.state.tensors[argument], place)

    def _visit_yield(self, site: Site) -> None:
        """Treat the yield as a parallel move: carry on the buffers that allow it, and copy the other values.

        scf.for ... iter_args(%a = ..., %b = ..., %c = ..., %d = ...) {
          %new = tensor.insert %x into %a[%i]
          scf.yield %new, %c, %b, %outer    // %a is pinned; %b and %c swap; %outer is copied into %d
        }
        """
        state = self.state
        moving: Slots = {}
        for slot, own in self.carried.items():
            place = _use(site, slot).place
            if place.is_at(own):
                self.plan.pinned.append(slot)
            else:
                moving[slot] = place
        copied_back = self._make_copies(site, moving) if moving else []
        if self.read_only:
            self._yield_read_only(site, [*self.carried.values(), *moving.values()])
        for slot in copied_back:
            use = _use(site, slot)
            reason, type_ = state.reason(Cause.CARRIED, use), self.carried[slot].type
            state.add_move(site.op, Move(Action.COPY_TO_CARRIED, site.op, use.slot, type_, reason, slot))
            self.plan.pinned.append(slot)
            del moving[slot]
        if moving:
            self._note_rotation(moving, site)
        if len(moving) + len(self.plan.spares) > 1:
            given = [*moving.values(), *[self.inits[slot] for slot in moving]]
            state.note_exclusive([self.op.body.args[slot] for slot in moving], given)

    def _make_copies(self, site: Site, moving: Slots) -> list[int]:
        """The slots whose value must be copied into their own buffer. Others may get a new one here."""
        state, carried, geometry = self.state, self.carried, self.state.geometry
        # A slice must keep its layout, so its buffer stays with its slot.
        copied_back = [slot for slot in moving if slot in self.keeps_shape and carried[slot].type.layout]
        copied_anew, slices = [], set(copied_back)
        taken = PlaceSet(geometry, [carried[slot] for slot in self.plan.pinned + copied_back])
        sources: PlaceSet | None = None  # all that is yielded
        for slot, place in moving.items():
            if slot in slices:
                continue
            can_carry = not state.why_not_writable(place) and conforms(place.type, carried[slot].type)
            if can_carry and not taken.overlaps(place):
                taken.add(place)
                continue
            sources = sources or PlaceSet(geometry, [_use(site, each).place for each in carried])
            if slot in self.keeps_shape and not sources.overlaps(carried[slot]):
                copied_back.append(slot)
            else:
                copied_anew.append(slot)
        targets = PlaceSet(geometry, [carried[slot] for slot in copied_back])
        for slot in copied_anew + [slot for slot in copied_back if targets.overlaps(moving[slot])]:
            type_ = identity_type(carried[slot].type)
            moving[slot] = state.give_new_buffer(_use(site, slot), Cause.CARRIED, type=type_)
        return copied_back

    def _yield_read_only(self, site: Site, written: list[Place]) -> None:
        """Copy each value for a read-only slot that the next iteration might overwrite."""
        state, overwritten = self.state, PlaceSet(self.state.geometry, written)
        read_only_buffers = {own.buffer for own in self.read_only.values()}
        for slot, own in self.read_only.items():
            place = _use(site, slot).place
            is_safe = (
                self.has_known_origins[slot]
                or (place.buffer in read_only_buffers and place.is_whole)
                or not (state.why_not_writable(place) or overwritten.overlaps(place))
            )
            if not is_safe or not conforms(place.type, own.type):
                state.give_new_buffer(_use(site, slot), Cause.CARRIED, type=identity_type(own.type))

    def _note_rotation(self, moving: Slots, site: Site) -> None:
        """Note the slots that take over another's buffer, and those whose old buffer is left over."""
        slots = {self.carried[slot].buffer: slot for slot in moving}
        yielded: PlaceSet | None = None
        for slot, place in moving.items():
            if place.buffer in slots and place.is_at(self.carried[slots[place.buffer]]):
                self.takes_buffer_of[slot] = slots[place.buffer]
            elif self.state.run.options.optimize and slot in self.keeps_shape:
                yielded = yielded or PlaceSet(self.state.geometry, self._passed_on(site))
                self._double_buffer(slot, place, site, yielded)

    def _passed_on(self, site: Site) -> list[Place]:
        """The places that the yield hands to the next iteration."""
        copied = set(self.plan.pinned)
        return [_use(site, slot).place for slot in [*self.carried, *self.read_only] if slot not in copied]

    def _double_buffer(self, slot: int, place: Place, site: Site, yielded: PlaceSet) -> None:
        """Give the slot a spare, if that can replace an allocation in each iteration."""
        own = self.carried[slot]
        if self.site.hooks.is_while_like:
            old = [each for each in self._forwarded_as_is(slot) if self.forwarded[each].type is own.type]
        else:
            old = [self.op.body.args[slot]]
        if old and (spare := find_spare(self.state.plan.types, old[0], own, place, site.op, yielded)):
            self.plan.spares[slot] = spare

    def _forwarded_as_is(self, slot: int) -> list[Value]:
        """The arguments of a `while`'s second region that are all of the slot's buffer."""
        own = self.carried[slot]
        return [each for each in self.forwarded_in.get(own.buffer, []) if self.forwarded[each].is_at(own)]

    def _visit_parallel_insertions(self, terminator: Site) -> None:
        """Treat the terminator as a parallel move: copy a source that an insertion would hit."""
        state = self.state
        pending: list[tuple[Use, Place]] = []
        for op in terminator.op.walk()[1:]:
            site = state.facts.site_of(op)
            if site is not None and site.inserted != NO_SLOT:
                state.enter(site)
                source, write = site.use(site.inserted), [use for use in site.uses if use.writes][0]  # noqa: RUF015
                target = write.place.with_extent(state.accessed(write, write.place))
                state.plan.inserts[op] = None
                if not same_memory(source.place, target):
                    state.plan.inserts[op] = source.place
                    pending.append((source, target))
                state.leave(site)
        targets = PlaceSet(state.geometry, [target for _, target in pending])
        for source, _ in pending:
            if targets.overlaps(source.place):
                op, copy = source.site.op, state.new_place(source.tensor.value, source.site.start)
                move = Move(Action.COPY, op, source.slot, copy.type, state.reason(Cause.OVERLAP, source))
                state.add_move(terminator.op, move)
                state.plan.inserts[op] = copy

    def define_results(self) -> None:
        state, plan = self.state, self.plan
        if self.site.hooks.is_parallel:
            plan.pinned = list(self.carried)
        known = {slot: self.inits[slot] for slot in plan.pinned}
        moving = [slot for slot in self.carried if slot not in known]
        trips = state.geometry.trip_count(self.op) if moving else None
        if trips is not None and all(self._always_moves(slot) for slot in moving):
            for slot in moving:
                known[slot] = self._place_after(slot, trips)
        if plan.pinned or plan.spares or plan.ends_in:
            state.plan.loops[self.op] = plan
        self._alias_inits(moving)
        if self.site.hooks.is_while_like:
            self._define_forwarded_results(known)
            return
        for places in (self.carried, self.read_only):
            for slot, place in places.items():
                state.define(
                    state.tensors[self.op.results[slot]], known.get(slot, place).with_type(place.type)
                )

    def _always_moves(self, slot: int) -> bool:
        """Whether each iteration gives the slot another's buffer, or its spare."""
        spare = self.plan.spares.get(slot)
        return slot in self.takes_buffer_of or (spare is not None and spare.always_swaps)

    def _place_after(self, slot: int, trips: int) -> Place:
        """Where a slot's value is after a known number of iterations, in which its buffers rotate."""
        if slot in self.plan.spares:
            self.plan.ends_in[slot] = slot, bool(trips % 2)
            return (
                self.state.new_place(self.op.results[slot], self.site.start)
                if trips % 2
                else self.inits[slot]
            )
        if slot not in self.plan.ends_in:
            cycle = [slot]
            while self.takes_buffer_of[cycle[-1]] != slot:
                cycle.append(self.takes_buffer_of[cycle[-1]])
            for at, member in enumerate(cycle):
                self.plan.ends_in[member] = cycle[(at + trips) % len(cycle)], False
        return self.inits[self.plan.ends_in[slot][0]]

    def _alias_inits(self, moving: list[int]) -> None:
        """From here on, a pinned slot aliases its own init, and any other the inits of all that move."""
        if not self.carried:
            return
        state, end, pinned = self.state, self.site.end, set(self.plan.pinned)
        parts = [part for slot in moving for part in self.inits[slot].alias_set]
        reachable = [part for part in parts if part.buffer.is_visible_after(end)]
        is_scratch = all(init.buffer.is_scratch for init in self.inits.values())
        for slot, place in self.carried.items():
            if place.buffer.materialized:
                state.note_materialized(self.inits[slot])
            place.buffer.aliases = self.inits[slot].alias_set if slot in pinned else reachable
            place.buffer.live_end, place.buffer.is_scratch = end, is_scratch
            state.carried_buffers.remove(place.buffer)

    def _define_forwarded_results(self, known: Slots) -> None:
        """A `while`'s results are what its first region forwards."""
        incoming = {self.op.results[argument.index]: [place] for argument, place in self.forwarded.items()}
        for slot, init in known.items():
            for argument in self._forwarded_as_is(slot):
                incoming[self.op.results[argument.index]] = [init.with_type(self.forwarded[argument].type)]
        join, carried = (
            Join(self.state, incoming, self.site.end),
            {each.buffer for each in self.carried.values()},
        )
        for result, (place,) in incoming.items():
            # An alias set from within the loop lacks the inits, which a join adds.
            lacks_inits = any(alias.buffer in carried for alias in place.buffer.aliases)
            self.state.define(self.state.tensors[result], join.any_of(result) if lacks_inits else place)


def _use(site: Site, slot: int) -> Use:
    """The init, or the yielded value, of a slot."""
    return site.use(slot + len(site.op.operands))
