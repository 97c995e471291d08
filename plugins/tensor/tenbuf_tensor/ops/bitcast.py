"""`tensor.bitcast`: the same bits under another element type."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    INDEX,
    Builder,
    FloatType,
    FreshResult,
    IntegerType,
    Machine,
    Operation,
    PureOp,
    TensorType,
    Type,
    Value,
    dense,
    np,
)
from tenbuf_memref.traits import SameShape
from tenbuf_scf.build import loop
from tenbuf_tensor import build
from tenbuf_tensor.ops.generators import fill, map_elements, tabulate
from tenbuf_tensor.ops.shapes import checked_result


class Bitcast(SameShape, PureOp, FreshResult):
    name = "tensor.bitcast"
    operands = "source:tensor"
    results = "dest:tensor"
    format = "$source attr-dict `:` type($source) `to` type($dest)"

    def verify(self, op: Operation) -> None:
        source, dest = op.operands[0].type, op.result.type
        are_numbers = all(isinstance(type_.element, IntegerType | FloatType) for type_ in (source, dest))
        if not (are_numbers and source.element.width == dest.element.width and source.shape_agrees(dest)):
            raise op.error(f"cannot read the bits of '{source}' as '{dest}'")

    def expand(self, op: Operation, builder: Builder) -> list[Value]:
        source, type_ = op.operands[0], op.result.type
        if source.type.element is type_.element:
            result = source
        elif source.type.ranked:
            result = _convert(builder, source, type_.element)
        elif type_.ranked:
            ranked = build.cast(builder, source, source.type.with_shape(type_.shape))
            result = _convert(builder, ranked, type_.element)
        else:
            result = _convert_unranked(builder, source, type_)
        return [build.cast(builder, result, type_)]

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> list[Any]:
        converted = dense.reinterpret(args[0], op.operands[0].type.element, op.result.type.element)
        return checked_result(op, np.asarray(converted))


def _signless(type_: Type) -> Type:
    return IntegerType(type_.width) if isinstance(type_, IntegerType) else type_


def _convert(b: Builder, source: Value, element: Type) -> Value:
    """arith knows no signed or unsigned type. The casts around it vanish once LLVM's types are in place."""
    steps = (
        ("builtin.unrealized_conversion_cast", _signless(source.type.element)),
        ("arith.bitcast", _signless(element)),
        ("builtin.unrealized_conversion_cast", element),
    )

    def convert(inner: Builder, scalar: Value) -> Value:
        for name, type_ in steps:
            if scalar.type is not type_:
                scalar = inner.value(name, scalar, type=type_)
        return scalar

    return map_elements(b, source, element, convert)


def _convert_unranked(b: Builder, source: Value, type_: TensorType) -> Value:
    """Flatten, convert, and restore the shape."""

    def size(inner: Builder, axis: Value) -> Value:
        return inner.value("tensor.dim", source, axis, type=INDEX)

    def multiply(inner: Builder, axis: Value, carried: Sequence[Value]) -> list[Value]:
        return [inner.value("arith.muli", carried[0], size(inner, axis), type=INDEX)]

    rank, one = b.value("tensor.rank", source, type=INDEX), b.index(1)
    (count,) = loop(b, b.index(0), rank, one, [one], multiply)
    flat_shape = fill(b, count, build.empty(b, [1], INDEX))
    flat = b.value("tensor.reshape", source, flat_shape, type=source.type.with_shape([None]))
    shape = tabulate(b, build.empty(b, [rank], INDEX), lambda inner, at: size(inner, at[0]))
    return b.value("tensor.reshape", _convert(b, flat, type_.element), shape, type=type_)


OPS = (Bitcast,)
