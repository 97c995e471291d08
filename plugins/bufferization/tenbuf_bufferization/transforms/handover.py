"""Prepares the places where a tensor's buffer goes to the program, or to a task, before the analysis."""

from __future__ import annotations

from tenbuf.api import UNCHANGED, UNIT, Operation, Run, Value, enclosing_scope, has_buffer_type, is_private
from tenbuf.api.analysis import (
    AliasAnalysis,
    BufferUses,
    Fate,
    Role,
    analyze_aliases,
    call_arguments,
    is_allocation,
    starts_task,
)
from tenbuf_bufferization.ops.markers import Freeze
from tenbuf_bufferization.ops.tensors import CONSUMED, DeallocTensor, ToBuffer, ToTensor
from tenbuf_memref.ops.allocation import Dealloc


def take_over_frees(run: Run) -> object:
    """Where the program frees a tensor's buffer, leave it to the deallocation, which covers every path.

    %m = bufferization.to_buffer %t     // may be an argument, or a part of a buffer
    memref.dealloc %m                   // is dropped
    """
    bridges = run.ops(lambda kind: kind.name in (ToBuffer.name, DeallocTensor.name))
    if not (bridges and run.options.deallocate):
        return UNCHANGED
    aliases = analyze_aliases(run)
    for op in bridges:
        if op.name == DeallocTensor.name:
            for origin in aliases.origins(op.operands[0]):
                memrefs = (
                    aliases.origins(origin.op.operands[0])
                    if origin.op and origin.op.name == ToTensor.name
                    else ()
                )
                run.owned.update({each: None for each in memrefs if each.op and is_allocation(each.op)})
    frees = {
        op: None
        for op in run.ops(lambda kind: kind.name == Dealloc.name)
        if all(each.op and each.op.name == ToBuffer.name for each in aliases.origins(op.operands[0]))
    }
    known: dict[tuple[Value, Role], bool] = {}

    def is_freed_elsewhere(value: Value, role: Role) -> bool:
        others = [aliases.effect_of_use(op, slot, role) for op, slot in value.uses() if op not in frees]
        return any(
            effect.reach.fate & (Fate.FREED | Fate.KEPT) or effect.reach.stored_in for effect in others
        )

    dropped = [
        op
        for op in frees
        if not any(
            aliases.any_reached(each, is_freed_elsewhere, known) for each in aliases.origins(op.operands[0])
        )
    ]
    for op in dropped:
        op.erase()
    return None


def mark_consumed_buffers(run: Run) -> None:
    """A `to_buffer` that is freed after all, or kept past its function's callers, needs memory of its own."""
    bridges = run.ops(lambda kind: kind.name == ToBuffer.name) if run.options.deallocate else []
    aliases = analyze_aliases(run) if bridges else None
    for op in bridges:
        if aliases and is_consumed(aliases, op.result):
            op.attrs.pop("read_only", None)
            op.attrs[CONSUMED] = UNIT


def is_consumed(aliases: AliasAnalysis, buffer: Value) -> bool:
    """Whether the program may free the buffer, or keep it past its function's callers."""
    pending, seen = [(buffer, Role.POINTER)], set[tuple[Value, Role]]()
    for value, role in pending:
        fate, returned, stored_in = aliases.reach(value, role)
        function = enclosing_scope(value.block.terminator)
        calls = aliases.calls.calls_of(function)
        stores = [
            aliases.store(call, call_arguments(call)[at], each) for call in calls for at, each in stored_in
        ]
        is_kept = stored_in and (not is_private(function) or any(each.reach.escapes for each in stores))
        if is_kept or fate & (Fate.FREED | Fate.KEPT):
            return True
        onward = [(call.results[at], each) for call in calls for at, each in returned]
        new = {
            node: None
            for node in onward + [node for each in stores for node in each.onward]
            if node not in seen
        }
        pending += new
        seen.update(new)
    return False


def freeze_tensors_of_tasks(run: Run) -> None:
    """A task reads its tensors at some later time, so nothing may be written over them.

    %token = async.execute { tensor.extract %t[%i] }
    %u = tensor.insert %x into %t[%i]                   // gets a copy
    async.await %token
    """
    uses, builder = BufferUses(), run.builder()
    for task in [op for op in run.ops(lambda kind: kind.may_capture) if starts_task(op)]:
        frozen: dict[Value, Value] = {}
        for tensor in uses.of(task):
            if tensor.type.is_tensor and tensor not in frozen and has_buffer_type(tensor.type, run.options):
                frozen[tensor] = builder.before(task).value(Freeze.name, tensor, type=tensor.type)
        for op in task.walk() if frozen else ():
            for slot, value in enumerate(op.operands):
                if value in frozen and not (op is task and _writes(run, op, slot)):
                    op.set_operand(slot, frozen[value])
        uses = BufferUses() if frozen and task.regions else uses


def _writes(run: Run, op: Operation, slot: int) -> bool:
    interface = run.interface(op)
    return interface is not None and interface.writes(op, slot)
