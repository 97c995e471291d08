"""Finds the functions that are named other than by a direct call."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tenbuf.ir.attributes import ArrayAttr, Attribute, DictAttr, OpaqueAttr, StringAttr, SymbolRefAttr
from tenbuf.ir.nodes import Operation
from tenbuf.ir.symbols import symbol_name
from tenbuf.ir.types import OpaqueType
from tenbuf.text.scanning import references_in

if TYPE_CHECKING:
    from tenbuf.module import Module


def address_taken(module: Module) -> set[Operation]:
    """The functions that may be called from where tenbuf cannot see, so that their signatures must stay.

        %f = func.constant @kernel : (f32) -> f32
        "runtime.register"() {hooks = [{run = @device::@kernel}]} : () -> ()

    They are matched by name alone, since any unknown op may be a symbol table.
    """
    attributes: set[Attribute] = set()
    for op in module.op.walk():
        if not op.attrs:
            continue
        is_callee_seen = False  # Another mention of it would count.
        for attribute in op.attrs.values():
            if type(attribute) is SymbolRefAttr and not is_callee_seen and _names_callee(attribute, op):
                is_callee_seen = True
            elif type(attribute) is not StringAttr:
                attributes.add(attribute)
    names = _symbols_in(attributes, module.aliases)
    return {function for function in module.functions() if symbol_name(function) in names}


def _names_callee(reference: SymbolRefAttr, op: Operation) -> bool:
    return not reference.nested and reference.root == op.kind.callee(op)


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
