"""Frees, when a function returns, the buffers that are still in use when their own block ends.

    scf.for ... {
      %m = memref.alloc()
      %token = async.execute { memref.load %m[] }
      async.add_to_group %token, %group
    }
    async.await_all %group

No value names each %m after the loop, so the function keeps them in a list, which doubles when it is full.
"""

from __future__ import annotations

from tenbuf.api import INDEX, Builder, MemRefType, Operation, Run, Value, exits
from tenbuf.api.analysis import viewed
from tenbuf_affine.build import compare
from tenbuf_memory.deallocation.ownership import Flag
from tenbuf_memref import build
from tenbuf_scf.build import branch, loop

FIRST_CAPACITY = 4


def free_on_return(run: Run, function: Operation, buffers: list[tuple[Value, Flag]]) -> None:
    lists: dict[MemRefType, _BufferList] = {}
    builder = run.builder()
    for buffer, flag in buffers:
        if not _can_defer(buffer):
            run.warn(f"this {buffer.type} is never freed: it is used after its region", buffer.location)
            continue
        if (base := build.base_type(buffer.type)) not in lists:
            lists[base] = _BufferList(builder, function, base)
        last = flag.op if isinstance(flag, Value) else buffer.op
        assert last is not None
        lists[base].append(builder.after(last), buffer, flag)


def _can_defer(buffer: Value) -> bool:
    """Whether the op that makes the buffer runs in its function's own thread."""
    op = buffer.block.parent
    while op.kind.flow.is_branch or op.kind.flow.is_loop:
        assert op.block is not None
        op = op.block.parent
    return op.kind.is_function and bool(viewed(buffer).type.ranked)


class _BufferList:
    """For the buffers of one function whose allocations have the type `base`."""

    def __init__(self, builder: Builder, function: Operation, base: MemRefType) -> None:
        self.array_type = MemRefType((None,), base)
        b = builder.before(function).at_start(function.body)
        self.count = b.value("memref.alloc", type=MemRefType((), INDEX))
        self.array = b.value("memref.alloc", type=MemRefType((), self.array_type))
        build.store(b, b.index(0), self.count, [])
        build.store(b, b.value("memref.alloc", b.index(FIRST_CAPACITY), type=self.array_type), self.array, [])
        for terminator in exits(function):
            self._free_all(builder.before(terminator))

    def append(self, builder: Builder, buffer: Value, flag: Flag) -> None:
        if isinstance(flag, Value):
            branch(builder, flag, lambda inner: self._append(inner, buffer))
        elif flag:
            self._append(builder, buffer)

    def _append(self, b: Builder, buffer: Value) -> None:
        count, array = build.load(b, self.count, []), build.load(b, self.array, [])

        def grow(inner: Builder) -> None:
            larger = inner.value(
                "memref.alloc", inner.value("arith.addi", count, count, type=INDEX), type=array.type
            )
            loop(
                inner,
                0,
                count,
                1,
                [],
                lambda c, at, _: build.store(c, build.load(c, array, [at]), larger, [at]),
            )
            inner.create("memref.dealloc", array)
            build.store(inner, larger, self.array, [])

        branch(b, compare(b, "eq", count, build.dim(b, array, 0)), grow)
        build.store(b, build.metadata(b, buffer)[0], build.load(b, self.array, []), [count])
        build.store(b, b.value("arith.addi", count, b.index(1), type=INDEX), self.count, [])

    def _free_all(self, b: Builder) -> None:
        count, array = build.load(b, self.count, []), build.load(b, self.array, [])
        loop(
            b,
            0,
            count,
            1,
            [],
            lambda c, at, _: c.create("memref.dealloc", build.load(c, array, [at])).results,
        )
        for buffer in (array, self.array, self.count):
            b.create("memref.dealloc", buffer)
