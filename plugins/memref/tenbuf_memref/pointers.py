"""Which values may point into which memory, as far as the ops themselves tell."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from tenbuf.api import Effect, Flows, Operation, Value

Trace = dict[Value, None]  # an ordered set


def is_pointer(value: Value) -> bool:
    """A tensor counts too: one that an unbufferized op uses still lives in a buffer."""
    return bool(value.type.is_memref or value.type.is_tensor)


class Pointers:
    def __init__(self) -> None:
        self._captured: dict[Operation, list[Value]] = {}
        self._flows = Flows()
        self._has_pointers: dict[Operation, bool] = {}

    def captured(self, op: Operation) -> list[Value]:
        """The pointers from outside that the op's regions use."""
        if op not in self._captured:
            blocks = [block for region in op.regions for block in region.blocks]
            used: dict[Value, None] = {}
            found = False
            for block in blocks:
                inner = block.first
                while inner is not None:
                    for value in inner.operands + inner.results:
                        if value.type.is_memref or value.type.is_tensor:
                            used[value] = None
                    if inner.regions:
                        used.update(dict.fromkeys(self.captured(inner)))
                        found |= self._has_pointers[inner]
                    inner = inner.next
            self._has_pointers[op] = found or bool(used)
            self._captured[op] = [value for value in used if value.block.parent is not op]
        return self._captured[op]

    def are_within(self, op: Operation) -> bool:
        self.captured(op)
        return self._has_pointers[op]

    def used_by(self, op: Operation) -> list[Value]:
        used = [value for value in op.operands if value.type.is_memref or value.type.is_tensor]
        return used + self.captured(op) if op.regions else used

    def feeders(self, value: Value) -> Sequence[Value]:
        """The values that this one may be, or be a view of."""
        op, choices = value.op or value.block.parent, self._flows.choices(value)
        if choices is not None:
            return choices
        if value.op and op.kind.is_view and len(op.results) == 1:
            return op.operands[:1]
        return (
            () if value.op and op.kind.effect_of(op) in (Effect.ALLOCATE, Effect.STACK) else self.used_by(op)
        )

    def trace(self, values: Iterable[Value], stops: Callable[[Value], bool]) -> Trace:
        """All that may flow into `values`, going no further back than those that `stops` picks."""
        seen = dict.fromkeys(values)
        pending = list(seen)
        while pending:
            value = pending.pop()
            if not stops(value):
                new = {feeder: None for feeder in self.feeders(value) if feeder not in seen}
                seen |= new
                pending += new
        return seen
