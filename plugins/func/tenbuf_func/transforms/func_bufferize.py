"""`func-bufferize`: finishes a partial bufferization, where only signatures, calls and branches hold tensors.

func.func @f(%t: tensor<4xf32>) {               // takes a memref<4xf32>
  %m = bufferization.to_buffer %t read_only     // becomes that memref; a copy, if the program may write %m
"""

from __future__ import annotations

from typing import Any

from tenbuf.api import (
    BufferizeError,
    Cause,
    FunctionType,
    Module,
    Operation,
    Options,
    Pass,
    Reason,
    Rewriter,
    Run,
    Value,
    conforms,
    identity_type,
    require_buffer_types,
    require_room,
)
from tenbuf.api.analysis import AliasAnalysis, CallGraph, Clobbers, Fate
from tenbuf_func.transforms.signatures import defined_values

TO_TENSOR, TO_BUFFER = "bufferization.to_tensor", "bufferization.to_buffer"
CALLS = ("func.call", "func.call_indirect")


def func_bufferize(module: Module, root: Operation, _: None) -> None:
    ops = root.walk()
    _require_legal(ops)
    rewriter, clobbers = Rewriter(Run(module, Options())), Clobbers(AliasAnalysis(CallGraph(root)))
    snapshots = {op for op in ops if op.name in (TO_TENSOR, TO_BUFFER) and _needs_snapshot(op, clobbers)}
    tensor_uses = [
        (op, slot, _converted(value.type))
        for op in ops
        for slot, value in enumerate(op.operands)
        if value.type.is_tensor and op.name != TO_BUFFER
    ]
    for op in ops:
        if op.name == TO_TENSOR:
            buffer = op.operands[0]
            if op in snapshots:
                buffer = _copy(rewriter.before(op), buffer, _converted(op.result.type))
            op.replace([buffer])
            continue
        for value in defined_values(op):
            value.type = _converted(value.type)
        if op.kind.is_function:
            op.attrs["function_type"] = _converted(op.attrs["function_type"])
    for op in ops:
        if op.name == TO_BUFFER:
            convert = _copy if op in snapshots else _cast_or_copy
            op.replace([convert(rewriter.before(op), op.operands[0], op.result.type)])
    for op, slot, type_ in tensor_uses:
        op.set_operand(slot, _cast_or_copy(rewriter.before(op), op.operands[slot], type_))


def _require_legal(ops: list[Operation]) -> None:
    """Refuse other ops on tensors. Nothing has changed yet, so a failure leaves the module as it was."""
    options = Options()
    for op in ops:
        types = [value.type for value in defined_values(op)]
        types += [op.attrs["function_type"]] if op.kind.is_function else []
        require_buffer_types(types, options, op.location)
        is_converted = op.kind.is_function or op.name in (*CALLS, "func.return", TO_TENSOR, TO_BUFFER)
        if is_converted or (op.successors and op.kind.is_registered):
            continue
        entries = [value for region in op.regions for block in region.blocks[:1] for value in block.args]
        if any(value.type.is_tensor for value in op.operands + op.results + entries):
            raise BufferizeError(f"failed to legalize operation '{op.name}'", op.location)


def _converted(type_: Any) -> Any:
    if isinstance(type_, FunctionType):
        return FunctionType(map(_converted, type_.inputs), map(_converted, type_.results))
    return identity_type(type_) if type_.is_tensor else type_


def _cast_or_copy(rewriter: Rewriter, buffer: Value, type_: Any) -> Value:
    return rewriter.cast(buffer, type_) if conforms(buffer.type, type_) else _copy(rewriter, buffer, type_)


def _copy(rewriter: Rewriter, buffer: Value, type_: Any) -> Value:
    if not conforms(buffer.type, type_):
        require_room(type_, rewriter.location)
    return rewriter.duplicate_as(buffer, type_, Reason(Cause.LAYOUT, None, buffer.location))


def _needs_snapshot(conversion: Operation, clobbers: Clobbers) -> bool:
    """Whether a `to_tensor` or `to_buffer` must copy, since its buffer may change while the tensor lives."""
    if "read_only" in conversion.attrs or "restrict" in conversion.attrs:
        return False
    reach, ranges = clobbers.aliases.reach(conversion.result), clobbers.ranges_around(conversion)
    if conversion.name == TO_BUFFER:
        return bool(reach.fate & (Fate.WRITTEN | Fate.FREED | Fate.CAPTURED))
    return any(clobbers.during(ranges, conversion.operands[0], ranges.of(conversion.result)))


PASSES = (
    Pass(
        "func-bufferize",
        "Finish a partial bufferization: signatures, calls, returns and branches.",
        func_bufferize,
        needs_module=True,
    ),
)
