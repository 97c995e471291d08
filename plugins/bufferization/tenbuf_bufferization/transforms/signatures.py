"""Takes memref results out of function signatures."""

from __future__ import annotations

from dataclasses import dataclass

from tenbuf.api import (
    UNIT,
    ArrayAttr,
    BufferizeError,
    Builder,
    DictAttr,
    FunctionType,
    Module,
    Operation,
    Value,
    address_taken,
    conforms,
    exits,
    identity_type,
    is_private,
    option,
)
from tenbuf.api.analysis import blocks_in_cycles
from tenbuf_func.ops.slots import update_slot_attributes
from tenbuf_func.transforms.signatures import drop_results
from tenbuf_memref import build


@dataclass(frozen=True)
class OutParameters:
    add_result_attr: bool = option(False, "Mark each new argument {bufferize.result}.")
    hoist_static_allocs: bool = option(False, "Compute a result of static shape in the new argument.")
    hoist_dynamic_allocs: bool = option(False, "Do the same where the dynamic sizes are arguments.")
    modify_public_functions: bool = option(False, "Change public functions too.")


def _changeable(module: Module, root: Operation, *, public: bool) -> dict[Operation, list[Operation]]:
    """The functions whose signatures may change, each with its calls."""
    pinned = address_taken(module.scoped_to(root))
    calls: dict[Operation, list[Operation]] = {
        function: []
        for function in module.scoped_to(root).functions()
        if function.regions[0].blocks and function not in pinned and (public or is_private(function))
        if all(op.name == "func.return" for op in exits(function))
    }
    for op in root.walk():
        if (callee := module.symbols.called_by(op)) in calls:
            calls[callee].append(op)
    return calls


def _returned(function: Operation, at: int) -> Value | None:
    """The one buffer that every return gives, seen through casts."""
    buffers = set()
    for op in exits(function):
        buffer = op.operands[at]
        while buffer.op is not None and buffer.op.name == "memref.cast":
            buffer = buffer.op.operands[0]
        buffers.add(buffer)
    return buffers.pop() if len(buffers) == 1 else None


def _memref_results(function: Operation) -> dict[int, Value | None]:
    types = function.attrs["function_type"].results
    return {at: _returned(function, at) for at, type_ in enumerate(types) if type_.is_memref}


def drop_equivalent_results(module: Module, root: Operation, _: None) -> None:
    b = Builder(module.context)
    for function, calls in _changeable(module, root, public=False).items():
        arguments = {
            at: buffer.index
            for at, buffer in _memref_results(function).items()
            if buffer is not None and buffer.argument_of is function.body
        }
        for call in calls:
            for at, argument in arguments.items():
                result = call.results[at]
                result.replace_uses(build.cast(b.before(call), call.operands[argument], result.type))
        drop_results({function: set(arguments)}, dict.fromkeys(calls, function))


def results_to_out_parameters(module: Module, root: Operation, settings: OutParameters) -> None:
    b = Builder(module.context)
    for function, calls in _changeable(module, root, public=settings.modify_public_functions).items():
        results = _memref_results(function)
        for at, buffer in results.items():
            hoisted = buffer.op if buffer and _may_hoist(function, buffer, settings) else None
            for call in calls:
                _pass_buffer(b.before(call), call, at, hoisted)
            parameter = _add_parameter(function, calls, at)
            if settings.add_result_attr:
                update_slot_attributes(function, "arg_attrs", "bufferize.result", {parameter.index: UNIT})
            if hoisted:
                hoisted.replace([build.cast(b.before(hoisted), parameter, hoisted.result.type)])
                continue
            for op in exits(function):
                b.before(op).create("memref.copy", op.operands[at], parameter)
        drop_results({function: set(results)}, dict.fromkeys(calls, function))


def _may_hoist(function: Operation, buffer: Value, settings: OutParameters) -> bool:
    """Whether the caller can make this allocation instead, and the function makes it at most once."""
    op = buffer.op
    if op is None or op.name != "memref.alloc" or op.block is None or buffer.type.layout:
        return False
    if op.block in blocks_in_cycles(function.regions[0].blocks):
        return False
    if any(user.name == "memref.dealloc" for user in buffer.users):
        return False
    if buffer.type.is_static:
        return settings.hoist_static_allocs
    return settings.hoist_dynamic_allocs and all(size.argument_of is function.body for size in op.operands)


def _pass_buffer(b: Builder, call: Operation, at: int, hoisted: Operation | None) -> None:
    result = call.results[at]
    if hoisted is not None:
        sizes = [call.operands[size.index] for size in hoisted.operands]
        buffer = b.value("memref.alloc", sizes, type=hoisted.result.type, **hoisted.attrs)
    elif not result.type.is_static:
        raise BufferizeError("cannot create out param for dynamically shaped result", call.location)
    elif not conforms(plain := identity_type(result.type), result.type):
        raise BufferizeError("cannot create out param for result with unsupported layout", call.location)
    else:
        buffer = b.value("memref.alloc", type=plain)
    call.append_operand(build.cast(b, buffer, result.type))
    result.replace_uses(call.operands[-1])


def _add_parameter(function: Operation, calls: list[Operation], result: int) -> Value:
    """A last argument, with the type and the attributes of a result."""
    signature, none = function.attrs["function_type"], DictAttr(())
    for op in (function, *calls):
        moved = op.attrs["res_attrs"].items[result] if "res_attrs" in op.attrs else none
        if "arg_attrs" in op.attrs or moved.entries:
            earlier = (
                op.attrs["arg_attrs"].items if "arg_attrs" in op.attrs else [none] * len(signature.inputs)
            )
            op.attrs["arg_attrs"] = ArrayAttr([*earlier, moved])
    type_ = signature.results[result]
    function.attrs["function_type"] = FunctionType([*signature.inputs, type_], signature.results)
    return function.body.add_argument(type_)
