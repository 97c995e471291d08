"""The "buffers" service: how the core allocates, copies, views and frees."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from tenbuf.api import (
    INDEX,
    UNIT,
    Block,
    Builder,
    IntegerAttr,
    MemRefType,
    Operation,
    Type,
    Value,
    Window,
    conforms,
    fit_layout,
    identity_type,
    natural_alignment,
)
from tenbuf_affine.build import apply
from tenbuf_memref import build
from tenbuf_memref.traits import full_shape
from tenbuf_scf.build import branch, loop


@lru_cache(256)
def _aligned(alignment: int, element: Type) -> dict[str, IntegerAttr]:
    return {"alignment": IntegerAttr(max(alignment, natural_alignment(element)))} if alignment else {}


class Buffers:
    def allocate(self, builder: Builder, type: MemRefType, sizes: Sequence[Value], alignment: int) -> Value:
        if type.layout is None or type.strides_and_offset() is None:
            attrs = _aligned(alignment, type.element)
            return builder.create("memref.alloc", sizes, types=(type,), attrs=attrs).result
        if conforms(plain := identity_type(type), type):
            return build.cast(builder, self.allocate(builder, plain, sizes, alignment), type)

        # MLIR lowers an allocation only if it has the identity layout.
        def measure(which: int) -> int | Value:
            def part(*dynamic: Any) -> Any:
                count, offset, strides = fit_layout(type, full_shape(type, dynamic))
                return (count, offset, *strides)[which]

            return apply(builder, part, *sizes)

        count, offset, *strides = map(measure, range(type.rank + 2))
        flat = self._allocate_flat(builder, type, count, alignment)
        return build.reinterpret(builder, flat, type, offset, full_shape(type, sizes), strides)

    def _allocate_flat(self, builder: Builder, like: MemRefType, count: int | Value, alignment: int) -> Value:
        size, sizes = (count, []) if isinstance(count, int) else (None, [count])
        return self.allocate(builder, MemRefType((size,), like.element, None, like.space), sizes, alignment)

    def allocate_like(self, builder: Builder, unranked: Value, alignment: int) -> Value:
        rank = builder.value("memref.rank", unranked, type=INDEX)
        shape = builder.value("memref.alloca", rank, type=MemRefType((None,), INDEX))

        def note_size(inner: Builder, axis: Value, carried: Sequence[Value]) -> list[Value]:
            size = build.dim(inner, unranked, axis)
            build.store(inner, size, shape, [axis])
            return [inner.value("arith.muli", carried[0], size, type=INDEX)]

        zero, one = builder.index(0), builder.index(1)
        (count,) = loop(builder, zero, rank, one, [one], note_size)
        flat = self._allocate_flat(builder, unranked.type, count, alignment)
        return builder.value("memref.reshape", flat, shape, type=unranked.type)

    def allocates(self, op: Operation) -> bool:
        return op.kind.name == "memref.alloc"

    def copy(self, builder: Builder, source: Value, target: Value) -> Operation:
        return builder.create("memref.copy", source, target)

    def copied(self, op: Operation) -> Value | None:
        return op.operands[0] if op.name in ("memref.copy", "memref.realloc", "bufferization.clone") else None

    def when_apart(self, builder: Builder, first: Value, second: Value) -> Block:
        differ = build.compare_allocations(builder, first, second, equal=False)
        branch(builder, differ, lambda _: ())
        return next(iter(differ.users)).body

    def other_of(self, builder: Builder, chosen: Value, first: Value, second: Value) -> Value:
        is_first = build.compare_allocations(builder, chosen, first, equal=True)
        return builder.value("arith.select", is_first, second, first, type=first.type)

    def free(self, builder: Builder, buffer: Value) -> Operation:
        return builder.create("memref.dealloc", buffer)

    def is_freed_manually(self, allocation: Operation) -> bool:
        return build.MANUAL_DEALLOCATION in allocation.attrs

    def cast(self, builder: Builder, buffer: Value, type: MemRefType) -> Value:
        return build.cast(builder, buffer, type)

    def subview(self, builder: Builder, buffer: Value, window: Window, shape: Sequence[int | None]) -> Value:
        return build.subview(builder, buffer, window, shape)

    def size(self, builder: Builder, buffer: Value, axis: int) -> Value:
        return build.dim(builder, buffer, axis)

    def to_tensor(self, builder: Builder, buffer: Value, type: Any) -> Value:
        return builder.value("bufferization.to_tensor", buffer, type=type, restrict=UNIT)

    def to_buffer(self, builder: Builder, tensor: Value, type: MemRefType) -> Value:
        return builder.value("bufferization.to_buffer", tensor, type=type, read_only=UNIT)
