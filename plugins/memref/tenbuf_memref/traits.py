"""What memref ops share with other ops: sizes, layouts, reshapes and windows."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from tenbuf.api import (
    ArrayProperty,
    Effect,
    Form,
    Groups,
    Index,
    IntegerAttr,
    IntegersProperty,
    OpDef,
    Operation,
    Property,
    ShapedType,
    Value,
    Window,
    collapsed_shape,
    integer_of,
    merge_mixed,
)
from tenbuf_memref.windows import check_window as check_window

_ACCESSES = frozenset(
    (
        *("memref.load", "memref.store", "memref.copy", "memref.dim", "affine.load", "affine.store"),
        *("vector.load", "vector.store", "vector.transfer_read", "vector.transfer_write"),
    )
)

# What an op declares to end in a `Window`, as with MLIR's OffsetSizeAndStrideOpInterface.
WINDOW_OPERANDS = "offsets:index* sizes:index* strides:index*"
WINDOW_FORMAT = " ".join(f"mixed(${part}, $static_{part})" for part in Window._fields)
WINDOW_PROPERTIES = {f"static_{part}": IntegersProperty() for part in Window._fields}

_REASSOCIATION = ArrayProperty(ArrayProperty(Property(IntegerAttr)))


class SameShape(OpDef):
    """Each result has the sizes of the operand in its position."""

    def dimension(self, op: Operation, result: int, axis: int) -> tuple[Value, int] | None:
        return (op.operands[result], axis) if op.operands[result].type.ranked else None


class DimLike(OpDef):
    """Gives the size of its operand `source` along the axis `index`."""

    results = "result:index"
    format = "attr-dict $source `,` $index `:` type($source)"
    effect = Effect.NONE
    result_hint = "dim"

    def verify(self, op: Operation) -> None:
        type_ = op.operands[0].type
        noun = "tensor" if type_.is_tensor else "memref"
        op.require(type_.rank or not type_.ranked, f"needs a {noun} with at least one axis")

    def measured(self, op: Operation) -> tuple[Value, int] | None:
        source, axis = op.operands[0], integer_of(op.operands[1])
        return (source, axis) if axis is not None and 0 <= axis < source.type.rank else None


class CollapseShapeLike(OpDef):
    """Merges each group of axes of its operand `src` into one axis of `result`."""

    properties = {"reassociation": _REASSOCIATION}
    format = "$src $reassociation attr-dict `:` type($src) `into` type($result)"
    has_local_verifier = True

    def verify(self, op: Operation) -> None:
        check_reassociation(op, op.operands[0].type, op.result.type)

    def dimension(self, op: Operation, result: int, axis: int) -> tuple[Value, int] | None:
        source = op.operands[0]
        axes = [inner for inner in groups_of(op)[axis] if source.type.shape[inner] != 1]
        return (source, axes[0]) if len(axes) == 1 else None

    def size_formula(self, op: Operation, result: int, axis: int, form: Form) -> Index:
        return math.prod([form((op.operands[0], inner)) for inner in groups_of(op)[axis]])


class ExpandShapeLike(OpDef):
    """Splits each axis of its operand `src` into a group of axes, with the sizes `output_shape`."""

    properties = {"reassociation": _REASSOCIATION, "static_output_shape": IntegersProperty()}
    format = (
        "$src $reassociation `output_shape` mixed($output_shape, $static_output_shape) "
        "attr-dict `:` type($src) `into` type($result)"
    )
    mends = {"output_shape": "write the result's sizes after the groups: `output_shape [2, %n]`"}
    has_local_verifier = True

    def extents(self, op: Operation, values: Sequence[Any] | None = None) -> Sequence[Any]:
        """Every size of the result. `values` stand in for the operands."""
        return merge_mixed(op.attrs["static_output_shape"], (op.operands if values is None else values)[1:])

    def dimension(self, op: Operation, result: int, axis: int) -> int | Value:
        size: int | Value = self.extents(op)[axis]
        return size


def groups_of(op: Operation) -> Groups:
    """For each axis of the collapsed side, its axes on the expanded side."""
    return _groups(op.attrs["reassociation"])


@lru_cache(1024)
def _groups(reassociation: Any) -> Groups:
    return tuple(tuple(axis.value for axis in group.items) for group in reassociation.items)


def check_reassociation(op: Operation, expanded: ShapedType, collapsed: ShapedType) -> None:
    if message := _reassociation_error(expanded, collapsed, groups_of(op)):
        raise op.error(message)


def _reassociation_error(expanded: ShapedType, collapsed: ShapedType, groups: Groups) -> str | None:
    if expanded.element is not collapsed.element:
        return "must keep the element type"
    if len(groups) != collapsed.rank:
        return f"needs one group per axis of '{collapsed}'"
    if not groups:
        # MLIR takes a tensor's dynamic size for a unit here, but not a memref's.
        units = {1, None} if expanded.is_tensor else {1}
        return None if set(expanded.shape) <= units else "needs unit axes opposite a rank of 0"
    if not all(groups) or [axis for group in groups for axis in group] != list(range(expanded.rank)):
        return f"needs groups that list each axis of '{expanded}' once, in order"
    if (shape := collapsed_shape(expanded, groups)) != collapsed.shape:
        return f"has groups that make '{collapsed.with_shape(shape)}', not '{collapsed}'"
    return None


def takes_any_layout(op: Operation, buffer: Value) -> bool:
    """Whether the op stays valid if the buffer's type gets another offset, or other outer strides."""
    if op.name.startswith("linalg."):
        return op.kind.is_destination_style and "library_call" not in op.attrs
    is_stored = op.name.endswith(".store") and op.operands[0] is buffer  # It must keep the element's type.
    return op.name in _ACCESSES and not is_stored


def check_dynamic_sizes(op: Operation, group: str) -> None:
    wanted, given = op.result.type.shape.count(None), len(op.span(group))
    if wanted != given:
        raise op.error(f"needs {wanted} dynamic sizes for '{op.result.type}', but has {given}")


def full_shape(type: Any, dynamic: Sequence[Any]) -> list[Any]:
    """Every size of the type, with the dynamic ones taken from `dynamic` in order."""
    rest = iter(dynamic)
    return [next(rest) if size is None else size for size in type.shape]
