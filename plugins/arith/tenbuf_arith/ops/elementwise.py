"""What the ops that map over tensors and vectors share: flags, shape rules and the buffer form."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from tenbuf.api import (
    I1,
    I32,
    Bufferizable,
    Builder,
    DialectProperty,
    Draft,
    EnumProperty,
    Form,
    Index,
    Machine,
    Operation,
    Parser,
    PureOp,
    RunError,
    ShapedType,
    Value,
    element_of,
    np,
)
from tenbuf_arith.ops.floats import ROUNDING_MODES

FLOAT = "float-like"
INTEGER = "integer-like|index-like"
FASTMATH_FORMAT = "(`fastmath` `` $fastmath^)?"
ROUNDING_FORMAT = "($roundingmode^)?"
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
ROUNDING = {"roundingmode": EnumProperty(" ".join(ROUNDING_MODES), I32, optional=True)}
OVERFLOW = {"overflowFlags": FlagsProperty("arith.overflow", "nsw nuw")}


@cache
def bools_like(type: Any) -> Any:
    return type.with_element(I1) if isinstance(type, ShapedType) else I1


@cache
def _containers_agree(first: Any, second: Any) -> bool:
    """Whether both are scalars, or the same kind of container with sizes that may be equal."""
    if not isinstance(first, ShapedType) or not isinstance(second, ShapedType):
        return isinstance(first, ShapedType) == isinstance(second, ShapedType)
    if type(first) is not type(second) or getattr(first, "scalable", ()) != getattr(second, "scalable", ()):
        return False
    return first.shape_agrees(second)


def require_same_shape(op: Operation, values: Sequence[Value]) -> None:
    for value in values[1:]:
        if not _containers_agree(values[0].type, value.type):
            raise op.error(f"requires one shape, but has '{values[0].type}' and '{value.type}'")


class Elementwise(PureOp, Bufferizable):
    """An op on scalars that also maps over vectors and tensors."""

    is_lanewise = True

    def size_formula(self, op: Operation, result: int, axis: int, form: Form) -> Index | None:
        return next((form((each, axis)) for each in op.operands if each.type.is_tensor), None)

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
        from tenbuf_arith.ops.expansion import over_elements  # Few programs need it.

        return over_elements(op, builder)


class FloatOp(Elementwise):
    """Operands and result share one type. `spelling` is the format of the operands, if not a plain list."""

    results = f"result:{FLOAT}"
    properties: Mapping[str, Any] = FASTMATH
    flags_format = FASTMATH_FORMAT

    def __init__(self, name: str, function: Callable[..., Any], operands: str, spelling: str = "") -> None:
        self.name, self.function = name, function
        self.operands = " ".join(f"{operand}:{FLOAT}" for operand in operands.split())
        self.same_type = f"{operands} result"
        spelling = spelling or " `,` ".join(f"${operand}" for operand in operands.split())
        self.format = f"{spelling} {self.flags_format} attr-dict `:` type($result)"

    def compute(self, op: Operation, *operands: Any) -> Any:
        return self.function(*operands)


class RoundedOp(FloatOp):
    """In LLVM 24 it may name a rounding mode. That is printed as there, so that MLIR 22 cannot ignore it."""

    properties = {**ROUNDING, **FASTMATH}
    flags_format = f"{ROUNDING_FORMAT} {FASTMATH_FORMAT}"

    def compute(self, op: Operation, *operands: Any) -> Any:
        if "roundingmode" in op.attrs and op.attrs["roundingmode"].value:
            raise RunError(f"'{self.name}' can be run only with the rounding to_nearest_even", op.location)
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
