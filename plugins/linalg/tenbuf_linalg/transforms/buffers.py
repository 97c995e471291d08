"""What the transforms can tell, ahead of the analysis, about the buffer that a tensor will have."""

from __future__ import annotations

from typing import Final

from tenbuf.api import Relation, Run, Value

MANY_USERS: Final = 64  # past which a tensor's users are not searched
MAX_VIEWS: Final = 16  # in a row, past which they are not followed


def viewed_tensor(run: Run, tensor: Value) -> Value | None:
    """The tensor that this one is a slice, a reshape or a cast of."""
    op = tensor.op
    if op is None or not op.operands or not op.operands[0].is_tensor or op.regions:
        return None
    interface = run.interface(op)
    alias = interface.aliasing(op, 0) if interface and not interface.writes(op, 0) else None
    return op.operands[0] if alias and alias.relation in (Relation.SLICE, Relation.RESHAPE) else None


def views_up_to_buffer(run: Run, tensor: Value) -> list[Value]:
    """The tensor, the one that it views, and so on up to one that is no view."""
    found = [tensor]
    while len(found) < MAX_VIEWS and (viewed := viewed_tensor(run, found[-1])) is not None:
        found.append(viewed)
    return found


def destination_of(run: Run, tensor: Value) -> Value | None:
    """The operand that an op writes to make this result."""
    op = tensor.op
    if op is None or op.kind.flow or (interface := run.interface(op)) is None:
        return None
    for slot in range(len(op.operands) - 1, -1, -1):  # Destinations tend to come last.
        is_written = op.operands[slot].is_tensor and interface.writes(op, slot)
        if is_written and interface.aliasing(op, slot) == (tensor.index, Relation.SAME):
            return op.operands[slot]
    return None
