"""The in-place decision: finds each write a buffer that it may overwrite, at the least cost."""

from __future__ import annotations

import math
from typing import Final

from tenbuf.bufferization.aliasing import Relation
from tenbuf.bufferization.conflicts import Conflicts, why_not_in_place
from tenbuf.bufferization.places import FROM_HEAP, HEAP, Place
from tenbuf.bufferization.plan import Action, Move
from tenbuf.bufferization.reasons import Cause, Reason
from tenbuf.bufferization.sites import NO_SLOT, Tensor, Use
from tenbuf.bufferization.state import AnalysisState
from tenbuf.bufferization.tensor_types import has_buffer_type
from tenbuf.ir.behaviour import is_removable
from tenbuf.ir.indices import TYPICAL_SIZE
from tenbuf.ir.layouts import conforms, identity_type, require_room
from tenbuf.ir.nodes import Value
from tenbuf.ir.types import MemRefType

MAX_LOOKAHEAD: Final = 32


def make_writable(state: AnalysisState, use: Use, type: MemRefType | None = None) -> Place:
    """The place that an operand of the current op is written in: its own, a dying input's, or a new one."""
    site, tensor, place = use.site, use.tensor, use.place
    is_partial = use.result is not None and use.window is not None
    needs_contents = (use.reads or is_partial) and not tensor.is_undefined
    may_go_anywhere = not needs_contents and site.inserted == NO_SLOT and use.result is not None
    # Each user of an untouched `tensor.empty` allocates for itself, and so as late as it can.
    is_empty = (
        tensor.is_undefined and place.buffer.allocated_by is tensor.value and place.buffer.holds_nothing
    )
    if is_empty:
        _note_if_unused(state, tensor.value)
    obstacle: Cause | Conflicts = Cause.NEW_VALUE
    if not is_empty and (not may_go_anywhere or _suits_result(state, use, place)):
        obstacle = why_not_in_place(state, use, place)
    is_blocked = not isinstance(obstacle, list) or len(obstacle) > 0
    if is_blocked and needs_contents and not use.reads:
        needs_contents = not state.geometry.contains(state.accessed(use, place), place.extent)
    if is_blocked and needs_contents and isinstance(obstacle, list) and _may_copy_out(state, obstacle, use):
        for conflicting, reader in dict(obstacle).items():
            _copy_out(state, conflicting, reader, use)
    elif is_blocked:
        if type is not None:
            require_room(type, site.op.location)
        reused = _reuse_input(state, use) if may_go_anywhere and not is_partial and not use.reads else None
        place = reused or state.give_new_buffer(
            use, _reason(state, obstacle, use, needs_contents), copy=needs_contents, type=type
        )
    if place.buffer.sources is not FROM_HEAP:
        state.written = place.buffer.sources.union(state.written)
    if site.has_several_writes:
        state.written_operands.add(place)
    return place


def _note_if_unused(state: AnalysisState, empty: Value) -> None:
    """An empty tensor needs no buffer if its only user takes another, and needs no sizes from it."""
    op = empty.op
    if op is None or op.operands or op.regions or len(op.results) > 1:
        return
    if empty.sole_user and empty.type.is_static and is_removable(op):
        state.plan.unused[op] = None


def _reason(state: AnalysisState, obstacle: Cause | Conflicts, use: Use, is_copy: bool) -> Reason:
    if not is_copy:
        read = obstacle[0][1].site.op.location if isinstance(obstacle, list) else None
        return Reason(Cause.NEW_VALUE, (use.result or use.tensor).value, use.site.op.location, None, read)
    if not isinstance(obstacle, list):
        return state.reason(obstacle, use)
    needed, reader = obstacle[0]
    return state.reason(_cause_of_conflict(use, reader), use, reader, needed.value)


def _cause_of_conflict(write: Use, reader: Use) -> Cause:
    return Cause.OVERLAP if reader.site is write.site else Cause.STILL_READ


def _suits_result(state: AnalysisState, use: Use, place: Place) -> bool:
    """Whether the result could stay in this place, with no later copy for the sake of its layout.

    %r = linalg.fill outs(%column)      // in place, %r would be strided
    return %r                           // and would be copied here, so the fill takes a new buffer
    """
    if place.type.layout is None and place.fills_buffer:
        return True
    assert use.result is not None
    pending = [use.result]
    for tensor in pending:
        for later in tensor.uses[:MAX_LOOKAHEAD]:
            if later.site.inserted == later.slot:
                return True
            if _is_owned_result(state, later):
                return conforms(place.type, identity_type(place.type))
            accepts = later.site.hooks.accepts if tensor.value.type is use.result.value.type else None
            if accepts is not None and not accepts(later.site.op, later.slot, place.type):
                return False
            if later.result and later.relation is not Relation.SLICE and len(pending) < MAX_LOOKAHEAD:
                pending.append(later.result)
    return True


def _is_owned_result(state: AnalysisState, use: Use) -> bool:
    return state.owns_results and use.site.hooks.is_terminator and use.site.op.parent is state.facts.root


def _reuse_input(state: AnalysisState, use: Use) -> Place | None:
    """The place of an input that can serve as the destination, if any. The op is then given that.

    %r = linalg.exp ins(%a) outs(%empty)        // if %a is not read again, %r takes its buffer
    """
    op = use.site.op
    for other in use.site.uses:
        place = other.place
        if (
            not other.writes
            and other.tensor.value.type is use.tensor.value.type
            and place.buffer.is_scratch
            and place.fills_buffer
            and place.type.space is use.place.type.space
            and use.site.elementwise(other.slot, use.slot)
            and _suits_callee(state, use, other, place)
            and _suits_result(state, use, place)
            and not why_not_in_place(state, use, place)
        ):
            reason = Reason(Cause.NEW_VALUE, other.tensor.value)
            state.add_move(op, Move(Action.REUSE_INPUT, op, use.slot, place.type, reason, other.slot))
            use.place = place
            return place
    return None


def _suits_callee(state: AnalysisState, use: Use, other: Use, place: Place) -> bool:
    """Whether an input has the sizes and the layout of the destination, if the op is a call."""
    destinations, value = use.site.destinations, use.tensor.value
    return destinations is None or (
        value.type.ranked
        and state.geometry.shape(other.tensor.value) == state.geometry.shape(value)
        and conforms(place.type, destinations[use.slot].type)
    )


def _may_copy_out(state: AnalysisState, conflicts: Conflicts, write: Use) -> bool:
    """Whether the conflicting values can be copied instead of the destination, and are less to copy.

    %row = tensor.extract_slice %t[0, 0] [1, 64] [1, 1]     // this is copied,
    %r = tensor.insert %x into %t[%i, %j]                   // so that this is in place
    %y = tensor.extract %row[%c0, %k]
    """
    readers = dict(conflicts)
    if write.tensor in readers:
        return False
    extra = [tensor for tensor, reader in readers.items() if not _is_copied_anyway(state, tensor, reader)]
    return sum(_size(tensor) for tensor in extra) < _size(write.tensor) and all(
        has_buffer_type(tensor.value.type, state.run.options)
        and (tensor.value.op is not None or tensor.place.buffer.thread_windows is None)
        and state.later_reads.is_local_to_block(tensor.value)
        for tensor in readers
    )


def _copy_out(state: AnalysisState, tensor: Tensor, reader: Use, write: Use) -> None:
    """Copy a value ahead of the write, in the value's own block, and give its later uses the copy."""
    value, old, site = tensor.value, tensor.place, write.site
    outermost = site.op.ancestor_in(value.block)
    anchor = site if outermost is site.op else outermost and state.facts.site_of(outermost)
    assert anchor is not None
    place = state.new_place(value, anchor.start, state.contiguous_type(value, old))
    first, *others = [
        use for use in tensor.uses if use.site.start > site.start or (use.site is site and use.place is old)
    ]
    cause = _cause_of_conflict(write, reader)
    reason = Reason(cause, value, value.location, site.op.location, reader.site.op.location)
    move = state.add_move(anchor.op, Move(Action.COPY, first.site.op, first.slot, place.type, reason))
    move.others = [(use.site.op, use.slot) for use in others]
    for use in site.uses:
        if use.tensor is tensor and use.place is old:
            use.place = place
    state.assign(tensor, place)


def _size(tensor: Tensor) -> float:
    """A guess at the number of elements. A slice is taken to be smaller than a whole buffer."""
    type_, place = tensor.value.type, tensor.place
    if not type_.ranked:
        return math.inf
    typical = TYPICAL_SIZE if place.fills_buffer and not place.buffer.aliases else TYPICAL_SIZE // 2
    return math.prod([typical if size is None else size for size in type_.shape])


def _is_copied_anyway(state: AnalysisState, tensor: Tensor, reader: Use) -> bool:
    """Whether the reader returns the value from memory that the caller cannot be given."""
    place = tensor.place
    is_view = bool(place.buffer.aliases) or not place.fills_buffer
    return is_view and not place.buffer.sources.has(HEAP) and _is_owned_result(state, reader)
