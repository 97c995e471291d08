"""Generates the function that tells a caller the dynamic sizes of a workspace and of result buffers."""

from __future__ import annotations

from collections.abc import Hashable

from tenbuf.api import (
    INDEX,
    Builder,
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
from tenbuf.api.analysis import Call, atom_value, leaves
from tenbuf_func import build
from tenbuf_func.ops.slots import update_slot_attributes
from tenbuf_memory.arena.formulas import FormulaBuilder
from tenbuf_memory.workspace.signatures import Workspace


def add_size_function(run: Run, function: Operation, workspace: Workspace) -> None:
    """It goes after the function, unless all sizes are static."""
    sizes = [workspace.size]
    for buffer, shape in workspace.shapes.items():
        sizes += [size for size, static in zip(shape, buffer.type.shape, strict=True) if static is None]
    if len(sizes) == 1 and isinstance(workspace.size, int):
        return
    used, parameters = {leaf for size in sizes for leaf in leaves(size)}, list[Hashable]()
    for argument in function.body.args[: -1 - len(workspace.shapes)]:
        axes = enumerate(argument.type.shape if argument.type.is_memref else ())
        parameters += [Call("dim", (argument, axis)) for axis, size in axes if size is None]
        parameters += [argument] * (argument in used)

    def body(b: Builder, *arguments: Value) -> list[Value]:
        formulas = FormulaBuilder(b, dict(zip(parameters, arguments, strict=True)).__getitem__)
        return [formulas.value(size) for size in sizes]

    name, taken = f"{symbol_name(function)}_sizes", run.state(Symbols).table(nearest_table(function))
    while name in taken:
        name += "_"
    types = [each.type if isinstance(each, Value) else INDEX for each in parameters]
    taken[name] = added = build.function(run.builder().after(function), name, types, body)
    function.attrs[WorkspaceConvention.SIZES] = SymbolRefAttr(name)
    arguments = {at: IntegerAttr(atom_value(each).index) for at, each in enumerate(parameters)}
    dimensions = {
        at: IntegerAttr(each.arguments[1]) for at, each in enumerate(parameters) if isinstance(each, Call)
    }
    update_slot_attributes(added, "arg_attrs", WorkspaceConvention.ARGUMENT, arguments)
    update_slot_attributes(added, "arg_attrs", WorkspaceConvention.DIMENSION, dimensions)
