"""Finds the allocations whose users may count on more alignment than their elements have.

A caller's buffer promises no more than that, so these must not lie in one.

    %whole = vector.type_cast %tmp : memref<16xf32> to memref<vector<16xf32>>     // is read at 64 bytes
"""

from __future__ import annotations

from tenbuf.api import Operation, Run, Value
from tenbuf.api.analysis import AliasAnalysis, has_body, summarize_reach
from tenbuf_memory.arena.packing import own_allocations

ASSUME_ALIGNMENT = frozenset(("memref.assume_alignment", "memref.view", "vector.type_cast"))


def needing_alignment(run: Run, aliases: AliasAnalysis) -> set[Operation]:
    def merge(values: list[Value], later: list[bool]) -> bool:
        return any(later) or any(_assumes_alignment(aliases, op) for value in values for op in value.users)

    allocations = own_allocations(run)
    needs = summarize_reach([op.result for op in allocations], lambda each: onward(aliases, each), merge)
    return {op for op in allocations if needs[op.result]}


def onward(aliases: AliasAnalysis, value: Value) -> list[Value]:
    """The values, in any function, that this one is passed to or viewed as."""
    return [each for op, slot in value.uses() for each in aliases.receivers(op, slot)]


def _assumes_alignment(aliases: AliasAnalysis, op: Operation) -> bool:
    """Code that cannot be seen may, since tenbuf's allocations have that of the option `alignment`."""
    is_unseen = calls_outside(aliases, op) or "library_call" in op.attrs or op.kind.is_unknown
    return is_unseen or op.name in ASSUME_ALIGNMENT or "alignment" in op.attrs


def calls_outside(aliases: AliasAnalysis, op: Operation) -> bool:
    """Whether the op may call a function that has no body here."""
    callees = aliases.calls.callees(op)
    return (op.kind.is_call or op.kind.is_indirect_call) and not (callees and all(map(has_body, callees)))
