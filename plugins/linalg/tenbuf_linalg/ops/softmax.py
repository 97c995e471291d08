"""`linalg.softmax`."""

from __future__ import annotations

import math

from tenbuf.api import AffineMap, Builder, IntegerProperty, Operation, Value
from tenbuf_linalg import build
from tenbuf_linalg.ops.composite import OPERANDS_FORMAT, Composite, filled, require_shape
from tenbuf_linalg.ops.generic import without_axes
from tenbuf_linalg.ops.loop_nests import LoopNest
from tenbuf_linalg.ops.structured import SHAPED
from tenbuf_tensor import build as tensor


class Softmax(Composite):
    name = "linalg.softmax"
    operands = f"input:{SHAPED} output:{SHAPED}"
    results = "result:ranked-tensor?"
    properties = {"dimension": IntegerProperty()}
    format = f"attr-dict `dimension` `(` $dimension `)` {OPERANDS_FORMAT} (`->` type($result)^)?"

    def verify(self, op: Operation) -> None:
        super().verify(op)
        source, dest = op.operands
        require_shape(op, "output", dest.type.shape, source.type.shape)
        rank = source.type.rank
        op.require(0 <= op.attrs["dimension"].value < rank, f"needs a dimension below {rank}")

    def decompose(self, op: Operation, b: Builder, source: Value, dest: Value) -> Value:
        axis, rank, element = op.attrs["dimension"].value, source.type.rank, source.type.element
        whole, row = AffineMap.identity(rank), without_axes(rank, [axis])
        row_sizes = [size for at, size in enumerate(tensor.sizes(b, source)) if at != axis]

        def reduce(name: str, values: Value, neutral: float) -> Value:
            start = filled(b, neutral, tensor.empty(b, row_sizes, element))
            return build.generic(
                b,
                [values],
                [start],
                [whole, row],
                lambda inner, args: [inner.value(name, *args, type=element)],
                LoopNest([whole, row]).iterators,
            ).result

        def exponentiate(inner: Builder, args: list[Value]) -> list[Value]:
            return [inner.value("math.exp", inner.value("arith.subf", *args[:2], type=element), type=element)]

        def divide(inner: Builder, args: list[Value]) -> list[Value]:
            return [inner.value("arith.divf", *args[:2], type=element)]

        largest = reduce("arith.maxnumf", source, -math.nan)
        powers = build.generic(b, [source, largest], [dest], [whole, row, whole], exponentiate).result
        total = reduce("arith.addf", powers, 0)
        return build.generic(b, [powers, total], [powers], [whole, row, whole], divide).result


OPS = (Softmax,)
