"""Puts all of a function's static temporaries at offsets in one buffer."""

from __future__ import annotations

from typing import Any, NamedTuple

from tenbuf.api import (
    Attribute,
    Builder,
    Cause,
    Diagnostic,
    Geometry,
    IntegerAttr,
    MemRefType,
    Operation,
    Reason,
    Rewriter,
    Run,
    Value,
    byte_size,
    enclosing_scope,
    exits,
    symbol_name,
)
from tenbuf.api.analysis import HUGE, LiveRanges, Motion, analyze_aliases, is_deallocation, share_constants
from tenbuf_affine.build import apply
from tenbuf_memory.arena.packing import (
    MAX_INTERFERENCES,
    Item,
    alignment_of,
    allocate_bytes,
    carve,
    interferences,
    is_addressable,
    is_plain_allocation,
    live_bytes,
    own_allocations,
    pack,
)
from tenbuf_memory.deallocation.functions import Transferred

AFFORDABLE_INTERFERENCES = 1_000_000  # in all, however few the buffers


class Frame(NamedTuple):
    """The layout for a function, or for one thread of a parallel loop, which has one frame per thread."""

    size: int
    bound: int
    allocations: list[tuple[Operation, int]]
    loops: list[tuple[Operation, Frame, int]]


def plan_arenas(run: Run) -> None:
    if not (run.options.arena and run.options.deallocate):
        return
    by_function: dict[Operation, list[Operation]] = {}
    for op in own_allocations(run):
        if run.buffers.allocates(op):
            by_function.setdefault(enclosing_scope(op), []).append(op)
    aliases = analyze_aliases(run)
    for function in filter(by_function.__contains__, run.module.functions()):
        ranges = LiveRanges(aliases, function)
        allocations = sorted(by_function[function], key=lambda op: ranges.spans[op].start)
        for space in dict.fromkeys(op.result.type.space for op in allocations):
            _Planner(run, ranges, space, [op.result.type for op in allocations]).function(function)
        temporaries = [
            op for op in allocations if op.block and op.result not in run.state(Transferred).returned
        ]
        if left := [
            op for op in temporaries if getattr(run.reasons.get(op), "cause", None) is not Cause.RETURNED
        ]:
            message = (
                f"temporaries outside the arena: {len(left)}; the first is this {left[0].result.type}, "
                "whose size, owner or number of threads is known only at run time, or which cannot be a view"
            )
            run.warn(message, left[0].location)


class _Planner:
    def __init__(
        self, run: Run, ranges: LiveRanges, space: Attribute | None, types: list[MemRefType]
    ) -> None:
        self.run, self.ranges, self.space = run, ranges, space
        self.rewriter, self.geometry = Rewriter(run), Geometry(run)
        self.alignment = alignment_of([each for each in types if each.space is space], run.options.alignment)
        self.motion = Motion()
        self.transferred = run.state(Transferred).all

    def function(self, function: Operation) -> None:
        frame = self._frame(function)
        if not (frame.allocations or frame.loops):
            return
        rewriter = self.rewriter.before(function).at_start(function.body)
        reason = Reason(Cause.ARENA, None, function.location)
        arena = allocate_bytes(rewriter, frame.size, self.space, self.alignment, reason)
        for terminator in exits(function):
            self.run.buffers.free(rewriter.before(terminator), arena)
        self._carve(frame, arena, 0)
        share_constants(function)
        for name, amount in (("tenbuf.arena_bytes", frame.size), ("tenbuf.live_bytes", frame.bound)):
            function.attrs[name] = IntegerAttr(amount + getattr(function.attrs.get(name), "value", 0))
        name = f"@{symbol_name(function)}"
        message = f"the arena of {name} has {frame.size} bytes; at most {frame.bound} are live at once"
        self.run.module.warnings.append(Diagnostic("remark", message))

    def _frame(self, parent: Operation) -> Frame:
        allocations: list[Operation] = []
        loops: list[tuple[Operation, Frame, int]] = []
        self._gather(parent, allocations, loops)
        spans = self.ranges.spans
        # Each is freed by name, after its last use.
        live = [self.ranges.between(op.result, list(op.result.users)) for op in allocations]
        items = [
            Item(held.start, held.stop, byte_size(op.result.type) or 0)
            for op, held in zip(allocations, live, strict=True)
        ]
        needed = items + [Item(spans[op].start, spans[op].stop, frame.bound * n) for op, frame, n in loops]
        items += [Item(spans[op].start, spans[op].stop, self._stride(frame) * n) for op, frame, n in loops]
        graph = interferences(items, max(AFFORDABLE_INTERFERENCES, MAX_INTERFERENCES * len(items)))
        offsets, size = pack(items, graph, self.alignment)
        placed = [
            (op, frame, at) for (op, frame, _), at in zip(loops, offsets[len(allocations) :], strict=True)
        ]
        return Frame(size, live_bytes(needed), list(zip(allocations, offsets, strict=False)), placed)

    def _gather(
        self, parent: Operation, allocations: list[Operation], loops: list[tuple[Operation, Frame, int]]
    ) -> None:
        for op in (op for region in parent.regions for block in region.blocks for op in block):
            if op.kind.flow.is_branch or op.kind.flow.is_loop:
                self._gather(op, allocations, loops)
            elif op.regions and self._is_shared_by_threads(op) and (threads := self.geometry.trip_count(op)):
                frame = self._frame(op)
                loops += [(op, frame, threads)] if frame.allocations or frame.loops else []
            elif self._is_temporary(op):
                allocations.append(op)

    def _is_shared_by_threads(self, loop: Operation) -> bool:
        """Whether memory from outside a parallel loop is the same inside. A workgroup's is not."""
        return self.space is None or (
            self.space is self.run.options.memory_space and "mapping" not in loop.attrs
        )

    def _is_temporary(self, op: Operation) -> bool:
        if not is_plain_allocation(self.run, op) or op.result in self.transferred:
            return False
        type_, is_freed = op.result.type, any(map(is_deallocation, op.result.users))
        if not (is_freed and type_.space is self.space and type_.is_static and is_addressable(type_)):
            return False
        # The arena is allocated first of all, so a huge buffer that may never be needed stays out.
        return (byte_size(type_) or 0) < HUGE or self.motion.may_move(op, self.ranges.ops[0])

    def _stride(self, frame: Frame) -> int:
        return -(-frame.size // self.alignment) * self.alignment

    def _carve(self, frame: Frame, arena: Value, base: int | Value) -> None:
        b = self.rewriter
        for allocation, offset in frame.allocations:
            carve(self.run, b, allocation, arena, _moved(b.before(allocation), base, offset))
        for loop, inner, offset in frame.loops:
            start, stride = _moved(b.before(loop).at_start(loop.body), base, offset), self._stride(inner)
            for induction in loop.kind.inductions(loop):
                step = self.geometry.form(induction.step)

                def advance(
                    at: Any, variable: Any, lower: Any, step: Any = step, stride: int = stride
                ) -> Any:
                    return at + (variable - lower) // step * stride

                start = apply(b, advance, start, induction.variable, induction.lower)
                stride *= self.geometry.trips(induction) or 1
            self._carve(inner, arena, start)


def _moved(b: Builder, base: int | Value, offset: int) -> int | Value:
    return apply(b, lambda start: start + offset, base)
