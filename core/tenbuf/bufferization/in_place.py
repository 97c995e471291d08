"""The in-place decision: finds each write a buffer that it may overwrite, at the least cost."""

from __future__ import annotations

import math

from tenbuf.bufferization.conflicts import Conflicts, why_not_in_place
from tenbuf.bufferization.facts import Use
from tenbuf.bufferization.interface import Relation
from tenbuf.bufferization.places import FROM_HEAP, HEAP, Place
from tenbuf.bufferization.plan import Action, Move
from tenbuf.bufferization.reasons import Cause, Reason
from tenbuf.bufferization.state import AnalysisState
from tenbuf.bufferization.tensor_types import has_buffer_type
from tenbuf.ir.indices import TYPICAL_SIZE
from tenbuf.ir.layouts import conforms, identity_type, require_room
from tenbuf.ir.nodes import Value
from tenbuf.ir.types import MemRefType

MAX_LOOKAHEAD = 32


def make_writable(state: AnalysisState, use: Use, type: MemRefType | None = None) -> Place:
    """The place that an operand of the current op is written in: its own, a dying input's, or a new one."""
    op, interface = use.op, state.site.interface
    value, place = op.operands[use.slot], state.operands[use.slot]
    is_partial = use.alias is not None and use.window is not None
    needs_contents = (use.reads or is_partial) and value not in state.undefined
    is_insert = interface is not None and interface.inserted(op) is not None
    may_go_anywhere = not needs_contents and not is_insert and use.alias is not None
    # Each user of an untouched `tensor.empty` allocates for itself, and so as late as it can.
    is_empty = place.buffer.allocated_by is value and value in state.undefined and place.buffer.holds_nothing
    obstacle: Cause | Conflicts = Cause.NEW_VALUE
    if not is_empty and (not may_go_anywhere or _suits_result(state, use, place)):
        obstacle = why_not_in_place(state, use, place)
    if obstacle and needs_contents and not use.reads:
        needs_contents = not state.geometry.contains(state.accessed(use, place), place.extent)
    if obstacle and needs_contents and isinstance(obstacle, list) and _may_copy_out(state, obstacle, use):
        for conflicting, reader in dict(obstacle).items():
            _copy_out(state, conflicting, reader, use)
    elif obstacle:
        if type is not None:
            require_room(type, op.location)
        reused = _reuse_input(state, use) if may_go_anywhere and not is_partial and not use.reads else None
        place = reused or state.give_new_buffer(
            use.slot, _reason(state, obstacle, use, needs_contents), copy=needs_contents, type=type
        )
    if place.buffer.sources is not FROM_HEAP:
        state.written = place.buffer.sources.union(state.written)
    if state.site.write_count > 1:
        state.written_operands.add(place)
    return place


def _reason(state: AnalysisState, obstacle: Cause | Conflicts, use: Use, is_copy: bool) -> Reason:
    if not is_copy:
        result = use.op.results[use.alias.result] if use.alias else use.op.operands[use.slot]
        read = None if isinstance(obstacle, Cause) else obstacle[0][1].op.location
        return Reason(Cause.NEW_VALUE, result, use.op.location, read=read)
    if isinstance(obstacle, Cause):
        return state.reason(obstacle, use.slot)
    needed, reader = obstacle[0]
    cause = Cause.OVERLAP if reader.op is use.op else Cause.STILL_READ
    return state.reason(cause, use.slot, reader)._replace(needed=needed)


def _suits_result(state: AnalysisState, use: Use, place: Place) -> bool:
    """Whether the result could stay in this place, with no later copy for the sake of its layout.

    %r = linalg.fill outs(%column)      // in place, %r would be strided
    return %r                           // and would be copied here, so the fill takes a new buffer
    """
    if place.type.layout is None and place.fills_buffer:
        return True
    assert use.alias is not None
    pending = [use.op.results[use.alias.result]]
    for value in pending:
        for later in state.facts.uses.get(value, ())[:MAX_LOOKAHEAD]:
            op, interface = later.op, state.facts.site_of[later.op].interface
            if interface and interface.inserted(op) == later.slot:
                return True
            if _is_owned_result(state, later):
                return conforms(place.type, identity_type(place.type))
            if (
                interface
                and value.type is pending[0].type
                and not interface.accepts(op, later.slot, place.type)
            ):
                return False
            if later.alias and later.alias.relation is not Relation.SLICE and len(pending) < MAX_LOOKAHEAD:
                pending.append(op.results[later.alias.result])
    return True


def _is_owned_result(state: AnalysisState, use: Use) -> bool:
    return state.owns_results and use.op.kind.is_terminator and use.op.parent is state.facts.root


def _reuse_input(state: AnalysisState, use: Use) -> Place | None:
    """The place of an input that can serve as the destination, if any. The op is then given that.

    %r = linalg.exp ins(%a) outs(%empty)        // if %a is not read again, %r takes its buffer
    """
    op = use.op
    for other in state.site.uses:
        place = state.operands[other.slot]
        if (
            not other.writes
            and op.operands[other.slot].type is op.operands[use.slot].type
            and place.buffer.is_scratch
            and place.fills_buffer
            and place.type.space is state.operands[use.slot].type.space
            and state.site.elementwise(other.slot, use.slot)
            and _suits_callee(state, use, other, place)
            and _suits_result(state, use, place)
            and not why_not_in_place(state, use, place)
        ):
            reason = Reason(Cause.NEW_VALUE, op.operands[other.slot])
            state.add_move(op, Move(Action.REUSE_INPUT, [(op, use.slot)], place.type, reason, other.slot))
            state.operands[use.slot] = place
            return place
    return None


def _suits_callee(state: AnalysisState, use: Use, other: Use, place: Place) -> bool:
    """Whether an input has the sizes and the layout of the destination, if the op is a call."""
    destinations, operands, shape = state.site.destinations, use.op.operands, state.geometry.shape
    return destinations is None or (
        operands[use.slot].type.ranked
        and shape(operands[other.slot]) == shape(operands[use.slot])
        and conforms(place.type, destinations[use.slot].type)
    )


def _may_copy_out(state: AnalysisState, conflicts: Conflicts, write: Use) -> bool:
    """Whether the conflicting values can be copied instead of the destination, and are less to copy.

    %row = tensor.extract_slice %t[0, 0] [1, 64] [1, 1]     // this is copied,
    %r = tensor.insert %x into %t[%i, %j]                   // so that this is in place
    %y = tensor.extract %row[%c0, %k]
    """
    readers, written = dict(conflicts), write.op.operands[write.slot]
    extra = [value for value, reader in readers.items() if not _is_copied_anyway(state, value, reader)]
    if written in readers or sum(_size(state, value) for value in extra) >= _size(state, written):
        return False
    return all(
        has_buffer_type(value.type, state.run.options)
        and (value.op is not None or state.places[value].buffer.thread_windows is None)
        and state.later_reads.is_local_to_block(value)
        for value in readers
    )


def _copy_out(state: AnalysisState, value: Value, reader: Use, write: Use) -> None:
    """Copy a value ahead of the write, in the value's own block, and give its later uses the copy."""
    anchor, old = write.op.ancestor_in(value.block), state.places[value]
    assert anchor is not None
    place = state.new_place(value, state.facts.site_of[anchor].start, state.contiguous_type(value, old))
    later = [
        (use.op, use.slot)
        for use in state.facts.uses[value]
        if use.position > write.position or (use.op is write.op and state.operands[use.slot] is old)
    ]
    cause = Cause.OVERLAP if reader.op is write.op else Cause.STILL_READ
    reason = Reason(cause, value, value.location, write.op.location, reader.op.location)
    state.add_move(anchor, Move(Action.COPY, later, place.type, reason))
    state.operands.update((slot, place) for op, slot in later if op is write.op)
    state.assign(value, place)


def _size(state: AnalysisState, tensor: Value) -> float:
    """A guess at the number of elements. A slice is taken to be smaller than a whole buffer."""
    if not tensor.type.ranked:
        return math.inf
    place = state.places[tensor]
    typical = TYPICAL_SIZE if place.fills_buffer and not place.buffer.aliases else TYPICAL_SIZE // 2
    return math.prod([typical if size is None else size for size in tensor.type.shape])


def _is_copied_anyway(state: AnalysisState, value: Value, reader: Use) -> bool:
    """Whether the reader returns the value from memory that the caller cannot be given."""
    place = state.places[value]
    is_view = bool(place.buffer.aliases) or not place.fills_buffer
    return is_view and not place.buffer.sources.has(HEAP) and _is_owned_result(state, reader)
