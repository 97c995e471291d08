"""The builtin dialect, the only one that the core knows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.errors import RunError
from tenbuf.interpreter.lazy import dense
from tenbuf.interpreter.machine import Machine
from tenbuf.ir.attributes import StringAttr
from tenbuf.ir.builder import Builder
from tenbuf.ir.effects import Capture
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.types import IntegerType
from tenbuf.plugins.traits import ModuleLike, PureOp
from tenbuf.text.formats import Directive
from tenbuf.text.properties import Property, SymbolNameProperty


class ModuleOp(ModuleLike):
    name = "builtin.module"
    properties = {
        "sym_name": SymbolNameProperty(optional=True),
        "sym_visibility": Property(StringAttr, optional=True),
    }
    format = "($sym_name^)? attr-dict-with-keyword custom(body)"
    directives = {
        "body": Directive(
            lambda parser, draft: draft.regions.append(parser.region()),
            lambda printer, op: printer.end_with(op.regions[0]),
        )
    }
    default_dialect = "builtin"


class UnrealizedConversionCast(PureOp):
    name = "builtin.unrealized_conversion_cast"
    operands = "inputs*"
    results = "outputs*"
    format = "($inputs^ `:` type($inputs))? `to` type($outputs) attr-dict"
    is_lanewise = True

    def capture(self, op: Operation, index: int) -> Capture:
        return Capture.ADDRESS if op.operands[index].type.is_memref else Capture.NONE

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        same = [value.type for value in op.operands] == [value.type for value in op.results]
        return op.operands.copy() if same else None

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> list[Any]:
        """Only a change of signedness has a meaning: it keeps the bits."""
        types = [value.type for value in (*op.operands, *op.results)]
        widths = [type_.width if isinstance(type_, IntegerType) else None for type_ in types]
        if len(args) != 1 or len(widths) != 2 or widths[0] is None or widths[0] != widths[1]:
            raise RunError(f"'{self.name}' has a meaning only between integers of one width", op.location)
        return [dense.reinterpret(args[0], *types)]


BUILTIN_OPS = (ModuleOp, UnrealizedConversionCast)
