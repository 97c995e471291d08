"""Frees, when a function returns, the buffers that are still in use when their own block ends.

    scf.for ... {
      %m = memref.alloc()
      %token = async.execute { memref.load %m[] }
      async.add_to_group %token, %group
    }
    async.await_all %group

No value names each %m after the loop, so the function keeps them in a list, which doubles when it is full.
A thread of a parallel loop has a list of its own, which it frees when it ends.
"""

from __future__ import annotations

from tenbuf.api import INDEX, Builder, Capture, MemRefType, Operation, Run, Synchronization, Value, exits
from tenbuf.api.analysis import is_opaque, viewed
from tenbuf_affine.build import compare
from tenbuf_memory.deallocation.flags import Flag
from tenbuf_memref import build
from tenbuf_scf.build import branch, loop

FIRST_CAPACITY = 4


def free_on_return(run: Run, buffers: list[tuple[Value, Flag]]) -> None:
    lists: dict[tuple[Operation, MemRefType], _BufferList] = {}
    builder = run.builder()
    for buffer, flag in buffers:
        if (owner := _owner(buffer)) is None:
            run.warn(f"this {buffer.type} is never freed: it is used after its region", buffer.location)
            continue
        if (key := (owner, build.base_type(buffer.type))) not in lists:
            lists[key] = _BufferList(builder, *key)
        last = flag.op if isinstance(flag, Value) else buffer.op
        assert last is not None
        lists[key].append(builder.after(last), buffer, flag)


def _owner(buffer: Value) -> Operation | None:
    """The function, or the parallel loop, whose thread makes the buffer and outlasts all its uses."""
    op = buffer.block.parent
    while op.kind.flow.is_branch or op.kind.flow.is_loop:
        assert op.block is not None
        op = op.block.parent
    if not viewed(buffer).type.ranked:
        return None
    is_thread = op.kind.flow.is_parallel and _is_only_accessed(buffer) and _keeps_its_tokens(op)
    return op if op.kind.is_function or is_thread else None


def _is_only_accessed(buffer: Value) -> bool:
    """Whether nothing but the region of a task can keep the buffer in use."""
    for user, slot in buffer.uses():
        kind = user.kind
        if kind.is_view:
            if not all(map(_is_only_accessed, user.results)):
                return False
        elif kind.is_unknown or kind.is_call or kind.is_indirect_call or kind.is_terminator or kind.flow:
            return False
        if (
            kind.capture(user, slot) is not Capture.NONE
            or kind.synchronization(user) is not Synchronization.NONE
        ):
            return False
    return True


def _keeps_its_tokens(parallel: Operation) -> bool:
    """Whether a task that starts in a thread can be waited for only there."""
    for op in parallel.walk():
        tokens = [each for each in op.operands if is_opaque(each.type)]
        if any(
            parallel.body is not each.block and not each.block.parent.ancestor_in(parallel.body)
            for each in tokens
        ):
            return False
        is_call = op.kind.is_call or op.kind.is_indirect_call
        has_tokens = tokens or any(is_opaque(each.type) for each in op.results)
        if has_tokens and (is_call or op.kind.is_unknown or any(each.is_memref for each in op.operands)):
            return False
    return not any(is_opaque(each.type) for each in parallel.results)


class _BufferList:
    """For the buffers of one function or thread whose allocations have the type `base`."""

    def __init__(self, builder: Builder, owner: Operation, base: MemRefType) -> None:
        self.array_type = MemRefType((None,), base)
        b = builder.before(owner).at_start(owner.body)
        self.count = b.value("memref.alloc", type=MemRefType((), INDEX))
        self.array = b.value("memref.alloc", type=MemRefType((), self.array_type))
        build.store(b, b.index(0), self.count, [])
        build.store(b, b.value("memref.alloc", b.index(FIRST_CAPACITY), type=self.array_type), self.array, [])
        for terminator in exits(owner):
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
