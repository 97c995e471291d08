"""Ops that show the same elements under another shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from tenbuf.api import (
    INDEX,
    Builder,
    Effect,
    Form,
    Groups,
    Hazard,
    Index,
    Machine,
    MemRefType,
    Mixed,
    OpDef,
    Operation,
    Rewriter,
    TensorType,
    Value,
    View,
    check_mixed,
    collapsed_type,
    conforms,
    expanded_type,
    identity_type,
    is_signless,
    memory,
    split_mixed,
    static_part,
)
from tenbuf_affine.build import product
from tenbuf_memref import build as memref
from tenbuf_memref.traits import CollapseShapeLike, ExpandShapeLike, SameShape, check_reassociation, groups_of
from tenbuf_tensor import build
from tenbuf_tensor.ops.generators import map_elements
from tenbuf_tensor.ops.shapes import (
    as_index,
    checked_result,
    hazard_of_shapes,
    require_same_element,
)


def _has_identity_layout(buffer: MemRefType) -> bool:
    return conforms(buffer, identity_type(buffer))


class Cast(SameShape, View):
    name = "tensor.cast"
    operands = "source:tensor"
    results = "dest:tensor"
    format = "$source attr-dict `:` type($source) `to` type($dest)"
    effect = Effect.NONE
    result_hint = "cast"

    def verify(self, op: Operation) -> None:
        source, dest = op.operands[0].type, op.result.type
        if source.element is not dest.element or not source.shape_agrees(dest):
            raise op.error(f"cannot cast '{source}' to '{dest}'")

    def hazard_of(self, op: Operation) -> Hazard:
        return Hazard.NONE if op.operands[0].type.is_static else Hazard.TRAP

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        source, type_ = op.operands[0], op.result.type
        if source.type is type_:
            return [source]
        if source.op and source.op.kind is self and source.op.operands[0].type.shape_agrees(type_):
            return [build.cast(builder, source.op.operands[0], type_)]
        return None

    def reassociation(self, op: Operation) -> Sequence[Sequence[int]] | None:
        is_ranked = op.operands[0].type.ranked and op.result.type.ranked
        return [[axis] for axis in range(op.result.type.rank)] if is_ranked else None

    def accepts(self, op: Operation, index: int, buffer: MemRefType) -> bool:
        return op.result.type.ranked or _has_identity_layout(buffer)

    def buffer_type(self, op: Operation, result: int, operands: Sequence[Any]) -> MemRefType:
        source, type_ = operands[0], op.result.type
        return source.with_shape(type_.shape) if type_.ranked else identity_type(type_, source.space)

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        rewriter.replace(op, op.operands)  # This casts to the result's buffer type.

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> list[Any]:
        return checked_result(op, args[0])


# A network has few distinct reshapes.
_collapsed_type, _expanded_type = lru_cache(1024)(collapsed_type), lru_cache(1024)(expanded_type)


class _Regrouping(OpDef, View):
    results = "result:ranked-tensor"
    effect = Effect.NONE
    inverse = ""

    def reassociation(self, op: Operation) -> Groups:
        return groups_of(op)

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        source, type_ = op.operands[0], op.result.type
        if source.type is type_:
            return [source]
        undone = source.op.operands[0] if source.op and source.op.name == self.inverse else None
        return [undone] if undone is not None and undone.type is type_ and type_.is_static else None


class CollapseShape(CollapseShapeLike, _Regrouping):
    name = "tensor.collapse_shape"
    operands = "src:ranked-tensor"
    result_hint = "collapsed"
    buffer_op = "memref.collapse_shape"
    inverse = "tensor.expand_shape"
    hazard = Hazard.NONE

    def expand(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        source = op.operands[0]
        if op.result.type.rank or source.type.is_static:
            return None
        # Only a buffer whose axes are known to be 1 collapses to rank 0.
        return [_regroup(builder, build.cast(builder, source, _units(source.type)), op.result.type, [])]

    def accepts(self, op: Operation, index: int, buffer: MemRefType) -> bool:
        return self.buffer_type(op, 0, [buffer]) is not None

    def buffer_type(self, op: Operation, result: int, operands: Sequence[Any]) -> MemRefType | None:
        return _collapsed_type(operands[0], groups_of(op), op.result.type.shape)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> list[Any]:
        shape = args[0].shape
        return [args[0].reshape([math.prod(shape[axis] for axis in group) for group in groups_of(op)])]


class ExpandShape(ExpandShapeLike, _Regrouping):
    name = "tensor.expand_shape"
    operands = "src:ranked-tensor output_shape:index*"
    result_hint = "expanded"
    buffer_op = "memref.expand_shape"
    inverse = "tensor.collapse_shape"

    def verify(self, op: Operation) -> None:
        check_mixed(op, "output_shape", "static_output_shape", op.result.type.rank)
        check_reassociation(op, op.result.type, op.operands[0].type)
        for extent, size in zip(self.extents(op), op.result.type.shape, strict=True):
            if isinstance(extent, int) and (extent < 0 or size not in (None, extent)):
                raise op.error(f"has an output_shape that does not fit '{op.result.type}'")

    def expand(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        source, type_ = op.operands[0], op.result.type
        if source.type.rank or type_.is_static:
            return None
        return [build.cast(builder, build.expand_shape(builder, source, [], [1] * type_.rank), type_)]

    def accepts(self, op: Operation, index: int, buffer: MemRefType) -> bool:
        return buffer.strides_and_offset() is not None

    def buffer_type(self, op: Operation, result: int, operands: Sequence[Any]) -> MemRefType:
        return _expanded_type(operands[0], groups_of(op), op.result.type.shape)

    def hazard_of(self, op: Operation) -> Hazard:
        return hazard_of_shapes(op)

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        if op.result.type.is_static and len(op.operands) == 1:
            rewriter.become(op, self.buffer_op)
            return
        # On buffers, the output shape must be static exactly where the type is.
        extents, groups = build.typed_sizes(rewriter, op.result.type, self.extents(op)), groups_of(op)
        if all(_follows_by_division([extents[axis] for axis in group]) for group in groups):
            op.attrs["static_output_shape"], dynamic = split_mixed(extents)
            op.set_group("output_shape", dynamic)
            super().bufferize(op, rewriter)
        else:
            type_ = rewriter.buffer_type(op.result)
            rewriter.replace(op, [_expand_by_strides(rewriter, op.operands[0], groups, extents, type_)])

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> list[Any]:
        source, shape = args[0], self.extents(op, args)
        if tuple(math.prod(shape[axis] for axis in group) for group in groups_of(op)) != source.shape:
            raise memory.Fault(f"cannot expand shape {list(source.shape)} to {list(map(int, shape))}")
        return _reshaped(op, source, shape)


def _follows_by_division(extents: Mixed) -> bool:
    """MLIR 22 lowers `memref.expand_shape` only if a group's product tells its dynamic size."""
    unknown = static_part(extents).count(None)
    return unknown == 0 or (unknown == 1 and 0 not in extents)


def _expand_by_strides(b: Builder, buffer: Value, groups: Groups, extents: Mixed, type_: MemRefType) -> Value:
    """What `memref.expand_shape` would give, as a `memref.reinterpret_cast`."""
    layout = type_.strides_and_offset()
    assert layout is not None
    _, offset, _, old_strides = memref.metadata(b, buffer)
    strides: list[int | Value] = []
    for group, stride in zip(groups, old_strides, strict=True):
        for axis in group:
            static, inner = layout[0][axis], extents[axis + 1 : group[-1] + 1]
            strides.append(b.index(product(b, stride, *inner)) if static is None else static)
    return memref.reinterpret(b, buffer, type_, offset, extents, strides)


class Reshape(OpDef, View):
    name = "tensor.reshape"
    operands = "source:tensor shape:ranked-tensor"
    results = "result:tensor"
    format = "$source `(` $shape `)` attr-dict `:` functional-type(operands, $result)"
    effect = Effect.NONE
    result_hint = "reshape"
    buffer_op = "memref.reshape"

    def verify(self, op: Operation) -> None:
        source, shape, result = op.operands[0].type, op.operands[1].type, op.result.type
        require_same_element(op, op.operands[0])
        holds_sizes = shape.element is INDEX or is_signless(shape.element)
        op.require(
            shape.rank == 1 and holds_sizes, "needs a shape of signless integers or indices, of rank 1"
        )
        op.require(
            not result.ranked or shape.shape[0] == result.rank, "needs one size per axis of its result"
        )
        if source.is_static and result.is_static:
            op.require(source.element_count == result.element_count, "must keep the number of elements")

    def dimension(self, op: Operation, result: int, axis: int) -> Value | None:
        shape = op.operands[1]
        if shape.op and shape.op.name == "tensor.from_elements" and shape.type.element is INDEX:
            return shape.op.operands[axis]
        return None

    def size_formula(self, op: Operation, result: int, axis: int, form: Form) -> Index | None:
        maker = op.operands[1].op
        return form(maker.operands[axis]) if maker and maker.name == "tensor.from_elements" else None

    def expand(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        (source, shape), type_ = op.operands, op.result.type
        if not type_.ranked:
            # MLIR lowers a reshape to unranked only with indices, and only if their number is dynamic.
            wanted = TensorType([None], INDEX, shape.type.encoding)
            if shape.type is wanted:
                return None
            if shape.type.element is not INDEX:
                shape = map_elements(builder, shape, INDEX, as_index)
            return [builder.value(self.name, source, build.cast(builder, shape, wanted), type=type_)]
        if not source.type.ranked:
            return None
        extents = [
            as_index(builder, build.extract(builder, shape, [axis])) if size is None else size
            for axis, size in enumerate(type_.shape)
        ]
        return [_regroup(builder, source, type_, extents)]

    def accepts(self, op: Operation, index: int, buffer: MemRefType) -> bool:
        return _has_identity_layout(buffer)

    def buffer_type(self, op: Operation, result: int, operands: Sequence[Any]) -> MemRefType:
        return identity_type(op.result.type, operands[0].space)

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        op.set_operands([rewriter.cast(buffer, identity_type(buffer.type)) for buffer in op.operands])
        super().bufferize(op, rewriter)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> list[Any]:
        return _reshaped(op, args[0], args[1])


def _reshaped(op: Operation, source: Any, extents: Sequence[Any]) -> list[Any]:
    shape = list(map(int, extents))
    if math.prod(shape) != source.size or min(shape, default=0) < 0:
        raise memory.Fault(f"cannot give shape {list(source.shape)} the shape {shape}")
    return checked_result(op, source.reshape(shape))


def _units(type_: TensorType) -> TensorType:
    return type_.with_shape([1] * type_.rank)


def _regroup(b: Builder, tensor: Value, type_: TensorType, extents: Sequence[int | Value]) -> Value:
    """Any ranked reshape, by way of one axis. Unlike `memref.reshape`, this works at any offset."""
    if tensor.type.rank == 0:
        tensor = build.expand_shape(b, tensor, [], [1])
    elif tensor.type.rank > 1:
        tensor = build.collapse_shape(b, tensor, [range(tensor.type.rank)])
    if type_.rank == 0:
        tensor = build.collapse_shape(b, build.cast(b, tensor, _units(tensor.type)), [])
    elif type_.rank > 1:
        tensor = build.expand_shape(b, tensor, [range(type_.rank)], extents)
    return build.cast(b, tensor, type_)


OPS = (Cast, CollapseShape, ExpandShape, Reshape)
