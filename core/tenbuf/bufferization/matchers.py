"""Recognizes kinds of op by what their hooks answer, whichever plugin defines them."""

from __future__ import annotations

from typing import NamedTuple

from tenbuf.bufferization.aliasing import Origin, Relation
from tenbuf.bufferization.run import Run
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.windows import Mixed, Window, kept_axes, static_part


class Slice(NamedTuple):
    source: Value
    window: Window
    sizes: Mixed  # of the slice, which may lack unit axes of the window


def is_overwritten(run: Run, op: Operation, slot: int) -> bool:
    """Whether an op uses a tensor operand for its shape alone, and may put its result anywhere."""
    interface = run.interface(op)
    if interface is None or op.kind.flow or not interface.writes(op, slot) or interface.reads(op, slot):
        return False
    return (
        interface.window(op, slot) is None
        and interface.inserted(op) is None
        and bool(interface.aliasing(op, slot))
    )


def is_undefined(run: Run, tensor: Value) -> bool:
    """Whether a tensor is new and has no contents, like a `tensor.empty`."""
    op = tensor.op
    if op is None or (interface := run.interface(op)) is None:
        return False
    return interface.origin(op, tensor.index) is Origin.UNDEFINED


def fill_destination(run: Run, op: Operation | None) -> Value | None:
    """The tensor that the op fills, if it is like a `linalg.fill`."""
    if op is None or not op.results or (interface := run.interface(op)) is None or not interface.is_fill(op):
        return None
    return next(value for value in op.operands if value.type.is_tensor)


def as_slice(run: Run, op: Operation | None) -> Slice | None:
    """What the op takes out of its first operand, if it is like a `tensor.extract_slice`."""
    if op is None or len(op.results) != 1 or not op.operands or not op.operands[0].type.is_tensor:
        return None
    interface = run.interface(op)
    if interface is None or interface.aliasing(op, 0) != (0, Relation.SLICE) or interface.writes(op, 0):
        return None
    window = interface.window(op, 0)
    if window is None or (kept := kept_axes(static_part(window.sizes), op.result.type.shape)) is None:
        return None
    return Slice(op.operands[0], window, [window.sizes[axis] for axis in kept])


def updated_window(run: Run, tensor: Value) -> tuple[Value, Window] | None:
    """If the tensor is another with one window written, as by a `tensor.insert_slice`: those two."""
    op = tensor.op
    if op is None or op.kind.flow or (interface := run.interface(op)) is None:
        return None
    for slot, operand in enumerate(op.operands):
        if operand.type.is_tensor and interface.aliasing(op, slot) == (tensor.index, Relation.SAME):
            window = interface.window(op, slot) if interface.writes(op, slot) else None
            return None if window is None else (operand, window)
    return None
