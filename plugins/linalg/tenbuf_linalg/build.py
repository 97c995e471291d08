"""Creates linalg ops, for this plugin and for others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, SupportsIndex

from tenbuf.api import (
    I64,
    INDEX,
    AffineMap,
    ArrayAttr,
    Block,
    Builder,
    DenseArrayAttr,
    IntegerAttr,
    OpaqueAttr,
    Operation,
    Region,
    Value,
)

PARALLEL, REDUCTION = "parallel", "reduction"


def scalar_type(type: Any) -> Any:
    """What a body sees of an operand. A vector is passed whole."""
    return type.element if type.is_tensor or type.is_memref else type


@lru_cache(maxsize=1024)
def iterator_types(iterators: tuple[str, ...]) -> ArrayAttr:
    return ArrayAttr([OpaqueAttr(f"#linalg.iterator_type<{iterator}>") for iterator in iterators])


def fill(b: Builder, scalar: Value, dest: Value) -> Value:
    """The filled tensor, or `dest` if it is a memref."""
    op = b.create("linalg.fill", scalar, dest, types=_result_types([dest]))
    return op.result if op.results else dest


def transpose(b: Builder, source: Value, dest: Value, permutation: Sequence[int]) -> Value:
    order = DenseArrayAttr(I64, permutation)
    return b.value("linalg.transpose", source, dest, type=dest.type, permutation=order)


def broadcast(b: Builder, source: Value, dest: Value, dimensions: Sequence[int]) -> Value:
    added = DenseArrayAttr(I64, dimensions)
    return b.value("linalg.broadcast", source, dest, type=dest.type, dimensions=added)


def generic(
    b: Builder,
    inputs: Sequence[Value],
    outputs: Sequence[Value],
    maps: Sequence[AffineMap],
    body: Callable[[Builder, list[Value]], Sequence[Value]],
    iterators: Sequence[str] | None = None,
) -> Operation:
    """`body` gets a builder and one scalar per operand, and gives the values to yield."""
    block = Block([scalar_type(value.type) for value in [*inputs, *outputs]])
    loops = (PARALLEL,) * maps[0].dim_count if iterators is None else tuple(iterators)
    attrs = {"indexing_maps": ArrayAttr(maps), "iterator_types": iterator_types(loops)}
    op = b.create(
        "linalg.generic", inputs, outputs, types=_result_types(outputs), attrs=attrs, regions=[Region(block)]
    )
    inner = b.inside(block)
    inner.create("linalg.yield", body(inner, block.args.copy()))
    return op


def index(b: Builder, dim: SupportsIndex) -> Value:
    """The position along a loop. `b` must stand directly in the body."""
    return b.value("linalg.index", type=INDEX, dim=IntegerAttr(int(dim)))


def _result_types(outputs: Sequence[Value]) -> list[Any]:
    return [output.type for output in outputs if output.is_tensor]
