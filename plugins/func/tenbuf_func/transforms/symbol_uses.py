"""Finds the functions whose symbols are used by anything but a direct call."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from tenbuf.api import (
    ArrayAttr,
    Attribute,
    DictAttr,
    Module,
    OpaqueAttr,
    OpaqueType,
    Operation,
    Run,
    SymbolRefAttr,
    is_private,
    references_in,
    symbol_name,
)
from tenbuf.api.analysis import CallGraph


def changeable_functions(run: Run) -> Iterator[tuple[Operation, Sequence[Operation]]]:
    """The private functions of one block that may get more arguments, callees first, each with its calls."""
    private = [each for each in run.module.functions() if each.name == "func.func" and is_private(each)]
    private = [each for each in private if len(each.regions[0].blocks) == 1 and run.interface(each)]
    if not private or run.options.upstream_convention or not run.options.function_boundaries:
        return
    graph = CallGraph(run.module.op, run.ops(lambda kind: kind.is_call))
    changeable = set(private) - address_taken(run.module)
    for group in graph.callees_first(private):
        function, calls = group[0], graph.calls_of(group[0])
        is_direct = all(call.name == "func.call" and run.interface(call) for call in calls)
        if function in changeable and calls and is_direct and not graph.is_recursive(group):
            yield function, calls


def address_taken(module: Module) -> set[Operation]:
    """The functions that may be called from where tenbuf cannot see, so that their signatures must stay.

        %f = func.constant @kernel : (f32) -> f32
        "runtime.register"() {hooks = [{run = @device::@kernel}]} : () -> ()

    They are matched by name alone, since any unknown op may be a symbol table.
    """
    attributes: set[Attribute] = set()
    for op in module.op.walk():
        callee = op.kind.callee(op) if op.kind.is_call else None
        if callee is None:
            attributes.update(op.attrs.values())
        else:
            others, target = list(op.attrs.values()), SymbolRefAttr(callee)
            if target in others:
                others.remove(target)
            attributes.update(others)
    names = _symbols_in(attributes, module.aliases)
    return {function for function in module.functions() if symbol_name(function) in names}


def _symbols_in(attributes: set[Attribute], aliases: Mapping[str, Attribute]) -> set[str]:
    """The names of all symbols that `attributes` refer to, at any depth."""
    names: set[str] = set()
    seen, pending = attributes.copy(), list(attributes)
    while pending:
        attribute = pending.pop()
        parts: list[Attribute] = []
        if isinstance(attribute, SymbolRefAttr):
            names.update((attribute.root, *attribute.nested))
        elif isinstance(attribute, ArrayAttr):
            parts = list(attribute.items)
        elif isinstance(attribute, DictAttr):
            parts = [value for _, value in attribute.entries]
        elif isinstance(attribute, OpaqueAttr | OpaqueType):
            symbols, alias_names = references_in(attribute.text)
            names.update(symbols)
            parts = [aliases[name] for name in alias_names if name in aliases]
        pending += set(parts) - seen
        seen.update(parts)
    return names
