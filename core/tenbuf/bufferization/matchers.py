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
    hooks = run.hooks.of(op)
    if hooks.has_flow or not hooks.writes(op, slot) or hooks.reads(op, slot):
        return False
    if hooks.window is not None and hooks.window(op, slot) is not None:
        return False
    return (hooks.inserted is None or hooks.inserted(op) is None) and hooks.aliasing(op, slot) is not None


def is_undefined(run: Run, tensor: Value) -> bool:
    """Whether a tensor is new and has no contents, like a `tensor.empty`."""
    op = tensor.op
    if op is None or (origin := run.hooks.of(op).origin) is None:
        return False
    return origin(op, tensor.index) is Origin.UNDEFINED


def fill_destination(run: Run, op: Operation | None) -> Value | None:
    """The tensor that the op fills, if it is like a `linalg.fill`."""
    if op is None or not op.results or (is_fill := run.hooks.of(op).is_fill) is None or not is_fill(op):
        return None
    return next(value for value in op.operands if value.is_tensor)


def as_slice(run: Run, op: Operation | None) -> Slice | None:
    """What the op takes out of its first operand, if it is like a `tensor.extract_slice`."""
    if op is None or len(op.results) != 1 or not op.operands or not op.operands[0].is_tensor:
        return None
    hooks = run.hooks.of(op)
    if hooks.window is None or hooks.aliasing(op, 0) != (0, Relation.SLICE) or hooks.writes(op, 0):
        return None
    window, shape = hooks.window(op, 0), op.result.type.shape
    if window is None or (kept := kept_axes(static_part(window.sizes), shape)) is None:
        return None
    return Slice(op.operands[0], window, [window.sizes[axis] for axis in kept])


def updated_window(run: Run, tensor: Value) -> tuple[Value, Window] | None:
    """If the tensor is another with one window written, as by a `tensor.insert_slice`: those two."""
    op = tensor.op
    if op is None or (hooks := run.hooks.of(op)).has_flow or hooks.window is None:
        return None
    for slot, operand in enumerate(op.operands):
        if operand.is_tensor and hooks.aliasing(op, slot) == (tensor.index, Relation.SAME):
            window = hooks.window(op, slot) if hooks.writes(op, slot) else None
            return None if window is None else (operand, window)
    return None
