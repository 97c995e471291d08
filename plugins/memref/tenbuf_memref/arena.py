"""Puts all of a function's static temporaries at offsets in one buffer."""

from __future__ import annotations

from typing import Any, NamedTuple

from tenbuf.api import (
    Attribute,
    Block,
    Builder,
    Cause,
    Diagnostic,
    Geometry,
    IntegerAttr,
    Operation,
    Reason,
    Rewriter,
    Run,
    Value,
    byte_size,
    exits,
    share_constants,
    symbol_name,
)
from tenbuf_affine.build import apply

from tenbuf_memref.deallocation import Unsettled
from tenbuf_memref.packing import MAX_MEETINGS, Item, allocate_bytes, carve, live_bytes, meetings, pack

AFFORDABLE_MEETINGS = 1_000_000  # in all, however few the buffers


class Frame(NamedTuple):
    """The layout for a function, or for one thread of a parallel loop, which has one frame per thread."""

    size: int
    bound: int
    allocations: list[tuple[Operation, int]]
    loops: list[tuple[Operation, Frame, int]]


def plan_arenas(run: Run) -> None:
    if not (run.options.arena and run.options.deallocate):
        return
    for function in run.module.functions():
        allocations = [op for op in function.walk() if op in run.reasons and op.name == "memref.alloc"]
        for space in dict.fromkeys(op.result.type.space for op in allocations):
            _Planner(run, space).function(function)
        temporaries = [
            op for op in allocations if op.block and op.result not in run.state(Unsettled).returned
        ]
        if left := [op for op in temporaries if run.reasons[op].cause is not Cause.RETURNED]:
            message = (
                f"temporaries outside the arena: {len(left)}; the first is this {left[0].result.type}, "
                "whose size, owner or number of threads is known only at run time"
            )
            run.warn(message, left[0].location)


class _Planner:
    def __init__(self, run: Run, space: Attribute | None) -> None:
        self.run, self.space = run, space
        self.rewriter, self.geometry = Rewriter(run), Geometry(run)
        self.alignment = run.options.alignment or 16
        self.unsettled = run.state(Unsettled).all

    def function(self, function: Operation) -> None:
        frame = self._frame(function)
        if not (frame.allocations or frame.loops):
            return
        rewriter = self.rewriter.before(function).at_start(function.body)
        arena = allocate_bytes(rewriter, frame.size, self.space, Reason(Cause.ARENA, None, function.location))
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
        times: dict[Operation, tuple[int, int]] = {}
        allocations: list[Operation] = []
        loops: list[tuple[Operation, Frame, int]] = []
        self._visit(parent, times, allocations, loops, 0)
        items = [Item(*self._span(op, times), byte_size(op.result.type) or 0) for op in allocations]
        needed = items + [Item(*times[op], frame.bound * threads) for op, frame, threads in loops]
        items += [Item(*times[op], self._stride(frame) * threads) for op, frame, threads in loops]
        met = meetings(items, max(AFFORDABLE_MEETINGS, MAX_MEETINGS * len(items)))
        offsets, size = pack(items, met, self.alignment)
        placed = [
            (op, frame, at) for (op, frame, _), at in zip(loops, offsets[len(allocations) :], strict=True)
        ]
        return Frame(size, live_bytes(needed), list(zip(allocations, offsets, strict=False)), placed)

    def _visit(
        self,
        parent: Operation,
        times: dict[Operation, tuple[int, int]],
        allocations: list[Operation],
        loops: list[tuple[Operation, Frame, int]],
        clock: int,
    ) -> int:
        start = clock
        for op in (op for region in parent.regions for block in region.blocks for op in block):
            clock += 1
            times[op] = clock, clock + 1
            if op.kind.flow.is_branch or op.kind.flow.is_loop:
                clock = self._visit(op, times, allocations, loops, clock)
            elif op.regions and (threads := self.geometry.trip_count(op)):
                frame = self._frame(op)
                loops += [(op, frame, threads)] if frame.allocations or frame.loops else []
            elif self._is_temporary(op):
                allocations.append(op)
        times[parent] = start, clock + 1
        return clock

    def _is_temporary(self, op: Operation) -> bool:
        if op not in self.run.reasons or op.name != "memref.alloc" or op.result in self.unsettled:
            return False
        is_freed = any(user.name == "memref.dealloc" for user in op.result.users)
        return is_freed and op.result.type.space is self.space and byte_size(op.result.type) is not None

    def _span(self, allocation: Operation, times: dict[Operation, tuple[int, int]]) -> tuple[int, int]:
        block: Block = allocation.result.block
        frees = [op.ancestor_in(block) for op in allocation.result.users if op.name == "memref.dealloc"]
        if None in frees:  # It lives across blocks, whose order in the text means nothing.
            return times[block.parent]
        return times[allocation][0], max(times[op][1] for op in frees if op)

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
