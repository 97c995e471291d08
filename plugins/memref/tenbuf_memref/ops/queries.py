"""Ops that tell a buffer's sizes, strides or address, and touch no element."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    INDEX,
    Builder,
    Capture,
    Form,
    Index,
    Machine,
    Operation,
    PureOp,
    Value,
    integer_of,
    memory,
    np,
    require_types,
)
from tenbuf_memref import build
from tenbuf_memref.ops.common import fold_cast_operand, uncast
from tenbuf_memref.traits import DimLike


class Dim(DimLike):
    name = "memref.dim"
    operands = "source:memref index:index"

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        source, axis = uncast(op.operands[0]), integer_of(op.operands[1])
        if axis is None or not 0 <= axis < source.type.rank:
            return fold_cast_operand(op, 0) if source.type.rank else None
        size = source.type.shape[axis]
        if size is None and source.op is not None:
            size = source.op.kind.dimension(source.op, source.index, axis)
        if isinstance(size, tuple):
            return [build.dim(builder, *size)] if size[0].type.is_memref else None
        return fold_cast_operand(op, 0) if size is None else [builder.index(size)]

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        buffer, axis = args
        if not 0 <= axis < len(buffer.shape):
            raise memory.Fault(f"asks for axis {axis} of a buffer of rank {len(buffer.shape)}")
        return [np.int64(buffer.shape[axis])]


class Rank(PureOp):
    name = "memref.rank"
    operands = "memref:memref"
    results = "result:index"
    format = "$memref attr-dict `:` type($memref)"

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        type_ = uncast(op.operands[0]).type
        return [builder.index(type_.rank)] if type_.ranked else None

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [np.int64(len(args[0].shape))]


class ExtractAlignedPointerAsIndex(PureOp):
    name = "memref.extract_aligned_pointer_as_index"
    operands = "source:memref"
    results = "aligned_pointer:index"
    format = "$source `:` type($source) `->` type($aligned_pointer) attr-dict"
    result_hint = "intptr"

    def capture(self, op: Operation, index: int) -> Capture:
        return Capture.ADDRESS

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [np.int64(machine.heap.address(args[0]))]


class ExtractStridedMetadata(PureOp):
    name = "memref.extract_strided_metadata"
    operands = "source:ranked-memref"
    results = "metadata*"
    format = "$source `:` type($source) `->` type($metadata) attr-dict"
    is_view = True

    def verify(self, op: Operation) -> None:
        type_ = op.operands[0].type
        op.require(type_.strides_and_offset(), "needs a strided source")
        wanted: list[object] = [build.base_type(type_), *[INDEX] * (1 + 2 * type_.rank)]
        require_types(op, "its result list", wanted, [value.type for value in op.results])

    def integer_formula(self, op: Operation, result: int, form: Form) -> Index | None:
        source = op.operands[0]
        return form((source, result - 2)) if 0 <= result - 2 < source.type.rank else None

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        buffer = args[0]
        return [buffer.view((), (), 0), *map(np.int64, (buffer.offset, *buffer.shape, *buffer.strides))]


OPS = (Dim, Rank, ExtractAlignedPointerAsIndex, ExtractStridedMetadata)
