"""What the ops that map over tensors and vectors share: flags, shape rules and the buffer form."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from tenbuf.api import (
    I1,
    INDEX,
    AffineMap,
    Bufferizable,
    Builder,
    DialectProperty,
    Draft,
    Effect,
    Machine,
    OpDef,
    Operation,
    Parser,
    ShapedType,
    TensorType,
    Value,
    element_of,
    np,
)
from tenbuf_linalg import build as linalg
from tenbuf_scf import build as scf
from tenbuf_tensor import build as tensor

FLOAT = "float-like"
INTEGER = "integer-like|index-like"
FASTMATH_FORMAT = "(`fastmath` `` $fastmath^)?"
OVERFLOW_FORMAT = "(`overflow` `` $overflowFlags^)?"


class FlagsProperty(DialectProperty):
    """A list of some of `flags`, such as `<nnan, ninf>`."""

    def __init__(self, prefix: str, flags: str, default: str | None = "none") -> None:
        super().__init__(prefix, optional=True, default=default)
        self.flags = {"none", *flags.split()}

    def accepts(self, attribute: Any) -> bool:
        return super().accepts(attribute) and self.flags >= {*map(str.strip, self.body(attribute).split(","))}


_FASTMATH_FLAGS = "reassoc nnan ninf nsz arcp contract afn fast"
FASTMATH = {"fastmath": FlagsProperty("arith.fastmath", _FASTMATH_FLAGS)}
OPTIONAL_FASTMATH = {"fastmath": FlagsProperty("arith.fastmath", _FASTMATH_FLAGS, None)}
OVERFLOW = {"overflowFlags": FlagsProperty("arith.overflow", "nsw nuw")}


@cache
def bools_like(type: Any) -> Any:
    return type.with_element(I1) if isinstance(type, ShapedType) else I1


@cache
def shapes_agree(first: Any, second: Any) -> bool:
    """Whether both are scalars, or the same kind of container with sizes that may be equal."""
    if not isinstance(first, ShapedType) or not isinstance(second, ShapedType):
        return isinstance(first, ShapedType) == isinstance(second, ShapedType)
    if type(first) is not type(second) or getattr(first, "scalable", ()) != getattr(second, "scalable", ()):
        return False
    if not (first.ranked and second.ranked):
        return True
    pairs = zip(first.shape, second.shape, strict=False)
    return first.rank == second.rank and all(a == b or None in (a, b) for a, b in pairs)


def require_same_shape(op: Operation, values: Sequence[Value]) -> None:
    for value in values[1:]:
        if not shapes_agree(values[0].type, value.type):
            raise op.error(f"requires one shape, but has '{values[0].type}' and '{value.type}'")


class Elementwise(OpDef, Bufferizable):
    """An op on scalars that also maps over vectors and tensors."""

    effect = Effect.NONE
    is_lanewise = True

    def compute(self, op: Operation, *operands: Any) -> Any:
        """The result, or a tuple of them, for scalars or for arrays that broadcast."""
        raise NotImplementedError

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        results = self.compute(op, *args)
        if len(op.results) == 1:
            results = (results,)
        if isinstance(op.results[0].type, ShapedType):
            return [np.asarray(result) for result in results]
        return [result[()] if type(result) is np.ndarray else result for result in results]

    def expand(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        if not op.result.type.is_tensor:
            return None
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


class FloatOp(Elementwise):
    """Operands and result share one type. `spelling` is the format of the operands, if not a plain list."""

    results = f"result:{FLOAT}"
    properties = FASTMATH

    def __init__(self, name: str, function: Callable[..., Any], operands: str, spelling: str = "") -> None:
        self.name, self.function = name, function
        self.operands = " ".join(f"{operand}:{FLOAT}" for operand in operands.split())
        self.same_type = f"{operands} result"
        spelling = spelling or " `,` ".join(f"${operand}" for operand in operands.split())
        self.format = f"{spelling} {FASTMATH_FORMAT} attr-dict `:` type($result)"

    def compute(self, op: Operation, *operands: Any) -> Any:
        return self.function(*operands)


class Predicate(Elementwise):
    """Gives an i1 for each element. The custom form has the type of the first operand alone."""

    results = "result:i1-like"

    def complete(self, parser: Parser, draft: Draft) -> None:
        draft.types["result"] = [bools_like(draft.types[self.signature.operands[0].name][0])]

    def verify(self, op: Operation) -> None:
        op.require(op.result.type is bools_like(op.operands[0].type), "must give i1 in its operands' shape")


def element(op: Operation, operand: int = 0) -> Any:
    """The scalar type of an operand."""
    return element_of(op.operands[operand].type)
