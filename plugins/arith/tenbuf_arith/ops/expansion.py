"""An elementwise op on tensors, as a linalg.generic of the same op on scalars."""

from collections.abc import Sequence
from functools import cache
from typing import Final

from tenbuf.api import INDEX, AffineMap, Builder, Operation, TensorType, Value
from tenbuf_linalg import build as linalg
from tenbuf_scf import build as scf
from tenbuf_tensor import build as tensor

_identity: Final = cache(AffineMap.identity)


def over_elements(op: Operation, builder: Builder) -> list[Value]:
    tensors = [value for value in dict.fromkeys(op.operands) if value.is_tensor]
    ranked = all(value.type.ranked for value in tensors + op.results)
    results = _mapped(op, builder, tensors, tensors) if ranked else _mapped_flat(op, builder, tensors)
    return [tensor.cast(builder, results[old.index], old.type) for old in op.results]


def _mapped(op: Operation, builder: Builder, tensors: list[Value], inputs: list[Value]) -> list[Value]:
    """A linalg.generic that does the op on elements, with `inputs` in place of its operands `tensors`."""

    def body(inner: Builder, scalars: list[Value]) -> list[Value]:
        operands = [scalars[tensors.index(value)] if value.is_tensor else value for value in op.operands]
        elements = [result.type.element for result in op.results]
        return inner.create(op.name, operands, types=elements, attrs=op.attrs).results

    shape, sizes = inputs[0].type.shape, tensor.sizes(builder, inputs[0])
    types = [each.type if each.type.shape == shape else each.type.with_shape(shape) for each in op.results]
    outputs = [tensor.empty_of(builder, type_, sizes) for type_ in types]
    maps = [_identity(len(shape))] * (len(inputs) + len(outputs))
    return linalg.generic(builder, inputs, outputs, maps, body).results


def _mapped_flat(op: Operation, builder: Builder, tensors: list[Value]) -> list[Value]:
    """With no rank to go by: flatten the operands, map over them, and restore the shape."""
    zero, one = builder.index(0), builder.index(1)
    rank = builder.value("tensor.rank", tensors[0], type=INDEX)

    def measure(inner: Builder, axis: Value, carried: Sequence[Value]) -> list[Value]:
        count, shape = carried
        size = inner.value("tensor.dim", tensors[0], axis, type=INDEX)
        return [
            inner.value("arith.muli", count, size, type=INDEX),
            inner.value("tensor.insert", size, shape, axis, type=shape.type),
        ]

    def reshaped(source: Value, shape: Value, *, ranked: bool) -> Value:
        result = TensorType((None,), source.type.element, ranked=ranked)
        return builder.value("tensor.reshape", source, shape, type=result)

    count, shape = scf.loop(builder, zero, rank, one, [one, tensor.empty(builder, [rank], INDEX)], measure)
    length = builder.value("tensor.from_elements", count, type=TensorType((1,), INDEX))
    flat = [reshaped(value, length, ranked=True) for value in tensors]
    return [reshaped(result, shape, ranked=False) for result in _mapped(op, builder, tensors, flat)]
