"""Follows allocations to their last use, where that is within their own function."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from tenbuf.api import Block, Operation, enclosing_scope
from tenbuf.api.analysis import AliasAnalysis, Fate, LiveRanges, Role, hull, is_deallocation


class LocalAllocation(NamedTuple):
    """A `memref.alloc` whose memory is done with when its function returns."""

    op: Operation
    frees: list[Operation]
    is_freed_by_name: bool  # each free, if there is any, is a plain one of the buffer itself
    live: range  # its positions in `ranges`, apart from the frees
    ranges: LiveRanges

    def leaves(self, block: Block) -> bool:
        """Whether it may be in use after one run of a block around it."""
        span = self.ranges.spans[block]
        return self.live.start < span.start or self.live.stop >= span.stop

    @property
    def last_user(self) -> Operation | None:
        """In its own block, apart from the frees."""
        return self.ranges.op_at(self.live.stop - 1, self.op.result.block)

    @property
    def is_temporary(self) -> bool:
        """Whether it is done with when its block ends, and is freed there or nowhere."""
        is_confined = self.is_freed_by_name and not self.leaves(self.op.result.block)
        return is_confined and [op.block for op in self.frees] in ([], [self.op.block])


def local_allocations(aliases: AliasAnalysis, allocations: Iterable[Operation]) -> list[LocalAllocation]:
    """Those of the allocations that can be followed to their end, as they are before any moves."""
    ranges, found = dict[Operation, LiveRanges](), []
    for op in allocations:
        reach, scope = aliases.reach(op.result), enclosing_scope(op)
        if not reach.escapes and not reach.fate & (Fate.IN_FLIGHT | Fate.UNKNOWN_USE):
            if scope not in ranges:
                ranges[scope] = LiveRanges(aliases, scope)
            found += [_follow(op, ranges[scope])] if op in ranges[scope].spans else []
    return found


def _follow(op: Operation, ranges: LiveRanges) -> LocalAllocation:
    buffer, aliases = op.result, ranges.aliases
    frees = list(filter(is_deallocation, buffer.users))
    effect = aliases.effect_of_uses([use for use in buffer.uses() if use[0] not in frees], Role.POINTER)
    live = hull([ranges.between(buffer, effect.ends), *[ranges.of(*node) for node in effect.onward]])
    return LocalAllocation(op, frees, Fate.FREED not in aliases.reach_beyond(effect).fate, live, ranges)
