"""What a structured op does with each operand: the inputs come first, and each output gives a result.

Steps ask these hooks dozens of times for each op, so they are plain functions, which can be compiled.
"""

from __future__ import annotations

from collections.abc import Container
from functools import lru_cache
from typing import Any, Final

from tenbuf.api import Alias, Effect, Operation
from tenbuf_linalg.ops.loop_nests import CACHE_SIZE, Footprint, footprints

_alias: Final = lru_cache(1024)(Alias)


class _Derived:
    """What follows from an op's types and attributes."""

    def __init__(self, op: Operation) -> None:
        kind: Any = op.kind
        self.footprints: tuple[Footprint, ...] = footprints(kind.nest(op), op.operand_types())
        self.used: Container[int] = () if op.regions else kind.implied_body(op).used


_known: Final[dict[object, _Derived]] = {}  # by fingerprint


def _derived(op: Operation) -> _Derived:
    key = op.fingerprint()
    if (found := _known.get(key)) is None:
        if len(_known) > CACHE_SIZE:
            _known.clear()
        found = _known[key] = _Derived(op)
    return found


def input_count(op: Operation) -> int:
    if op.segments:
        return op.segments[0]
    return len(op.operands) // 2 if op.name == "linalg.reduce" else len(op.operands) - 1


def reads(op: Operation, index: int) -> bool:
    """Whether the body uses the operand's scalar, or the op keeps some elements of an output."""
    if op.body.args[index].users if op.regions else index in _derived(op).used:
        return True
    return writes(op, index) and not _derived(op).footprints[index].is_whole


def writes(op: Operation, index: int) -> bool:
    return index >= input_count(op)


def aliasing(op: Operation, index: int) -> Alias | None:
    return _alias(index - input_count(op)) if writes(op, index) else None


def elementwise(op: Operation, index: int, destination: int) -> bool:
    if index != destination and writes(op, index):
        return False  # Two results cannot live in one buffer.
    found = _derived(op).footprints
    return found[index].order is not None and found[index].order == found[destination].order


def effect_of(op: Operation) -> Effect:
    if not op.results:
        for index in range(len(op.operands) - 1, -1, -1):
            if op.operands[index].type.is_memref:
                return Effect.ANY if writes(op, index) else Effect.READ
    return Effect.NONE
