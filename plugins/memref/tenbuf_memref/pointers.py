"""Which values may point into which memory, as far as the ops themselves tell."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from tenbuf.api import Block, Effect, Flow, Operation, Value, predecessors

Trace = dict[Value, None]  # an ordered set


def is_pointer(value: Value) -> bool:
    """A tensor counts too: one that an unbufferized op uses still lives in a buffer."""
    return bool(value.type.is_memref or value.type.is_tensor)


def exits(op: Operation) -> list[Operation]:
    """The terminators that leave the op's regions."""
    return [
        block.last for region in op.regions for block in region.blocks if block.last and not block.successors
    ]


class Pointers:
    def __init__(self) -> None:
        self._captured: dict[Operation, list[Value]] = {}
        self._predecessors: dict[Block, list[Block]] = {}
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
        op = value.op or value.block.parent
        flow = op.kind.flow
        if value.op is None and value.block.region and value.block is not value.block.region.blocks[0]:
            return list(self._passed_to(value))
        if op.kind.is_view and value.op:
            return op.operands[:1]
        if flow is None or flow is Flow.PARALLEL:
            return (
                ()
                if value.op and op.kind.effect_of(op) in (Effect.ALLOCATE, Effect.STACK)
                else self.used_by(op)
            )
        if flow is Flow.BRANCH:
            return [terminator.operands[value.index] for terminator in exits(op)]
        if flow is Flow.WHILE and value.argument_of is not op.body:
            return [op.body.terminator.operands[value.index + 1]]
        slot = value.index - len(op.results if value.op else op.body.args)
        return [op.operands[slot], op.regions[-1].blocks[0].terminator.operands[slot]]

    def _passed_to(self, argument: Value) -> Iterator[Value]:
        block = argument.block
        if block not in self._predecessors:
            assert block.region is not None
            self._predecessors.update(predecessors(block.region.blocks))
        for branch in (source.terminator for source in self._predecessors[block]):
            for number, successor in enumerate(branch.successors):
                if successor is block:
                    passed = branch.kind.successor_operands(branch, number)
                    yield from (branch.operands[at] for at in passed[argument.index : argument.index + 1])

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
