"""What the ops that read or write their `base` operand have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    Access,
    Bufferizable,
    DestinationStyle,
    Effect,
    Hazard,
    MemRefType,
    OpDef,
    Operation,
    Rewriter,
    Value,
)
from tenbuf_vector.ops.common import is_in_mask


def check_indices(op: Operation, group: str = "indices") -> None:
    base = op.operand("base").type
    op.require(base.ranked, "needs a ranked base")
    if len(op.span(group)) != base.rank:
        raise op.error(f"needs {base.rank} indices for '{base}'")


def has_unit_stride(buffer: MemRefType) -> bool:
    layout = buffer.strides_and_offset()
    return layout is not None and layout[0][-1:] in ((), (1,))


class Reader(OpDef, Bufferizable):
    """On a tensor, its buffer form is the same op."""

    def effect_of(self, op: Operation) -> Effect:
        return Effect.READ if op.operands[0].type.is_memref or is_in_mask(op) else Effect.NONE

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        # A mask holds one op, so a copy made for that op goes before the mask.
        if op.block is not None and is_in_mask(op):
            for earlier in op.block.ops()[:-2]:
                earlier.move_before(op.block.parent)


class Writer(OpDef, DestinationStyle):
    destinations = "base"
    hazard = Hazard.TRAP

    def effect_of(self, op: Operation) -> Effect:
        if not op.results:
            return Effect.ANY
        return Effect.READ if is_in_mask(op) else Effect.NONE

    def access(self, op: Operation, index: int) -> Access:
        return Access.WRITE

    def verify(self, op: Operation) -> None:
        base = op.operand("base").type
        wanted = [base] if base.is_tensor else []
        op.require([value.type for value in op.results] == wanted, "gives its base's type only for a tensor")

    def dimension(self, op: Operation, result: int, axis: int) -> tuple[Value, int]:
        return op.operand("base"), axis

    def outcome(self, op: Operation, array: Any) -> Sequence[Any]:
        return [array] if op.results else ()
