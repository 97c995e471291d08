"""What many tensor ops need to know about shapes."""

from __future__ import annotations

from collections.abc import Sequence
from operator import eq
from typing import Any

from tenbuf.api import (
    INDEX,
    Builder,
    Hazard,
    Operation,
    PureOp,
    TensorType,
    Value,
    Window,
    memory,
    shapes_agree,
)
from tenbuf_memref.traits import check_dynamic_sizes, full_shape


class SizedByOperands(PureOp):
    """An op whose group `sizes` gives the dynamic sizes of its result, in order."""

    results = "result:ranked-tensor"

    def verify(self, op: Operation) -> None:
        check_dynamic_sizes(op, "sizes")

    def dimension(self, op: Operation, result: int, axis: int) -> int | Value:
        return self.extents(op)[axis]  # type: ignore[no-any-return]

    def extents(self, op: Operation, values: Sequence[Any] | None = None) -> list[Any]:
        """Every size of the result. `values` stand in for all the operands."""
        return full_shape(
            op.result.type, (op.operands if values is None else values)[op.span("sizes").start :]
        )


def require_same_element(op: Operation, *values: Value) -> None:
    """Verify that the tensors have the element type of the op's result."""
    element = op.result.type.element
    op.require(all(value.type.element is element for value in values), "must keep the element type")


def checked_result(op: Operation, array: Any) -> list[Any]:
    """The array as the op's results; it is a fault if its shape is not one that the result type allows."""
    type_ = op.result.type
    if type_.ranked and type_.shape != array.shape and not shapes_agree(type_.shape, array.shape):
        raise memory.Fault(f"gives shape {list(array.shape)}, which is not that of '{type_}'")
    return [array]


def hazard_of_window(window: Window, whole: Value) -> Hazard:
    return Hazard.NONE if window.is_within(whole.type.shape) else Hazard.TRAP


def hazard_of_shapes(op: Operation) -> Hazard:
    """For an op whose operands must fit its result, which the verifier has checked if all is static."""
    is_static = all(value.type.is_tensor and value.type.is_static for value in op.operands + op.results)
    return Hazard.NONE if is_static else Hazard.TRAP


def is_empty_window(window: Window, whole: TensorType) -> bool:
    """Whether the window surely holds no element. MLIR rejects one that starts at the end of an axis."""
    return 0 in window.sizes or 0 in whole.shape or any(map(eq, window.offsets, whole.shape))


def as_index(b: Builder, number: Value) -> Value:
    """A size or a position, which is never negative, as an index."""
    return number if number.type is INDEX else b.value("arith.index_castui", number, type=INDEX)
