"""Sees to it that `materialize_in_destination` reaches its destination's memory, or says that it does not."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from tenbuf.api import (
    UNCHANGED,
    UNIT,
    BufferizeError,
    Diagnostic,
    Operation,
    Relation,
    Run,
    Value,
    Window,
    inits,
    is_undefined,
)
from tenbuf.api.analysis import AliasAnalysis, carried_values, is_deallocation, viewed
from tenbuf_bufferization.ops.tensors import MaterializeInDestination, ToTensor
from tenbuf_memref import build

READ_ONLY, CONFLICT = "would write to read-only buffer", "cannot avoid RaW conflict"
Use = tuple[Operation, int]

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
        if -slot > len(carried):
            return None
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


def uses_of_memory(aliases: AliasAnalysis, tensor: Value, ends: Container[Use] = ()) -> list[Use]:
    """The uses, in any function, of the tensor and of all that may live in its buffer, up to `ends`."""
    values, seen, uses = [tensor], {tensor}, []
    for op, slot in (use for value in values for use in value.uses()):
        onward = [] if (op, slot) in ends else aliases.receivers(op, slot)
        new = {each: None for each in onward if each not in seen}
        values += new
        seen.update(new)
        uses.append((op, slot))
    return uses


def is_destination(op: Operation, slot: int) -> bool:
    return op.name == MaterializeInDestination.name and slot == 1 and bool(op.results)


def warn_of_lost_values(run: Run, aliases: AliasAnalysis, tensor: Value) -> None:
    """For a writable tensor that gets a copy: warn where a value is materialized in that."""
    for op, slot in uses_of_memory(aliases, tensor):
        if is_destination(op, slot):
            _report(run, op, "whose memref may be written meanwhile")


def report_constant_destinations(run: Run) -> object:
    """Ahead of the steps that would put a fill in the constant's place."""
    for op in _materializations(run):
        if op.operands[1].op is not None and run.is_read_only(op.operands[1]):
            _report(run, op, "which is read-only", READ_ONLY)
    return UNCHANGED


def report_copied_destinations(run: Run) -> None:
    """mlir-opt refuses a conflict on the destination itself, and mends any other by an earlier copy."""
    for op in _materializations(run):
        dest, reason = op.operands[1], run.analysis.why_not_in_place(op, 1)
        if reason is None or is_undefined(run, dest) or (dest.op and run.is_read_only(dest)):
            continue
        if reason.read:
            is_own = any(user.location == reason.read for user in dest.users)
            note = Diagnostic("note", "it is read here", reason.read)
            _report(run, op, "which is still read", CONFLICT if is_own else None, note)
        elif run.is_read_only(dest) or _is_read_only_memref(dest):
            _report(run, op, "which is read-only", READ_ONLY)
        else:
            _report(run, op, "which cannot be written here")


def _report(run: Run, op: Operation, why: str, refusal: str | None = None, *notes: Diagnostic) -> None:
    """`refusal` is what mlir-opt says, where it would fail."""
    if refusal and run.options.upstream_convention and not run.options.copy_before_write:
        message = f"'{op.name}' op not bufferizable under the given constraints: {refusal}"
        raise BufferizeError(message, op.location)
    run.warn(f"the value is materialized in a copy of its destination, {why}", op.location, *notes)


def _is_read_only_memref(tensor: Value) -> bool:
    """Whether the program made it from its own memref. A partial bufferization leaves memrefs unfreed."""
    if tensor.op is None or tensor.op.name != ToTensor.name or "writable" in tensor.op.attrs:
        return False
    memref = tensor.op.operands[0]
    return memref.op is None or any(map(is_deallocation, viewed(memref).users))
