"""Allocates less often: hands a freed buffer to a later allocation, and lifts scratch out of loops.

Both work on deallocated code, where an allocation and its plain free in one block bound a whole lifetime.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from tenbuf.api import (
    Block, Flow, Geometry, Index, MemRefType, Operation, Run, Value, byte_size, blocks_in_cycles, estimate,
)
from tenbuf_affine.build import apply

from tenbuf_memref import build
from tenbuf_memref.common import full_shape
from tenbuf_memref.deallocation import Deallocator, Promise, Scratch

MAX_SPAN = 600  # allocations and frees that a buffer may wait through for its next use
MAX_IDLE = 48  # buffers considered for each allocation


class Lifetime:
    """A buffer, held from event `start` of its block until event `end`, where `free` releases it."""

    __slots__ = ("buffer", "bytes", "end", "free", "is_ours", "size", "start")

    def __init__(self, buffer: Value, size: Index, start: int, is_ours: bool) -> None:
        self.buffer, self.size, self.start, self.is_ours = buffer, size, start, is_ours
        self.bytes = estimate(size)
        self.end = start
        self.free: Operation | None = None


def plain_free(buffer: Value) -> Operation | None:
    """The op in the buffer's own block that frees it unconditionally."""
    return next((op for op in reversed(buffer.users) if op.name == "memref.dealloc" and op.block is buffer.block), None)


def reuse_buffers(run: Run) -> None:
    if run.options.deallocate:
        reuser = _Reuser(run)
        for function in run.module.functions():
            reuser.function(function)


class _Reuser:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.builder = run.builder()
        self.geometry = Geometry(run)
        self.scratch = run.state(Scratch)

    def function(self, function: Operation) -> None:
        blocks = function.regions[0].blocks
        for block in blocks:
            self.block(block, repeats=False)
        lifted = set()
        for allocation, free in [pair for block in blocks_in_cycles(blocks) for pair in self._temporaries(block)]:
            if not allocation.operands:
                allocation.move_before(function.body.terminator)
                free.erase()
                lifted.add(allocation.result)
        if lifted:
            Deallocator(self.run, lifted.__contains__, lambda *_: Promise.BORROWED).function(function)

    def block(self, block: Block, repeats: bool) -> int:
        """Gives the most bytes that the block's own ops hold at once."""
        usage, lifetimes = [0], dict[Value, Lifetime]()
        donated = [each for each in block.args if each in self.scratch and each.type.layout is None]
        released: dict[Operation | None, list[Value]] = {}
        for argument in donated:
            released.setdefault(self.scratch[argument], []).append(argument)
            lifetimes[argument] = Lifetime(argument, self._size(argument.type, argument), 0, False)

        def note(op: Operation) -> None:
            if op.name == "memref.dealloc" and (held := lifetimes.get(op.operands[0])):
                held.end, held.free = len(usage), op
                usage.append(usage[-1] - held.bytes)
            for result in op.results:
                if result.type.is_memref and result.type.ranked and (op in self.run.reasons or plain_free(result)):
                    is_ours = op in self.run.reasons and op.name == "memref.alloc"
                    lifetimes[result] = held = Lifetime(result, self._size(result.type, result), len(usage), is_ours)
                    usage.append(usage[-1] + held.bytes)

        for op in block.ops():
            if op.regions and (op.kind.flow or op.kind.name.endswith(".parallel")):
                self._nested(op, repeats, note, usage)
            note(op)
            for argument in released.get(op, ()):
                lifetimes[argument].end = len(usage)
                usage.append(usage[-1])
        if len(lifetimes) > 1:
            self._assign(list(lifetimes.values()), usage)
        return max(usage)

    def _nested(self, op: Operation, repeats: bool, note: Callable[[Operation], None], usage: list[int]) -> None:
        flow = op.kind.flow
        repeats = flow in (Flow.LOOP, Flow.WHILE) or (repeats and flow is Flow.BRANCH)
        peak, frees = 0, []
        for block in [block for region in op.regions for block in region.blocks]:
            held = self.block(block, repeats)
            for allocation, free in self._temporaries(block) if repeats else ():
                if self._hoist_operands(allocation, op):
                    allocation.move_before(op)
                    self.builder.after(op).insert(free.detach())
                    note(allocation)
                    frees.append(free)
                    held -= estimate(self._size(allocation.result.type, allocation.result))
            peak = max(peak, held)
        usage += [usage[-1] + peak, usage[-1]] if peak else []
        for free in frees:
            note(free)

    def _temporaries(self, block: Block) -> Iterator[tuple[Operation, Operation]]:
        for op in block:
            if op in self.run.reasons and op.name == "memref.alloc" and (free := plain_free(op.result)):
                yield op, free

    def _hoist_operands(self, op: Operation, loop: Operation) -> bool:
        """Lift the sizes of an allocation out of `loop`, if they are the same in every round."""
        inner: dict[Operation, None] = {}

        def is_invariant(value: Value, depth: int) -> bool:
            source = value.op
            if not value.block.parent.is_within(loop):
                return loop.kind.flow is not Flow.BRANCH
            if source is None or source.name not in ("memref.dim", "affine.apply", "affine.min") or not depth:
                return False
            if not all(is_invariant(operand, depth - 1) for operand in source.operands):
                return False
            inner[source] = None
            return True

        if not all(is_invariant(size, 4) for size in op.operands):
            return False
        for source in inner:
            source.move_before(loop)
        return True

    def _size(self, type_: MemRefType, buffer: Value) -> Index:
        return math.prod(self.geometry.shape(buffer), start=byte_size(type_.element) or 1)  # type: ignore[return-value,type-var,arg-type]

    def _assign(self, lifetimes: list[Lifetime], usage: list[int]) -> None:
        """Give each allocation the tightest idle buffer that can wait for it without raising the peak."""
        peak = max(usage)
        ends = sorted((each for each in lifetimes if each.free or each.buffer in self.scratch), key=lambda each: -each.end)
        idle: list[Lifetime] = []
        for wanted in lifetimes:
            while ends and ends[-1].end < wanted.start:
                ended = ends.pop()
                if ended.is_ours or ended.buffer in self.scratch:
                    idle.append(ended)
            if not wanted.is_ours:
                continue
            idle = idle[-MAX_IDLE:]
            fitting = [each for each in reversed(idle) if _fits(each, wanted)]
            for offered in sorted(fitting, key=lambda each: (each.is_ours, each.bytes)):
                if _hold(offered, wanted, usage, peak):
                    idle.remove(offered)
                    self._take_over(offered, wanted)
                    break

    def _take_over(self, offered: Lifetime, wanted: Lifetime) -> None:
        """`wanted` goes on as the lifetime of the buffer that it was offered."""
        allocation, buffer, type_ = wanted.buffer.op, offered.buffer, wanted.buffer.type
        assert allocation is not None
        if offered.free:
            offered.free.erase()
        view = buffer
        if buffer.type is not type_ or self.geometry.shape(buffer) != self.geometry.shape(wanted.buffer):
            b = self.builder.before(allocation)
            sizes = full_shape(type_, allocation.operands)
            strides = [apply(b, lambda *inner: math.prod(inner, start=1), *sizes[axis + 1 :]) for axis in range(type_.rank)]
            view = build.reinterpret(b, buffer, type_, 0, sizes, strides)
        allocation.replace([view])
        if wanted.free and offered.is_ours:
            wanted.free.set_operand(0, buffer)
        elif wanted.free:
            wanted.free.erase()
            wanted.free = None
        wanted.buffer, wanted.size, wanted.bytes, wanted.is_ours = buffer, offered.size, offered.bytes, offered.is_ours


def _fits(offered: Lifetime, wanted: Lifetime) -> bool:
    have, want = offered.buffer.type, wanted.buffer.type
    if have.element is not want.element or have.space is not want.space:
        return False
    if wanted.free is None:  # It leaves the block, perhaps for the caller.
        return offered.is_ours and offered.size == wanted.size
    spare = offered.size - wanted.size
    return isinstance(spare, int) and spare >= 0


def _hold(offered: Lifetime, wanted: Lifetime, usage: list[int], peak: int) -> bool:
    """Book the bytes that reuse would hold, unless they would raise the peak."""
    if not offered.is_ours:
        spans = [(wanted.start, wanted.end, -wanted.bytes)]
    else:
        spans = [(offered.end, wanted.start, offered.bytes), (wanted.start, wanted.end, offered.bytes - wanted.bytes)]
    spans = [(start, end, extra) for start, end, extra in spans if extra and start < end]
    for start, end, extra in spans:
        if extra > 0 and (end - start > MAX_SPAN or max(usage[start:end]) + extra > peak):
            return False
    for start, end, extra in spans:
        if end - start <= MAX_SPAN:
            usage[start:end] = [held + extra for held in usage[start:end]]
    return True
