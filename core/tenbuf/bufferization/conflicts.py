"""Whether a write may be in place. Its heart is `read_after_write_conflicts`."""

from __future__ import annotations

from functools import partial

from tenbuf.bufferization.extents import Hits
from tenbuf.bufferization.facts import Use
from tenbuf.bufferization.places import FROM_NOWHERE, Place, overlap, same_memory
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.state import AnalysisState
from tenbuf.ir.nodes import Value

MAX_CONFLICTS = 4
Conflicts = list[tuple[Value, Use]]  # each value that the write would clobber, and a use that reads it later


def why_not_in_place(state: AnalysisState, write: Use, place: Place) -> Cause | Conflicts:
    """What keeps an operand of the current op from being written in `place`; an empty list if nothing."""
    if cause := Cause.REQUESTED if state.is_copy_requested(place) else state.why_not_writable(place):
        return cause
    if state.written_operands.overlaps(place):  # linalg.generic outs(%t, %t)
        return Cause.OVERLAP
    hit = state.accessed(write, place)
    hits: Hits = (hit, *place.enclosing)
    if hit is not place.extent and not place.is_whole:
        hits = (hit, place.extent, *place.enclosing)
    if not state.thread_may_write(place.buffer, hits):
        return Cause.UNPUBLISHED
    may_hit_materialized = state.materialized is not FROM_NOWHERE and not state.site.materializes
    if may_hit_materialized and _hits_materialized(state, place, hits):
        return Cause.MATERIALIZED
    return read_after_write_conflicts(state, write, place, hits)


def read_after_write_conflicts(state: AnalysisState, write: Use, place: Place, hits: Hits) -> Conflicts:
    """The live values that may lie where the write hits, and whose elements there are read later.

        %s = tensor.extract_slice %t[0] [4] [1]
        %r = tensor.insert_slice %x into %t[2] [4] [1]      // the write
        %y = tensor.extract %s[%i]                          // a conflict; with %t[4] there would be none

    The search ends early if the written value itself conflicts, or too many do. That value is then last.
    """
    conflicts: Conflicts = []
    written, position = write.op.operands[write.slot], write.position
    for buffer, extent in place.alias_set:
        is_own = buffer is place.buffer
        target = hits if is_own else (extent,)
        for live in buffer.live_near(target[0], position):
            if state.places[live.value] is not live.place:
                continue  # It has been copied out.
            if not is_own and live.place.buffer is place.buffer:
                continue  # It was checked, more exactly, in its own buffer.
            if live.extent is not buffer.extent and state.geometry.misses(live.extent, target):
                continue
            if live.place.buffer is buffer and _is_enclosed_apart(state, live.place, target):
                continue
            if place.buffer.choices and not is_own and not overlap(state.geometry, place, live.place):
                continue  # It lies there only on paths where the write does not.
            exact = live.extent if live.place.buffer is buffer else None
            is_safe = partial(_is_safe_from, state, write, place, live.place)
            if reader := state.later_reads.find(live.value, exact, target, position, is_safe):
                conflicts.append((live.value, reader))
                if live.value is written or len(conflicts) > MAX_CONFLICTS:
                    return [conflicts[-1], (written, reader)]
    return conflicts


def _is_enclosed_apart(state: AnalysisState, place: Place, hits: Hits) -> bool:
    """Whether the place is a slice of something that the write misses."""
    return any(state.geometry.misses(outer, hits) for outer in place.enclosing)


def _is_safe_from(state: AnalysisState, write: Use, place: Place, home: Place, other: Use) -> bool:
    """Whether `other`, an operand of the writing op that may live in `home`, is no conflict for the write.

    %r = linalg.add ins(%t, %u) outs(%t)        // safe: each element is read just before it is written
    %r = linalg.matmul ins(%t, %u) outs(%t)     // a conflict
    """
    if other.writes or state.operands[other.slot] is not home:
        return True  # Written operands get buffers that are apart from one another.
    return same_memory(home, place) and state.site.elementwise(other.slot, write.slot)


def _hits_materialized(state: AnalysisState, place: Place, hits: Hits) -> bool:
    return any(
        not state.geometry.misses(part, hits if buffer is place.buffer else (extent,))
        for buffer, extent in place.alias_set
        for part in buffer.materialized
    )
