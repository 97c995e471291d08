"""Loads and stores of whole vectors: plain, masked, compressed and indexed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    FALSE,
    FloatType,
    IntegerAttr,
    IntegerProperty,
    Machine,
    MemRefType,
    Operation,
    Property,
    PureOp,
    VectorType,
    element_of,
    is_contiguous,
    memory,
    np,
)
from tenbuf_vector.ops.common import Maskable, axes_of, mask_like, require_type
from tenbuf_vector.ops.lanes import Lanes, linear_points
from tenbuf_vector.ops.memory_ops import Reader, Writer, check_indices, has_unit_stride

ALIGNMENT = {"alignment": IntegerProperty(optional=True)}
HINTS = {**ALIGNMENT, "nontemporal": Property(IntegerAttr, default=FALSE)}
PLACE = "base:ranked-memref indices:index*"


def _check_plain(op: Operation, vector: Any) -> None:
    check_indices(op)
    base = op.operand("base").type
    if isinstance(base.element, VectorType):
        require_type(op, "a vector", vector, base.element)
    else:
        op.require(base.element is vector.element, "must keep the element type")
        op.require(vector.rank <= base.rank, "needs a base with at least the rank of its vector")
    if vector.element_count != 1 or vector.scalable:
        op.require(has_unit_stride(base), "needs a base whose innermost stride is 1")


def _check_masked(op: Operation, vector: Any, group: str = "indices") -> None:
    check_indices(op, group)
    op.require(vector.rank, "needs a vector with at least one axis")
    op.require(op.operand("base").type.element is vector.element, "must keep the element type")
    require_type(op, "a mask", op.operand("mask").type, mask_like(vector))


def _lanes(base: Any, vector: Any) -> Lanes:
    return Lanes.trailing(base.rank, () if isinstance(base.element, VectorType) else vector.shape)


class Load(Reader):
    name = "vector.load"
    operands = PLACE
    results = "result:vector"
    properties = HINTS
    format = "$base `[` $indices `]` attr-dict `:` type($base) `,` type($result)"

    def verify(self, op: Operation) -> None:
        _check_plain(op, op.result.type)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [_lanes(op.operands[0].type, op.result.type).read(args[0].read(), args[1:], None, 0)]


class Store(Writer):
    name = "vector.store"
    operands = f"valueToStore:vector {PLACE}"
    properties = HINTS
    format = "$valueToStore `,` $base `[` $indices `]` attr-dict `:` type($base) `,` type($valueToStore)"

    def verify(self, op: Operation) -> None:
        _check_plain(op, op.operands[0].type)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        _lanes(op.operands[1].type, op.operands[0].type).write(args[1].write(), args[2:], None, args[0])
        return ()


class MaskedLoad(Reader):
    name = "vector.maskedload"
    operands = f"{PLACE} mask:vector pass_thru:vector"
    results = "result:vector"
    properties = ALIGNMENT
    same_type = "pass_thru result"
    format = (
        "$base `[` $indices `]` `,` $mask `,` $pass_thru attr-dict "
        "`:` type($base) `,` type($mask) `,` type($pass_thru) `into` type($result)"
    )

    def verify(self, op: Operation) -> None:
        _check_masked(op, op.result.type)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        base, *origin, mask, pass_thru = args
        return [_lanes(op.operands[0].type, op.result.type).read(base.read(), origin, mask, pass_thru)]


class MaskedStore(Writer):
    name = "vector.maskedstore"
    operands = f"{PLACE} mask:vector valueToStore:vector"
    properties = ALIGNMENT
    format = (
        "$base `[` $indices `]` `,` $mask `,` $valueToStore attr-dict "
        "`:` type($base) `,` type($mask) `,` type($valueToStore)"
    )

    def verify(self, op: Operation) -> None:
        _check_masked(op, op.operands[-1].type)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        base, *origin, mask, vector = args
        _lanes(op.operands[0].type, op.operands[-1].type).write(base.write(), origin, mask, vector)
        return ()


def _gathered(base: Any, origin: Sequence[Any], steps: Any, mask: Any, pass_thru: Any) -> Any:
    result = np.array(pass_thru)
    result[mask] = memory.elements(base)[linear_points(base.shape, origin, steps)]
    return result


class ExpandLoad(MaskedLoad):
    name = "vector.expandload"

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        base, *origin, mask, pass_thru = args
        return [_gathered(base, origin, np.arange(mask.sum()), mask, pass_thru)]


class CompressStore(MaskedStore):
    name = "vector.compressstore"

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        base, *origin, mask, vector = args
        base.write()[linear_points(base.shape, origin, np.arange(mask.sum()))] = vector[mask]
        return ()


def _check_indexed(op: Operation) -> None:
    steps, vector = op.operand("indices").type, op.operands[-1].type
    _check_masked(op, vector, "offsets")
    fits = axes_of(steps) == axes_of(vector) and not isinstance(steps.element, FloatType)
    op.require(fits, "needs one integer index per lane")


class Gather(Reader, Maskable):
    name = "vector.gather"
    operands = "base:tensor|memref offsets:index* indices:vector mask:vector pass_thru:vector"
    results = "result:vector"
    properties = ALIGNMENT
    same_type = "pass_thru result"
    format = (
        "$base `[` $offsets `]` `[` $indices `]` `,` $mask `,` $pass_thru attr-dict "
        "`:` type($base) `,` type($indices) `,` type($mask) `,` type($pass_thru) `into` type($result)"
    )

    def verify(self, op: Operation) -> None:
        _check_indexed(op)

    def mask_type(self, op: Operation) -> VectorType:
        return mask_like(op.result.type)

    def accepts(self, op: Operation, index: int, buffer: MemRefType) -> bool:
        return is_contiguous(buffer) and has_unit_stride(buffer)  # An index counts elements of memory.

    def compute(self, op: Operation, args: list[Any], mask: Any, machine: Machine) -> Sequence[Any]:
        base, *origin, steps, active, pass_thru = args
        active = active if mask is None else active & mask
        return [_gathered(base, origin, steps[active], active, pass_thru)]


class Scatter(Writer):
    name = "vector.scatter"
    operands = "base:tensor|memref offsets:index* indices:vector mask:vector valueToStore:vector"
    results = "result:ranked-tensor?"
    properties = ALIGNMENT
    format = (
        "$base `[` $offsets `]` `[` $indices `]` `,` $mask `,` $valueToStore attr-dict "
        "`:` type($base) `,` type($indices) `,` type($mask) `,` type($valueToStore) (`->` type($result)^)?"
    )

    def verify(self, op: Operation) -> None:
        _check_indexed(op)
        super().verify(op)

    def accepts(self, op: Operation, index: int, buffer: MemRefType) -> bool:
        return is_contiguous(buffer) and has_unit_stride(buffer)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        base, *origin, steps, mask, vector = args
        array = memory.updatable(base)
        array[linear_points(base.shape, origin, steps[mask])] = vector[mask]
        return self.outcome(op, array)


class TypeCast(PureOp):
    name = "vector.type_cast"
    operands = "memref:ranked-memref"
    results = "result:ranked-memref"
    format = "$memref attr-dict `:` type($memref) `to` type($result)"
    is_view = True

    def verify(self, op: Operation) -> None:
        types = op.operands[0].type, op.result.type
        op.require(all(t.is_static and is_contiguous(t) for t in types), "needs static, contiguous memrefs")
        old, new = (
            (t.shape + getattr(t.element, "shape", ()), element_of(t.element), t.space) for t in types
        )
        op.require(old == new, "must keep the scalars, their shape and the memory space")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        source, type_ = args[0], op.result.type
        dtype = np.dtype((source.dtype.base, getattr(type_.element, "shape", ())))
        return [memory.MemRef(source.allocation, dtype, type_.shape, base=source.base)]


OPS = (Load, Store, MaskedLoad, MaskedStore, ExpandLoad, CompressStore, Gather, Scatter, TypeCast)
