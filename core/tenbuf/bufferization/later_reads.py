"""The read half of a read-after-write conflict: does a later op read these elements of this value?"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import NamedTuple

from tenbuf.analysis.liveness import BlockLiveness
from tenbuf.bufferization.extents import Extent, Hits, reshaped
from tenbuf.bufferization.facts import Facts, Use
from tenbuf.bufferization.interface import Relation
from tenbuf.ir.graphs import components
from tenbuf.ir.nodes import Block, Operation, Value

MAX_USES_VISITED = 200  # for one answer; past that, the value counts as read
MAX_UNFILTERED = 8  # uses of a value, past which those that cannot lead to a read are sorted out once
_position = attrgetter("position")


class SkippedRange(NamedTuple):
    """Positions that control does not fall through to: other branches, or a region's other blocks.

    scf.if %c {
      %r = tensor.insert %x into %t[%i]     // in place,
    } else {
      %y = tensor.extract %t[%i]            // since this is skipped
    }
    """

    start: int
    end: int
    block: Block | None = None  # for other blocks: the current one, and its region's liveness
    liveness: BlockLiveness | None = None


class LaterReads:
    def __init__(self, facts: Facts) -> None:
        self.facts, self.geometry = facts, facts.geometry
        self.skipped: list[SkippedRange] = []  # around the current op, outermost first
        self._reading_uses: dict[Value, list[Use]] = {}
        self._ever_read: dict[Value, bool] = {}
        self._insert_chains: dict[Operation, tuple[Extent, dict[Extent, int]]] = {}

    def find(
        self, value: Value, extent: Extent | None, hits: Hits, position: int, is_safe: Callable[[Use], bool]
    ) -> Use | None:
        """A use, from `position` on, that reads elements of `value` within `hits`, perhaps through views.

        `extent` is what the value covers in the same buffer, or None if that is not known exactly.
        `is_safe` excuses uses by the op at `position`.
        """
        geometry, budget = self.geometry, MAX_USES_VISITED
        pending = [(value, extent)]
        while pending:
            current, extent = pending.pop()
            if self.skipped and (elsewhere := self._read_in_other_block(current)):
                return elsewhere
            for use in self._uses_from(current, position):
                if use.position == position and is_safe(use):
                    continue
                budget -= 1
                if budget < 0:
                    return use
                passes_on = self._passes_on(use)
                if not use.reads and not passes_on:
                    continue
                touched = geometry.window(extent, use.window) if extent and use.window else None
                if use.reads and not (touched and geometry.misses(touched, hits)):
                    return use
                if passes_on and not (extent and touched and self._drops(use, extent, touched, hits)):
                    assert use.alias is not None
                    pending.append((use.op.results[use.alias.result], extent and self.viewed(use, extent)))
        return None

    def is_ever_read(self, value: Value) -> bool:
        """Whether an op reads the value, or one that its elements live on in."""
        known = self._ever_read
        if self._is_read_itself(value):
            return True
        for group in components([value], lambda each: [] if each in known else self._heirs(each)):
            for each in group:
                if each not in known:
                    known[each] = self._is_read_itself(each) or any(map(known.get, self._heirs(each)))
        return known[value]

    def _is_read_itself(self, value: Value) -> bool:
        return any(use.reads for use in self.facts.uses.get(value, ()))

    def _heirs(self, value: Value) -> list[Value]:
        """The results that the elements of a value live on in, unless it is read anyway."""
        uses = [] if self._is_read_itself(value) else self.facts.uses.get(value, [])
        return [use.op.results[use.alias.result] for use in uses if use.alias and self._passes_on(use)]

    def is_local_to_block(self, value: Value) -> bool:
        """Whether no other block of the enclosing regions defines the value, or may use it."""
        return not any(
            block and liveness and (value.block is not block or liveness.is_live_out(value, block))
            for _, _, block, liveness in self.skipped
        )

    def viewed(self, use: Use, extent: Extent) -> Extent:
        """What the aliasing result covers, if the operand covers `extent`."""
        assert use.alias is not None
        result = use.op.results[use.alias.result]
        if use.alias.relation is Relation.RESHAPE:
            return reshaped(extent, self.geometry.shape(result))
        if use.alias.relation is Relation.SLICE:
            assert use.window is not None
            return self.geometry.window(extent, use.window, result.type.shape)
        return extent

    def _uses_from(self, value: Value, position: int) -> Iterator[Use]:
        """The uses that control can fall through to from `position`, that one included."""
        uses = self.facts.uses.get(value, ())
        if len(uses) > MAX_UNFILTERED:
            if value not in self._reading_uses:
                self._reading_uses[value] = list(filter(self._may_lead_to_read, uses))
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

    def _may_lead_to_read(self, use: Use) -> bool:
        """False for a use that only provides memory, such as a slice that is only filled."""
        if use.reads or not self._passes_on(use):
            return use.reads
        assert use.alias is not None
        later = self.facts.uses.get(use.op.results[use.alias.result], ())
        return any(each.reads or self._passes_on(each) for each in later)

    def _read_in_other_block(self, value: Value) -> Use | None:
        for _, _, block, liveness in self.skipped:
            if block and liveness and liveness.is_live_out(value, block):
                return next(filter(self._may_lead_to_read, reversed(self.facts.uses[value])), None)
        return None

    def _passes_on(self, use: Use) -> bool:
        """Whether elements of the operand may live on in a result: in a view, or around an insertion."""
        if use.alias is None:
            return False
        if use.writes:
            return use.window is not None
        interface = self.facts.site_of[use.op].interface
        return interface is not None and not interface.discards(use.op)

    def _drops(self, use: Use, extent: Extent, touched: Extent, hits: Hits) -> bool:
        """Whether no element within `hits` lives on past a use that has the window `touched`.

        A slice may miss them. An insertion, or one in the unbroken chain after it, may replace them all:

            %f = linalg.fill outs(%tile)                        // %tile is %t[4] [4] [1]
            %a = tensor.insert_slice %x into %t[0] [4] [1]      // passes those elements of %t on,
            %b = tensor.insert_slice %f into %a[4] [4] [1]      // but only to here
        """
        assert use.alias is not None
        if not use.writes:
            return use.alias.relation is Relation.SLICE and self.geometry.misses(touched, hits)
        if use.reads:
            return False
        if self.geometry.covers(touched, hits):
            return True
        if use.op not in self._insert_chains:
            self._index_insert_chain(use, extent)
        indexed, positions = self._insert_chains[use.op]
        return indexed == extent and any(
            positions.get(hit._replace(axes=()), -1) >= use.position for hit in hits
        )

    def _index_insert_chain(self, use: Use, extent: Extent) -> None:
        """Note where each window is last written, by insertions that each are the last one's only use."""
        positions: dict[Extent, int] = {}
        block = use.op.block
        while use.writes and not use.reads and use.alias and use.op.block is block:
            if use.window is None or use.op in self._insert_chains:
                break
            self._insert_chains[use.op] = extent, positions
            positions[self.geometry.window(extent, use.window)._replace(axes=())] = use.position
            following = self.facts.uses.get(use.op.results[use.alias.result], ())
            if len(following) != 1:
                break
            use = following[0]
