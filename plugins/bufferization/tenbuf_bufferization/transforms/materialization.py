"""Sees to it that `materialize_in_destination` reaches its destination's memory, or says that it does not."""

from __future__ import annotations

from typing import NamedTuple

from tenbuf.api import (
    UNIT,
    BufferizeError,
    Cause,
    Diagnostic,
    Operation,
    Origin,
    Relation,
    Run,
    Value,
    Window,
    carried_values,
    inits,
)
from tenbuf_bufferization.ops.tensors import MaterializeInDestination, ToTensor
from tenbuf_memref import build

MAX_LINKS = 256  # ops between a destination and the memref that it is traced to


class Destination(NamedTuple):
    """`op` materializes a value in these nested `slices` of `tensor`, a `to_tensor ... restrict writable`.

    It `is_repeated` if a loop that does not carry the tensor does so.
    """

    op: Operation
    tensor: Value
    slices: list[tuple[Window, tuple[int | None, ...]]]
    is_repeated: bool


def _materializations(run: Run) -> list[Operation]:
    ops = run.ops(lambda kind: kind.name == MaterializeInDestination.name)
    return [op for op in ops if op.results and run.interface(op)]


def find_destinations(run: Run) -> list[Destination]:
    return [found for op in _materializations(run) if (found := _trace(run, op))]


def _trace(run: Run, op: Operation) -> Destination | None:
    value, user, is_repeated = op.operands[1], op, False
    slices: list[tuple[Window, tuple[int | None, ...]]] = []
    for _ in range(MAX_LINKS):
        is_repeated |= _is_in_loop_without(user, value)
        source = value.op or value.block.parent
        if source.name == ToTensor.name:
            is_writable = {"restrict", "writable"} <= source.attrs.keys() and source.operands[0].type.ranked
            return Destination(op, value, slices[::-1], is_repeated) if is_writable else None
        if source.name == "tensor.extract_slice":
            slices.append((Window.of(source), value.type.shape))
            earlier: Value | None = source.operands[0]
        else:
            earlier = _updated(run, value)
        if earlier is None:
            break
        value, user = earlier, source
    return None


def _is_in_loop_without(op: Operation, value: Value) -> bool:
    while op.block is not None and op.block.region is not value.block.region:
        op = op.block.parent
        if not op.kind.flow.is_branch:
            return True
    return False


def _updated(run: Run, value: Value, depth: int = 0) -> Value | None:
    """The tensor that this one is a later version of."""
    op = value.op or value.block.parent
    if op.kind.flow.is_for_like and depth < 4:
        carried = carried_values(op)
        slot = value.index - len(op.results if value.op else op.body.args)
        earlier: Value | None = op.body.terminator.operands[slot]
        while earlier is not None and earlier.op is not None:
            earlier = _updated(run, earlier, depth + 1)
        return op.operands[inits(op)[slot]] if earlier is carried[slot] else None
    interface = run.interface(op) if value.op else None
    for slot, operand in enumerate(op.operands) if interface else ():
        alias = interface.aliasing(op, slot) if interface and operand.type.is_tensor else None
        is_cast = op.name == "tensor.cast" and operand.type.ranked and value.type.ranked
        if alias == (value.index, Relation.SAME) or is_cast:
            return operand
    return None


def write_to_memref(run: Run, destination: Destination) -> None:
    """Materialize the value in the memref itself, wherever its tensor may come to live."""
    op, b = destination.op, run.builder().before(destination.op)
    assert destination.tensor.op is not None
    memref, value = destination.tensor.op.operands[0], op.operands[0]
    for window, shape in destination.slices:
        memref = build.subview(b, memref, window, shape)
    b.create(op.name, value, memref, attrs={"writable": UNIT})
    op.replace(
        [value if value.type is op.result.type else b.value("tensor.cast", value, type=op.result.type)]
    )


def report_copied_destinations(run: Run) -> None:
    for op in _materializations(run):
        dest, reason = op.operands[1], run.analysis.why_not_in_place(op, 1)
        if reason is None or run.options.copy_before_write or _has_no_memory(run, dest):
            continue
        # mlir-opt refuses what it cannot mend by copying some earlier value.
        # A `to_tensor` of anything but an argument may be what a partial bufferization has left.
        is_fixed = dest.op is None or all(each.type.is_memref and not each.op for each in dest.op.operands)
        why_read_only = run.analysis.places[dest].buffer.why_read_only
        if reason.read and not why_read_only:
            problem, is_fixed = (
                "cannot avoid RaW conflict",
                any(op.location == reason.read for op in dest.users),
            )
        elif (
            why_read_only in (Cause.ARGUMENT, Cause.READ_ONLY)
            and not run.analysis.places[dest].buffer.has_escaped
        ):
            problem = "would write to read-only buffer"
        else:
            problem, is_fixed = "its destination cannot be written here", False
        if run.options.upstream_convention and is_fixed:
            message = f"'{op.name}' op not bufferizable under the given constraints: {problem}"
            raise BufferizeError(message, op.location)
        why = "is still read" if reason.read else "cannot be written here"
        notes = [Diagnostic("note", "it is read here", reason.read)] if reason.read else []
        run.warn(f"the value is materialized in a copy of its destination, which {why}", op.location, *notes)


def _has_no_memory(run: Run, tensor: Value) -> bool:
    interface = tensor.op and run.interface(tensor.op)
    return bool(tensor.op and interface and interface.origin(tensor.op, tensor.index) is Origin.UNDEFINED)
