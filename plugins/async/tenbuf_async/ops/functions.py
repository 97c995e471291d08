"""Coroutines. A call starts one as a task."""

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    Machine,
    OpDef,
    Operation,
    RunError,
    Steps,
    SymbolProperty,
    Symbols,
    Synchronization,
    require_types,
    tasks,
)
from tenbuf.api.analysis import has_body
from tenbuf_async.ops.types import FUTURE, TOKEN, payloads
from tenbuf_func import bases


class Func(bases.Func):
    name = "async.func"
    properties = bases.SIGNATURE_PROPERTIES
    default_dialect = "async"

    def verify(self, op: Operation) -> None:
        super().verify(op)
        results = op.attrs["function_type"].results
        tokens = [each.text for each in results[:1]].count(TOKEN)
        is_async = results and tokens + len(payloads(results)) == len(results)
        op.require(is_async, "must give a token, async values, or the one and then the others")


class Return(bases.Return):
    name = "async.return"
    parents = Func.name

    def verify(self, op: Operation) -> None:
        assert op.parent is not None
        wanted = payloads(op.parent.attrs["function_type"].results)
        require_types(op, "the function's result list", op.operand_types(), wanted)


class Call(OpDef):
    name = "async.call"
    operands = "arguments*"
    results = f"results:{FUTURE}*"
    properties = {"callee": SymbolProperty(), **bases.SLOT_ATTRIBUTES}
    format = "$callee `(` $arguments `)` attr-dict `:` functional-type($arguments, $results)"

    def verify_symbols(self, op: Operation, symbols: Symbols) -> None:
        function = symbols.resolve(op, op.attrs["callee"])
        if function is None or function.name != Func.name:
            raise op.error(f"refers to {op.attrs['callee']}, which is no {Func.name}")
        if function.kind.is_function:
            signature = function.attrs["function_type"]
            require_types(op, "the callee", op.operand_types(), signature.inputs)
            require_types(
                op, "the callee's result list", [each.type for each in op.results], signature.results
            )

    def synchronization(self, op: Operation) -> Synchronization:
        return Synchronization.START

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        function = machine.symbols.resolve(op, op.attrs["callee"])
        if function is None or not has_body(function):
            raise RunError(f"cannot run {op.attrs['callee']}, which has no body", op.location)
        body = function.regions[0]

        def work() -> Steps:
            return (yield body, args)

        futures = tasks.start(op, machine, work(), len(payloads(each.type for each in op.results)))
        return futures[-len(op.results) :]


OPS = (Func(), Return(), Call())
