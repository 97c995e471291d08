"""Direct and indirect calls. At run time, a function value is the function's op."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    Draft,
    FlagProperty,
    FunctionType,
    Machine,
    OpDef,
    Operation,
    Parser,
    PureOp,
    RunError,
    Steps,
    SymbolProperty,
    Symbols,
    Value,
    require_types,
    symbol_name,
)
from tenbuf_func.ops.functions import SLOT_ATTRIBUTES


class Call(OpDef):
    name = "func.call"
    operands = "arguments*"
    results = "results*"
    properties = {"callee": SymbolProperty(), **SLOT_ATTRIBUTES, "no_inline": FlagProperty()}
    format = "$callee `(` $arguments `)` attr-dict `:` functional-type($arguments, $results)"

    def callee(self, op: Operation) -> str:
        return str(op.attrs["callee"].root)

    def verify_symbols(self, op: Operation, symbols: Symbols) -> None:
        _require_signature(op, op.operands, _function(op, "callee", symbols).attrs["function_type"])

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        return _invoke(op, _function(op, "callee", machine.symbols), args)


class CallIndirect(OpDef):
    name = "func.call_indirect"
    operands = "callee arguments*"
    results = "results*"
    properties = SLOT_ATTRIBUTES
    is_indirect_call = True
    format = "$callee `(` $arguments `)` attr-dict `:` type($callee)"

    def complete(self, parser: Parser, draft: Draft) -> None:
        type_ = draft.types["callee"][0]
        if not isinstance(type_, FunctionType) or len(type_.inputs) != len(draft.operands["arguments"]):
            raise parser.error(f"'{type_}' is not the type of a function of these arguments", draft.offset)
        draft.types.update(arguments=list(type_.inputs), results=list(type_.results))

    def verify(self, op: Operation) -> None:
        callee, *arguments = op.operands
        op.require(isinstance(callee.type, FunctionType), f"cannot call a value of type '{callee.type}'")
        _require_signature(op, arguments, callee.type)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        return _invoke(op, args[0], args[1:])


class Constant(PureOp):
    name = "func.constant"
    results = "result"
    properties = {"value": SymbolProperty()}
    format = "attr-dict $value `:` type($result)"
    result_hint = "f"

    def verify_symbols(self, op: Operation, symbols: Symbols) -> None:
        type_ = _function(op, "value", symbols).attrs["function_type"]
        op.require(op.result.type is type_, f"has type '{op.result.type}', but the function has '{type_}'")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [_function(op, "value", machine.symbols)]


def _function(op: Operation, key: str, symbols: Symbols) -> Operation:
    function = symbols.lookup(op, op.attrs[key].root)
    if function is None or function.name != "func.func":
        raise op.error(f"refers to '{op.attrs[key]}', which is not a function of this module")
    return function


def _require_signature(op: Operation, arguments: Sequence[Value], type_: FunctionType) -> None:
    require_types(op, "the callee", [value.type for value in arguments], type_.inputs)
    require_types(op, "the callee's result list", [value.type for value in op.results], type_.results)


def _invoke(op: Operation, function: Operation, args: list[Any]) -> Steps:
    if not function.regions[0].blocks:
        raise RunError(f"cannot run @{symbol_name(function)}, which has no body", op.location)
    return (yield function.regions[0], args)
