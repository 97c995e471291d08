"""The math dialect."""

import math
from collections.abc import Callable
from typing import Any

from tenbuf.api import Operation
from tenbuf_arith.ops import floats, integers
from tenbuf_arith.ops.elementwise import (
    FASTMATH,
    FASTMATH_FORMAT,
    FLOAT,
    INTEGER,
    Elementwise,
    FloatOp,
    Predicate,
    RoundedOp,
    element,
    require_same_shape,
)
from tenbuf_arith.ops.floats import approximately, exactly, one_by_one
from tenbuf_arith.ops.integer_ops import IntegerOp

_NAMED_AS_IN_NUMPY = "cbrt cos cosh exp exp2 expm1 log log10 log1p log2 sin sinh tan tanh"
_UNARY = {
    **{name: approximately(name) for name in _NAMED_AS_IN_NUMPY.split()},
    **{f"a{name}": approximately(f"arc{name}") for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh")},
    **{name: exactly(name) for name in ("ceil", "floor", "sqrt", "trunc")},
    "absf": exactly("abs"),
    "erf": one_by_one(math.erf),
    "erfc": one_by_one(math.erfc),
    "round": floats.round_half_away,
    "roundeven": exactly("rint"),
    "rsqrt": floats.reciprocal_root,
}


def _clamp(value: Any, low: Any, high: Any) -> Any:
    return floats.maximum(floats.minimum(value, high), low)


class IntegerFunction(Elementwise):
    operands = f"operand:{INTEGER}"
    results = f"result:{INTEGER}"
    same_type = "operand result"
    format = "$operand attr-dict `:` type($result)"

    def __init__(self, name: str, function: Callable[[Any, Any], Any]) -> None:
        self.name, self.function = name, function

    def compute(self, op: Operation, *operands: Any) -> Any:
        return integers.wrapped(self.function(operands[0], element(op)), element(op))


class Classification(Predicate):
    operands = f"operand:{FLOAT}"
    properties = FASTMATH
    format = "$operand attr-dict `:` type($operand)"

    def __init__(self, name: str, test: Callable[[Any], Any]) -> None:
        self.name, self.test = name, test

    def compute(self, op: Operation, *operands: Any) -> Any:
        return self.test(operands[0])


class SineAndCosine(Elementwise):
    name = "math.sincos"
    operands = f"operand:{FLOAT}"
    results = f"sin:{FLOAT} cos:{FLOAT}"
    same_type = "operand sin cos"
    properties = FASTMATH
    format = f"$operand {FASTMATH_FORMAT} attr-dict `:` type($operand)"

    def compute(self, op: Operation, *operands: Any) -> Any:
        return _UNARY["sin"](*operands), _UNARY["cos"](*operands)


class IntegerPower(Elementwise):
    name = "math.fpowi"
    operands = f"lhs:{FLOAT} rhs:{INTEGER}"
    results = f"result:{FLOAT}"
    same_type = "lhs result"
    properties = FASTMATH
    format = f"$lhs `,` $rhs {FASTMATH_FORMAT} attr-dict `:` type($lhs) `,` type($rhs)"

    def verify(self, op: Operation) -> None:
        require_same_shape(op, op.operands)

    def compute(self, op: Operation, *operands: Any) -> Any:
        return floats.integer_power(operands[0], integers.as_signed(operands[1], element(op, 1)))


OPS = (
    *(FloatOp(f"math.{name}", function, "operand") for name, function in _UNARY.items()),
    FloatOp("math.atan2", approximately("arctan2"), "lhs rhs"),
    FloatOp("math.copysign", exactly("copysign"), "lhs rhs"),
    FloatOp("math.powf", approximately("power"), "lhs rhs"),
    RoundedOp("math.fma", floats.fused_multiply_add, "a b c"),
    FloatOp("math.clampf", _clamp, "value min max", "$value `to` ` ` `[` $min `,` $max `]`"),
    *(Classification(f"math.{name}", exactly(name)) for name in ("isfinite", "isinf", "isnan")),
    Classification("math.isnormal", floats.is_normal),
    IntegerFunction("math.absi", integers.absolute),
    IntegerFunction("math.ctlz", integers.leading_zeros),
    IntegerFunction("math.cttz", integers.trailing_zeros),
    IntegerFunction("math.ctpop", integers.count_ones),
    IntegerOp("math.ipowi", integers.POWER),
    SineAndCosine(),
    IntegerPower(),
)
