"""Holds quantized tensors in their storage type, since no memref can have quantized elements.

    %q = quant.qcast %x : tensor<4xf32> to tensor<4x!q>     // a linalg.generic that gives tensor<4xi8>
    %s = tensor.extract_slice %q[0] [2] [1]                 // on i8
    %y = quant.dcast %s : tensor<2x!q> to tensor<2xf32>     // a linalg.generic that reads tensor<2xi8>

A tensor that reaches a signature or an unknown op keeps its type, which others rely on.
"""

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    INDEX,
    UNCHANGED,
    AffineMap,
    Attribute,
    Builder,
    Operation,
    Run,
    Type,
    Value,
)
from tenbuf.api.analysis import components
from tenbuf_linalg import build as linalg
from tenbuf_quant.ops.casts import Cast, ScalingCast, StorageCast, tables_of
from tenbuf_quant.ops.types import Uniform
from tenbuf_tensor import build as tensor

# These only move elements. Those of the second kind also take or give single ones.
MOVES = {
    *("arith.select", "bufferization.alloc_tensor", "linalg.broadcast", "linalg.transpose", "tensor.cast"),
    *("tensor.collapse_shape", "tensor.concat", "tensor.dim", "tensor.empty", "tensor.expand_shape"),
    *(
        "tensor.extract_slice",
        "tensor.insert_slice",
        "tensor.parallel_insert_slice",
        "tensor.rank",
        "tensor.reshape",
    ),
}
SCALAR_MOVES = {
    *("linalg.generic", "linalg.map", "tensor.extract", "tensor.from_elements", "tensor.generate"),
    *("tensor.insert", "tensor.pad", "tensor.splat"),
}


def lower_quantized_tensors(run: Run) -> object:
    casts = run.ops(lambda kind: isinstance(kind, Cast))
    if not casts:
        return UNCHANGED
    touched = {op: values for op in run.module.op.walk() if (values := _quantized_tensors(op))}

    def neighbours(op: Operation) -> list[Operation]:
        owners = [value.op or value.block.parent for value in touched[op]]
        around = [op.parent] if op.kind.is_terminator else [each for each in _terminators(op) if op.kind.flow]
        users = [user for value in touched[op] for user in value.users]
        return [each for each in (*owners, *around, *users) if each in touched and each]

    for group in components(touched, neighbours):
        if all(run.selects(op) and _can_lower(op, touched[op]) for op in group):
            _lower(run.builder(), {op: touched[op] for op in group})
    return None


def _terminators(op: Operation) -> list[Operation]:
    return [block.terminator for region in op.regions for block in region.blocks if block.last]


def _arguments(op: Operation) -> list[Value]:
    return [value for region in op.regions for block in region.blocks for value in block.args]


def _quantized_tensors(op: Operation) -> list[Value]:
    values = op.operands + op.results + _arguments(op)
    return [value for value in values if value.type.is_tensor and isinstance(value.type.element, Uniform)]


def _can_lower(op: Operation, tensors: list[Value]) -> bool:
    if isinstance(op.kind, Cast):
        return isinstance(op.kind, StorageCast) or op.result.type.ranked
    if op.name in SCALAR_MOVES:
        return all(value.type.element.axes is None for value in tensors)
    is_yield = op.kind.is_terminator and op.parent is not None and op.parent.kind.flow
    return bool(op.name in MOVES or op.kind.flow or is_yield)


def _lower(builder: Builder, group: dict[Operation, list[Value]]) -> None:
    elements = {op: tensors[0].type.element for op, tensors in group.items()}
    for value in {value: None for tensors in group.values() for value in tensors}:
        value.type = value.type.with_element(value.type.element.storage)
    for op, element in elements.items():
        if isinstance(op.kind, ScalingCast):
            op.replace([_scaled(builder.before(op), op.kind, op, element)])
        elif isinstance(op.kind, StorageCast):
            op.replace(op.operands.copy())
        elif op.name in SCALAR_MOVES:
            _cast_scalars(builder, op)


def _cast_scalars(builder: Builder, op: Operation) -> None:
    """Have the op take and give stored integers, with an `scast` wherever others see a quantized scalar."""
    for user in [op, *_terminators(op)]:
        for slot, value in enumerate(user.operands):
            if isinstance(value.type, Uniform):
                user.set_operand(
                    slot, builder.before(user).value(StorageCast.name, value, type=value.type.storage)
                )
    for value in op.results + _arguments(op):
        if isinstance(type_ := value.type, Uniform):
            uses, value.type = value.uses(), type_.storage
            place = builder.after(op) if value.op else builder.at_start(value.block)
            quantized = place.value(StorageCast.name, value, type=type_)
            for user, slot in uses:
                user.set_operand(slot, quantized)


def _scaled(builder: Builder, kind: ScalingCast, op: Operation, type_: Uniform) -> Value:
    """A `linalg.generic` that applies the cast's formula to each element."""
    source, tables = op.operands[0], tables_of(type_)
    constants = [each and builder.constant(each.splat_value() or each) for each in tables]

    def body(inner: Builder, arguments: Sequence[Value]) -> list[Value]:
        def apply(name: str, result: Type, *operands: Any) -> Value:
            values = [inner.constant(each) if isinstance(each, Attribute) else each for each in operands]
            return inner.value(name, *values, type=result)

        entry = inner.index(0)
        for axis, size, stride in type_.blocks():
            block = apply("arith.divui", INDEX, linalg.index(inner, axis), inner.index(size))
            entry = apply("arith.addi", INDEX, entry, apply("arith.muli", INDEX, block, inner.index(stride)))
        scale, zero = (
            tensor.extract(inner, each, [entry]) if each and each.type.is_tensor else each
            for each in constants
        )
        return [kind.formula(apply, type_, arguments[0], scale, zero)]

    output = tensor.empty_like(builder, source, op.result.type.element)
    return linalg.generic(
        builder, [source], [output], [AffineMap.identity(source.type.rank)] * 2, body
    ).result
