"""Tells which of the program's memrefs cannot overlap.

func.func @f(%a: memref<4xf32>, %out: memref<4xf32>) {
  %t = bufferization.to_tensor %a restrict      // %a does not overlap %out,
  ...
func.call @f(%m, %m)                            // unless a call like this may run
"""

from __future__ import annotations

from collections.abc import Sequence

from tenbuf.api import Block, Effect, Operation, Run, Value
from tenbuf.api.analysis import AliasAnalysis, call_arguments

MAX_CALLERS = 8  # one above another, through which arguments are followed


class Restricted(dict[Value, set[Block]]):
    """Dialect state: the memrefs that are marked `restrict`, each with the blocks that say so."""


def note_restricted(run: Run, ops: Sequence[Operation]) -> None:
    for op in ops:
        if "restrict" in op.attrs and op.block is not None:
            run.state(Restricted).setdefault(op.operands[-1], set()).add(op.block)


def is_argument(value: Value) -> bool:
    owner = value.block.parent
    return value.op is None and owner.kind.is_function and value.block is owner.body


def is_new_memory(value: Value) -> bool:
    return value.op is not None and value.op.kind.effect_of(value.op) in (Effect.ALLOCATE, Effect.STACK)


class Overlap:
    """Each question is answered True only when that is proven, or promised."""

    def __init__(self, run: Run, aliases: AliasAnalysis) -> None:
        self.aliases, self.restricted = aliases, run.state(Restricted)
        self._arguments: dict[tuple[Value, Value], bool] = {}

    def are_apart(self, first: Value, second: Value, at: Operation) -> bool:
        """Whether two memrefs of one function share no element when the op `at` runs."""
        return self._are_apart(
            first, second, self._is_restrict(first, at) or self._is_restrict(second, at), 0
        )

    def is_constant(self, origin: Value) -> bool:
        """Whether it is a constant global, which nothing that is written can overlap."""
        op = origin.op
        if op is None or op.name != "memref.get_global":
            return False
        definition = self.aliases.calls.symbols.lookup(op, op.attrs["name"].root)
        return definition is not None and "constant" in definition.attrs

    def _is_restrict(self, memref: Value, at: Operation) -> bool:
        """Whether it is a `restrict` memref, or a view of one. A promise holds in its own block only."""
        while not any(at.ancestor_in(block) for block in self.restricted.get(memref, ())):
            if memref.op is None or not memref.op.kind.is_view:
                return False
            memref = memref.op.operands[0]
        return True

    def _are_apart(self, first: Value, second: Value, is_restrict: bool, depth: int) -> bool:
        origins = self.aliases.origins
        return all(
            self._are_origins_apart(one, other, is_restrict, depth)
            for one in origins(first)
            for other in origins(second)
        )

    def _are_origins_apart(self, first: Value, second: Value, is_restrict: bool, depth: int) -> bool:
        if first is second:
            return False
        if is_argument(first) and is_argument(second):
            return is_restrict and self._is_passed_apart(first, second, depth)
        pair = first, second
        if any(map(self.is_constant, pair)):
            return not all(map(self.is_constant, pair))
        return any(map(is_new_memory, pair)) and all(
            is_new_memory(each) or is_argument(each) for each in pair
        )

    def _is_passed_apart(self, first: Value, second: Value, depth: int) -> bool:
        """Whether no call in the module may pass overlapping memrefs for two arguments."""
        if (first, second) not in self._arguments:
            self._arguments[first, second] = False  # for a recursive call
            calls = map(call_arguments, self.aliases.calls.calls_of(first.block.parent))
            self._arguments[first, second] = depth < MAX_CALLERS and all(
                self._are_apart(passed[first.index], passed[second.index], True, depth + 1)
                for passed in calls
            )
        return self._arguments[first, second]
