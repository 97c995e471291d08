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
    is_allocation,
    is_buffer,
    is_deallocation,
    merged,
    predecessors,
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
        self._predecessors: dict[Region, dict[Block, list[Block]]] = {}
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
        if buffer in known:
            return known[buffer]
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
        return Lifetime(live, escapes, is_hidden, tuple(self._results.get(value, [])[:2]))

    def _direct_range(self, value: Value) -> range:
        """From the value's definition to the last op that names it, or that uses what was captured of it."""
        home = value.block
        return hull([self._definition(value), *[self._use(value, op, home) for op in self._users(value)]])

    def _definition(self, value: Value) -> range:
        """An argument is defined ahead of its block, and a result when its op has ended."""
        spans = self.ranges.spans
        return (
            spans[value.op][-1:]
            if value.op
            else range(spans[value.block].start - 1, spans[value.block].start)
        )

    def _users(self, value: Value) -> list[Operation]:
        return [op for op in value.users if op in self.ranges.spans] + self._implied.get(value, [])

    def _use(self, value: Value, op: Operation, home: Block) -> range:
        """Where the op needs the value, as `seen_from` has it. A loop takes its inits as it starts."""
        seen = self.ranges.seen_from(home, op)
        if (
            not op.kind.flow.is_loop
            or seen != self.ranges.spans[op]
            or value in self.aliases.uses.implied.get(op, ())
        ):
            return seen
        return seen[:1] if all(at in inits(op) for at in op.positions_of(value)) else seen

    def _live_parts(self, value: Value) -> list[range]:
        """Where the value is live: one range for each block of its region that it is live in."""
        home, spans = value.block, self.ranges.spans
        assert home.region is not None
        ends = {home: self._definition(value).stop}
        for op in self._users(value):
            block = op.block
            while block is not None and block.region is not home.region:
                block = block.parent.block
            assert block is not None
            ends[block] = max(ends.get(block, 0), self._use(value, op, block).stop)
        pending = [block for block in ends if block is not home]
        if pending and home.region not in self._predecessors:
            self._predecessors[home.region] = predecessors(reverse_postorder(home.region))
        for block in pending:
            for source in self._predecessors[home.region][block]:
                pending += [] if source in ends else [source]
                ends[source] = spans[source].stop
        start = self._definition(value).stop
        return [range(start if block is home else spans[block].start, end) for block, end in ends.items()]

    def webs(self, buffers: Sequence[Value]) -> dict[Value, Value]:
        """For each buffer, one value that stands for all those which control flow may mix it up with."""
        neighbours: dict[Value, list[Value]] = {}
        for value in summarize_reach(buffers, self.receivers, lambda *_: None):
            for receiver in self.receivers(value):
                neighbours.setdefault(value, []).append(receiver)
                neighbours.setdefault(receiver, []).append(value)
        groups = components(buffers, lambda value: neighbours.get(value, ()))
        return {value: group[0] for group in groups for value in group}

    def outermost_loop(self, op: Operation) -> range:
        """The positions of all that may run again along with the op; its own, if it is in no loop."""
        return self.ranges.seen_from(self.ranges.scope.body, op)

    def holders(self, allocations: Sequence[Operation], limit: int | None) -> list[list[Value]] | None:
        """For each allocation, in order: the values live there that may point to a buffer of any of them.

        None if there are more than `limit` anywhere.
        """
        stop = self.outermost_loop(allocations[-1]).stop  # No value that is defined past it flows back.

        def receivers(value: Value) -> list[Value]:
            return [each for each in self.receivers(value) if self._definition(each).start < stop]

        reached = summarize_reach([op.result for op in allocations], receivers, lambda *_: None)
        waiting = [(part, viewed(value)) for value in reached for part in self._live_parts(value)]
        waiting.sort(key=lambda each: -each[0].start)
        found, active = [], list[tuple[range, Value]]()
        for op in allocations:
            position = self.ranges.spans[op].start
            while waiting and waiting[-1][0].start <= position:
                active.append(waiting.pop())
            active = [each for each in active if position in each[0]]
            found.append(list({value: None for _, value in active}))
            if limit is not None and len(found[-1]) > limit:
                return None
        return found


def _joined(parts: list[Lifetime]) -> Lifetime:
    if len(parts) == 1:
        return parts[0]
    return Lifetime(
        hull([each.live for each in parts]),
        any(each.escapes for each in parts),
        any(each.is_hidden for each in parts),
        merged([each.results for each in parts])[:2],
    )
