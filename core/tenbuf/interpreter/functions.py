"""Choosing the function to run, and reading its signature."""

from typing import Any

from tenbuf.bufferization.workspace import WorkspaceConvention, size_functions
from tenbuf.errors import OptionError
from tenbuf.ir.nodes import Operation
from tenbuf.ir.symbols import is_private, symbol_name
from tenbuf.module import Module

NAMES_LISTED = 8


def definitions(module: Module) -> list[Operation]:
    return [function for function in module.functions() if function.regions[0].blocks]


def entry_points(module: Module) -> list[Operation]:
    """The public functions that have a body, less those that give the sizes for another."""
    public = [function for function in definitions(module) if not is_private(function)]
    generated = size_functions(public)
    return [function for function in public if function not in generated]


def find_function(module: Module, name: str | None) -> Operation:
    """The function of this name; with none given, the only public one."""
    defined = definitions(module)
    if name is None:
        candidates = entry_points(module) or defined
    else:
        candidates = [function for function in defined if symbol_name(function) == name.removeprefix("@")]
    if len(candidates) == 1:
        return candidates[0]
    if not defined:
        raise OptionError("this module defines no function to run", module.op.location)
    if name is not None and candidates:
        raise OptionError(f"several nested modules define @{name}", candidates[1].location)
    names = [f"@{symbol_name(function)}" for function in candidates or defined]
    listed = ", ".join(names[:NAMES_LISTED]) + (", ..." if len(names) > NAMES_LISTED else "")
    problem = (
        "name the function to run" if name is None else f"no function @{name.removeprefix('@')} has a body"
    )
    raise OptionError(f"{problem}; this module defines {listed}", module.op.location)


def argument_types(function: Operation) -> tuple[Any, ...]:
    """Those of the program's own arguments: not of result buffers, nor of a workspace."""
    convention = WorkspaceConvention.of(function)
    return convention.arguments if convention else tuple(function.attrs["function_type"].inputs)


def result_types(function: Operation) -> tuple[Any, ...]:
    """Those of all results, whether they are returned or left in a buffer that the caller gives."""
    convention = WorkspaceConvention.of(function)
    return convention.results if convention else tuple(function.attrs["function_type"].results)


def _marks(function: Operation, side: str, name: str) -> dict[int, Any]:
    """By position, the values of one attribute in `side`, which is "arg_attrs" or "res_attrs"."""
    dictionaries = function.attrs[side].items if side in function.attrs else ()
    found = ((at, each.get(name)) for at, each in enumerate(dictionaries))
    return {at: getattr(mark, "value", None) for at, mark in found if mark is not None}


def marked_writable(function: Operation, writable: bool) -> set[int]:
    return {
        at
        for at, value in _marks(function, "arg_attrs", function.kind.marks.writable).items()
        if value == writable
    }


def results_in_arguments(function: Operation) -> dict[int, Any]:
    """For each result that is marked as living in an argument, the number of that argument."""
    convention = WorkspaceConvention.of(function)
    return (
        convention.in_arguments
        if convention
        else _marks(function, "res_attrs", function.kind.marks.in_argument)
    )


def output_arguments(function: Operation) -> list[int]:
    """The memrefs whose contents afterwards are an output. A donated one may be left holding anything."""
    marked = _marks(function, "arg_attrs", function.kind.marks.writable)
    return [at for at, type_ in enumerate(argument_types(function)) if type_.is_memref and at not in marked]
