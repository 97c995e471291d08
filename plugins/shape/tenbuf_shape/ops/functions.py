"""Functions that compute shapes, and libraries of them."""

from tenbuf.api import DictAttr, ModuleLike, Operation, Property, StringAttr, SymbolNameProperty
from tenbuf_func import bases


class Func(bases.Func):
    name = "shape.func"
    properties = bases.SIGNATURE_PROPERTIES
    default_dialect = "shape"


class Return(bases.Return):
    name = "shape.return"
    parents = Func.name


class FunctionLibrary(ModuleLike):
    name = "shape.function_library"
    properties = {
        "sym_name": SymbolNameProperty(),
        "sym_visibility": Property(StringAttr, optional=True),
        "mapping": Property(DictAttr),
    }
    format = "$sym_name attr-dict-with-keyword $body `mapping` $mapping"
    default_dialect = "shape"

    def verify(self, op: Operation) -> None:
        op.require(len(op.regions[0].blocks) == 1, "needs one block")


OPS = (Func(), Return(), FunctionLibrary())
