"""Keeps track of where values live, and finds each write a buffer that it may overwrite."""

from __future__ import annotations

import math

from tenbuf.bufferization.extents import Extent, Geometry, Hits
from tenbuf.bufferization.facts import Facts, Site, Use
from tenbuf.bufferization.interface import Origin, Relation
from tenbuf.bufferization.later_reads import LaterReads
from tenbuf.bufferization.places import ELSEWHERE, FROM_HEAP, HEAP, Buffer, LiveValue, Place
from tenbuf.bufferization.plan import Action, Move, PlaceSet, Plan, same_memory
from tenbuf.bufferization.reasons import Cause, Reason
from tenbuf.bufferization.run import Run
from tenbuf.bufferization.tensor_types import has_buffer_type
from tenbuf.errors import BufferizeError
from tenbuf.ir.indices import TYPICAL_SIZE
from tenbuf.ir.layouts import conforms, identity_type, overlaps_itself, require_room
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.types import MemRefType

MAX_LOOKAHEAD = 32
MAX_MATERIALIZED = 16  # parts of one buffer, past which all of it counts
Blockers = list[tuple[Value, Use]]


class AnalysisState:
    """The state of the forward sweep at `site`. `operands` holds the places of that op's operands."""

    site: Site

    def __init__(self, run: Run, facts: Facts, geometry: Geometry, always_copy: bool) -> None:
        self.run = run
        self.facts = facts
        self.geometry = geometry
        self.always_copy = always_copy
        self.plan = Plan(facts)
        self.later_reads = LaterReads(facts, geometry)
        self.owns_results = False
        self.places: dict[Value, Place] = {}  # where each value is now
        self.undefined: set[Value] = set()
        self.operands: dict[int, Place] = {}
        self.loop_start = 0  # the start of the innermost region op that may repeat
        self.cycle_start = -1  # the start of the innermost block that branches may lead back to
        self.carried_buffers: set[Buffer] = set()  # the buffers that the enclosing loops carry
        self.written: set[int] = set()  # the sources of every buffer written
        self.escaped: set[int] = set()
        self.materialized: set[int] = set()  # and of those that a value was materialized in
        self.pinned: dict[Buffer, Place] = {}  # block arguments that turn out never to move
        self._claimed = PlaceSet(geometry)  # by the operands of this op that are written
        self._noted: set[frozenset[int]] = set()  # the sets of sources that `written` holds

    def enter(self, site: Site) -> None:
        self.site = site
        self._claimed.places.clear()
        operands, self.operands = site.op.operands, {}
        try:
            for use in site.uses:
                self.operands[use.slot] = self.places[operands[use.slot]]
        except KeyError:
            raise BufferizeError("a tensor is used ahead of its definition", site.op.location) from None

    def new_place(self, like: Value, defined_at: int, type: MemRefType | None = None) -> Place:
        extent = self.geometry.extent_of(like)
        return Place(Buffer(extent, defined_at), extent, type or self.run.fresh_type(like.type))

    def define(self, value: Value, place: Place, *, undefined: bool = False) -> None:
        self.plan.places[value] = place
        if undefined:
            self.undefined.add(value)
        self.assign(value, place)

    def assign(self, value: Value, place: Place) -> None:
        self.places[value] = place
        live_end = self.facts.live_end(value)
        is_housed = live_end and value not in self.undefined
        for buffer, extent in place.alias_set:
            if live_end > buffer.live_end:
                buffer.live_end = live_end
            # Nothing is written over it in a read-only buffer, or in one from outside its loop.
            if is_housed and not buffer.why_read_only and buffer.oldest_definition >= self.loop_start:
                buffer.add_live_value(LiveValue(value, place, extent, live_end))

    def give_new_buffer(
        self, slot: int, reason: Reason, *, copy: bool = True, type: MemRefType | None = None
    ) -> Place:
        """Give one operand of the current op a new buffer."""
        op = self.site.op
        value = op.operands[slot]
        place = self.new_place(
            value, self.site.start, type or self._contiguous_type(value, self.operands[slot])
        )
        if type is not None and overlaps_itself(type):
            # Only a value that has this layout already is sure to agree wherever elements share memory.
            if not conforms(self.operands[slot].type, type):
                require_room(type, op.location)
            place.buffer.note_self_overlap()
        action = Action.COPY if copy and value not in self.undefined else Action.ALLOCATE
        place.buffer.allocated_by = self.add_move(op, Move(action, [(op, slot)], place.type, reason))
        self.operands[slot] = place
        return place

    def _contiguous_type(self, value: Value, old: Place) -> MemRefType:
        fresh = self.run.fresh_type(value.type)
        return fresh if fresh.space is old.type.space else identity_type(value.type, old.type.space)

    def add_move(self, before: Operation, move: Move) -> Move:
        self.plan.moves.setdefault(before, []).append(move)
        return move

    def reason(self, cause: Cause, slot: int, reader: Use | None = None) -> Reason:
        op = self.site.op
        value = op.operands[slot]
        sources = self.operands[slot].buffer.sources if cause in (Cause.ARGUMENT, Cause.RETURNED) else ()
        argument = min([source for source in sources if source >= 0], default=None)
        read = reader.op.location if reader else None
        return Reason(cause, value, value.location, op.location, read, argument, op.kind.callee(op), slot)

    def make_writable(self, use: Use, type: MemRefType | None = None) -> Place:
        """Decide which buffer a written operand gets: its own, a dying input's, or a new one."""
        op, slot, interface = use.op, use.slot, self.site.interface
        value, place = op.operands[slot], self.operands[slot]
        window = interface.window(op, slot) if interface and use.alias else None
        is_insert = interface is not None and interface.inserted(op) is not None
        keeps = (use.reads or window is not None) and value not in self.undefined
        is_free = not keeps and not is_insert and use.alias is not None
        if self._is_blank(value, place) or (is_free and not self._suits(use, place)):
            obstacle: Cause | Blockers = Cause.NEW_VALUE
        else:
            obstacle = self._obstacle(use, place)
        if obstacle and window is not None and not use.reads:
            keeps = keeps and not self.geometry.contains(self.hit(use, place), place.extent)
        if isinstance(obstacle, list) and obstacle and keeps and self._evacuate(obstacle, use):
            obstacle = []
        if obstacle:
            if type is not None:
                require_room(type, op.location)
            borrowed = self._borrow(use) if is_free and window is None and not use.reads else None
            place = borrowed or self.give_new_buffer(
                slot, self._explain(obstacle, use, keeps), copy=keeps, type=type
            )
        if place.buffer.sources not in self._noted:
            self._noted.add(place.buffer.sources)
            self.written.update(place.buffer.sources)
        if self.site.write_count > 1:
            self._claimed.add(place)
        return place

    def _explain(self, obstacle: Cause | Blockers, use: Use, keeps: bool) -> Reason:
        if not keeps:
            result = use.op.results[use.alias.result] if use.alias else use.op.operands[use.slot]
            read = None if isinstance(obstacle, Cause) else obstacle[0][1].op.location
            return Reason(Cause.NEW_VALUE, result, use.op.location, read=read)
        if isinstance(obstacle, Cause):
            return self.reason(obstacle, use.slot)
        needed, reader = obstacle[0]
        cause = Cause.OVERLAP if reader.op is use.op else Cause.STILL_READ
        return self.reason(cause, use.slot, reader)._replace(needed=needed)

    def _is_blank(self, value: Value, place: Place) -> bool:
        """An empty tensor that holds nothing yet ties its users to nothing, so each may allocate late."""
        return place.buffer.allocated_by is value and value in self.undefined and place.buffer.holds_nothing

    def _suits(self, use: Use, place: Place) -> bool:
        """Whether the result, which may go anywhere, would not have to be copied out of this place."""
        if place.type.layout is None and place.fills_buffer:
            return True
        assert use.alias is not None
        pending = [use.op.results[use.alias.result]]
        for value in pending:
            for later in self.facts.uses.get(value, ())[:MAX_LOOKAHEAD]:
                op, interface = later.op, self.facts.site_of[later.op].interface
                if interface and interface.inserted(op) == later.slot:
                    return True
                if self.owns_results and op.kind.is_terminator and op.parent is self.facts.root:
                    return conforms(place.type, identity_type(place.type))
                is_alike = value.type is pending[0].type
                if interface and is_alike and not interface.accepts(op, later.slot, place.type):
                    return False
                if (
                    later.alias
                    and later.alias.relation is not Relation.SLICE
                    and len(pending) < MAX_LOOKAHEAD
                ):
                    pending.append(op.results[later.alias.result])
        return True

    def _borrow(self, use: Use) -> Place | None:
        op, interface = use.op, self.site.interface
        assert interface is not None
        wanted = op.operands[use.slot].type
        for other in self.site.uses:
            place = self.operands[other.slot]
            if (
                not other.writes
                and op.operands[other.slot].type is wanted
                and place.buffer.is_scratch
                and place.fills_buffer
                and place.type.space is self.operands[use.slot].type.space
                and interface.elementwise(op, other.slot, use.slot)
                and self._suits(use, place)
                and not self._obstacle(use, place)
            ):
                reason = Reason(Cause.NEW_VALUE, op.operands[other.slot])
                self.add_move(op, Move(Action.REUSE_INPUT, [(op, use.slot)], place.type, reason, other.slot))
                self.operands[use.slot] = place
                return place
        return None

    def why_read_only(self, place: Place) -> Cause | None:
        """Why this place cannot be written from here, whoever lives in it."""
        if place.buffer.why_read_only:
            return place.buffer.why_read_only
        for buffer, extent in place.buffer.aliases:
            if buffer.why_read_only:
                return buffer.why_read_only
            if not self._may_publish(buffer, (extent,)):
                return Cause.UNPUBLISHED
        return Cause.REPEATED if place.buffer.oldest_definition < self.loop_start else None

    def _may_publish(self, buffer: Buffer, hits: Hits) -> bool:
        windows = buffer.published
        return windows is None or any(self.geometry.covers(window, hits) for window in windows)

    def _obstacle(self, use: Use, place: Place) -> Cause | Blockers:
        """What stands against `use` writing to `place`; an empty list if nothing does."""
        if cause := Cause.REQUESTED if self.always_copy else self.why_read_only(place):
            return cause
        geometry, site, hits = self.geometry, self.site, None
        if self._claimed.overlaps(place):
            return Cause.OVERLAP
        if place.buffer.published is not None and not self._may_publish(place.buffer, self._hits(use, place)):
            return Cause.UNPUBLISHED
        if self.materialized and not site.materializes and self._hits_materialized(use, place):
            return Cause.MATERIALIZED
        blockers: Blockers = []
        for buffer, extent in place.alias_set:
            is_own = buffer is place.buffer
            if is_own and (buffer.by_offset or len(buffer.live_values) > 4):
                hits = hits or self._hits(use, place)
            for live in buffer.live_near(hits[0] if is_own and hits else extent, site.start):
                value, home = live.value, live.place
                if self.places[value] is not home or (not is_own and home.buffer is place.buffer):
                    continue
                if live.live_end == site.start and self._only_exempt_uses(live, use, place):
                    continue
                hits = hits or self._hits(use, place)
                target = hits if is_own else (extent,)
                if live.extent is not buffer.extent and geometry.misses(live.extent, target):
                    continue
                reader = self.later_reads.reader(
                    value,
                    live.extent if home.buffer is buffer else None,
                    target,
                    site.start,
                    lambda other, home=home: self._is_exempt(other, home, use, place),  # type: ignore[misc]
                )
                if reader:
                    blockers.append((value, reader))
                    if len(blockers) > 4 or value is use.op.operands[use.slot]:
                        return [blockers[-1], (use.op.operands[use.slot], reader)]
        return blockers

    def note_materialized(self, place: Place) -> None:
        """Keep tensor ops from overwriting the place, if it may be memory that the program can look at.

        %r = bufferization.materialize_in_destination %v in %t      // %t lives in the memref %m
        %u = tensor.insert %x into %r[%i]                           // gets a copy
        %y = memref.load %m[%i]                                     // still sees %v
        """
        if place.buffer.sources != FROM_HEAP:
            self.materialized |= place.buffer.sources
            for buffer, extent in place.alias_set:
                is_few = len(buffer.materialized) < MAX_MATERIALIZED
                buffer.materialized = [*buffer.materialized, extent] if is_few else [buffer.extent]

    def _hits_materialized(self, use: Use, place: Place) -> bool:
        for buffer, extent in place.alias_set:
            for kept in buffer.materialized:
                if not self.geometry.misses(
                    kept, self._hits(use, place) if buffer is place.buffer else (extent,)
                ):
                    return True
        return False

    def hit(self, use: Use, place: Place) -> Extent:
        window = self.later_reads.window(use)
        return place.extent if window is None else self.geometry.window(place.extent, window)

    def _hits(self, use: Use, place: Place) -> Hits:
        hit = self.hit(use, place)
        return (
            (hit, *place.enclosing)
            if hit is place.extent or place.is_whole
            else (hit, place.extent, *place.enclosing)
        )

    def _only_exempt_uses(self, live: LiveValue, use: Use, place: Place) -> bool:
        """A shortcut for the commonest case, a value that dies at this op."""
        if self.later_reads.skipped:
            return False
        for other in reversed(self.facts.uses[live.value]):
            if other.op is not use.op:
                break
            if not self._is_exempt(other, live.place, use, place):
                return False
        return True

    def _is_exempt(self, other: Use, home: Place, use: Use, place: Place) -> bool:
        """Whether `other`, an operand of the writing op that lives in `home`, is safe from the write."""
        if other.writes or self.operands[other.slot] is not home:
            return True  # Written operands get buffers that are apart from one another.
        interface = self.site.interface
        if interface is None or not same_memory(home, place):
            return False
        return interface.elementwise(use.op, other.slot, use.slot)

    def _evacuate(self, blockers: Blockers, use: Use) -> bool:
        """Copy the values in the way instead of the destination, if that is less to copy."""
        values = dict(blockers)
        cost = sum(
            self._weight(value)
            for value, reader in values.items()
            if not self._is_copied_anyway(value, reader)
        )
        if use.op.operands[use.slot] in values or cost >= self._weight(use.op.operands[use.slot]):
            return False
        if not all(has_buffer_type(value.type, self.run.options) for value in values):
            return False
        if any(value.op is None and self.places[value].buffer.published is not None for value in values):
            return False
        for _, _, block, liveness in self.later_reads.skipped:
            if block and liveness:
                for value in values:
                    if value.block is not block or liveness.is_live_out(value, block):
                        return False
        anchors = [use.op.ancestor_in(value.block) for value in values]
        for (value, reader), anchor in zip(values.items(), anchors, strict=True):
            assert anchor is not None
            old = self.places[value]
            place = self.new_place(value, self.facts.site_of[anchor].start, self._contiguous_type(value, old))
            later = [
                (each.op, each.slot)
                for each in self.facts.uses[value]
                if each.position > use.position or (each.op is use.op and self.operands[each.slot] is old)
            ]
            cause = Cause.OVERLAP if reader.op is use.op else Cause.STILL_READ
            reason = Reason(cause, value, value.location, use.op.location, reader.op.location)
            self.add_move(anchor, Move(Action.COPY, later, place.type, reason))
            self.operands.update((slot, place) for op, slot in later if op is use.op)
            self.assign(value, place)
        return True

    def _weight(self, tensor: Value) -> float:
        """A guess at the elements to copy. A part of something is likely smaller than its type allows."""
        if not tensor.type.ranked:
            return math.inf
        place = self.places[tensor]
        typical = TYPICAL_SIZE if place.fills_buffer and not place.buffer.aliases else TYPICAL_SIZE // 2
        return math.prod([typical if size is None else size for size in tensor.type.shape])

    def _is_copied_anyway(self, value: Value, reader: Use) -> bool:
        place = self.places[value]
        is_returned = (
            self.owns_results and reader.op.kind.is_terminator and reader.op.parent is self.facts.root
        )
        is_unowned = HEAP not in place.buffer.sources and (
            bool(place.buffer.aliases) or not place.fills_buffer
        )
        return is_returned and is_unowned

    def origin_place(self, result: Value, origin: Origin, type: MemRefType | None, now: int = -1) -> Place:
        place = self.new_place(result, self.site.start if now < 0 else now, type)
        buffer = place.buffer
        if type is not None and origin in (Origin.FRESH, Origin.UNDEFINED):
            require_room(type, result.location)
        if origin is Origin.UNDEFINED:
            buffer.allocated_by = result
        elif origin is not Origin.FRESH:
            buffer.sources, buffer.is_scratch = frozenset([ELSEWHERE]), False
            buffer.why_read_only = Cause.READ_ONLY if origin is Origin.READ_ONLY else None
            if type is not None and overlaps_itself(type):
                buffer.note_self_overlap()
        return place

    def note_escape(self, slot: int) -> None:
        """The operand may be used through a memref from now on, so it must never be written again."""
        place = self.operands[slot]
        # Writes that the sweep has passed may yet run again, in a later round.
        is_in_cycle = place.buffer.oldest_definition <= self.cycle_start and not place.buffer.why_read_only
        if is_in_cycle or any(buffer in self.carried_buffers for buffer, _ in place.alias_set):
            place = self.give_new_buffer(slot, self.reason(Cause.REPEATED, slot))
        self.escaped |= place.buffer.sources
        for buffer, _ in place.alias_set:
            buffer.why_read_only, buffer.has_escaped = buffer.why_read_only or Cause.READ_ONLY, True

    def resolved(self, place: Place) -> Place:
        while place.buffer in self.pinned and place.extent == place.buffer.extent:
            place = self.pinned[place.buffer].with_type(place.type)
        return place

    def is_ever_read(self, value: Value) -> bool:
        everything = (self.geometry.extent_of(value),)
        return self.later_reads.reader(value, None, everything, 0, lambda use: False) is not None
