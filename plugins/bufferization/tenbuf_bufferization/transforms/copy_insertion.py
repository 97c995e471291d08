"""`test-tensor-copy-insertion`: spells the analysis's decisions as `alloc_tensor` ops."""

from __future__ import annotations

from dataclasses import dataclass

from tenbuf.api import Builder, Module, Operation, Run, Value, is_overwritten, option
from tenbuf_bufferization.ops.tensors import AllocTensor
from tenbuf_bufferization.transforms.annotations import Annotator
from tenbuf_bufferization.transforms.one_shot import OneShot, require_spaces
from tenbuf_tensor.build import sizes


@dataclass(frozen=True)
class CopyInsertion:
    bufferize_function_boundaries: bool = option(False, "Take arguments to be writable, and follow calls.")
    must_infer_memory_space: bool = option(False, "Fail where a buffer would get the default memory space.")
    allow_return_allocs_from_loops: bool = option(False, "Has no effect: loops may always yield new buffers.")


def insert_copies(module: Module, root: Operation, settings: CopyInsertion) -> None:
    """Give each operand that is not in place a new tensor.

    %copy = bufferization.alloc_tensor() copy(%t)
    %u = tensor.insert %x into %copy[%i]        // was `into %t`, which is read later
    """
    module = module.scoped_to(root)
    options = OneShot(
        settings.bufferize_function_boundaries, allow_unknown_ops=True, test_analysis_only=True
    ).bufferizer_options()
    if settings.must_infer_memory_space:
        require_spaces(module, options)
    annotator, builder = Annotator(module, options), Builder(module.context)
    operands = [
        (op, slot)
        for op in annotator.ops
        for slot, value in enumerate(op.operands)
        if value.type.is_tensor and value.type.ranked and annotator.why_not_in_place(op, slot)
    ]
    run = Run(module, options)
    for op, slot in operands:
        if _is_fixed_destination(run, op, slot):
            continue
        value = op.operands[slot]
        builder.before(_insertion_point(op, value))
        if is_overwritten(run, op, slot):
            dynamic = [size for size in sizes(builder, value) if isinstance(size, Value)]
            op.set_operand(slot, builder.value(AllocTensor.name, dynamic, type=value.type))
        else:
            op.set_operand(slot, builder.value(AllocTensor.name, (), value, type=value.type))


def _is_fixed_destination(run: Run, op: Operation, slot: int) -> bool:
    """Whether the program asks for a write to this very tensor, as a parallel insertion does."""
    interface = run.interface(op)
    if interface is None or not interface.writes(op, slot):
        return False
    return interface.materializes(op) or bool(op.parent and op.parent.kind.is_terminator)


def _insertion_point(op: Operation, operand: Value) -> Operation:
    """The op, or the one around it if that is no control flow: a mask's region takes no further op."""
    parent = op.parent
    is_plain = parent is None or parent.kind.flow or parent.kind.is_isolated or not parent.kind.is_registered
    return op if parent is None or is_plain or operand.block.parent is parent else parent
