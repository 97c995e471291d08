"""Whether a write may be in place. Its heart is `read_after_write_conflicts`."""

from __future__ import annotations

from typing import Final

from tenbuf.bufferization.extents import Extent, Hits
from tenbuf.bufferization.live_values import LiveValue
from tenbuf.bufferization.places import FROM_NOWHERE, Place, overlap
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.sites import EMPTY, Tensor, Use, appended
from tenbuf.bufferization.state import AnalysisState

MAX_CONFLICTS: Final = 4
Conflicts = list[tuple[Tensor, Use]]  # each value that the write would clobber, and a later read of it


def why_not_in_place(state: AnalysisState, write: Use, place: Place) -> Cause | Conflicts:
    """What keeps an operand of the current op from being written in `place`; an empty list if nothing."""
    cause = Cause.REQUESTED if state.is_copy_requested(write, place) else state.why_not_writable(place)
    if cause is not None:
        return cause
    if state.written_operands.overlaps(place):  # linalg.generic outs(%t, %t)
        return Cause.OVERLAP
    hit = state.accessed(write, place)
    hits: Hits = (hit, *place.enclosing) if place.enclosing else (hit,)
    if hit is not place.extent and not place.is_whole:
        hits = (hit, place.extent, *place.enclosing)
    if not state.thread_may_write(place.buffer, hits):
        return Cause.UNPUBLISHED
    may_hit_materialized = state.materialized is not FROM_NOWHERE and not write.site.materializes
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
    conflicts: Conflicts = EMPTY
    for part in place.alias_set:
        target = hits if part.buffer is place.buffer else (part.extent,)
        for live in part.buffer.live_near(target[0], write.site.start):
            if not state.checks_left:  # The write's new buffer has no live values, so checks are few again.
                return [(write.tensor, (live.tensor.uses or [write])[-1])]
            state.checks_left -= 1
            if not _may_be_hit(state, live, place, part, target):
                continue
            exact: Extent | None = live.extent if live.place.buffer is part.buffer else None
            if (reader := state.later_reads.find(live, exact, write, place, target)) is not None:
                conflicts = appended(conflicts, (live.tensor, reader))
                if live.tensor is write.tensor or len(conflicts) > MAX_CONFLICTS:
                    return [conflicts[-1], (write.tensor, reader)]
    return conflicts


def _may_be_hit(state: AnalysisState, live: LiveValue, place: Place, part: Place, hits: Hits) -> bool:
    """Whether a write to `place` may change a value that is live in `part` of its alias set."""
    is_own = part.buffer is place.buffer
    if not is_own and live.place.buffer is place.buffer:
        return False  # It was checked, more exactly, in its own buffer.
    if live.extent is not part.buffer.extent and state.geometry.misses(live.extent, hits):
        return False
    if live.place.buffer is part.buffer and _is_enclosed_apart(state, live.place, hits):
        return False
    # It may lie there only on paths where the write does not.
    return is_own or not place.buffer.choices or overlap(state.geometry, place, live.place)


def _is_enclosed_apart(state: AnalysisState, place: Place, hits: Hits) -> bool:
    """Whether the place is a slice of something that the write misses."""
    return any(state.geometry.misses(outer, hits) for outer in place.enclosing)


def _hits_materialized(state: AnalysisState, place: Place, hits: Hits) -> bool:
    return any(
        not state.geometry.misses(filled, hits if part.buffer is place.buffer else (part.extent,))
        for part in place.alias_set
        for filled in part.buffer.materialized
    )
