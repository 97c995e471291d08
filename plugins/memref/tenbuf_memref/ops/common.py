"""What several ops of this plugin share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    I64,
    IntegerProperty,
    Machine,
    Operation,
    Value,
    VectorType,
    as_strided,
    conforms,
    fit_layout,
    memory,
)

CONVERSION_FORMAT = "$source attr-dict `:` type($source) `to` type($result)"


class AlignmentProperty(IntegerProperty):
    def __init__(self) -> None:
        super().__init__(optional=True)

    def accepts(self, attribute: Any) -> bool:
        is_i64 = super().accepts(attribute) and attribute.type is I64
        return is_i64 and attribute.value > 0 and attribute.value.bit_count() == 1


def check_same_contents(op: Operation, first: Any, second: Any) -> None:
    """Verify that the types have one element type, and shapes that may be equal."""
    op.require(first.element is second.element, "must keep the element type")
    if not first.shape_agrees(second):
        raise op.error(f"needs matching shapes, but has '{first}' and '{second}'")


def dynamic_size(op: Operation, group: str, axis: int) -> Value:
    """The operand of `group` that gives this dynamic axis of the result."""
    earlier: int = op.result.type.shape[:axis].count(None)
    return op.group(group)[earlier]


def uncast(value: Value) -> Value:
    """The buffer behind any casts that only forget something about it."""
    while value.op is not None and value.op.name == "memref.cast":
        source, target = value.op.operands[0].type, value.type
        adds_sizes = target.ranked and any(
            a is None and b is not None for a, b in zip(source.shape, target.shape, strict=False)
        )
        if not source.ranked or adds_sizes or not conforms(source, target):
            break
        value = value.op.operands[0]
    return value


def fold_cast_operand(op: Operation, index: int) -> Sequence[Value] | None:
    source = uncast(op.operands[index])
    if source is op.operands[index]:
        return None
    op.set_operand(index, source)
    return op.results


def new_memory(op: Operation, shape: Sequence[Any], machine: Machine, kind: str = "heap") -> Any:
    """An interpreter's buffer of the op's result type."""
    if any(size < 0 for size in shape):
        raise memory.Fault("asks for a negative size")
    type_ = as_strided(op.result.type, shape)
    flat, offset, strides = shape, 0, None
    if type_.layout is not None and type_.strides_and_offset() is not None:
        count, offset, strides = fit_layout(type_, list(map(int, shape)))
        flat = [count]
    lanes: Any = type_.element.shape if isinstance(type_.element, VectorType) else ()
    allocation = machine.heap.allocate([*flat, *lanes], type_.element, op.location, kind).allocation
    return memory.MemRef(allocation, memory.element_dtype(type_.element), shape, strides, offset)
