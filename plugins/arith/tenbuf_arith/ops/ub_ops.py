"""The ub dialect: values and places that a program promises not to depend on."""

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    Bufferizable,
    Builder,
    Hazard,
    Machine,
    OpaqueAttr,
    OpDef,
    Operation,
    Property,
    PureOp,
    ShapedType,
    Value,
    element_of,
)


class Poison(PureOp, Bufferizable):
    """Any value will do, so dynamic sizes are 0."""

    name = "ub.poison"
    results = "result"
    properties = {"value": Property(OpaqueAttr, default=OpaqueAttr("#ub.poison"))}
    format = "attr-dict (` ` `<` $value^ `>`)? `:` type($result)"
    is_lanewise = True

    def expand(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        type_ = op.result.type
        if not type_.is_tensor:
            return None
        from tenbuf_tensor import build as tensor

        sizes = [builder.index(0) if size is None else size for size in type_.shape]
        return [tensor.cast(builder, tensor.empty(builder, sizes, type_.element, type_.encoding), type_)]

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        type_ = op.result.type
        if not isinstance(type_, ShapedType):
            return [machine.heap.undefined((), type_, op.location)[()]]
        array = machine.heap.undefined([size or 0 for size in type_.shape], element_of(type_), op.location)
        return [machine.heap.wrap(array, "constant", op.location) if type_.is_memref else array]


class Unreachable(OpDef):
    name = "ub.unreachable"
    format = "attr-dict"
    is_terminator = is_dead_end = True
    hazard = Hazard.EXIT


OPS = (Poison(), Unreachable())
