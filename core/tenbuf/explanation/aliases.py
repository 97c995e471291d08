"""Which memrefs of a function may be, or be views of, which others."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from operator import itemgetter, or_

from tenbuf.explanation.schedule import Schedule
from tenbuf.ir.edges import passed_values
from tenbuf.ir.graphs import summarize_reach
from tenbuf.ir.nodes import Operation, Value


def is_memory(value: Value) -> bool:
    """A tensor counts too: one that is left for an unknown op still lives in a buffer."""
    return bool(value.type.is_memref or value.type.is_tensor)


class Aliases:
    """`lenders` gives the operands that the result of an op without regions may point into."""

    def __init__(self, schedule: Schedule, lenders: Callable[[Value], Sequence[Value]]) -> None:
        self.sources: dict[Value, list[Value]] = {}
        self.returns: list[Operation] = []
        for op in schedule.ops:
            if not op.kind.flow:
                for result in filter(is_memory, op.results):
                    self.sources[result] = list(filter(is_memory, lenders(result)))
            elif not op.kind.flow.is_branch:
                self._pass(op.operands, op.body.args)
                self._pass(() if op.kind.flow.is_while_like else op.body.args, op.results)
            for number, successor in enumerate(op.successors):
                self._pass(passed_values(op, number), successor.args)
            if op.kind.is_terminator and not op.successors:
                self._leave(op, schedule.scope)

    def _leave(self, terminator: Operation, scope: Operation) -> None:
        parent, values = terminator.parent, terminator.operands
        assert parent is not None
        if parent is scope:
            self.returns.append(terminator)
        elif parent.kind.flow.is_while_like and terminator.block is parent.body:
            self._pass(values, parent.regions[1].blocks[0].args)
            self._pass(values, parent.results)
        else:
            self._pass(values, parent.body.args if parent.kind.flow.is_loop else parent.results)

    def _pass(self, values: Sequence[Value], receivers: Sequence[Value]) -> None:
        """The two line up at their ends."""
        for value, receiver in zip(reversed(values), reversed(receivers), strict=False):
            if is_memory(value) and is_memory(receiver):
                self.sources.setdefault(receiver, []).append(value)

    def sources_of(self, value: Value) -> Sequence[Value]:
        return self.sources.get(value, ())

    def behind(self, values: Iterable[Value], is_wanted: Callable[[Value], bool]) -> Iterator[Value]:
        """The values, and all that they may point into by way of wanted values."""
        pending = list(dict.fromkeys(values))
        seen = set(pending)
        while pending:
            if is_wanted(current := pending.pop()):
                yield current
                fresh = [source for source in self.sources_of(current) if source not in seen]
                seen.update(fresh)
                pending += dict.fromkeys(fresh)

    def count_pointers(self, values: Sequence[Value], is_wanted: Callable[[Value], bool]) -> dict[Value, int]:
        """For all that is `behind` the values, how many of them may point into it."""
        takers: dict[Value, list[Value]] = {each: [] for each in self.behind(values, is_wanted)}
        for each in takers:
            for source in filter(takers.__contains__, self.sources_of(each)):
                takers[source].append(each)
        numbers = {value: at for at, value in enumerate(values)}

        def merge(group: list[Value], masks: list[int]) -> int:
            masks += [1 << numbers[each] for each in group if each in numbers]
            return reduce(or_, masks)

        masks = summarize_reach(takers, takers.__getitem__, merge)
        return {each: mask.bit_count() for each, mask in masks.items()}

    def latest(self, events: Iterable[tuple[int, Value]]) -> dict[Value, int]:
        """For each value, the step of the last event that may touch its memory."""
        found: dict[Value, int] = {}
        for step, value in sorted(events, key=itemgetter(0), reverse=True):
            found.update(dict.fromkeys(self.behind([value], lambda each: each not in found), step))
        return found
