"""Ops that read, write and copy the elements of a buffer."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from tenbuf.api import (
    FALSE,
    INDEX,
    Access,
    Builder,
    Capture,
    Draft,
    Effect,
    FloatType,
    Hazard,
    IntegerAttr,
    Machine,
    OpDef,
    Operation,
    Parser,
    Printer,
    Property,
    ReturnLike,
    RunError,
    Steps,
    Synchronization,
    Value,
    dma,
    is_pure,
    memory,
    require_types,
    tag_of,
)
from tenbuf_affine.traits import KIND, PrefetchLike, combiner_of
from tenbuf_memref.ops.common import AlignmentProperty, check_same_contents, fold_cast_operand, uncast

HINTS = {"nontemporal": Property(IntegerAttr, default=FALSE), "alignment": AlignmentProperty()}


class ElementOp(OpDef):
    """Touches `memref[indices]`. Its `value` and `result`, where it has them, are elements."""

    def complete(self, parser: Parser, draft: Draft) -> None:
        type_ = draft.types["memref"][0]
        if not type_.is_memref:
            raise parser.error(f"'{self.name}' op needs a memref, but has '{type_}'", draft.offset)
        for group in ("value", "result"):
            draft.types.setdefault(group, [type_.element])

    def verify(self, op: Operation) -> None:
        at = self.signature.positions["memref"]
        type_ = op.operands[at].type
        if len(op.operands) - at - 1 != type_.rank:
            raise op.error(f"needs {type_.rank} indices for '{type_}'")
        for value in op.operands[:at] + op.results:
            if value.type is not type_.element:
                raise op.error(f"has a value of type '{value.type}', which is no element of '{type_}'")

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        return fold_cast_operand(op, self.signature.positions["memref"])


class Load(ElementOp):
    name = "memref.load"
    operands = "memref:ranked-memref indices:index*"
    results = "result"
    properties = {**HINTS, "invariant": Property(IntegerAttr, default=FALSE)}  # The last is LLVM 24's.
    format = "$memref `[` $indices `]` attr-dict `:` type($memref)"
    effect = Effect.READ
    hazard = Hazard.TRAP

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        buffer, *indices = args
        return [machine.heap.loaded(buffer.read()[memory.checked_index(buffer.shape, indices)])]


class Store(ElementOp):
    name = "memref.store"
    operands = "value memref:ranked-memref indices:index*"
    properties = HINTS
    format = "$value `,` $memref `[` $indices `]` attr-dict `:` type($memref)"
    hazard = Hazard.TRAP

    def access(self, op: Operation, index: int) -> Access:
        return Access.WRITE if index else Access.NONE

    def capture(self, op: Operation, index: int) -> Capture:
        return Capture.NONE if index else Capture.STORE

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        value, buffer, *indices = args
        buffer.write()[memory.checked_index(buffer.shape, indices)] = machine.heap.stored(value)
        return ()


class AtomicRMW(ElementOp):
    name = "memref.atomic_rmw"
    operands = "value:integer|float memref:ranked-memref indices:index*"
    results = "result"
    properties = {"kind": KIND}
    format = (
        "$kind $value `,` $memref `[` $indices `]` attr-dict "
        "`:` `(` type($value) `,` type($memref) `)` `->` type($result)"
    )

    def _combiner(self, op: Operation) -> str | None:
        return combiner_of(KIND.cases[op.attrs["kind"].value])

    def verify(self, op: Operation) -> None:
        super().verify(op)
        combiner = self._combiner(op)
        if combiner and combiner.endswith("f") != isinstance(op.result.type, FloatType):
            raise op.error(f"cannot apply {combiner} to '{op.result.type}'")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        value, buffer, *indices = args
        array, at = buffer.write(), memory.checked_index(buffer.shape, indices)
        old = array[at]
        if combiner := self._combiner(op):
            value = machine.scalar_function(f"arith.{combiner}", op.result.type)(old, value)
        array[at] = value
        return [old]


class GenericAtomicRMW(ElementOp):
    name = "memref.generic_atomic_rmw"
    operands = "memref:ranked-memref indices:index*"
    results = "result:integer|float"
    regions = "atomic_body"
    terminator = "memref.atomic_yield"
    format = "$memref `[` $indices `]` `:` type($memref) $atomic_body attr-dict"

    def verify(self, op: Operation) -> None:
        super().verify(op)
        op.require(op.regions[0].blocks, "needs a body")
        wanted: list[object] = [op.result.type]
        require_types(op, "its body", wanted, [value.type for value in op.body.args])
        require_types(op.body.terminator, "the buffer", [op.body.terminator.operands[0].type], wanted)
        op.require(all(map(is_pure, op.body)), "allows no side effects in its body")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        buffer, *indices = args
        array, at = buffer.write(), memory.checked_index(buffer.shape, indices)
        old = array[at]
        (array[at],) = yield op.regions[0], [old]
        return [old]


class AtomicYield(ReturnLike):
    name = "memref.atomic_yield"
    operands = "result"
    format = "$result attr-dict `:` type($result)"
    parents = "memref.generic_atomic_rmw"


class Prefetch(PrefetchLike, ElementOp):
    name = "memref.prefetch"
    operands = "memref:ranked-memref indices:index*"
    format = f"$memref `[` $indices `]` {PrefetchLike.HINTS}"


def _spell_place(printer: Printer, place: Sequence[Value]) -> str:
    return f"{printer.value(place[0])}[{printer.values(place[1:])}]"


class Copy(OpDef):
    name = "memref.copy"
    operands = "source:memref target:memref"
    format = "$source `,` $target attr-dict `:` type($source) `to` type($target)"
    hazard = Hazard.TRAP

    def verify(self, op: Operation) -> None:
        check_same_contents(op, op.operands[0].type, op.operands[1].type)

    def access(self, op: Operation, index: int) -> Access:
        return Access.WRITE if index else Access.READ

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        source, target = exact = list(map(uncast, op.operands))
        if source is target:
            return ()
        if exact == op.operands or not source.type.shape_agrees(target.type):
            return None
        op.set_operands(exact)
        return op.results

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        machine.heap.copy(*args)
        return ()


class DmaStart(OpDef):
    """The operands: `%source[...], %target[...], %count, %tag[...]`, and optionally a stride and a length."""

    name = "memref.dma_start"
    operands = "operands*"

    def parse(self, parser: Parser, draft: Draft) -> None:
        refs = draft.operands["operands"] = []
        buffers = []
        for part in ("source", "target", "count", "tag"):
            if refs:
                parser.expect(",")
            refs.append(parser.operand())
            if part != "count":
                buffers.append(len(refs) - 1)
                refs += parser.delimited("[]", parser.operand)
        if parser.accept(","):
            refs += parser.separated(parser.operand)
        draft.attrs.update(parser.dictionary())
        parser.expect(":")
        if len(types := parser.types()) != len(buffers):
            raise parser.error("'memref.dma_start' op needs three types", draft.offset)
        known = dict(zip(buffers, types, strict=True))
        draft.types["operands"] = [known.get(at, INDEX) for at in range(len(refs))]

    def _parts(self, op: Operation) -> list[slice]:
        parts, start = [], 0
        for part in ("source", "target", "count", "tag"):
            type_ = op.operands[start].type if start < len(op.operands) else None
            if type_ is None or (type_ is not INDEX if part == "count" else not type_.is_memref):
                raise op.error(f"lacks its {part} operand")
            parts.append(slice(start, start := start + 1 + getattr(type_, "rank", 0)))
        return [*parts, slice(start, None)]

    def print(self, printer: Printer, op: Operation) -> str:
        source, target, count, tag, striding = (op.operands[part] for part in self._parts(op))
        items = [_spell_place(printer, source), _spell_place(printer, target), printer.values(count)]
        items += _spell_place(printer, tag), *map(printer.value, striding)
        types = printer.types_of([source[0], target[0], tag[0]])
        return f" {', '.join(items)}{printer.attr_dict(op)} : {types}"

    def verify(self, op: Operation) -> None:
        extra = len(op.operands) - self._parts(op)[-1].start
        op.require(extra in (0, 2), "needs an index per axis, and either two stride operands or none")
        others = [value for value in op.operands if value.type is not INDEX]
        op.require(len(others) == 3 and all(v.type.ranked for v in others), "needs three ranked memrefs")

    def access(self, op: Operation, index: int) -> Access:
        return Access.READ | Access.WRITE if index else Access.READ

    def synchronization(self, op: Operation) -> Synchronization:
        return Synchronization.START

    def tag(self, op: Operation) -> Hashable:
        return tag_of(op.operands[self._parts(op)[3]])

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        source, target, (count,), tag, striding = (args[part] for part in self._parts(op))
        if striding:
            raise RunError("a strided DMA cannot run", op.location)
        dma.start(op, machine, source, target, tag, count)
        return ()


class DmaWait(OpDef):
    name = "memref.dma_wait"
    operands = "tagMemRef:ranked-memref tagIndices:index* numElements:index"
    format = "$tagMemRef `[` $tagIndices `]` `,` $numElements attr-dict `:` type($tagMemRef)"

    def verify(self, op: Operation) -> None:
        op.require(
            len(op.span("tagIndices")) == op.operands[0].type.rank, "needs an index per axis of its tag"
        )

    def synchronization(self, op: Operation) -> Synchronization:
        return Synchronization.WAIT

    def tag(self, op: Operation) -> Hashable:
        return tag_of(op.operands[:-1])

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        dma.wait(machine, args[:-1])
        return ()


OPS = (Load, Store, AtomicRMW, GenericAtomicRMW, AtomicYield, Prefetch, Copy, DmaStart, DmaWait)
