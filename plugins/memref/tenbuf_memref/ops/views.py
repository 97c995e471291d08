"""Ops whose result is the memory of their operand, under another type or window."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from tenbuf.api import (
    I8,
    I32,
    AffineMap,
    Builder,
    Draft,
    Effect,
    Hazard,
    IntegerProperty,
    Machine,
    MemRefType,
    OpDef,
    Operation,
    Parser,
    Printer,
    Property,
    Value,
    Window,
    check_mixed,
    conforms,
    has_identity_map,
    integer_of,
    kept_axes,
    memory,
    require_types,
    shapes_agree,
    static_part,
    strided_type,
    subview_type,
)
from tenbuf_memref import build
from tenbuf_memref.build import dropped_by_strides
from tenbuf_memref.ops.common import CONVERSION_FORMAT, dynamic_size, uncast
from tenbuf_memref.traits import (
    WINDOW_FORMAT,
    WINDOW_OPERANDS,
    WINDOW_PROPERTIES,
    SameShape,
    check_dynamic_sizes,
    check_window,
    full_shape,
)

Size = int | Value | tuple[Value, int] | None


class ViewOp(OpDef):
    effect = Effect.NONE
    is_view = True


def check_runtime_type(buffer: Any, type_: MemRefType) -> None:
    """Fault if the run-time sizes, strides or offset contradict the type."""
    if not type_.ranked:
        return
    if not shapes_agree(buffer.shape, type_.shape):
        raise memory.Fault(f"claims '{type_}' of a buffer of shape {list(buffer.shape)}")
    layout = type_.with_shape(buffer.shape).strides_and_offset()
    if layout is None or 0 in buffer.shape:
        return
    axes = zip(buffer.shape, buffer.strides, layout[0], strict=True)
    strides_fit = all(size == 1 or claimed in (None, stride) for size, stride, claimed in axes)
    if not strides_fit or layout[1] not in (None, buffer.offset):
        found = f"strides {list(buffer.strides)} and offset {buffer.offset}"
        raise memory.Fault(f"claims '{type_}' of a buffer with {found}")


class SameShapeView(SameShape, ViewOp):
    operands = "source:memref"
    results = "result:memref"
    format = CONVERSION_FORMAT

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return args


class Cast(SameShapeView):
    name = "memref.cast"
    result_hint = "cast"

    def verify(self, op: Operation) -> None:
        if not build.can_cast(op.operands[0].type, op.result.type):
            raise op.error(f"cannot cast '{op.operands[0].type}' to '{op.result.type}'")

    def hazard_of(self, op: Operation) -> Hazard:
        return Hazard.NONE if conforms(op.operands[0].type, op.result.type) else Hazard.TRAP

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        source, target = op.operands[0], op.result.type
        if source.type is not target and source.op is not None and source.op.kind is self:
            source = source.op.operands[0]
        if source.type is target:
            return [source]
        if source is op.operands[0] or not build.can_cast(source.type, target):
            return None
        op.set_operand(0, source)
        return op.results

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        check_runtime_type(args[0], op.result.type)
        if op.operands[0].type.ranked and not op.result.type.ranked:
            machine.heap.push_descriptor(op.operands[0].type.rank)
        return args


class MemorySpaceCast(SameShapeView):
    name = "memref.memory_space_cast"
    result_hint = "memspacecast"

    def verify(self, op: Operation) -> None:
        old, new = ((t.shape, t.element, t.layout, t.ranked) for t in (op.operands[0].type, op.result.type))
        op.require(old == new, "may change only the memory space")

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        return op.operands.copy() if op.operands[0].type is op.result.type else None


class AssumeAlignment(SameShapeView):
    name = "memref.assume_alignment"
    operands = "memref:ranked-memref"
    properties = {"alignment": IntegerProperty(I32)}
    same_type = "memref result"
    format = "$memref `,` $alignment attr-dict `:` type($memref)"
    result_hint = "assume_align"

    def verify(self, op: Operation) -> None:
        alignment = op.attrs["alignment"].value
        op.require(alignment > 0 and alignment.bit_count() == 1, "needs an alignment that is a power of 2")


class DistinctObjects(SameShapeView):
    """Result n is operand n. `is_view` covers only the first, so with more the op has unknown effects."""

    name = "memref.distinct_objects"
    operands = "operands:ranked-memref*"
    results = "results:ranked-memref*"
    format = "$operands attr-dict `:` type($operands)"

    def complete(self, parser: Parser, draft: Draft) -> None:
        draft.types["results"] = draft.types["operands"]

    def verify(self, op: Operation) -> None:
        op.require(op.operands, "needs at least one operand")
        require_types(op, "its result list", [v.type for v in op.operands], [v.type for v in op.results])

    def effect_of(self, op: Operation) -> Effect:
        return Effect.NONE if len(op.operands) == 1 else Effect.ANY


@lru_cache(4096)
def _is_subview(source: MemRefType, window: tuple[Any, Any, Any], result: MemRefType) -> bool:
    whole = subview_type(source, *window, window[1]).strides_and_offset()
    part = result.strides_and_offset()
    if whole is None or part is None or whole[1] != part[1]:
        return False
    dropped = dropped_by_strides(window[1], whole[0], part[0])
    return part[0] == tuple(stride for axis, stride in enumerate(whole[0]) if axis not in dropped)


class SubView(ViewOp):
    name = "memref.subview"
    operands = f"source:ranked-memref {WINDOW_OPERANDS}"
    results = "result:ranked-memref"
    properties = WINDOW_PROPERTIES
    format = f"$source `` {WINDOW_FORMAT} attr-dict `:` type($source) `to` type($result)"
    result_hint = "subview"

    def verify(self, op: Operation) -> None:
        source, result = op.operands[0].type, op.result.type
        check_window(op, source, result)
        op.require(source.space is result.space, "must keep the memory space")
        op.require(source.strides_and_offset(), "needs a strided source")
        offsets, sizes, strides = map(static_part, Window.of(op))
        if not _is_subview(source, (offsets, sizes, strides), result):
            wanted = subview_type(source, offsets, sizes, strides, result.shape)
            raise op.error(f"must have a layout like that of '{wanted}', but gives '{result}'")

    def _kept(self, op: Operation) -> list[int]:
        return kept_axes(static_part(Window.of(op).sizes), op.result.type.shape) or []

    def dimension(self, op: Operation, result: int, axis: int) -> Size:
        return Window.of(op).sizes[self._kept(op)[axis]]

    def hazard_of(self, op: Operation) -> Hazard:
        return Hazard.NONE if Window.of(op).is_within(op.operands[0].type.shape) else Hazard.TRAP

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        source, result = op.operands[0], op.result.type
        if result.shape != source.type.shape or not conforms(source.type, result):
            return None
        for axis, (offset, size, stride) in enumerate(zip(*Window.of(op), strict=True)):
            if integer_of(offset) != 0 or integer_of(stride) != 1 or not _is_size(size, source, axis):
                return None
        return [build.cast(builder, source, result)]

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        source, window = args[0], Window.of(op, args)
        memory.checked_window(source.shape, window)
        if op not in machine.notes:
            machine.notes[op] = self._kept(op)
        kept, offset = machine.notes[op], source.offset
        for start, stride in zip(window.offsets, source.strides, strict=True):
            offset += start * stride
        strides = [source.strides[axis] * window.strides[axis] for axis in kept]
        return [source.view([window.sizes[axis] for axis in kept], strides, offset)]


def _is_size(size: int | Value, buffer: Value, axis: int) -> bool:
    if isinstance(size, int):
        return bool(size == buffer.type.shape[axis])
    if size.op is not None and size.op.name == "memref.dim":
        return uncast(size.op.operands[0]) is uncast(buffer) and integer_of(size.op.operands[1]) == axis
    return buffer.op is not None and buffer.op.kind.dimension(buffer.op, buffer.index, axis) is size


class ReinterpretCast(ViewOp):
    name = "memref.reinterpret_cast"
    operands = f"source:memref {WINDOW_OPERANDS}"
    results = "result:ranked-memref"
    properties = WINDOW_PROPERTIES
    format = (
        "$source `to` `offset` `` `:` mixed($offsets, $static_offsets) `,` "
        "`sizes` `` `:` mixed($sizes, $static_sizes) `,` `strides` `` `:` mixed($strides, $static_strides) "
        "attr-dict `:` type($source) `to` type($result)"
    )
    result_hint = "reinterpret_cast"

    def verify(self, op: Operation) -> None:
        source, result = op.operands[0].type, op.result.type
        for name, length in (("offsets", 1), ("sizes", result.rank), ("strides", result.rank)):
            check_mixed(op, name, f"static_{name}", length)
        check_same_memory(op, source, result)
        layout = result.strides_and_offset()
        op.require(layout, "needs a strided result")
        given = [number for part in Window.of(op) for number in static_part(part)]
        for claimed, number in zip((layout[1], *result.shape, *layout[0]), given, strict=True):
            if claimed not in (None, number):
                raise op.error(f"has an offset, sizes or strides that do not fit '{result}'")

    def dimension(self, op: Operation, result: int, axis: int) -> Size:
        return Window.of(op).sizes[axis]

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        (offset,), sizes, strides = Window.of(op, args)
        return [args[0].view(sizes, strides, offset)]


def check_same_memory(op: Operation, source: MemRefType, result: MemRefType) -> None:
    op.require(source.element is result.element, "must keep the element type")
    op.require(source.space is result.space, "must keep the memory space")


class Transpose(ViewOp):
    name = "memref.transpose"
    operands = "in:ranked-memref"
    results = "result:ranked-memref"
    properties = {"permutation": Property(AffineMap)}
    result_hint = "transpose"
    hazard = Hazard.NONE

    def parse(self, parser: Parser, draft: Draft) -> None:
        draft.operands["in"] = [parser.operand()]
        dims = parser.delimited("()", parser.word)
        parser.expect("->")
        order = parser.delimited("()", lambda: dims.index(parser.choice(dims)))
        draft.attrs = {"permutation": AffineMap.of_dims(len(dims), order), **parser.dictionary()}
        for token, group in ((":", "in"), ("to", "result")):
            parser.expect(token)
            draft.types[group] = [parser.type()]

    def print(self, printer: Printer, op: Operation) -> str:
        source, order = op.operands[0], op.attrs["permutation"].text.removeprefix("affine_map<")[:-1]
        types = f"{printer.attribute(source.type)} to {printer.attribute(op.result.type)}"
        return f" {printer.value(source)} {order}{printer.attr_dict(op, self.properties)} : {types}"

    def verify(self, op: Operation) -> None:
        source, result, order = op.operands[0].type, op.result.type, op.attrs["permutation"]
        fits = order.is_permutation and order.dim_count == source.rank and not order.symbol_count
        op.require(fits, "needs a permutation of its source's axes")
        check_same_memory(op, source, result)
        layout = source.strides_and_offset()
        op.require(layout, "needs a strided source")
        wanted = strided_type(source, order.evaluate(source.shape), order.evaluate(layout[0]), layout[1])
        if (result.shape, result.strides_and_offset()) != (wanted.shape, wanted.strides_and_offset()):
            raise op.error(f"must give '{wanted}', but gives '{result}'")

    def dimension(self, op: Operation, result: int, axis: int) -> Size:
        return op.operands[0], op.attrs["permutation"].dims[axis]

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        source, permuted = args[0], op.attrs["permutation"].evaluate
        return [source.view(permuted(source.shape), permuted(source.strides), source.offset)]


class ByteView(ViewOp):
    name = "memref.view"
    operands = "source:ranked-memref byte_shift:index sizes:index*"
    results = "result:ranked-memref"
    format = "$source `[` $byte_shift `]` `` `[` $sizes `]` attr-dict `:` type($source) `to` type($result)"
    result_hint = "view"

    def verify(self, op: Operation) -> None:
        source, result = op.operands[0].type, op.result.type
        op.require(source.rank == 1 and source.element is I8, "needs a source of rank 1 with i8 elements")
        op.require(has_identity_map(source) and has_identity_map(result), "needs identity layouts")
        op.require(source.space is result.space, "must keep the memory space")
        check_dynamic_sizes(op, "sizes")

    def dimension(self, op: Operation, result: int, axis: int) -> Size:
        return dynamic_size(op, "sizes", axis)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        source, shift, *sizes = args
        shape, dtype = full_shape(op.result.type, sizes), memory.element_dtype(op.result.type.element)
        end = shift + math.prod(shape) * dtype.itemsize
        if min([shift, *shape]) < 0 or end > source.shape[0]:
            raise memory.Fault(f"is out of bounds: it needs bytes {shift} to {end} of {source.shape[0]}")
        return [memory.MemRef(source.allocation, dtype, shape, base=source.base + source.offset + shift)]


OPS = (Cast, MemorySpaceCast, AssumeAlignment, DistinctObjects, SubView, ReinterpretCast, Transpose, ByteView)
