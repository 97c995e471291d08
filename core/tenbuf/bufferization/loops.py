"""Loop-carried tensors.

Each carried value owns its memory alone and may write it. The loop takes that memory from the init, as
any write would, and each iteration must yield memory that the next one can own in the same way.
"""

from __future__ import annotations

from tenbuf.bufferization.facts import Site
from tenbuf.bufferization.in_place import make_writable
from tenbuf.bufferization.joins import Incoming, Join, is_tangled
from tenbuf.bufferization.places import FROM_HEAP, Buffer, Place, PlaceSet, same_memory, sources_of
from tenbuf.bufferization.plan import Action, LoopPlan, Move
from tenbuf.bufferization.read_only_slots import ReadOnlySlots
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.spares import find_spare
from tenbuf.bufferization.state import AnalysisState
from tenbuf.ir.layouts import common_type, conforms, identity_type
from tenbuf.ir.nodes import Value
from tenbuf.ir.sets import IntSet
from tenbuf.ir.types import MemRefType

Slots = dict[int, Place]


class Loop:
    """A slot is a carried value's position from the end: -1 is the last init, argument, yield and result."""

    def __init__(self, state: AnalysisState, site: Site) -> None:
        self.state, self.site, self.op = state, site, site.op
        self.plan = state.plan.loops[site.op] = LoopPlan()
        written = [use for use in site.uses if use.writes and use.is_passed]
        self.inits = {use.slot - len(site.op.operands): make_writable(state, use) for use in written}
        found = state.facts.read_only.get(site.op)
        if found is not None and any(map(is_tangled, self._given(found, list(found.slots)))):
            # The read-only slots get buffers of their own after all, which ends a long chain of aliases.
            count = len(site.op.operands)
            self.inits.update(
                {slot: state.give_new_buffer(slot + count, Cause.TANGLED) for slot in found.slots}
            )
            found = None
        self.carried: Slots = {}  # the places of the arguments that are written
        self.read_only: Slots = {}  # and of those that are not
        self.keeps_shape: set[int] = set()
        self.forwarded: dict[Value, Place] = {}  # the arguments of a `while`'s second region
        self.forwarded_in: dict[Buffer, list[Value]] = {}  # the same, by buffer
        self.takes_buffer_of: dict[int, int] = {}  # by slot: the slot whose whole buffer is yielded to it
        sources = FROM_HEAP.union(sources_of([place.buffer for place in self.inits.values()]))
        for slot in self.inits:
            self._define_carried(slot, sources)
        if found is not None:
            self._define_read_only(found)

    def _define_carried(self, slot: int, sources: IntSet) -> None:
        """Give the argument a buffer of its own. What that aliases is known only when the loop ends."""
        state, argument, init = self.state, self.op.body.args[slot], self.inits[slot]
        shape, type_ = state.geometry.shape, init.type
        if self.op.kind.flow.is_parallel or (
            argument.type.ranked and shape(argument) == shape(self.op.operands[slot])
        ):
            self.keeps_shape.add(slot)
        else:
            type_ = common_type([type_, identity_type(type_)])
        place = self.carried[slot] = state.new_place(argument, self.site.start + 1, type_)
        place.buffer.sources, place.buffer.live_end = sources, self.site.end + 1
        place.buffer.preferred_argument, place.buffer.is_carried = init.buffer.preferred_argument, True
        if any(buffer.materialized for buffer, _ in init.alias_set):
            place.buffer.materialized = [place.extent]
        if self.op.kind.flow.is_parallel:
            assert self.site.interface is not None
            windows = self.site.interface.thread_windows(self.op, slot + len(self.op.operands), state.run)
            place.buffer.thread_windows = [
                state.geometry.window(place.extent, window) if window else place.extent for window in windows
            ]
        state.carried_buffers.add(place.buffer)
        state.define(argument, place)

    def _given(self, found: ReadOnlySlots, slots: list[int]) -> list[Place]:
        """The places that come into these read-only slots from outside the loop."""
        state, body, count = self.state, self.op.body, len(self.op.operands)
        values = [body.args[slot] for slot in slots] + [
            each for slot in slots for each in found.origins[slot]
        ]
        return [
            state.operands[value.index - len(body.args) + count]
            if value.argument_of is body
            else state.places[value]
            for value in dict.fromkeys(values)
        ]

    def _define_read_only(self, found: ReadOnlySlots) -> None:
        """Let each argument that is never written alias all the values that it may be given."""
        state, arguments, count = self.state, self.op.body.args, len(self.op.operands)
        are_known = all(found.slots.values())  # Else any slot may take any other's value, or a new one.
        incoming: Incoming = {}
        types: dict[int, MemRefType] = {}
        for slots in [[slot] for slot in found.slots] if are_known else [list(found.slots)]:
            places = self._given(found, slots)
            if not are_known or len({place.type.space for place in places}) > 1:
                places.append(state.new_place(arguments[slots[0]], self.site.start))
            given = dict.fromkeys([place.type for place in places])
            for slot in slots:
                plain = identity_type(state.operands[slot + count].type)
                types[slot] = common_type([*[each for each in given if identity_type(each) is plain], plain])
                incoming[arguments[slot]] = places
        join = Join(state, incoming, self.site.start)
        for slot, type_ in types.items():
            self.read_only[slot] = join.any_of(arguments[slot], type_)
        for slot, place in self.read_only.items():
            state.define(arguments[slot], place)

    def visit_condition(self, site: Site) -> None:
        """Define the arguments of a `while`'s second region, in the places of the values passed to them."""
        arguments, count = self.op.regions[1].blocks[0].args, len(site.op.operands)
        for use in site.uses:
            if use.is_passed:
                argument, place = arguments[use.slot - count], self.state.operands[use.slot]
                self.forwarded[argument] = place
                self.forwarded_in.setdefault(place.buffer, []).append(argument)
                self.state.define(argument, place)

    def visit_yield(self, site: Site) -> None:
        """Treat the yield as a parallel move: carry on the buffers that allow it, and copy the other values.

        scf.for ... iter_args(%a = ..., %b = ..., %c = ..., %d = ...) {
          %new = tensor.insert %x into %a[%i]
          scf.yield %new, %c, %b, %outer    // %a is pinned; %b and %c swap; %outer is copied into %d
        }
        """
        state, count = self.state, len(site.op.operands)
        yielded = {slot: state.operands[slot + count] for slot in self.carried}
        self.plan.pinned = [slot for slot, place in yielded.items() if place.is_at(self.carried[slot])]
        moving = {slot: place for slot, place in yielded.items() if not place.is_at(self.carried[slot])}
        copied_back, copied_anew = self._choose_copies(yielded, moving)
        for slot in copied_anew:
            type_ = identity_type(self.carried[slot].type)
            moving[slot] = state.give_new_buffer(slot + count, Cause.CARRIED, type=type_)
        if self.read_only:
            self._yield_read_only(count, [*self.carried.values(), *moving.values()])
        for slot in copied_back:
            reason, type_ = state.reason(Cause.CARRIED, slot + count), self.carried[slot].type
            state.add_move(
                site.op, Move(Action.COPY_TO_CARRIED, [(site.op, slot + count)], type_, reason, slot)
            )
            del moving[slot]
        self.plan.pinned += copied_back
        self._note_rotation(moving, site)
        if len(moving) + len(self.plan.spares) > 1:
            given = [*moving.values(), *[self.inits[slot] for slot in moving]]
            state.note_exclusive([self.op.body.args[slot] for slot in moving], given)

    def _choose_copies(self, yielded: Slots, moving: Slots) -> tuple[list[int], list[int]]:
        """The slots whose value is copied into their own buffer, and those copied into a new one first."""
        state, carried, geometry = self.state, self.carried, self.state.geometry
        # A slice must keep its layout, so its buffer stays with its slot.
        copied_back = [slot for slot in moving if slot in self.keeps_shape and carried[slot].type.layout]
        copied_anew, slices = [], set(copied_back)
        taken = PlaceSet(geometry, [carried[slot] for slot in self.plan.pinned + copied_back])
        sources = PlaceSet(geometry, yielded.values())
        for slot, place in moving.items():
            if slot in slices:
                continue
            can_carry = not state.why_not_writable(place) and conforms(place.type, carried[slot].type)
            if can_carry and not taken.overlaps(place):
                taken.add(place)
            elif slot in self.keeps_shape and not sources.overlaps(carried[slot]):
                copied_back.append(slot)
            else:
                copied_anew.append(slot)
        targets = PlaceSet(geometry, [carried[slot] for slot in copied_back])
        return copied_back, copied_anew + [slot for slot in copied_back if targets.overlaps(yielded[slot])]

    def _yield_read_only(self, count: int, written: list[Place]) -> None:
        """Copy each value for a read-only slot that the next iteration might overwrite."""
        state, overwritten = self.state, PlaceSet(self.state.geometry, written)
        read_only_buffers = {own.buffer for own in self.read_only.values()}
        for slot, own in self.read_only.items():
            place = state.operands[slot + count]
            is_safe = (
                state.facts.read_only[self.op].slots[slot]
                or (place.buffer in read_only_buffers and place.is_whole)
                or not (state.why_not_writable(place) or overwritten.overlaps(place))
            )
            if not is_safe or not conforms(place.type, own.type):
                state.give_new_buffer(slot + count, Cause.CARRIED, type=identity_type(own.type))

    def _note_rotation(self, moving: Slots, site: Site) -> None:
        """Note the slots that take over another's buffer, and those whose old buffer is left over."""
        slots = {self.carried[slot].buffer: slot for slot in moving}
        yielded = PlaceSet(self.state.geometry, self._passed_on(site))
        for slot, place in moving.items():
            if place.buffer in slots and place.is_at(self.carried[slots[place.buffer]]):
                self.takes_buffer_of[slot] = slots[place.buffer]
            elif self.state.run.options.optimize and slot in self.keeps_shape:
                self._double_buffer(slot, place, site, yielded)

    def _passed_on(self, site: Site) -> list[Place]:
        """The places that the yield hands to the next iteration."""
        count, copied = len(site.op.operands), set(self.plan.pinned)
        slots = [slot for slot in self.carried | self.read_only if slot not in copied]
        return [self.state.operands[slot + count] for slot in slots]

    def _double_buffer(self, slot: int, place: Place, site: Site, yielded: PlaceSet) -> None:
        """Give the slot a spare, if that can replace an allocation in each iteration."""
        own = self.carried[slot]
        old = [each for each in self._forwarded_as_is(slot) if self.forwarded[each].type is own.type]
        old += [self.op.body.args[slot]] if self.op.kind.flow.is_for_like else []
        if old and (spare := find_spare(self.state.plan, old[0], own, place, site.op, yielded)):
            self.plan.spares[slot] = spare

    def _forwarded_as_is(self, slot: int) -> list[Value]:
        """The arguments of a `while`'s second region that are all of the slot's buffer."""
        own = self.carried[slot]
        return [each for each in self.forwarded_in.get(own.buffer, []) if self.forwarded[each].is_at(own)]

    def visit_parallel_insertions(self, terminator: Site) -> None:
        """Treat the terminator as a parallel move: copy a source that an insertion would hit."""
        state, pending = self.state, []
        for op in terminator.op.walk()[1:]:
            site = state.facts.site_of.get(op)
            if site and site.interface and (source := site.interface.inserted(op)) is not None:
                state.enter(site)
                write = [use for use in site.uses if use.writes][0]  # noqa: RUF015
                shared = state.operands[write.slot]
                target = shared.with_extent(state.accessed(write, shared))
                state.plan.inserts[op] = state.operands[source], target
                if not same_memory(state.operands[source], target):
                    pending.append((site, source, target))
        targets = PlaceSet(state.geometry, [target for _, _, target in pending])
        for site, source, target in pending:
            state.enter(site)
            if targets.overlaps(state.operands[source]):
                copy = state.new_place(site.op.operands[source], site.start)
                move = Move(Action.COPY, [(site.op, source)], copy.type, state.reason(Cause.OVERLAP, source))
                state.add_move(terminator.op, move)
                state.plan.inserts[site.op] = copy, target

    def define_results(self) -> None:
        if self.op.kind.flow.is_parallel:
            self.plan.pinned = list(self.carried)
        known = {slot: self.inits[slot] for slot in self.plan.pinned}
        moving = [slot for slot in self.carried if slot not in known]
        trips = self.state.geometry.trip_count(self.op) if moving else None
        swapping = {slot for slot, spare in self.plan.spares.items() if spare.always_swaps}
        if trips is not None and all(slot in self.takes_buffer_of or slot in swapping for slot in moving):
            known.update((slot, self._place_after(slot, trips)) for slot in moving)
        self._alias_inits(moving)
        if self.op.kind.flow.is_while_like:
            self._define_forwarded_results(known)
            return
        for slot, place in (self.carried | self.read_only).items():
            self.state.define(self.op.results[slot], known.get(slot, place).with_type(place.type))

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
        state, end, pinned = self.state, self.site.end, set(self.plan.pinned)
        parts = [part for slot in moving for part in self.inits[slot].alias_set]
        reachable = tuple([part for part in parts if part[0].is_visible_after(end)])
        is_scratch = all(init.buffer.is_scratch for init in self.inits.values())
        for slot, place in self.carried.items():
            if place.buffer.materialized:
                state.note_materialized(self.inits[slot])
            place.buffer.aliases = tuple(self.inits[slot].alias_set) if slot in pinned else reachable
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
            lacks_inits = any(buffer in carried for buffer, _ in place.buffer.aliases)
            self.state.define(result, join.any_of(result) if lacks_inits else place)
