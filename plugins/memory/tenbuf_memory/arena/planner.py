"""Puts a function's temporaries at offsets in one buffer: an arena that it allocates, or its workspace.

%a = memref.alloc() : memref<4xf32>     // becomes memref.view %arena[%c0]
%b = memref.alloc() : memref<4xf32>     // becomes memref.view %arena[%c64], if %a is still in use
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from tenbuf.api import (
    Attribute,
    Diagnostic,
    Index,
    Operation,
    Rewriter,
    Run,
    Value,
    integer_of,
    symbol_name,
)
from tenbuf.api.analysis import (
    Captures,
    analyze_aliases,
    share_constants,
)
from tenbuf_affine.build import apply
from tenbuf_memory.arena.formulas import FormulaBuilder
from tenbuf_memory.arena.frames import Copies, Frame, Slot, lay_out
from tenbuf_memory.arena.hosts import Host, Placement, place_guests, shifted_types, view_in_host
from tenbuf_memory.arena.layout import FrameBuilder
from tenbuf_memory.arena.lifetimes import Lifetimes
from tenbuf_memory.arena.packing import (
    alignment_of,
    is_addressable,
    is_plain_allocation,
    replace_allocation,
)
from tenbuf_memory.arena.sizes import Size, Sizes, Unplannable
from tenbuf_memory.arena.slots import Site, assign_slots, first_free


def analyze_captures(run: Run) -> Captures:
    return Captures(analyze_aliases(run), run.ops(Captures.concerns))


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
        aligned: Collection[Operation],
    ) -> None:
        """`donated` has the arguments that may serve as scratch, and `aligned` what must lie in no host."""
        self.aligned = aligned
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
            and op not in self.aligned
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
