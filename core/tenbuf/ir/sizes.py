"""Finds a dynamic size in the ops that made a tensor or a buffer."""

from tenbuf.ir.nodes import Value

MAX_TRACE = 64  # How many ops back a size is looked for, so that long chains stay linear.


def trace_size(shaped: Value, axis: int) -> int | Value | tuple[Value, int]:
    """A size as a number or an index value, or else as an axis of the earliest value that has it.

    That value is a tensor for a tensor, and a buffer for a buffer.
    """
    origin = (shaped, axis)
    for _ in range(MAX_TRACE):
        static: int | None = shaped.type.shape[axis]
        if static is not None:
            return static
        found = shaped.op.kind.dimension(shaped.op, shaped.index, axis) if shaped.op else None
        if isinstance(found, int | Value):
            return found
        if found is None or type(found[0].type) is not type(shaped.type) or not found[0].type.ranked:
            return shaped, axis
        shaped, axis = found
    return origin
