"""Moves an allocation out of a loop or a branch, where that makes nothing run that should not."""

from __future__ import annotations

from tenbuf.api import (
    INDEX,
    Builder,
    Geometry,
    Induction,
    MemRefType,
    Mixed,
    Operation,
    Run,
    Value,
    byte_size,
    is_pure,
    static_part,
)
from tenbuf.api.analysis import SMALL, Motion, is_deallocation, is_speculatable
from tenbuf_affine.build import compare, product
from tenbuf_memref import build
from tenbuf_memref.traits import full_shape

MAX_SIZE_DEPTH = 4


def is_small(allocation: Operation) -> bool:
    size = byte_size(allocation.result.type)
    return size is not None and size <= SMALL


def reshaped(b: Builder, buffer: Value, like: Operation) -> Value:
    """The start of a buffer, with the type and the sizes that an allocation asks for."""
    type_ = like.result.type
    sizes = full_shape(type_, like.operands)
    strides = [product(b, *sizes[axis + 1 :]) for axis in range(type_.rank)]
    return build.reinterpret(b, buffer, type_, 0, sizes, strides)


def reallocate(run: Run, b: Builder, allocation: Operation, sizes: Mixed) -> Operation:
    """An allocation with other sizes, which takes over the old one's frees, its owner and its reason."""
    old = allocation.result
    type_ = MemRefType(static_part(sizes), old.type.element, None, old.type.space)
    dynamic = [size for size in sizes if isinstance(size, Value)]
    new = b.create(allocation.name, dynamic, types=[type_], attrs=allocation.attrs)
    for user in list(filter(is_deallocation, old.users)):
        user.set_operand(0, new.result)
    if old in run.owned:
        run.own(new.result)
    if allocation in run.reasons:
        run.reasons[new] = run.reasons[allocation]
    return new


def byte_count(b: Builder, allocation: Operation) -> int | Value:
    type_ = allocation.result.type
    return product(b, byte_size(type_.element) or 1, *full_shape(type_, allocation.operands))


class Hoister:
    def __init__(self, run: Run, geometry: Geometry) -> None:
        self.run, self.geometry = run, geometry
        self.motion = Motion(self._has_trip)
        self._assumes_trip = False

    def hoist(self, allocation: Operation, parent: Operation) -> Operation | None:
        """Move an allocation ahead of the op around it. Gives the allocation that then stands there, if any.

        A large one leaves a loop that may not run only with its size set to 0 for that case.
        """
        sizes = self._size_ops(allocation, parent)
        if sizes is None:
            return None
        if is_small(allocation) or all(self.motion.may_move(op, parent) for op in (*sizes, allocation)):
            for op in (*sizes, allocation):
                self.motion.move_before(op, parent)
            return allocation
        if not (all(map(is_speculatable, sizes)) and self._only_needs_a_trip(allocation, parent)):
            return None
        for op in sizes:
            self.motion.move_before(op, parent)
        return self._guarded(allocation, parent)

    def _has_trip(self, induction: Induction) -> bool:
        lower, upper = self.geometry.form(induction.lower), self.geometry.form(induction.upper)
        return self._assumes_trip or self.geometry.at_most(lower + 1, upper)

    def _only_needs_a_trip(self, allocation: Operation, loop: Operation) -> bool:
        self._assumes_trip = True
        may_move = self.motion.may_move(allocation, loop)
        self._assumes_trip = False
        return may_move and allocation.result.type.layout is None and allocation.result.type.rank > 0

    def _size_ops(self, allocation: Operation, parent: Operation) -> list[Operation] | None:
        """The ops within `parent` that give the sizes, in order; None unless those are alike in every run."""
        inner: dict[Operation, None] = {}

        def is_invariant(value: Value, depth: int) -> bool:
            source = value.op
            if not value.block.parent.is_within(parent):
                return True
            if source is None or source.regions or not depth or not is_pure(source):
                return False
            if not all(is_invariant(operand, depth - 1) for operand in source.operands):
                return False
            inner[source] = None
            return True

        return (
            list(inner) if all(is_invariant(size, MAX_SIZE_DEPTH) for size in allocation.operands) else None
        )

    def _guarded(self, allocation: Operation, loop: Operation) -> Operation:
        b, old = self.run.builder().before(loop), allocation.result
        b.location = allocation.location
        sizes = list(full_shape(old.type, allocation.operands))
        # Static inner sizes stay, so that the type still shows the strides. No size may be negative.
        first = old.type.shape.index(None) if None in old.type.shape else 0
        axes = [
            axis
            for axis, size in enumerate(sizes)
            if axis == first or not self.geometry.at_most(0, self.geometry.form(size))
        ]
        for _, lower, upper, _ in loop.kind.inductions(loop):
            runs = compare(b, "slt", lower, upper)
            for axis in axes:
                sizes[axis] = b.value("arith.select", runs, b.index(sizes[axis]), b.index(0), type=INDEX)
        new = reallocate(self.run, b, allocation, sizes)
        allocation.replace([build.cast(b.before(allocation), new.result, old.type)])
        return new
