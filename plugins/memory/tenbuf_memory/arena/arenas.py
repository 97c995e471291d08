"""`--arena`: has each function allocate one buffer for the temporaries that the planner can place."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from tenbuf.api import (
    Attribute,
    Cause,
    Index,
    IntegerAttr,
    Operation,
    Reason,
    Run,
    Value,
    enclosing_scope,
    exits,
)
from tenbuf.api.analysis import (
    HUGE,
    Motion,
    is_allocation,
    viewed,
)
from tenbuf_memory.arena.alignment import needing_alignment
from tenbuf_memory.arena.assertions import assert_max_sizes
from tenbuf_memory.arena.frames import Frame, Slot
from tenbuf_memory.arena.hosts import Host, Placement
from tenbuf_memory.arena.lifetimes import Lifetimes
from tenbuf_memory.arena.packing import (
    allocate_bytes,
    is_addressable,
    is_plain_allocation,
    own_allocations,
)
from tenbuf_memory.arena.planner import Planner, analyze_captures
from tenbuf_memory.arena.sizes import Size, Sizes, Unplannable


def plan_arenas(run: Run, donated: Collection[Value]) -> None:
    """`donated` has the arguments that may serve as scratch."""
    by_function: dict[Operation, dict[Attribute | None, list[Operation]]] = {}
    for op in filter(run.buffers.allocates, own_allocations(run)):
        by_function.setdefault(enclosing_scope(op), {}).setdefault(op.result.type.space, []).append(op)
    captures, sizes = analyze_captures(run), Sizes(run)
    aligned = needing_alignment(run, captures.aliases)
    planners = [
        _ArenaPlanner(run, Lifetimes(captures, function), sizes, space, allocations, donated, aligned)
        for function in filter(by_function.__contains__, run.module.functions())
        for space, allocations in by_function[function].items()
    ]
    # All are laid out first, since the analyses are of the program as it was.
    for planner, frame in [(planner, planner.plan()) for planner in planners]:
        planner.build(frame)
    assert_max_sizes(run, sizes)


class _Allocating(dict[Operation, bool]):
    """Dialect state: whether a call of each function may allocate."""


class _ArenaPlanner(Planner):
    """What has no place in the arena stays an allocation."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.motion = Motion()
        self.refused: dict[Operation, str] = {}
        self.left: list[Operation] = []  # those of them that are no results
        self.result_shapes: dict[Value, list[Index]] = {}

    def size_of(self, allocation: Operation) -> Size:
        if not is_plain_allocation(self.run, allocation) or not is_addressable(allocation.result.type):
            raise Unplannable("it cannot be a view of bytes")
        if self.lifetimes.of(allocation.result).escapes:
            raise Unplannable("it may outlive its function")
        size = self.sizes.of(allocation)
        if not self._may_come_first(allocation, size.bytes):
            raise Unplannable("it may be huge, and may never be needed; --max-size bounds a dynamic size")
        return size

    def _may_come_first(self, allocation: Operation, size: Index) -> bool:
        """Whether its memory may be allocated as the function starts."""
        first = self.lifetimes.ranges.ops[0]
        is_modest = isinstance(size, int) and size < HUGE
        return is_modest or allocation is first or self.motion.may_move(allocation, first)

    def refuse(self, allocation: Operation, cause: str) -> None:
        self.refused[allocation] = cause
        if not self.lifetimes.aliases.reach(allocation.result).returned:
            self.left.append(allocation)

    def find_hosts(self, slots: list[Slot]) -> Placement:
        return self.place_guests(slots, self._result_hosts())

    def _result_hosts(self) -> list[Host]:
        """A result can be allocated with the arena at no cost, if nothing else is allocated meanwhile."""
        ranges = self.lifetimes.ranges
        returned = [{viewed(value).op for value in end.operands} for end in exits(self.function)]
        results = [op for op in self.refused if returned and all(op in each for each in returned)]
        calls, known = self.lifetimes.aliases.calls, self.run.state(_Allocating)
        may_allocate = any(calls.may_run(op, is_allocation, known) for op in calls.calls_in(self.function))
        if may_allocate or len(results) < len(self.refused):
            return []
        hosts = []
        for op in results:
            size = self.sizes.exact_bytes(op.result)
            if size is None or op.block is not self.function.body or op.result.type.layout is not None:
                continue
            if self._may_come_first(op, self.sizes.bounded(size)):
                self.result_shapes[op.result] = self.sizes.exact_shape(op.result)
                hosts.append(Host(op.result, range(ranges.spans[op].start), size))
        return hosts

    def build(self, frame: Frame) -> None:
        self.start_building()
        for buffer in {host.buffer: None for host, _ in self.hosted.values() if host.buffer.op}:
            assert buffer.op is not None
            shape = zip(self.result_shapes[buffer], buffer.type.shape, strict=True)
            sizes = [self.formulas.value(size) for size, static in shape if static is None]
            buffer.op.set_operands(sizes, (len(sizes), 0))
            self.entry.insert(buffer.op.detach())
        self.carve(frame, self._allocate(frame) if frame.slots else None)
        if self.left:
            first = self.left[0]
            message = (
                f"temporaries outside the arena: {len(self.left)}; the first is this {first.result.type}"
            )
            self.run.warn(f"{message}: {self.refused[first]}", first.location)

    def _allocate(self, frame: Frame) -> Value:
        function, reason = self.function, Reason(Cause.ARENA, None, self.function.location)
        arena = allocate_bytes(
            self.entry, self.formulas.mixed(frame.size), self.space, self.alignment, reason
        )
        for terminator in exits(function):
            self.run.buffers.free(self.rewriter.before(terminator), arena)
        if isinstance(frame.size, int):
            for name, amount in (("tenbuf.arena_bytes", frame.size), ("tenbuf.live_bytes", frame.live_bytes)):
                function.attrs[name] = IntegerAttr(amount + getattr(function.attrs.get(name), "value", 0))
        self.remark("arena", frame)
        return arena
