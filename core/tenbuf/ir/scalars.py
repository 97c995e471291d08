"""Lets one op's `evaluate` borrow the meaning of another plugin's scalar op."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.types import Type

if TYPE_CHECKING:
    from tenbuf.interpreter.machine import Machine


def scalar_function(
    machine: Machine, name: str, type: Type, source: Type | None = None
) -> Callable[..., Any]:
    """The lanewise op `name` as a function of arrays. Operands have type `source`, or else the result's."""
    key = (name, type, source)
    if key not in machine.notes:
        kind: Any = machine.module.context.definition(name)
        op = Operation(kind, [Value(source or type, None, 0) for _ in kind.signature.operands], [type], {})
        machine.notes[key] = lambda *args: kind.evaluate(op, list(args), machine)[0]
    function: Callable[..., Any] = machine.notes[key]
    return function
