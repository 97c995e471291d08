"""Functions that compute shapes, and libraries of them."""

from tenbuf.api import (
    Block,
    DictAttr,
    Draft,
    OpDef,
    Operation,
    Parser,
    Property,
    StringAttr,
    SymbolNameProperty,
)
from tenbuf_func import bases


class Func(bases.Func):
    name = "shape.func"
    properties = bases.SIGNATURE_PROPERTIES
    default_dialect = "shape"


class Return(bases.Return):
    name = "shape.return"
    parents = Func.name


class FunctionLibrary(OpDef):
    name = "shape.function_library"
    regions = "body"
    properties = {
        "sym_name": SymbolNameProperty(),
        "sym_visibility": Property(StringAttr, optional=True),
        "mapping": Property(DictAttr),
    }
    format = "$sym_name attr-dict-with-keyword $body `mapping` $mapping"
    default_dialect = "shape"
    is_isolated = is_graph = is_symbol_table = True

    def complete(self, parser: Parser, draft: Draft) -> None:
        if not draft.regions[0].blocks:
            draft.regions[0].append(Block())

    def verify(self, op: Operation) -> None:
        op.require(len(op.regions[0].blocks) == 1, "needs one block")


OPS = (Func(), Return(), FunctionLibrary())
