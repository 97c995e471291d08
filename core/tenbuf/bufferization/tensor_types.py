"""Refuses tensors whose type no memref can stand for."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Final

from tenbuf.bufferization.options import Options
from tenbuf.bufferization.run import Run
from tenbuf.errors import BufferizeError
from tenbuf.ir.attributes import DictAttr, IntegerAttr, OpaqueAttr, StringAttr
from tenbuf.ir.nodes import Operation
from tenbuf.ir.types import FunctionType, OpaqueType, Type
from tenbuf.locations import Location
from tenbuf.text.dialects import DialectType

# The types of MLIR 22's own dialects that have `MemRefElementTypeInterface`, as their text starts.
MEMREF_ELEMENTS: Final = ("!ptr.ptr<", "!ptr<ptr<", "!test.memref_element")


def has_buffer_type(type_: Type, options: Options) -> bool:
    """Whether `type_` is a tensor type that a valid memref stands for, with nothing lost."""
    return type_.is_tensor and _tensor_objection(type_, options) is None


def _objection(type_: Any, options: Options) -> str | None:
    """Why a tensor type, or one in a function type, has no buffer type."""
    if isinstance(type_, FunctionType):
        found = [_objection(each, options) for each in dict.fromkeys(type_.inputs + type_.results)]
        return next(filter(None, found), None)
    return _tensor_objection(type_, options) if type_.is_tensor else None


def _tensor_objection(type_: Any, options: Options) -> str | None:
    element, encoding = type_.element, type_.encoding
    is_foreign = isinstance(element, OpaqueType) and not (
        isinstance(element, DialectType) and element.is_memref_element
    )
    if is_foreign and not element.text.startswith(MEMREF_ELEMENTS):
        return (
            f"cannot bufferize '{type_}': a memref cannot hold '{element}'; "
            "lower it to a builtin type first, or load a plugin that defines it, as `memref_element` does"
        )
    if encoding is None:
        return None
    if not options.space_from_encoding:
        return f"cannot bufferize '{type_}': a memref would lose its encoding; lower or remove that first"
    if not isinstance(encoding, IntegerAttr | StringAttr | DictAttr | OpaqueAttr):
        return f"cannot bufferize '{type_}': its encoding is not a valid memory space"
    return None


def require_buffer_types(types: Iterable[Type], options: Options, location: Location | None) -> None:
    """Raises `BufferizeError` if a tensor in any of `types` has no buffer type."""
    for type_ in types:
        if (objection := _objection(type_, options)) is not None:
            raise BufferizeError(objection, location)


def check_tensor_types(run: Run) -> None:
    """A tensor with no buffer type may only go from an argument or an unknown op to unknown ops.

    %q = "quant.qcast"(%t) : (tensor<4xf32>) -> tensor<4x!quant.uniform<i8:f32, 0.5>>
    %u = "quant.dcast"(%q) ...       // fine: %q never gets a buffer
    %s = tensor.extract_slice %q ... // refused
    """
    ops, options = run.ops(lambda kind: True), run.options
    present: set[Type] = set()
    for op in ops:
        for result in op.results:
            present.add(result.type)
        for region in op.regions:
            for block in region.blocks:
                for argument in block.args:
                    present.add(argument.type)
    present.update([function.attrs["function_type"] for function in run.ops(lambda kind: kind.is_function)])
    if all(_objection(type_, options) is None for type_ in present):
        return
    for op in ops:
        types = [value.type for value in op.operands + op.results] + _argument_types(op)
        if options.function_boundaries:
            require_buffer_types([each for each in types if not each.is_tensor], options, op.location)
        if run.interface(op) is None and not op.successors:
            continue
        if op.kind.is_function and op.regions[0].blocks and options.allow_unknown_ops:
            later = [value.type for block in op.regions[0].blocks[1:] for value in block.args]
            types = [*later, *op.attrs["function_type"].results]
        require_buffer_types(types, options, op.location)


def _argument_types(op: Operation) -> list[Type]:
    """The types of the op's block arguments, and those in its signature if it is a function."""
    types = [value.type for region in op.regions for block in region.blocks for value in block.args]
    if op.kind.is_function:
        signature = op.attrs["function_type"]
        types += [*signature.inputs, *signature.results]
    return types
