"""What a structured op does with each operand: the inputs come first, and each output gives a result.

Steps ask these hooks dozens of times for each op, so they are plain functions, which can be compiled.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Final

from tenbuf.api import Alias, Effect, Operation

_alias: Final = lru_cache(1024)(Alias)


def input_count(op: Operation) -> int:
    if op.segments:
        return op.segments[0]
    return len(op.operands) // 2 if op.name == "linalg.reduce" else len(op.operands) - 1


def reads(op: Operation, index: int) -> bool:
    """Whether the body uses the operand's scalar, or the op keeps some elements of an output."""
    kind: Any = op.kind
    if op.body.args[index].users if op.regions else index in kind.implied_body(op).used:
        return True
    return writes(op, index) and not kind.footprints(op)[index].is_whole


def writes(op: Operation, index: int) -> bool:
    return index >= input_count(op)


def aliasing(op: Operation, index: int) -> Alias | None:
    return _alias(index - input_count(op)) if writes(op, index) else None


def elementwise(op: Operation, index: int, destination: int) -> bool:
    if index != destination and writes(op, index):
        return False  # Two results cannot live in one buffer.
    kind: Any = op.kind
    found = kind.footprints(op)
    return found[index].order is not None and found[index].order == found[destination].order


def effect_of(op: Operation) -> Effect:
    if not op.results:
        for index in range(len(op.operands) - 1, -1, -1):
            if op.operands[index].type.is_memref:
                return Effect.ANY if writes(op, index) else Effect.READ
    return Effect.NONE
