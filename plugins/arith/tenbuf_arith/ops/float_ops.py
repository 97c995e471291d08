"""Floating-point arithmetic and comparison in the arith dialect."""

import operator
from typing import Any

from tenbuf.api import EnumProperty, Operation
from tenbuf_arith.ops import floats
from tenbuf_arith.ops.elementwise import FASTMATH, FASTMATH_FORMAT, FLOAT, FloatOp, Predicate, RoundedOp

_OUTCOMES = tuple(floats.PREDICATES.values())
_ROUNDED = {"addf": operator.add, "subf": operator.sub, "mulf": operator.mul, "divf": operator.truediv}
_BINARY = {
    "remf": floats.exactly("fmod"),
    "maximumf": floats.maximum,
    "minimumf": floats.minimum,
    "maxnumf": floats.extremum(largest=True, skips_nan=True),
    "minnumf": floats.extremum(largest=False, skips_nan=True),
}


class CompareFloats(Predicate):
    name = "arith.cmpf"
    operands = f"lhs:{FLOAT} rhs:{FLOAT}"
    same_type = "lhs rhs"
    properties = {"predicate": EnumProperty(" ".join(floats.PREDICATES)), **FASTMATH}
    format = f"$predicate `,` $lhs `,` $rhs {FASTMATH_FORMAT} attr-dict `:` type($lhs)"

    def compute(self, op: Operation, *operands: Any) -> Any:
        return floats.compare(_OUTCOMES[op.attrs["predicate"].value], *operands)


OPS = (
    *(RoundedOp(f"arith.{name}", function, "lhs rhs") for name, function in _ROUNDED.items()),
    *(FloatOp(f"arith.{name}", function, "lhs rhs") for name, function in _BINARY.items()),
    FloatOp("arith.negf", operator.neg, "operand"),
    CompareFloats(),
)
