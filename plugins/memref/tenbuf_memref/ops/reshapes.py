"""Views that keep all elements, in row-major order, under another shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from tenbuf.api import (
    INDEX,
    Access,
    Builder,
    Effect,
    IntegerType,
    Machine,
    Operation,
    Value,
    check_mixed,
    collapsed_type,
    conforms,
    expanded_type,
    has_identity_map,
    memory,
    static_part,
)
from tenbuf_memref import build
from tenbuf_memref.ops.views import ViewOp, check_runtime_type
from tenbuf_memref.traits import CollapseShapeLike, ExpandShapeLike, check_reassociation, groups_of


def _check_type(op: Operation, wanted: Any) -> None:
    if op.result.type is not wanted:
        raise op.error(f"must give '{wanted}', but gives '{op.result.type}'")


def _undone(op: Operation, inverse: str, builder: Builder) -> Sequence[Value] | None:
    """The buffer that `inverse` reshaped, if this op only gives it back."""
    inner = op.operands[0].op
    if inner is None or inner.name != inverse or groups_of(inner) != groups_of(op):
        return None
    source, result = inner.operands[0], op.result.type
    if source.type.shape != result.shape or not conforms(source.type, result):
        return None
    return [build.cast(builder, source, result)]


class ExpandShape(ExpandShapeLike, ViewOp):
    name = "memref.expand_shape"
    operands = "src:ranked-memref output_shape:index*"
    results = "result:ranked-memref"
    result_hint = "expand_shape"

    def verify(self, op: Operation) -> None:
        source, result = op.operands[0].type, op.result.type
        check_reassociation(op, result, source)
        check_mixed(op, "output_shape", "static_output_shape", result.rank)
        given = static_part(self.extents(op))
        fits = all(size in (None, number) for size, number in zip(result.shape, given, strict=True))
        op.require(fits, "has an output_shape that does not fit its result")
        op.require(source.strides_and_offset(), "needs a strided source")
        _check_type(op, expanded_type(source, groups_of(op), result.shape))

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        shape = op.result.type.shape
        # A group's product determines its sizes only if at most one of them is dynamic.
        if 0 in shape or any([shape[axis] for axis in group].count(None) > 1 for group in groups_of(op)):
            return None
        return _undone(op, CollapseShape.name, builder)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        source, shape = args[0], self.extents(op, args)
        strides = [1] * len(shape)
        for group, size, stride in zip(groups_of(op), source.shape, source.strides, strict=True):
            if math.prod(shape[axis] for axis in group) != size:
                raise memory.Fault(
                    f"cannot give shape {list(source.shape)} the sizes {list(map(int, shape))}"
                )
            for axis in reversed(group):
                strides[axis], stride = stride, stride * shape[axis]
        return [source.view(shape, strides, source.offset)]


class CollapseShape(CollapseShapeLike, ViewOp):
    name = "memref.collapse_shape"
    operands = "src:ranked-memref"
    results = "result:ranked-memref"
    result_hint = "collapse_shape"

    def verify(self, op: Operation) -> None:
        super().verify(op)
        wanted = collapsed_type(op.operands[0].type, groups_of(op), op.result.type.shape, proven=False)
        op.require(wanted, "collapses axes that are not contiguous")
        _check_type(op, wanted)

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        return _undone(op, ExpandShape.name, builder)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        source = args[0]
        sizes, old = source.shape, source.strides
        shape, strides = [], []
        for group in groups_of(op):
            axes = [axis for axis in group if sizes[axis] != 1] or group
            for outer, inner in pairwise(axes):
                if sizes[outer] != 1 and old[outer] != old[inner] * sizes[inner] and 0 not in sizes:
                    raise memory.Fault(f"collapses axes {outer} and {inner}, which are not contiguous")
            shape.append(math.prod(sizes[axis] for axis in group))
            strides.append(old[axes[-1]])
        return [source.view(shape, strides, source.offset)]


class Reshape(ViewOp):
    name = "memref.reshape"
    operands = "source:memref shape:ranked-memref"
    results = "result:memref"
    format = "$source `(` $shape `)` attr-dict `:` functional-type(operands, $result)"
    effect = Effect.READ
    result_hint = "reshape"

    def verify(self, op: Operation) -> None:
        source, shape, result = op.operands[0].type, op.operands[1].type, op.result.type
        holds_sizes = shape.element is INDEX or isinstance(shape.element, IntegerType)
        op.require(shape.rank == 1 and holds_sizes, "needs a shape of rank 1 that holds integers")
        op.require(source.element is result.element, "must keep the element type")
        op.require(has_identity_map(source) and has_identity_map(result), "needs identity layouts")
        op.require(
            not result.ranked or shape.shape[0] == result.rank, "needs one size per axis of its result"
        )

    def access(self, op: Operation, index: int) -> Access:
        return Access.READ if index else Access.NONE

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        source, shape = args[0], args[1].read().tolist()
        check_runtime_type(source, op.operands[0].type.with_shape(source.shape))
        if math.prod(shape) != math.prod(source.shape):
            raise memory.Fault(f"cannot give shape {list(source.shape)} the sizes {shape}")
        result = source.view(shape, None, source.offset)
        check_runtime_type(result, op.result.type)
        if not op.result.type.ranked:
            machine.heap.push_descriptor(len(shape))
        return [result]


OPS = (ExpandShape, CollapseShape, Reshape)
