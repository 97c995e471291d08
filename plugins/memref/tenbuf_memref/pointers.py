"""Which values may point into which memory, as far as the ops themselves tell."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from tenbuf.api import DestinationStyle, Effect, Operation, Value, ValueFlow

Trace = dict[Value, None]  # an ordered set


def is_pointer(value: Value) -> bool:
    """A tensor counts too: one that an unbufferized op uses still lives in a buffer."""
    return bool(value.type.is_memref or value.type.is_tensor)


class Pointers:
    def __init__(self) -> None:
        self._captured: dict[Operation, list[Value]] = {}
        self._flows = ValueFlow()
        self._idle: set[Operation] = set()

    def captured(self, op: Operation) -> list[Value]:
        """The pointers from outside that the op's regions use."""
        if op not in self._captured:
            used: dict[Value, None] = {}
            is_idle = True
            for region in op.regions:
                for block in region.blocks:
                    inner = block.first
                    while inner is not None:
                        has_pointers = False
                        for value in inner.operands + inner.results:
                            if value.type.is_memref or value.type.is_tensor:
                                used[value], has_pointers = None, True
                        if has_pointers and not (
                            inner.kind.is_view or isinstance(inner.kind, DestinationStyle)
                        ):
                            is_idle = False
                        if inner.regions:
                            used.update(dict.fromkeys(self.captured(inner)))
                            is_idle &= inner in self._idle
                        inner = inner.next
            if is_idle:
                self._idle.add(op)
            self._captured[op] = [value for value in used if value.block.parent is not op]
        return self._captured[op]

    def is_idle(self, op: Operation) -> bool:
        """Whether its regions only view and compute on memory: they allocate, free and pass on none."""
        self.captured(op)
        return op in self._idle

    def used_by(self, op: Operation) -> list[Value]:
        used = [value for value in op.operands if value.type.is_memref or value.type.is_tensor]
        return used + self.captured(op) if op.regions else used

    def feeders(self, value: Value) -> Sequence[Value]:
        """The values that this one may be, or be a view of."""
        op, choices = value.op or value.block.parent, self._flows.incoming(value)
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
