"""Finds the allocations whose users may count on more alignment than their elements have.

A caller's buffer promises no more than that, so these must not lie in one.

    %whole = vector.type_cast %tmp : memref<16xf32> to memref<vector<16xf32>>     // is read at 64 bytes
"""

from __future__ import annotations

from collections.abc import Callable

from tenbuf.api import Operation, Run, Value
from tenbuf.api.analysis import AliasAnalysis, has_body, summarize_reach
from tenbuf_memory.arena.packing import own_allocations

ASSUME_ALIGNMENT = frozenset(("memref.assume_alignment", "memref.view", "vector.type_cast"))


def needing_alignment(run: Run, aliases: AliasAnalysis) -> set[Operation]:
    ops = run.module.op.walk()
    assuming = {
        op for op in ops if op.operands and _assumes_alignment(aliases, op) and not run.buffers.allocates(op)
    }
    if not assuming:
        return set()
    allocations = own_allocations(run)
    needs = reaches_user(aliases, [op.result for op in allocations], assuming.__contains__)
    return {op for op in allocations if needs[op.result]}


def reaches_user(
    aliases: AliasAnalysis, buffers: list[Value], is_wanted: Callable[[Operation], bool]
) -> dict[Value, bool]:
    """For each buffer: whether a wanted op, in any function, uses it or a value that it is passed to."""

    def onward(value: Value) -> list[Value]:
        return [each for op, slot in value.uses() for each in aliases.receivers(op, slot)]

    def merge(values: list[Value], later: list[bool]) -> bool:
        return any(later) or any(is_wanted(op) for value in values for op in value.users)

    return summarize_reach(buffers, onward, merge)


def _assumes_alignment(aliases: AliasAnalysis, op: Operation) -> bool:
    """Code that cannot be seen may, since tenbuf's allocations have that of the option `alignment`."""
    is_unseen = calls_outside(aliases, op) or "library_call" in op.attrs or op.kind.is_unknown
    return is_unseen or op.name in ASSUME_ALIGNMENT or "alignment" in op.attrs


def calls_outside(aliases: AliasAnalysis, op: Operation) -> bool:
    """Whether the op may call a function that has no body here."""
    if not (op.kind.is_call or op.kind.is_indirect_call):
        return False
    callees = aliases.calls.callees(op)
    return not (callees and all(map(has_body, callees)))
