"""All ops of the dialect. They take scalars only, so none needs a buffer form."""

from collections.abc import Callable, Sequence
from typing import Any

from tenbuf.api import (
    ArrayProperty,
    ComplexType,
    DialectProperty,
    Draft,
    FloatAttr,
    FloatType,
    IntegerAttr,
    IntegerType,
    Machine,
    Operation,
    Parser,
    Property,
    PureOp,
    dense,
    np,
    require_types,
)
from tenbuf_complex.ops import formulas

FASTMATH = {"fastmath": DialectProperty("arith.fastmath", default="none")}
FASTMATH_FORMAT = "(`fastmath` `` $fastmath^)?"


class ComplexOp(PureOp):
    """`function` takes scalars or arrays; what it gives is rounded to the result's type."""

    is_lanewise = True

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name, self.function = f"complex.{name}", function

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [np.asarray(self.function(*args), dense.dtype_of(op.result.type))[()]]


class Unary(ComplexOp):
    operands = "complex:complex"
    results = "result:complex"
    same_type = "complex result"
    properties = FASTMATH
    format = f"$complex {FASTMATH_FORMAT} attr-dict `:` type($complex)"


class ToFloat(Unary):
    results = "result:float"
    same_type = ""

    def complete(self, parser: Parser, draft: Draft) -> None:
        type_ = draft.types["complex"][0]
        draft.types["result"] = [getattr(type_, "element", type_)]

    def verify(self, op: Operation) -> None:
        op.require(op.result.type is op.operands[0].type.element, "must give its operand's element type")


class Binary(ComplexOp):
    operands = "lhs:complex rhs:complex"
    results = "result:complex"
    same_type = "lhs rhs result"
    properties = FASTMATH
    format = f"$lhs `,` $rhs {FASTMATH_FORMAT} attr-dict `:` type($result)"


class IntegerPower(Binary):
    operands = "lhs:complex rhs:integer"
    same_type = "lhs result"
    properties = {"fastmath": DialectProperty("arith.fastmath", optional=True)}
    format = f"{Binary.format} `,` type($rhs)"


class Comparison(ComplexOp):
    operands = "lhs:complex rhs:complex"
    results = "result:i1"
    same_type = "lhs rhs"
    format = "$lhs `,` $rhs attr-dict `:` type($lhs)"


class Create(ComplexOp):
    operands = "real:float imaginary:float"
    results = "result:complex"
    format = "$real `,` $imaginary attr-dict `:` type($result)"

    def verify(self, op: Operation) -> None:
        require_types(op, f"'{op.result.type}'", op.operand_types(), [op.result.type.element] * 2)


class Constant(PureOp):
    name = "complex.constant"
    results = "result"
    properties = {"value": ArrayProperty(Property(FloatAttr, IntegerAttr))}
    format = "$value attr-dict `:` type($result)"
    is_lanewise = True
    result_hint = "cst"

    def verify(self, op: Operation) -> None:
        type_ = op.result.type
        op.require(isinstance(type_, ComplexType), "must give a complex number")
        require_types(op, f"'{type_}'", [part.type for part in op.attrs["value"].items], [type_.element] * 2)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        parts = map(machine.constant, op.attrs["value"].items)
        return [formulas.create(*parts).astype(dense.dtype_of(op.result.type))[()]]


class Bitcast(PureOp):
    name = "complex.bitcast"
    operands = "operand"
    results = "result"
    format = "$operand attr-dict `:` type($operand) `to` type($result)"
    is_lanewise = True

    def verify(self, op: Operation) -> None:
        types = op.operands[0].type, op.result.type
        if types[0] is not types[1]:
            number, other = types if isinstance(types[0], ComplexType) else types[::-1]
            is_mixed = isinstance(number, ComplexType) and isinstance(other, IntegerType | FloatType)
            op.require(is_mixed, "must cast between a complex number and an integer or a float")
            op.require(other.width == 2 * number.element.width, "must keep the number of bits")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [np.asarray(args[0]).view(dense.dtype_of(op.result.type))[()]]


OPS = (
    Constant(),
    Bitcast(),
    Create("create", formulas.create),
    ToFloat("re", lambda x: x.real),
    ToFloat("im", lambda x: x.imag),
    ToFloat("abs", formulas.magnitude),
    ToFloat("angle", lambda x: np.arctan2(x.imag, x.real, dtype=np.float64)),
    Unary("neg", lambda x: -x),
    Unary("conj", lambda x: np.conj(x)),
    Unary("sign", formulas.sign),
    Unary("rsqrt", formulas.rsqrt),
    *[
        Unary(name, formulas.widened(name))
        for name in ("cos", "exp", "expm1", "log", "log1p", "sin", "sqrt", "tan", "tanh")
    ],
    Binary("add", lambda x, y: x + y),
    Binary("sub", lambda x, y: x - y),
    Binary("mul", formulas.multiply),
    Binary("div", lambda x, y: np.divide(x, y)),
    Binary("pow", formulas.widened("power")),
    Binary("atan2", formulas.atan2),
    IntegerPower("powi", formulas.widened("power")),
    Comparison("eq", lambda x, y: x == y),
    Comparison("neq", lambda x, y: x != y),
)
