"""Bases for ops that several dialects have in the same form."""

from collections.abc import Sequence
from typing import Any

from tenbuf.ir.attributes import IntegerAttr
from tenbuf.ir.effects import Effect
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.reassociation import check_reassociation, groups_of
from tenbuf.ir.windows import merge_mixed
from tenbuf.plugins.definition import OpDef
from tenbuf.text.properties import ArrayProperty, IntegersProperty, Property

_REASSOCIATION = ArrayProperty(ArrayProperty(Property(IntegerAttr)))


class ReturnLike(OpDef):
    """A terminator that hands its operands to the enclosing op, as in `yield %a, %b : f32, f32`."""

    operands = "values*"
    format = "attr-dict ($values^ `:` type($values))?"
    effect = Effect.NONE
    is_terminator = True


class CollapseShapeLike(OpDef):
    """Merges each group of axes of its operand `src` into one axis of `result`."""

    properties = {"reassociation": _REASSOCIATION}
    format = "$src $reassociation attr-dict `:` type($src) `into` type($result)"

    def verify(self, op: Operation) -> None:
        check_reassociation(op, op.operands[0].type, op.result.type)

    def dimension(self, op: Operation, result: int, axis: int) -> tuple[Value, int] | None:
        source = op.operands[0]
        axes = [inner for inner in groups_of(op)[axis] if source.type.shape[inner] != 1]
        return (source, axes[0]) if len(axes) == 1 else None


class ExpandShapeLike(OpDef):
    """Splits each axis of its operand `src` into a group of axes, with the sizes `output_shape`."""

    properties = {"reassociation": _REASSOCIATION, "static_output_shape": IntegersProperty()}
    format = (
        "$src $reassociation `output_shape` mixed($output_shape, $static_output_shape) "
        "attr-dict `:` type($src) `into` type($result)"
    )
    mends = {"output_shape": "write the result's sizes after the groups: `output_shape [2, %n]`"}

    def extents(self, op: Operation, values: Sequence[Any] | None = None) -> Sequence[Any]:
        """Every size of the result. `values` stand in for the operands."""
        return merge_mixed(op.attrs["static_output_shape"], (op.operands if values is None else values)[1:])

    def dimension(self, op: Operation, result: int, axis: int) -> int | Value:
        size: int | Value = self.extents(op)[axis]
        return size
