"""Which memrefs of a function may be, or be views of, which others."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter

from tenbuf.explanation.schedule import Schedule
from tenbuf.ir.behaviour import Flow
from tenbuf.ir.edges import passed_values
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
            if op.kind.flow is None:
                for result in filter(is_memory, op.results):
                    self.sources[result] = list(filter(is_memory, lenders(result)))
            elif op.kind.flow is not Flow.BRANCH:
                self._pass(op.operands, op.body.args)
                self._pass(() if op.kind.flow is Flow.WHILE else op.body.args, op.results)
            for number, successor in enumerate(op.successors):
                self._pass(passed_values(op, number), successor.args)
            if op.kind.is_terminator and not op.successors:
                self._leave(op, schedule.scope)

    def _leave(self, terminator: Operation, scope: Operation) -> None:
        parent, values = terminator.parent, terminator.operands
        assert parent is not None
        if parent is scope:
            self.returns.append(terminator)
        elif parent.kind.flow is Flow.WHILE and terminator.block is parent.body:
            self._pass(values, parent.regions[1].blocks[0].args)
            self._pass(values, parent.results)
        else:
            self._pass(
                values, parent.body.args if parent.kind.flow in (Flow.LOOP, Flow.WHILE) else parent.results
            )

    def _pass(self, values: Sequence[Value], receivers: Sequence[Value]) -> None:
        """The two line up at their ends."""
        for value, receiver in zip(reversed(values), reversed(receivers), strict=False):
            if is_memory(value) and is_memory(receiver):
                self.sources.setdefault(receiver, []).append(value)

    def behind(self, value: Value, is_wanted: Callable[[Value], bool] = lambda _: True) -> Iterator[Value]:
        """The value, and all that it may point into by way of wanted values."""
        seen, pending = {value}, [value]
        while pending:
            if is_wanted(current := pending.pop()):
                yield current
                fresh = [source for source in self.sources.get(current, ()) if source not in seen]
                seen.update(fresh)
                pending += dict.fromkeys(fresh)

    def latest(self, events: Iterable[tuple[int, Value]]) -> dict[Value, int]:
        """For each value, the step of the last event that may touch its memory."""
        found: dict[Value, int] = {}
        for step, value in sorted(events, key=itemgetter(0), reverse=True):
            found.update(dict.fromkeys(self.behind(value, lambda each: each not in found), step))
        return found
