"""Recognizes an insertion by its effects, whichever plugin defines it."""

from tenbuf.api import Relation, Run, Value, Window


def updated_window(run: Run, tensor: Value) -> tuple[int, Window] | None:
    """If the tensor is another with one window written: that operand's position, and the window."""
    op = tensor.op
    if op is None or op.kind.flow or (interface := run.interface(op)) is None:
        return None
    for slot, operand in enumerate(op.operands):
        if operand.type.is_tensor and interface.aliasing(op, slot) == (tensor.index, Relation.SAME):
            window = interface.window(op, slot) if interface.writes(op, slot) else None
            return None if window is None else (slot, window)
    return None
