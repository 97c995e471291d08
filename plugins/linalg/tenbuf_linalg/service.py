"""The services with which the tensor plugin, which lies below this one, writes each element of a tensor."""

from collections.abc import Callable, Sequence

from tenbuf.api import AffineMap, Builder, ComplexType, FloatType, IndexType, IntegerType, Value
from tenbuf_linalg import build


def tabulate(b: Builder, dest: Value, element_at: Callable[[Builder, list[Value]], Value]) -> Value:
    rank = dest.type.rank

    def body(inner: Builder, _: Sequence[Value]) -> list[Value]:
        return [element_at(inner, [build.index(inner, axis) for axis in range(rank)])]

    return build.generic(b, [], [dest], [AffineMap.identity(rank)], body).result


def map_elements(b: Builder, source: Value, dest: Value, convert: Callable[[Builder, Value], Value]) -> Value:
    maps = [AffineMap.identity(source.type.rank)] * 2
    return build.generic(b, [source], [dest], maps, lambda inner, args: [convert(inner, args[0])]).result


def fill(b: Builder, scalar: Value, dest: Value) -> Value:
    """`linalg.fill` takes only numbers."""
    if isinstance(scalar.type, IntegerType | IndexType | FloatType | ComplexType):
        return build.fill(b, scalar, dest)
    return tabulate(b, dest, lambda inner, indices: scalar)
