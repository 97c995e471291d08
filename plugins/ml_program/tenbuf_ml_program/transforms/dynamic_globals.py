"""Lowers a global of dynamic shape: it points to the buffer that was last stored, and owns it.

memref.global @g : memref<memref<?xf32>> = uninitialized
memref.global @g_is_stored : memref<i1> = dense<false>      // until then, a load gives the first value
"""

from tenbuf.api import (
    I1,
    TRUE,
    UNIT,
    Builder,
    DenseAttr,
    MemRefType,
    Operation,
    Run,
    StringAttr,
    SymbolRefAttr,
    TensorType,
    Value,
    symbol_name,
)
from tenbuf_memref import build as memref
from tenbuf_ml_program.ops.globals import Store
from tenbuf_scf import build as scf
from tenbuf_tensor import build as tensor

_FLAG = MemRefType((), I1)


class DynamicGlobal:
    """Making one replaces `target`. `taken` has the symbols of its module."""

    def __init__(self, run: Run, target: Operation, taken: dict[str, Operation]) -> None:
        self.type, self.first = target.attrs["type"], target.attrs.get("value")
        self.pointer = MemRefType((), run.fresh_type(self.type))
        self.name = self.flag = str(symbol_name(target))
        while self.flag in taken:
            self.flag += "_is_stored"
        for name, type_, value in (
            (self.name, self.pointer, UNIT),
            (self.flag, _FLAG, DenseAttr("false", TensorType((), I1))),
        ):
            attrs = {
                "sym_name": StringAttr(name),
                "sym_visibility": StringAttr("private"),
                "type": type_,
                "initial_value": value,
            }
            taken[name] = run.builder().before(target).create("memref.global", attrs=attrs)
        target.erase()

    def access(self, b: Builder, op: Operation) -> list[Value]:
        """The tensor that the op loads, or nothing for a store."""
        pointer, flag = (
            b.create("memref.get_global", types=[type_], attrs={"name": SymbolRefAttr(name)}).result
            for name, type_ in ((self.name, self.pointer), (self.flag, _FLAG))
        )
        is_stored = memref.load(b, flag, ())
        if not isinstance(op.kind, Store):
            return scf.branch(b, is_stored, lambda b: [self._stored(b, pointer)], lambda b: [self._first(b)])
        new = b.value("bufferization.to_buffer", op.operands[0], type=self.pointer.element)
        scf.branch(b, is_stored, lambda b: b.create("memref.dealloc", memref.load(b, pointer, ())).results)
        memref.store(b, new, pointer, ())
        memref.store(b, b.constant(TRUE), flag, ())
        return []

    def _stored(self, b: Builder, pointer: Value) -> Value:
        return b.value("bufferization.to_tensor", memref.load(b, pointer, ()), type=self.type)

    def _first(self, b: Builder) -> Value:
        if self.first is None:
            return tensor.empty_of(b, self.type, [0] * self.type.rank)
        return tensor.cast(b, b.constant(self.first), self.type)
