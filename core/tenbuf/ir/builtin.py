"""The builtin dialect, the only one that the core knows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tenbuf.ir.attributes import StringAttr
from tenbuf.ir.definition import Effect, OpDef
from tenbuf.ir.nodes import Block, Operation, Value
from tenbuf.ir.properties import Property, SymbolNameProperty

if TYPE_CHECKING:
    from tenbuf.ir.builder import Builder
    from tenbuf.text.draft import Draft
    from tenbuf.text.parser import Parser


class ModuleOp(OpDef):
    name = "builtin.module"
    regions = "body"
    properties = {
        "sym_name": SymbolNameProperty(optional=True),
        "sym_visibility": Property(StringAttr, optional=True),
    }
    format = "($sym_name^)? attr-dict-with-keyword $body"
    default_dialect = "builtin"
    is_isolated = is_graph = is_symbol_table = True

    def complete(self, parser: Parser, draft: Draft) -> None:
        if not draft.regions[0].blocks:
            draft.regions[0].append(Block())

    def verify(self, op: Operation) -> None:
        op.require(len(op.regions[0].blocks) == 1 and not op.body.args, "needs one block with no arguments")


class UnrealizedConversionCast(OpDef):
    name = "builtin.unrealized_conversion_cast"
    operands = "inputs*"
    results = "outputs*"
    format = "($inputs^ `:` type($inputs))? `to` type($outputs) attr-dict"
    effect = Effect.NONE

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        same = [value.type for value in op.operands] == [value.type for value in op.results]
        return op.operands.copy() if same else None


BUILTIN_OPS = (ModuleOp, UnrealizedConversionCast)
