"""Which ops may change the memory behind a memref during a live range."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator

from tenbuf.analysis.aliases import AliasAnalysis
from tenbuf.analysis.live_ranges import LiveRanges
from tenbuf.analysis.reach import Fate, Role
from tenbuf.ir.effects import Access, Effect
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.symbols import enclosing_scope

Memory = Value | str  # a local allocation, or one of these:
SHARED, ANY = "all that may be reached in some other way", "any at all"


class Clobbers:
    """Files each function's writes and frees by the memory that they may hit."""

    def __init__(self, aliases: AliasAnalysis) -> None:
        self.aliases = aliases
        self._ranges: dict[Operation, LiveRanges] = {}
        self._writes: dict[Operation, dict[Memory, list[int]]] = {}
        self._writing: dict[Operation, bool] = {}

    def ranges_around(self, op: Operation) -> LiveRanges:
        scope = enclosing_scope(op)
        if scope not in self._ranges:
            self._ranges[scope] = LiveRanges(self.aliases, scope)
        return self._ranges[scope]

    def during(self, ranges: LiveRanges, buffer: Value, live: range) -> Iterator[Operation]:
        """The ops at these positions that may write or free the buffer."""
        if ranges.scope not in self._writes:
            writes = self._writes[ranges.scope] = {}
            for position, op in enumerate(ranges.ops):
                hit = {each for target in self.targets(op) for each in self._memories(target)}
                for memory in hit | {SHARED} if self.writes_unnamed(op) else hit:
                    writes.setdefault(memory, []).append(position)
        writes, memories = self._writes[ranges.scope], self._memories(buffer)
        for memory in writes if ANY in memories else [*memories, ANY]:
            positions = writes.get(memory, [])
            for at in range(bisect_left(positions, live.start), bisect_left(positions, live.stop)):
                yield ranges.ops[positions[at]]

    def _memories(self, buffer: Value) -> dict[Memory, None]:
        aliases, origins = self.aliases, self.aliases.few_origins(buffer)
        if origins is None:
            return {ANY: None}
        return {
            each if aliases.is_local(each) and Fate.CAPTURED not in aliases.reach(each).fate else SHARED: None
            for each in origins
        }

    def targets(self, op: Operation) -> list[Value]:
        """The memref operands that the op may write or free."""
        kind = op.kind
        if kind.effect_of(op) in (Effect.NONE, Effect.READ, Effect.STACK):
            return []
        memrefs = [(at, each) for at, each in enumerate(op.operands) if each.type.is_memref]
        if kind.is_call or kind.is_indirect_call:
            if any(each.type.is_tensor for each in op.operands):
                return [each for _, each in memrefs]  # One may show what the callee writes to a tensor.
            fates = [self.aliases.effect_of_use(op, at, Role.POINTER).reach.fate for at, _ in memrefs]
            changed = Fate.WRITTEN | Fate.FREED
            return [each for (_, each), fate in zip(memrefs, fates, strict=True) if fate & changed]
        return [each for at, each in memrefs if kind.access(op, at) & (Access.WRITE | Access.FREE)]

    def writes_unnamed(self, op: Operation) -> bool:
        """Whether the op may write memory that is none of its memref operands."""
        if op.kind.is_call or op.kind.is_indirect_call:
            return self.aliases.calls.may_run(op, self._outlasts_call, self._writing)
        return self.aliases.may_wait(op)

    def _outlasts_call(self, op: Operation) -> bool:
        """Whether the op may write memory that is neither local to its function nor an argument."""
        origins = [each for target in self.targets(op) for each in self.aliases.origins(target)]
        return self.aliases.may_wait(op) or any(
            each.op and not self.aliases.is_local(each) for each in origins
        )
