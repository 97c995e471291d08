"""Constraints, the witnesses that they give, and `shape.assuming`."""

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    EACH,
    PARENT,
    TRUE,
    Edge,
    Hazard,
    IntegerAttr,
    Machine,
    Operation,
    Property,
    PureOp,
    RegionFlow,
    ReturnLike,
    Steps,
    StringAttr,
    Trap,
    require_types,
)
from tenbuf_shape.ops.extents import ShapeOp, are_broadcastable, are_equal
from tenbuf_shape.ops.types import ANY_SHAPE, WITNESS


class Constraint(ShapeOp):
    """It ends the program unless it holds, as the `cf.assert` does that MLIR lowers it to."""

    hazard = Hazard.EXIT

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        (holds,) = super().evaluate(op, args, machine)
        if not holds:
            raise Trap(f"assertion failed: {op.attrs.get('msg') or MESSAGES[op.name]}", op.location)
        return [holds]


class AssumingYield(ReturnLike):
    name = "shape.assuming_yield"
    parents = "shape.assuming"


class Assuming(PureOp):
    """Its region runs once, so the core follows tensors through it as through a branch."""

    name = "shape.assuming"
    operands = f"witness:{WITNESS}"
    results = "results*"
    regions = "body"
    terminator = AssumingYield.name
    format = "$witness arrow-parens($results) $body attr-dict"
    flow = RegionFlow(Edge(PARENT, EACH), Edge(EACH, PARENT))

    def verify(self, op: Operation) -> None:
        op.require(op.regions[0].blocks and not op.body.args, "needs one block with no arguments")
        terminator = op.body.terminator
        require_types(
            terminator, f"'{op.name}'", terminator.operand_types(), [each.type for each in op.results]
        )

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        if not args[0]:
            raise Trap(f"'{op.name}' has a witness that does not hold", op.location)
        return (yield op.regions[0], ())


MESSAGES = {
    "shape.cstr_broadcastable": StringAttr("the shapes must be broadcastable"),
    "shape.cstr_eq": StringAttr("the shapes must be equal"),
}
_RESULT = f"result:{WITNESS}"
OPS = (
    Assuming(),
    AssumingYield(),
    Constraint("cstr_broadcastable", f"shapes:{ANY_SHAPE}*", _RESULT, are_broadcastable),
    Constraint("cstr_eq", f"shapes:{ANY_SHAPE}*", _RESULT, are_equal),
    Constraint(
        "cstr_require",
        "condition:i1",
        _RESULT,
        lambda op, condition: condition,
        properties={"msg": Property(StringAttr)},
        format="$condition `,` $msg attr-dict",
    ),
    ShapeOp(
        "assuming_all",
        f"witnesses:{WITNESS}*",
        _RESULT,
        lambda op, *witnesses: all(witnesses),
        format="$witnesses attr-dict",
    ),
    ShapeOp(
        "const_witness",
        "",
        _RESULT,
        lambda op: op.attrs["passing"] is TRUE,
        properties={"passing": Property(IntegerAttr)},
        format="$passing attr-dict",
    ),
)
