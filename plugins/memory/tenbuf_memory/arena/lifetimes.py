"""When each allocation of a function is in use, and how many of its buffers can be in use at once.

scf.for ... iter_args(%old = %init) {
  %new = memref.alloc()         // %old is live here, and may be the previous iteration's %new,
  ...                           // so two slots take turns
  scf.yield %new
}
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tenbuf.api import Block, Operation, Region, Value, exits, inits
from tenbuf.api.analysis import (
    Captures,
    Fate,
    components,
    hull,
    immediate_dominators,
    is_allocation,
    is_buffer,
    is_deallocation,
    merged,
    reverse_postorder,
    summarize_reach,
    viewed,
)


class Lifetime(NamedTuple):
    """Of a buffer, by way of all values that may point into it."""

    live: range  # positions, as `LiveRanges` numbers them
    escapes: bool  # it may be used after the function has returned
    is_hidden: bool  # a task, a raw pointer or a container uses it after its block has ended
    results: tuple[Value, ...]  # the result buffers that it may be copied into; at most two are listed


class Lifetimes:
    """For one function. `result_copies` are the ops that fill its result buffers as it returns."""

    def __init__(
        self, captures: Captures, function: Operation, result_copies: Sequence[Operation] = ()
    ) -> None:
        self.captures, self.aliases = captures, captures.aliases
        self.ranges = captures.live_ranges(function)
        self._receivers: dict[Value, list[Value]] = {}  # the values that each may become, or be viewed as
        self._implied: dict[Value, list[Operation]] = {}
        self._escaping = {value for op in exits(function) for value in op.operands}
        self._hidden: set[Value] = set()
        self._results: dict[Value, list[Value]] = {}
        self._dominators: dict[Region, dict[Block, Block]] = {}
        self._known: dict[Value, Lifetime] = {}
        for op in result_copies:
            self._results.setdefault(op.operands[0], []).append(op.operands[1])
        for op in self.ranges.ops:
            self._note(op)
        for block in function.regions[0].blocks[1:]:
            self._note_sources(block.args)

    def _note(self, op: Operation) -> None:
        self._note_sources(op.results)
        for region in op.regions:
            for block in region.blocks:
                self._note_sources(block.args)
        for value in self.aliases.uses.implied.get(op, ()):
            self._implied.setdefault(value, []).append(op)
        frees_by_name = is_deallocation(op) and (maker := op.operands[0].op) and is_allocation(maker)
        if not frees_by_name:
            self._escaping.update(self.captures.escaping.get(op, ()))
        if op.kind.is_terminator and op.parent is not self.ranges.scope and not op.successors:
            assert op.parent is not None
            for value in () if op.parent.kind.flow else filter(is_buffer, op.operands):  # as from a task
                (self._escaping if self.aliases.reach(value).escapes else self._hidden).add(value)

    def _note_sources(self, values: Iterable[Value]) -> None:
        for value in filter(is_buffer, values):
            for source in self.aliases.sources(value):
                self._receivers.setdefault(source, []).append(value)

    def receivers(self, value: Value) -> Sequence[Value]:
        return self._receivers.get(value, ())

    def of(self, buffer: Value) -> Lifetime:
        known = self._known
        for group in components([buffer], lambda each: () if each in known else self.receivers(each)):
            if group[0] not in known:
                later = [known[each] for value in group for each in self.receivers(value) if each in known]
                known.update(dict.fromkeys(group, _joined([*map(self._own, group), *later])))
        return known[buffer]

    def _own(self, value: Value) -> Lifetime:
        live, escapes = self._direct_range(value), value in self._escaping
        is_hidden = value in self._hidden or value in self.captures.long_lived
        if is_hidden or escapes:
            live = hull([live, self.ranges.of(value)])
            reach = self.aliases.reach(value)
            is_used_later = bool(reach.fate & (Fate.IN_FLIGHT | Fate.UNKNOWN_USE))
            is_hidden = is_hidden or Fate.CAPTURED in reach.fate
            if is_used_later or (escapes and is_hidden):
                live = range(live.start, len(self.ranges.ops) + 1)
        return Lifetime(live, escapes, is_hidden, tuple(self._results.get(value, ())))

    def _direct_range(self, value: Value) -> range:
        """From the value's definition to the last op that names it, or that uses what was captured of it."""
        ranges, home = self.ranges, value.block
        if value.op is None:
            start = ranges.spans[home].start - 1
        else:  # A loop or a branch gives its results when it ends.
            start = ranges.spans[value.op][-1 if value.op.kind.flow else 0]
        parts = [
            range(start, start + 1),
            *[ranges.seen_from(home, op) for op in self._implied.get(value, ())],
        ]
        for op in filter(ranges.spans.__contains__, value.users):
            seen = ranges.seen_from(home, op)
            is_handed_on = op.kind.flow.is_loop and all(at in inits(op) for at in op.positions_of(value))
            parts.append(seen[:1] if is_handed_on and seen == ranges.spans[op] else seen)
        return hull(parts)

    def webs(self, buffers: Sequence[Value]) -> dict[Value, Value]:
        """For each buffer, one value that stands for all those which control flow may mix it up with."""
        neighbours: dict[Value, list[Value]] = {}
        for value in summarize_reach(buffers, self.receivers, lambda *_: None):
            for receiver in self.receivers(value):
                neighbours.setdefault(value, []).append(receiver)
                neighbours.setdefault(receiver, []).append(value)
        groups = components(buffers, lambda value: neighbours.get(value, ()))
        return {value: group[0] for group in groups for value in group}

    def holders(self, allocations: Sequence[Operation], limit: int | None) -> list[list[Value]] | None:
        """For each allocation, in order: the values live there that may point to a buffer of any of them.

        None if there are more than `limit` anywhere.
        """
        held: dict[Value, range] = {}
        buffers = [op.result for op in allocations]
        reached = summarize_reach(buffers, self.receivers, lambda *_: None)
        for value in reached:
            base, live = viewed(value), self._direct_range(value)
            held[base] = hull([held.get(base, live), live])
        waiting = sorted(held, key=lambda value: -held[value].start)
        found, active = [], list[Value]()
        for op in allocations:
            position = self.ranges.spans[op].start
            while waiting and held[waiting[-1]].start <= position:
                active.append(waiting.pop())
            active = [value for value in active if held[value].stop > position]
            found.append([value for value in active if self._dominates(value, op)])
            if limit is not None and len(found[-1]) > limit:
                return None
        return found

    def _dominates(self, value: Value, op: Operation) -> bool:
        home, spans = value.block, self.ranges.spans
        while op.block is not None and op.block.region is not home.region:
            op = op.block.parent
        block, region = op.block, home.region
        if block is None or region is None:
            return False
        if block is home:
            return value.op is None or spans[value.op].stop <= spans[op].start
        if region not in self._dominators:
            self._dominators[region] = immediate_dominators(reverse_postorder(region))
        while block is not home and block is not region.blocks[0]:
            block = self._dominators[region][block]
        return block is home


def _joined(parts: list[Lifetime]) -> Lifetime:
    return Lifetime(
        hull([each.live for each in parts]),
        any(each.escapes for each in parts),
        any(each.is_hidden for each in parts),
        merged([each.results for each in parts])[:2],
    )
