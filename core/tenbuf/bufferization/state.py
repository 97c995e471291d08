"""The state of the sweep through one function: where each tensor lives, and what is decided so far."""

from __future__ import annotations

from typing import Final, final

from tenbuf.bufferization.aliasing import Origin
from tenbuf.bufferization.extents import Extent, Hits
from tenbuf.bufferization.facts import Facts
from tenbuf.bufferization.later_reads import LaterReads
from tenbuf.bufferization.live_values import LiveValue
from tenbuf.bufferization.places import FROM_ELSEWHERE, FROM_NOWHERE, Buffer, Place, PlaceSet, overlap
from tenbuf.bufferization.plan import Action, Move, Plan
from tenbuf.bufferization.reasons import Cause, Reason
from tenbuf.bufferization.sites import EMPTY, Site, Tensor, Use, appended
from tenbuf.errors import BufferizeError
from tenbuf.ir.layouts import conforms, identity_type, overlaps_itself, require_room
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.types import MemRefType

MAX_MATERIALIZED: Final = 16  # parts of one buffer, past which all of it counts
CHECKS_PER_TENSOR: Final = 128  # of a live value against a write; past these, a write counts as a conflict


@final
class AnalysisState:
    """Each `Tensor` holds its own place, and each `Use` the place that its op works on."""

    def __init__(self, facts: Facts, always_copy: bool, keeps_destinations: bool) -> None:
        self.run, self.facts, self.geometry, self.tensors = facts.run, facts, facts.geometry, facts.tensors
        self.always_copy = always_copy  # the option `copy_before_write`
        self.keeps_destinations = keeps_destinations  # with it: whether any op of the module materializes
        self.plan = Plan(facts)
        self.later_reads = LaterReads(self.geometry)
        self.checks_left = 0
        self.owns_results = False  # as in the function's `Boundary`
        self.may_forget = False  # nothing will look back at the ops that the sweep has passed
        self.written_operands = PlaceSet(self.geometry)  # of the current op, so far
        self.in_use: list[Place] = EMPTY  # operands that the enclosing ops may access while their regions run
        self.loop_start = 0  # of the innermost op whose regions may repeat
        self.cycle_start = -1  # of the innermost block that branches may lead back to
        self.carried_buffers: set[Buffer] = set()  # of the enclosing loops
        self._occupied: set[Buffer] = set()  # those that list live values, or cache who is apart from them
        self.pinned: dict[Buffer, Place] = {}  # block arguments that turn out to stay in one place
        # For the function's summary: the `sources` of the buffers that are written, escape, or are filled.
        self.written = self.escaped = self.materialized = FROM_NOWHERE

    def enter(self, site: Site) -> None:
        """Give each of the op's uses the place that its tensor has now."""
        for use in site.uses:
            if not use.tensor.is_placed:
                raise BufferizeError("a tensor is used ahead of its definition", site.op.location)
            use.place = use.tensor.place
        if self.written_operands.places:
            self.written_operands.places.clear()

    def new_place(self, like: Value, position: int, type: MemRefType | None = None) -> Place:
        """All of a new buffer, with the shape of `like`."""
        extent = self.geometry.extent_of(like)
        return Place(Buffer(extent, position), extent, type or self.run.fresh_type(like.type))

    def origin_place(self, result: Value, origin: Origin, type: MemRefType | None, position: int) -> Place:
        """The place of a result that aliases no operand."""
        place = self.new_place(result, position, type)
        buffer = place.buffer
        if type is not None and (origin is Origin.FRESH or origin is Origin.UNDEFINED):
            require_room(type, result.location)
        if origin is Origin.UNDEFINED:
            buffer.allocated_by = result
        elif origin is not Origin.FRESH:
            buffer.sources, buffer.is_scratch = FROM_ELSEWHERE, False
            buffer.why_read_only = Cause.READ_ONLY if origin is Origin.READ_ONLY else None
            if type is not None and overlaps_itself(type):
                buffer.note_self_overlap()
        return place

    def define(self, tensor: Tensor, place: Place, *, undefined: bool = False) -> None:
        tensor.home, tensor.is_placed, tensor.is_undefined = place, True, undefined
        self.plan.types[tensor.value] = place.type
        self.checks_left += CHECKS_PER_TENSOR
        self.assign(tensor, place)

    def assign(self, tensor: Tensor, place: Place) -> None:
        """Make the tensor live in `place` from here on."""
        tensor.place = place
        self._occupy(tensor, place)
        for alias in place.buffer.aliases:
            self._occupy(tensor, alias)
        if place.buffer.choices:
            self._occupied.add(place.buffer)

    def _occupy(self, tensor: Tensor, part: Place) -> None:
        buffer = part.buffer
        buffer.live_end = max(buffer.live_end, tensor.live_end)
        # No write can hit it in a read-only buffer, or in one from outside the loop.
        may_be_hit = buffer.why_read_only is None and buffer.oldest_definition >= self.loop_start
        if may_be_hit and tensor.live_end and not tensor.is_undefined:
            if buffer.holds_nothing:
                self._occupied.add(buffer)
            buffer.add_live_value(LiveValue(tensor, tensor.place, part.extent))

    def leave(self, site: Site) -> None:
        """Let go of the op's uses, and of the tensors and buffers that no later op needs."""
        if not self.may_forget:
            return
        is_past = site.op.block is self.facts.root.body and not self.facts.orders  # It never runs again.
        for use in site.uses:
            tensor = use.tensor
            if tensor.live_end <= site.start and tensor.uses:
                tensor.uses = EMPTY
                if tensor.value.argument_of is not self.facts.root.body:  # The summary needs those.
                    del self.tensors[tensor.value]
                for part in tensor.place.alias_set:
                    if part.buffer.live_end <= site.start:
                        part.buffer.cut_cycles()
                        self._occupied.discard(part.buffer)
            elif is_past and tensor.uses and tensor.uses[last := len(tensor.uses) >> 3] is use:
                tensor.uses = tensor.uses[last + 1 :]  # An eighth at a time, so that the work stays linear.
        site.uses = ()

    def finish(self) -> Plan:
        """The plan. All else is let go, and its cycles are cut, since the collector is paused."""
        for buffer in self._occupied:
            buffer.cut_cycles()
        self.facts.forget_uses()
        if self.run.keeps_places:
            self.plan.places = {value: each.home for value, each in self.tensors.items() if each.is_placed}
        return self.plan

    def give_new_buffer(
        self, use: Use, why: Reason | Cause, *, copy: bool = True, type: MemRefType | None = None
    ) -> Place:
        """The new place of an operand, which is taken out of place."""
        op, value, old = use.site.op, use.tensor.value, use.place
        reason = why if isinstance(why, Reason) else self.reason(why, use)
        place = self.new_place(value, use.site.start, type or self.contiguous_type(value, old))
        if type is not None and overlaps_itself(type):
            # Only a value that has this layout already is sure to agree wherever elements share memory.
            if not conforms(old.type, type):
                require_room(type, op.location)
            place.buffer.note_self_overlap()
        action = Action.COPY if copy and not use.tensor.is_undefined else Action.ALLOCATE
        place.buffer.allocated_by = self.add_move(op, Move(action, op, use.slot, place.type, reason))
        use.place = place
        return place

    def contiguous_type(self, value: Value, old: Place) -> MemRefType:
        """The type for a copy of the value, in the memory space that it is in."""
        fresh = self.run.fresh_type(value.type)
        return fresh if fresh.space is old.type.space else identity_type(value.type, old.type.space)

    def add_move(self, before: Operation, move: Move) -> Move:
        self.plan.moves[before] = appended(self.plan.moves.get(before, EMPTY), move)
        return move

    def reason(
        self, cause: Cause, use: Use, reader: Use | None = None, needed: Value | None = None
    ) -> Reason:
        op, value, argument = use.site.op, use.tensor.value, None
        if cause is Cause.ARGUMENT or cause is Cause.RETURNED:
            arguments = [source for source in use.place.buffer.sources.numbers(3) if source >= 0]
            argument = arguments[0] if arguments else None
        read = None if reader is None else reader.site.op.location
        callee = op.kind.callee(op) if use.site.hooks.is_call else None
        return Reason(cause, value, value.location, op.location, read, argument, callee, use.slot, needed)

    def is_copy_requested(self, write: Use, place: Place) -> bool:
        """Whether the options ask for a copy ahead of this write. It must not swallow a materialization.

        %t = bufferization.to_tensor %m restrict writable
        %u = tensor.insert %x into %t[%i]                       // is analysed after all,
        %r = bufferization.materialize_in_destination %v in %u  // or this would miss %m
        """
        return self.always_copy and not (
            self.keeps_destinations and (write.site.materializes or not place.buffer.is_on_heap)
        )

    def why_not_writable(self, place: Place) -> Cause | None:
        """Why no op here may write the place, even if no value in it is read later.

        %t = tensor.empty()
        scf.for ... {
          %r = tensor.insert %x into %t[%i]     // Cause.REPEATED: the loop does not carry %t
        }
        """
        if place.buffer.why_read_only is not None:
            return place.buffer.why_read_only
        for alias in place.buffer.aliases:
            if alias.buffer.why_read_only is not None:
                return alias.buffer.why_read_only
            if alias.buffer.thread_windows is not None and not self.thread_may_write(
                alias.buffer, (alias.extent,)
            ):
                return Cause.UNPUBLISHED
        if place.buffer.oldest_definition < self.loop_start:
            return Cause.REPEATED
        return Cause.OVERLAP if any(overlap(self.geometry, place, each) for each in self.in_use) else None

    def thread_may_write(self, buffer: Buffer, hits: Hits) -> bool:
        windows = buffer.thread_windows
        return windows is None or any(self.geometry.covers(window, hits) for window in windows)

    def accessed(self, use: Use, place: Place) -> Extent:
        """The part of the buffer that the use touches, if its value is in `place`."""
        return place.extent if use.window is None else self.geometry.window(place.extent, use.window)

    def note_materialized(self, place: Place) -> None:
        """Keep tensor ops from overwriting the place, if it may be memory that the program can look at.

        %r = bufferization.materialize_in_destination %v in %t      // %t lives in the memref %m
        %u = tensor.insert %x into %r[%i]                           // gets a copy
        %y = memref.load %m[%i]                                     // still sees %v
        """
        if not place.buffer.is_on_heap:
            self.materialized = place.buffer.sources.union(self.materialized)
            for part in place.alias_set:
                buffer = part.buffer
                is_few = len(buffer.materialized) < MAX_MATERIALIZED
                buffer.materialized = (*buffer.materialized, part.extent) if is_few else (buffer.extent,)

    def note_escape(self, use: Use) -> None:
        """Make an operand's buffer read-only, since it may be used through a memref from now on.

        %m = bufferization.to_buffer %t
        %r = tensor.insert %x into %t[%i]       // gets a copy, or %m would change
        """
        place = use.place
        # In a loop, writes that are already in place would run again, so the operand is copied first.
        is_in_cycle = place.buffer.oldest_definition <= self.cycle_start and not place.buffer.why_read_only
        if is_in_cycle or any(part.buffer in self.carried_buffers for part in place.alias_set):
            place = self.give_new_buffer(use, Cause.REPEATED)
        self.escaped = place.buffer.sources.union(self.escaped)
        for part in place.alias_set:
            buffer = part.buffer
            buffer.why_read_only, buffer.has_escaped = buffer.why_read_only or Cause.READ_ONLY, True

    def note_exclusive(self, arguments: list[Value], given: list[Place]) -> None:
        """Note that a loop's arguments have an allocation each, if edges bring them only whole buffers.

        No two of them overlap, but two windows, or an empty buffer twice, would still be one allocation.
        """
        for place in given:
            for part in place.alias_set:
                if part.extent.is_empty or not part.fills_buffer:
                    return
        self.plan.exclusive += [each for each in arguments if not self.plan.types[each].layout]

    def resolved(self, place: Place) -> Place:
        """The place, with each pinned block argument replaced by where it stays."""
        while self.pinned and place.buffer in self.pinned and place.extent == place.buffer.extent:
            place = self.pinned[place.buffer].with_type(place.type)
        return place
