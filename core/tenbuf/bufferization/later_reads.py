"""The read half of a read-after-write conflict: does a later op read these elements of this value?"""

from __future__ import annotations

from typing import Final, final

from tenbuf.analysis.liveness import BlockLiveness
from tenbuf.bufferization.aliasing import Relation
from tenbuf.bufferization.extents import Extent, Geometry, Hits, reshaped
from tenbuf.bufferization.live_values import LiveValue
from tenbuf.bufferization.places import Place, same_memory
from tenbuf.bufferization.sites import EMPTY, Site, Tensor, Use, appended
from tenbuf.ir.nodes import Block, Value

MAX_USES_VISITED: Final = 200  # for one answer; past that, the value counts as read
MAX_UNFILTERED: Final = 8  # uses of a value, past which those that cannot lead to a read are sorted out once


@final
class SkippedRange:
    """Positions that control does not fall through to: other branches, or a region's other blocks.

    scf.if %c {
      %r = tensor.insert %x into %t[%i]     // in place,
    } else {
      %y = tensor.extract %t[%i]            // since this is skipped
    }
    """

    def __init__(
        self, start: int, end: int, block: Block | None = None, liveness: BlockLiveness | None = None
    ) -> None:
        self.start, self.end = start, end
        self.block, self.liveness = block, liveness  # for other blocks: the current one, and its region's

    def is_live_out(self, value: Value) -> bool:
        """Whether another block may use the value."""
        return (
            self.block is not None
            and self.liveness is not None
            and self.liveness.is_live_out(value, self.block)
        )


@final
class LaterReads:
    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.skipped: list[SkippedRange] = []  # around the current op, outermost first
        self._reading_uses: dict[Tensor, list[Use]] = {}
        self._insert_chains: dict[Site, _InsertChain] = {}

    def find(
        self, live: LiveValue, extent: Extent | None, write: Use, place: Place, hits: Hits
    ) -> Use | None:
        """A use that reads elements of a live value, perhaps through views, after `write` has hit them.

        The write is to `hits` of `place`. `extent` is what the value covers in the same buffer, or None if
        that is not known exactly.
        """
        geometry, budget, tensor = self.geometry, MAX_USES_VISITED, live.tensor
        pending: list[tuple[Use, Extent | None, Extent | None]] = EMPTY  # with `extent` and `touched`
        while True:
            if self.skipped and (elsewhere := self._read_in_other_block(tensor)) is not None:
                return elsewhere
            uses, level = self._uses_to_search(tensor), len(self.skipped)
            at = _first_from(uses, write.site.start, 0)
            while at < len(uses):
                use = uses[at]
                if level and use.site.start >= self.skipped[level - 1].start:
                    level -= 1
                    at = _first_from(uses, self.skipped[level].end + 1, at)
                    continue
                at += 1
                if use.site is write.site and _is_safe_from(write, place, live.place, use):
                    continue
                if not use.leads_to_read:
                    continue
                budget -= 1
                if budget < 0:
                    return use
                touched = (
                    None if extent is None or use.window is None else geometry.window(extent, use.window)
                )
                if use.reads and not (touched is not None and geometry.misses(touched, hits)):
                    return use
                if use.lives_on:
                    pending = appended(pending, (use, extent, touched))
            while pending:  # `_drops` is costly, so it is asked as late as can be.
                use, extent, touched = pending.pop()
                if use.result and not (extent and touched and self._drops(use, extent, touched, hits)):
                    tensor, extent = use.result, extent and self.viewed(use, extent)
                    break
            else:
                return None

    def is_local_to_block(self, value: Value) -> bool:
        """Whether no other block of the enclosing regions defines the value, or may use it."""
        return not any(
            each.block is not None and (value.block is not each.block or each.is_live_out(value))
            for each in self.skipped
        )

    def viewed(self, use: Use, extent: Extent) -> Extent:
        """What the aliasing result covers, if the operand covers `extent`."""
        assert use.result is not None
        if use.relation is Relation.RESHAPE:
            return reshaped(extent, self.geometry.shape(use.result.value))
        if use.relation is Relation.SLICE:
            assert use.window is not None
            return self.geometry.window(extent, use.window, use.result.value.type.shape)
        return extent

    def _uses_to_search(self, tensor: Tensor) -> list[Use]:
        if len(tensor.uses) <= MAX_UNFILTERED:
            return tensor.uses
        if tensor not in self._reading_uses:
            self._reading_uses[tensor] = [use for use in tensor.uses if use.leads_to_read]
        return self._reading_uses[tensor]

    def _read_in_other_block(self, tensor: Tensor) -> Use | None:
        if any(each.is_live_out(tensor.value) for each in self.skipped):
            for use in reversed(tensor.uses):
                if use.leads_to_read:
                    return use
        return None

    def _drops(self, use: Use, extent: Extent, touched: Extent, hits: Hits) -> bool:
        """Whether no element within `hits` lives on past a use that has the window `touched`.

        A slice may miss them. An insertion, or one in the unbroken chain after it, may replace them all:

            %f = linalg.fill outs(%tile)                        // %tile is %t[4] [4] [1]
            %a = tensor.insert_slice %x into %t[0] [4] [1]      // passes those elements of %t on,
            %b = tensor.insert_slice %f into %a[4] [4] [1]      // but only to here
        """
        if not use.writes:
            return use.relation is Relation.SLICE and self.geometry.misses(touched, hits)
        if use.reads:
            return False
        if self.geometry.covers(touched, hits):
            return True
        chain = self._insert_chains.get(use.site) or self._index_insert_chain(use, extent)
        return chain.extent == extent and any(
            chain.positions.get(hit.without_axes(), -1) >= use.site.start for hit in hits
        )

    def _index_insert_chain(self, use: Use, extent: Extent) -> _InsertChain:
        chain, block = _InsertChain(extent), use.site.op.block
        while use.writes and not use.reads and use.result is not None and use.site.op.block is block:
            if use.window is None or use.site in self._insert_chains:
                break
            self._insert_chains[use.site] = chain
            chain.positions[self.geometry.window(extent, use.window).without_axes()] = use.site.start
            if len(use.result.uses) != 1:
                break
            use = use.result.uses[0]
        return chain


@final
class _InsertChain:
    """Insertions into a tensor that covers `extent`, each of which is the last one's only use."""

    def __init__(self, extent: Extent) -> None:
        self.extent = extent
        self.positions: dict[Extent, int] = {}  # where each window is last written


def _is_safe_from(write: Use, place: Place, home: Place, other: Use) -> bool:
    """Whether `other`, an operand of the writing op that may live in `home`, is no conflict for the write.

    %r = linalg.add ins(%t, %u) outs(%t)        // safe: each element is read just before it is written
    %r = linalg.matmul ins(%t, %u) outs(%t)     // a conflict
    """
    if other.is_passed and not write.is_passed:  # Whether a loop writes what it carries is settled later.
        return other.place is not home
    if other.writes or other.place is not home:
        return True  # Written operands get buffers that are apart from one another.
    return same_memory(home, place) and write.site.elementwise(other.slot, write.slot)


def _first_from(uses: list[Use], position: int, low: int) -> int:
    """The index of the first use at or after `position`, from `low` on. Compiled, `bisect` is slower."""
    high = len(uses)
    while low < high:
        middle = (low + high) >> 1
        if uses[middle].site.start < position:
            low = middle + 1
        else:
            high = middle
    return low
