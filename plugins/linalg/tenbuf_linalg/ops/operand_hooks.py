"""What a structured op does with each operand: the inputs come first, and each output gives a result.

Steps ask these hooks dozens of times for each op, so they are plain functions, which can be compiled.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Final, final

from tenbuf.api import Alias, Effect, Operation, Rewriter
from tenbuf_linalg.ops.loop_nests import CACHE_SIZE, footprints

_alias: Final = lru_cache(1024)(Alias)


@final
class _Derived:
    """What follows from an op's types and attributes."""

    def __init__(self, op: Operation) -> None:
        kind: Any = op.kind
        self.attrs, self.segments, self.has_body = op.attrs.copy(), op.segments, bool(op.regions)
        self.types = [value.type for value in op.operands]
        footprints_ = footprints(kind.nest(op), op.operand_types())
        self.is_whole = [each.is_whole for each in footprints_]
        self.orders = [each.order for each in footprints_]
        used = () if op.regions else kind.implied_body(op).used
        self.is_used = [index in used for index in range(len(op.operands))]

    def describes(self, op: Operation) -> bool:
        """Whether it holds for another op of the same kind. That is quicker to tell than a fingerprint."""
        if len(op.operands) != len(self.types) or bool(op.regions) != self.has_body:
            return False
        for index, value in enumerate(op.operands):
            if value.type is not self.types[index]:
                return False
        return op.segments == self.segments and op.attrs == self.attrs


_known: Final[dict[object, _Derived]] = {}  # by fingerprint
_latest: Final[dict[object, _Derived]] = {}  # by kind, since an op is asked several things in a row


def _derived(op: Operation) -> _Derived:
    found = _latest.get(op.kind)
    if found is not None and found.describes(op):
        return found
    key = op.fingerprint()
    if (found := _known.get(key)) is None:
        if len(_known) > CACHE_SIZE:
            _known.clear()
            _latest.clear()
        found = _known[key] = _Derived(op)
    _latest[op.kind] = found
    return found


def input_count(op: Operation) -> int:
    if op.segments:
        return op.segments[0]
    return len(op.operands) // 2 if op.name == "linalg.reduce" else len(op.operands) - 1


def reads(op: Operation, index: int) -> bool:
    """Whether the body uses the operand's scalar, or the op keeps some elements of an output."""
    if op.body.args[index].users if op.regions else _derived(op).is_used[index]:
        return True
    return writes(op, index) and not _derived(op).is_whole[index]


def writes(op: Operation, index: int) -> bool:
    return index >= input_count(op)


def aliasing(op: Operation, index: int) -> Alias | None:
    return _alias(index - input_count(op)) if writes(op, index) else None


def elementwise(op: Operation, index: int, destination: int) -> bool:
    if index != destination and writes(op, index):
        return False  # Two results cannot live in one buffer.
    orders = _derived(op).orders
    return orders[index] is not None and orders[index] == orders[destination]


def bufferize(op: Operation, rewriter: Rewriter) -> None:
    rewriter.drop_results(op, op.operands[input_count(op) :])


def effect_of(op: Operation) -> Effect:
    if not op.results:
        for index in range(len(op.operands) - 1, -1, -1):
            if op.operands[index].type.is_memref:
                return Effect.ANY if writes(op, index) else Effect.READ
    return Effect.NONE
