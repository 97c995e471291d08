"""Gives the result of an elementwise op the dynamic sizes of its input, so that the two can share memory.

%e = tensor.empty(%n)                       // becomes tensor.empty(tensor.dim %t, %c0)
%r = linalg.exp ins(%t) outs(%e)
"""

from __future__ import annotations

from tenbuf.api import Geometry, Operation, Run, Value, is_overwritten, is_undefined
from tenbuf_tensor import build


def unify_sizes(run: Run) -> None:
    geometry, makers = Geometry(run), run.overriding("origin")
    elementwise = run.overriding("elementwise")
    made = {value.type for op in run.ops(lambda kind: kind.name in makers) for value in op.results}
    if all(type_.is_static for type_ in made if type_.is_tensor):
        return
    for op in run.ops(lambda kind: kind.name in elementwise):
        for slot, dest in enumerate(op.operands):
            if not _is_plain_dynamic_empty(run, dest) or not is_overwritten(run, op, slot):
                continue
            source = _writable_input(run, op, slot)
            if source is not None and geometry.shape(source) != geometry.shape(dest):
                b = run.builder().before(op)
                op.set_operand(slot, build.empty_of(b, dest.type, build.sizes(b, source)))


def _is_plain_dynamic_empty(run: Run, value: Value) -> bool:
    """One with attributes may name a memory space."""
    is_dynamic = value.is_tensor and value.type.ranked and not value.type.is_static
    return is_dynamic and value.op is not None and not value.op.attrs and is_undefined(run, value)


def _writable_input(run: Run, op: Operation, slot: int) -> Value | None:
    """An input that has the destination's shape at run time, and whose memory may be used again."""
    interface = run.interface(op)
    assert interface is not None
    found = [
        value
        for at, value in enumerate(op.operands)
        if at != slot
        and value.is_tensor
        and value.type.shape == op.operands[slot].type.shape
        and not run.is_read_only(value)
        and interface.elementwise(op, at, slot)
    ]
    return next((value for value in found if value.block is op.block), None)
