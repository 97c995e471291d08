"""Ops that make and release memory: on the heap, on the stack and in globals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    EACH,
    PARENT,
    UNIT,
    Access,
    AffineMap,
    Builder,
    DenseAttr,
    Draft,
    Edge,
    Effect,
    FlagProperty,
    Hazard,
    Machine,
    MemRefType,
    OpDef,
    Operation,
    Parser,
    Printer,
    Property,
    PureOp,
    RegionFlow,
    ResourceAttr,
    ReturnLike,
    SparseAttr,
    Steps,
    StridedLayout,
    StringAttr,
    SymbolNameProperty,
    SymbolProperty,
    Symbols,
    TensorType,
    UnitAttr,
    Value,
    has_identity_map,
    identity_type,
    memory,
    require_types,
    spell_name,
)
from tenbuf_memref.ops.common import AlignmentProperty, dynamic_size, fold_cast_operand, new_memory
from tenbuf_memref.traits import check_dynamic_sizes, full_shape


class Alloc(OpDef):
    name = "memref.alloc"
    operands = "dynamicSizes:index* symbolOperands:index*"
    results = "memref:ranked-memref"
    properties = {"alignment": AlignmentProperty()}
    format = "`(` $dynamicSizes `)` (`[` $symbolOperands^ `]`)? attr-dict `:` type($memref)"
    effect = Effect.ALLOCATE
    hazard = Hazard.NONE
    result_hint = "alloc"

    def verify(self, op: Operation) -> None:
        check_dynamic_sizes(op, "dynamicSizes")
        layout = op.result.type.layout
        symbols = layout.symbol_count if isinstance(layout, AffineMap) else 0
        if isinstance(layout, StridedLayout):
            symbols = (*layout.strides, layout.offset).count(None)
        op.require(len(op.span("symbolOperands")) == symbols, "needs one operand per symbol of its layout")

    def dimension(self, op: Operation, result: int, axis: int) -> Value:
        return dynamic_size(op, "dynamicSizes", axis)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        kind = "stack" if self.effect is Effect.STACK else "heap"
        return [new_memory(op, full_shape(op.result.type, args), machine, kind)]


class Alloca(Alloc):
    name = "memref.alloca"
    effect = Effect.STACK
    result_hint = "alloca"


class Realloc(OpDef):
    name = "memref.realloc"
    operands = "source:ranked-memref dynamicResultSize:index?"
    results = "result:ranked-memref"
    properties = {"alignment": AlignmentProperty()}
    format = "$source (`(` $dynamicResultSize^ `)`)? attr-dict `:` type($source) `to` type($result)"
    effect = Effect.ALLOCATE
    hazard = Hazard.TRAP

    def verify(self, op: Operation) -> None:
        old, new = op.operands[0].type, op.result.type
        op.require(
            old.rank == 1 and has_identity_map(old), "needs a source of rank 1 with the identity layout"
        )
        op.require(
            new.rank == 1 and has_identity_map(new), "needs a result of rank 1 with the identity layout"
        )
        op.require(identity_type(old).with_shape(new.shape) is identity_type(new), "may change only the size")
        check_dynamic_sizes(op, "dynamicResultSize")

    def effect_of(self, op: Operation) -> Effect:
        # With its result unused it still frees its source, so it must not be removed.
        return Effect.ALLOCATE if op.result.users else Effect.ANY

    def access(self, op: Operation, index: int) -> Access:
        return Access.READ | Access.FREE

    def dimension(self, op: Operation, result: int, axis: int) -> Value:
        return op.operands[1]

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        old, new = args[0], new_memory(op, full_shape(op.result.type, args[1:]), machine)
        kept = min(old.shape, new.shape)
        machine.heap.copy(old.view(kept, None, 0), new.view(kept, None, 0))
        machine.heap.free(old)
        return [new]


class Dealloc(OpDef):
    name = "memref.dealloc"
    operands = "memref:memref"
    format = "$memref attr-dict `:` type($memref)"
    hazard = Hazard.TRAP

    def access(self, op: Operation, index: int) -> Access:
        return Access.FREE

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        return fold_cast_operand(op, 0)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        machine.heap.free(args[0])
        return ()


class AllocaScope(PureOp):
    name = "memref.alloca_scope"
    results = "results*"
    regions = "bodyRegion"
    terminator = "memref.alloca_scope.return"
    format = "arrow-parens($results) $bodyRegion attr-dict"
    flow = RegionFlow(Edge(PARENT, EACH), Edge(EACH, PARENT))

    def verify(self, op: Operation) -> None:
        op.require(op.regions[0].blocks and not op.body.args, "needs one block with no arguments")
        returned = [value.type for value in op.body.terminator.operands]
        require_types(op.body.terminator, "its scope", returned, [value.type for value in op.results])

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        height = len(machine.heap.stack)
        results = yield op.regions[0], ()
        machine.heap.unwind(height)
        return results


class AllocaScopeReturn(ReturnLike):
    name = "memref.alloca_scope.return"
    parents = "memref.alloca_scope"


class Global(OpDef):
    name = "memref.global"
    properties = {
        "sym_name": SymbolNameProperty(),
        "sym_visibility": Property(StringAttr, optional=True),
        "type": Property(MemRefType),
        "initial_value": Property(UnitAttr, DenseAttr, ResourceAttr, SparseAttr, optional=True),
        "constant": FlagProperty(),
        "alignment": AlignmentProperty(),
    }

    def parse(self, parser: Parser, draft: Draft) -> None:
        attrs = draft.attrs
        if parser.peek() == '"':
            attrs["sym_visibility"] = StringAttr(parser.string())
        if parser.accept("constant"):
            attrs["constant"] = UNIT
        attrs["sym_name"] = StringAttr(parser.symbol())
        parser.expect(":")
        start = parser.pos
        attrs["type"] = type_ = parser.type()
        if not (type_.is_memref and type_.is_static):
            raise parser.error(f"expected a memref type of static shape, but found '{type_}'", start)
        if parser.accept("="):
            contents = TensorType(type_.shape, type_.element)
            attrs["initial_value"] = UNIT if parser.accept("uninitialized") else parser.elements(contents)
        attrs.update(parser.attr_dict({"alignment": self.properties["alignment"]}))

    def print(self, printer: Printer, op: Operation) -> str:
        attrs = op.attrs
        text = f" {attrs['sym_visibility']}" if "sym_visibility" in attrs else ""
        text += " constant" if "constant" in attrs else ""
        text += f" @{spell_name(attrs['sym_name'].value)} : {printer.attribute(attrs['type'])}"
        if (initial := attrs.get("initial_value")) is UNIT:
            text += " = uninitialized"
        elif initial is not None:
            text += f" = {initial.text.removesuffix(f' : {initial.type}')}"
        return text + printer.attr_dict(op, self.properties.keys() - {"alignment"})

    def verify(self, op: Operation) -> None:
        type_, initial = op.attrs["type"], op.attrs.get("initial_value", UNIT)
        op.require(type_.is_static, "needs a type of static shape")
        visibility = op.attrs.get("sym_visibility", StringAttr("public")).value
        op.require(visibility in ("public", "private", "nested"), "must be public, private or nested")
        if initial is not UNIT and (initial.type.shape, initial.type.element) != (type_.shape, type_.element):
            raise op.error(f"of type '{type_}' cannot start as a value of type '{initial.type}'")


class GetGlobal(PureOp):
    name = "memref.get_global"
    results = "result:ranked-memref"
    properties = {"name": SymbolProperty()}
    format = "$name `:` type($result) attr-dict"

    def verify_symbols(self, op: Operation, symbols: Symbols) -> None:
        target = symbols.lookup(op, op.attrs["name"].root)
        if target is None or target.name != Global.name:
            raise op.error(f"refers to {op.attrs['name']}, which is no memref.global")
        if target.attrs["type"] is not op.result.type:
            raise op.error(f"gives '{op.result.type}', but the global is '{target.attrs['type']}'")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        target = machine.symbols.lookup(op, op.attrs["name"].root)
        assert target is not None
        if target not in machine.notes:
            initial = target.attrs.get("initial_value")
            if initial is None:
                raise memory.Fault(f"refers to {op.attrs['name']}, which is defined in another module")
            machine.notes[target] = buffer = new_memory(op, op.result.type.shape, machine, "global")
            if initial is not UNIT:
                buffer.write()[...] = machine.constant(initial)
            if "constant" in target.attrs:
                buffer.allocation.kind = "constant"
            else:
                machine.heap.globals[op.attrs["name"].root] = buffer, buffer.read().copy()
        return [machine.notes[target]]


OPS = (Alloc, Alloca, Realloc, Dealloc, AllocaScope, AllocaScopeReturn, Global, GetGlobal)
