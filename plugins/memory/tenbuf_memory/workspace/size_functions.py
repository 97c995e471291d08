"""Generates the function that tells a caller the dynamic sizes of a workspace and of result buffers."""

from __future__ import annotations

from collections.abc import Hashable

from tenbuf.api import (
    INDEX,
    Builder,
    FunctionType,
    IntegerAttr,
    Operation,
    Run,
    SymbolRefAttr,
    Symbols,
    Value,
    WorkspaceConvention,
    nearest_table,
    symbol_name,
)
from tenbuf.api.analysis import Call
from tenbuf.api.sizes import SizeFormulas, atom_value
from tenbuf_func import build
from tenbuf_func.ops.slots import update_slot_attributes
from tenbuf_memory.arena.formulas import FormulaBuilder
from tenbuf_memory.arena.sizes import is_scalar
from tenbuf_memory.workspace.signatures import Workspace


def add_size_function(run: Run, function: Operation, workspace: Workspace, formulas: SizeFormulas) -> None:
    """It goes after the function, unless all sizes are static."""
    sizes = [workspace.size]
    for buffer, shape in workspace.shapes.items():
        sizes += [size for size, static in zip(shape, buffer.type.shape, strict=True) if static is None]
    if len(sizes) == 1 and isinstance(workspace.size, int):
        return
    parameters: list[Hashable] = []
    for argument in function.body.args[: -1 - len(workspace.shapes)]:
        axes = enumerate(argument.type.shape if argument.type.is_memref else ())
        parameters += [Call("dim", (argument, axis)) for axis, size in axes if size is None]
        parameters += [argument] if is_scalar(argument) else []

    def body(b: Builder, *arguments: Value) -> list[Value]:
        given = dict(zip(parameters, arguments, strict=True))
        return list(map(FormulaBuilder(b, formulas, given.__getitem__).value, sizes))

    name, taken = f"{symbol_name(function)}_sizes", run.state(Symbols).table(nearest_table(function))
    while name in taken:
        name += "_"
    types = [each.type if isinstance(each, Value) else INDEX for each in parameters]
    taken[name] = added = build.function(run.builder().after(function), name, types, body)
    kept = [each for each in added.body.args if each.users or isinstance(parameters[each.index], Call)]
    parameters = [parameters[each.index] for each in kept]
    added.body.keep_arguments(kept)
    added.attrs["function_type"] = FunctionType([each.type for each in kept], [INDEX] * len(sizes))
    function.attrs[WorkspaceConvention.SIZES] = SymbolRefAttr(name)
    arguments = {at: IntegerAttr(atom_value(each).index) for at, each in enumerate(parameters)}
    dimensions = {
        at: IntegerAttr(each.arguments[1]) for at, each in enumerate(parameters) if isinstance(each, Call)
    }
    update_slot_attributes(added, "arg_attrs", WorkspaceConvention.ARGUMENT, arguments)
    update_slot_attributes(added, "arg_attrs", WorkspaceConvention.DIMENSION, dimensions)
