"""The one question behind every in-place decision: will anyone still read these elements of this value?"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import NamedTuple

from tenbuf.analysis.liveness import BlockLiveness
from tenbuf.bufferization.extents import Extent, Geometry, Hits, reshaped
from tenbuf.bufferization.facts import Facts, Use
from tenbuf.bufferization.interface import Relation
from tenbuf.ir.nodes import Block, Operation, Value
from tenbuf.ir.windows import Window

MAX_USES_VISITED = 200  # uses looked at for one answer; past that, the value counts as needed
FEW = 8
_position = attrgetter("position")


class SkippedRange(NamedTuple):
    """Positions that control does not simply fall through to: other branches, or a region's other blocks."""

    start: int
    end: int
    block: Block | None = None  # for other blocks: the one being swept, and its region's liveness
    liveness: BlockLiveness | None = None


class LaterReads:
    def __init__(self, facts: Facts, geometry: Geometry) -> None:
        self.facts = facts
        self.geometry = geometry
        self.skipped: list[SkippedRange] = []  # around the op being swept, outermost first
        self._reading_uses: dict[Value, list[Use]] = {}
        self._chains: dict[Operation, tuple[Extent, dict[Extent, int]]] = {}

    def window(self, use: Use) -> Window | None:
        if not use.is_window_known:
            interface = self.facts.site_of[use.op].interface
            use.window, use.is_window_known = interface.window(use.op, use.slot) if interface else None, True
        return use.window

    def viewed(self, use: Use, extent: Extent, window: Window | None) -> Extent:
        """What the aliasing result covers, if the operand covers `extent`."""
        assert use.alias is not None
        result = use.op.results[use.alias.result]
        if use.alias.relation is Relation.RESHAPE:
            return reshaped(extent, self.geometry.shape(result))
        if use.alias.relation is Relation.SLICE:
            assert window is not None
            return self.geometry.window(extent, window, result.type.shape)
        return extent

    def uses_from(self, value: Value, position: int) -> Iterator[Use]:
        """The uses that control can fall through to from `position`, that one included."""
        uses = self.facts.uses.get(value, ())
        if len(uses) > FEW:
            if value not in self._reading_uses:
                self._reading_uses[value] = list(filter(self._may_need, uses))
            uses = self._reading_uses[value]
        at = bisect_left(uses, position, key=_position)
        for skipped in reversed(self.skipped):
            while at < len(uses) and uses[at].position < skipped.start:
                yield uses[at]
                at += 1
            at = bisect_left(uses, skipped.end + 1, at, key=_position)
        while at < len(uses):
            yield uses[at]
            at += 1

    def _may_need(self, use: Use) -> bool:
        """Tells the uses that only lend out memory from those that may need elements."""
        if use.reads or not self._passes_on(use):
            return use.reads
        assert use.alias is not None
        later = self.facts.uses.get(use.op.results[use.alias.result], ())
        return any(each.reads or self._passes_on(each) for each in later)

    def reader_in_other_block(self, value: Value) -> Use | None:
        for _, _, block, liveness in self.skipped:
            if block and liveness and liveness.is_live_out(value, block):
                return next(filter(self._may_need, reversed(self.facts.uses[value])), None)
        return None

    def reader(
        self, value: Value, extent: Extent | None, hits: Hits, position: int, exempt: Callable[[Use], bool]
    ) -> Use | None:
        """A use, from `position` on, that needs elements of `value` within `hits`.

        `extent` is what the value covers in the same buffer, or None if that is not known exactly.
        `exempt` excuses uses by the op at `position`.
        """
        geometry, budget = self.geometry, MAX_USES_VISITED
        pending = [(value, extent)]
        while pending:
            current, extent = pending.pop()
            if self.skipped and (elsewhere := self.reader_in_other_block(current)):
                return elsewhere
            for use in self.uses_from(current, position):
                if use.position == position and exempt(use):
                    continue
                budget -= 1
                if budget < 0:
                    return use
                passes_on = self._passes_on(use)
                if not use.reads and not passes_on:
                    continue
                window = extent and self.window(use)
                touched = extent and window and geometry.window(extent, window)
                if use.reads and not (touched and geometry.misses(touched, hits)):
                    return use
                if not passes_on:
                    continue
                assert use.alias is not None
                if touched and extent and use.writes:
                    if not use.reads and self._is_overwritten(use, extent, touched, hits):
                        continue
                elif touched and use.alias.relation is Relation.SLICE and geometry.misses(touched, hits):
                    continue
                pending.append(
                    (use.op.results[use.alias.result], extent and self.viewed(use, extent, window))
                )
        return None

    def _passes_on(self, use: Use) -> bool:
        """Whether elements of the operand may live on in a result."""
        if use.alias is None:
            return False
        if use.writes:
            return self.window(use) is not None
        interface = self.facts.site_of[use.op].interface
        return interface is not None and not interface.discards(use.op)

    def _is_overwritten(self, use: Use, extent: Extent, touched: Extent, hits: Hits) -> bool:
        """Whether this partial write, or one in the unbroken chain after it, replaces all of `hits`."""
        if self.geometry.covers(touched, hits):
            return True
        if use.op not in self._chains:
            self._index_chain(use, extent)
        indexed, positions = self._chains[use.op]
        return indexed == extent and any(
            positions.get(hit._replace(axes=()), -1) >= use.position for hit in hits
        )

    def _index_chain(self, use: Use, extent: Extent) -> None:
        positions: dict[Extent, int] = {}
        block = use.op.block
        while use.writes and not use.reads and use.alias and use.op.block is block:
            window = self.window(use)
            if window is None or use.op in self._chains:
                break
            self._chains[use.op] = extent, positions
            positions[self.geometry.window(extent, window)._replace(axes=())] = use.position
            following = self.facts.uses.get(use.op.results[use.alias.result], ())
            if len(following) != 1:
                break
            use = following[0]
