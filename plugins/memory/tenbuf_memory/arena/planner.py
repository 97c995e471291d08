"""Puts a function's temporaries at offsets in one buffer: an arena that it allocates, or its workspace.

%a = memref.alloc() : memref<4xf32>     // becomes memref.view %arena[%c0]
%b = memref.alloc() : memref<4xf32>     // becomes memref.view %arena[%c64], if %a is still in use
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from tenbuf.api import (
    Attribute,
    Cause,
    Diagnostic,
    Index,
    IntegerAttr,
    Operation,
    Reason,
    Rewriter,
    Run,
    Value,
    enclosing_scope,
    exits,
    integer_of,
    symbol_name,
)
from tenbuf.api.analysis import (
    HUGE,
    Captures,
    Motion,
    analyze_aliases,
    is_allocation,
    share_constants,
    viewed,
)
from tenbuf_affine.build import apply
from tenbuf_memory.arena.assertions import assert_max_sizes
from tenbuf_memory.arena.formulas import FormulaBuilder
from tenbuf_memory.arena.frames import Copies, Frame, Slot, lay_out
from tenbuf_memory.arena.hosts import Host, Placement, place_guests, shifted_types, view_in_host
from tenbuf_memory.arena.layout import FrameBuilder
from tenbuf_memory.arena.lifetimes import Lifetimes
from tenbuf_memory.arena.packing import (
    alignment_of,
    allocate_bytes,
    is_addressable,
    is_plain_allocation,
    own_allocations,
    replace_allocation,
)
from tenbuf_memory.arena.sizes import Size, Sizes, Unplannable
from tenbuf_memory.arena.slots import Site, assign_slots, first_free


def analyze_captures(run: Run) -> Captures:
    return Captures(analyze_aliases(run), run.ops(Captures.concerns))


def plan_arenas(run: Run, donated: Collection[Value]) -> None:
    """`donated` has the arguments that may serve as scratch."""
    by_function: dict[Operation, dict[Attribute | None, list[Operation]]] = {}
    for op in filter(run.buffers.allocates, own_allocations(run)):
        by_function.setdefault(enclosing_scope(op), {}).setdefault(op.result.type.space, []).append(op)
    captures, sizes = analyze_captures(run), Sizes(run)
    planners = [
        ArenaPlanner(run, Lifetimes(captures, function), sizes, space, allocations, donated)
        for function in filter(by_function.__contains__, run.module.functions())
        for space, allocations in by_function[function].items()
    ]
    # All are laid out first, since the analyses are of the program as it was.
    for planner, frame in [(planner, planner.plan()) for planner in planners]:
        planner.build(frame)
    assert_max_sizes(run, sizes)


class Planner:
    """Lays out the allocations of one function in one memory space, and turns them into views."""

    def __init__(
        self,
        run: Run,
        lifetimes: Lifetimes,
        sizes: Sizes,
        space: Attribute | None,
        allocations: list[Operation],
        donated: Collection[Value],
    ) -> None:
        self.run, self.lifetimes, self.sizes, self.space, self.donated = run, lifetimes, sizes, space, donated
        self.function, spans = lifetimes.ranges.scope, lifetimes.ranges.spans
        self.allocations = sorted(allocations, key=lambda op: spans[op].start)
        self.alignment = alignment_of([op.result.type for op in allocations], run.options.alignment)
        self.sites: dict[Operation, Site] = {}
        self.hosted: Placement = {}
        self.rewriter = Rewriter(run)
        self.entry = Rewriter(run)  # where the function starts, once `start_building` is called
        self.formulas = FormulaBuilder.over(self.entry, sizes.formulas, self.function.body.args)

    def size_of(self, allocation: Operation) -> Size:
        """Raises `Unplannable` for one that can have no place."""
        raise NotImplementedError

    def refuse(self, allocation: Operation, cause: str) -> None:
        """Called for an allocation that gets no place. `cause` is a clause about "it"."""
        raise NotImplementedError

    def find_hosts(self, slots: list[Slot]) -> Placement:
        """Places outside the frame for some of the slots."""
        raise NotImplementedError

    def plan(self) -> Frame:
        sizes = {}
        for op in self.allocations:
            try:
                sizes[op] = self.size_of(op)
            except Unplannable as cause:
                self.refuse(op, str(cause))
        self.sites = assign_slots(self.lifetimes, sizes)
        frames = FrameBuilder(self.lifetimes, self.sizes, self.alignment, self._is_shared, self.refuse)
        slots = frames.slots(self.sites)
        self.hosted = self.find_hosts(slots)
        return lay_out([slot for slot in slots if slot not in self.hosted], self.alignment)

    def place_guests(self, slots: list[Slot], results: list[Host]) -> Placement:
        """Places in the results' buffers, and in the donated arguments."""
        hosts = [each for each in results + self._donated_hosts() if each.buffer.type.space is self.space]
        guests = {slot: self._takes_offset(slot) for slot in slots if hosts and self.may_be_guest(slot)}
        return place_guests(slots, guests, hosts, self.alignment)

    def may_be_guest(self, slot: Slot) -> bool:
        if slot.copies or slot.is_hidden:
            return False
        return all(
            is_plain_allocation(self.run, op)
            and is_addressable(op.result.type)
            and not self.lifetimes.of(op.result).escapes
            for op in slot.allocations
        )

    def _takes_offset(self, slot: Slot) -> bool:
        first, *others = slot.allocations
        return not others and not self.sites[first].holders and shifted_types(first.result, 1) is not None

    def _donated_hosts(self) -> list[Host]:
        hosts, end = [], len(self.lifetimes.ranges.ops)
        for argument in filter(self.donated.__contains__, self.function.body.args):
            lifetime, size = self.lifetimes.of(argument), self.sizes.exact_bytes(argument)
            if argument.type.layout is None and size is not None and not lifetime.escapes:
                hosts.append(Host(argument, range(lifetime.live.stop, end), size))
        return hosts

    def _is_shared(self, op: Operation) -> bool:
        """Whether memory from outside a parallel loop is the same inside. A workgroup's is not."""
        return self.space is None or (
            self.space is self.run.options.memory_space and "mapping" not in op.attrs
        )

    def start_building(self) -> None:
        """Give `entry` an anchor of its own, since the first op may be an allocation, which goes."""
        self.entry.before(self.function).at_start(self.function.body)
        self.entry.anchor = self.entry.index(0).op

    def carve(self, frame: Frame, memory: Value | None) -> None:
        """Turn each allocation that has a place into a view of `memory`, or of its host."""
        starts: dict[Slot, tuple[int | Value, Index]] = {}
        self._note_starts(frame, 0, starts)
        replaced: dict[Value, Value] = {}
        for op, (slots, holders) in self.sites.items():
            if slots[0] not in starts and slots[0] not in self.hosted:
                continue
            b, views, sizes, offset = self.rewriter.before(op), [], [], None
            for slot in slots:
                if slot in self.hosted:
                    host, at = self.hosted[slot]
                    views.append(view_in_host(b, host.buffer, at, op))
                    sizes.append(host.bytes)
                else:
                    start = b.index(self._sum(*starts[slot]))
                    view = b.value("memref.view", memory, start, *self.dynamic_sizes(op), type=op.result.type)
                    views.append(view)
                    sizes.append(slot.size.bytes)
                    offset = None if holders else integer_of(start)
            held = [replaced.get(each, each) for each in holders]
            replaced[op.result] = first_free(b, views, list(map(self.formulas.value, sizes[:-1])), held)
            replace_allocation(self.run, op, replaced[op.result], offset)
        assert self.entry.anchor is not None
        self.entry.anchor.erase()
        share_constants(self.function)

    def dynamic_sizes(self, allocation: Operation) -> Sequence[Value]:
        return allocation.operands

    def _note_starts(self, frame: Frame, base: int | Value, starts: dict[Slot, Any]) -> None:
        """Each slot starts at the sum of a base, which may depend on the thread, and of an offset."""
        for slot in frame.slots:
            starts[slot] = base, slot.offset
            if slot.copies:
                self._note_starts(slot.copies.frame, self._own_copy(slot.copies, base, slot.offset), starts)

    def _own_copy(self, copies: Copies, base: int | Value, offset: Index) -> int | Value:
        """Where the frame of the current iteration starts."""
        loop, stride = copies.op, copies.stride
        b = self.rewriter.before(loop).at_start(loop.body)
        start = self._sum(base, offset)
        for induction, trips in zip(loop.kind.inductions(loop), copies.trips, strict=True):
            operands = start, induction.variable, induction.lower, induction.step, self.formulas.mixed(stride)
            start = apply(
                b, lambda at, index, lower, step, size: at + (index - lower) // step * size, *operands
            )
            stride *= trips
        return start

    def _sum(self, base: int | Value, offset: Index) -> int | Value:
        return apply(self.rewriter, lambda start, more: start + more, base, self.formulas.mixed(offset))

    def remark(self, what: str, frame: Frame) -> None:
        subject = f"the {what} of @{symbol_name(self.function)}"
        if isinstance(frame.size, int):
            message = f"{subject} has {frame.size} bytes; at most {frame.live_bytes} are live at once"
        else:
            message = f"{subject} has a size that depends on the arguments"
        self.run.module.warnings.append(Diagnostic("remark", message))


class _Allocating(dict[Operation, bool]):
    """Dialect state: whether a call of each function may allocate."""


class ArenaPlanner(Planner):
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
            raise Unplannable("it may be huge, and may never be needed")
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
