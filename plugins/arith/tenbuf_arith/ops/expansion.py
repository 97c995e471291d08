"""An elementwise op on tensors, as a linalg.generic of the same op on scalars."""

from collections.abc import Sequence

from tenbuf.api import INDEX, AffineMap, Builder, Operation, TensorType, Value
from tenbuf_linalg import build as linalg
from tenbuf_scf import build as scf
from tenbuf_tensor import build as tensor


def over_elements(op: Operation, builder: Builder) -> list[Value]:
    tensors = list(dict.fromkeys(value for value in op.operands if value.type.is_tensor))
    ranked = all(value.type.ranked for value in tensors + op.results)
    results = _mapped(op, builder, tensors, tensors) if ranked else _mapped_flat(op, builder, tensors)
    return [tensor.cast(builder, new, old.type) for new, old in zip(results, op.results, strict=True)]


def _mapped(op: Operation, builder: Builder, tensors: list[Value], inputs: list[Value]) -> list[Value]:
    """A linalg.generic that does the op on elements, with `inputs` in place of its operands `tensors`."""
    elements = [result.type.element for result in op.results]

    def body(inner: Builder, arguments: Sequence[Value]) -> list[Value]:
        scalars = dict(zip(tensors, arguments, strict=False))
        operands = [scalars.get(value, value) for value in op.operands]
        return inner.create(op.name, *operands, types=elements, attrs=op.attrs).results

    sizes = tensor.sizes(builder, inputs[0])
    outputs = [tensor.empty(builder, sizes, each.type.element, each.type.encoding) for each in op.results]
    maps = [AffineMap.identity(len(sizes))] * (len(inputs) + len(outputs))
    return list(linalg.generic(builder, inputs, outputs, maps, body).results)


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
