"""Plans each function's allocations in its workspace and its result buffers, callees first."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from tenbuf.api import (
    I8,
    BufferizeError,
    FunctionType,
    Index,
    IntegerAttr,
    MemRefType,
    Operation,
    Run,
    Value,
    WorkspaceConvention,
    byte_size,
    conforms,
    identity_type,
    is_private,
)
from tenbuf.api.analysis import Captures, Fate, hull, remove_dead_code, viewed
from tenbuf_func.ops.slots import update_slot_attributes
from tenbuf_memory.arena.alignment import needing_alignment
from tenbuf_memory.arena.assertions import assert_max_sizes, require
from tenbuf_memory.arena.frames import Frame, Slot
from tenbuf_memory.arena.hosts import Host, Placement, live_bytes_outside
from tenbuf_memory.arena.lifetimes import Lifetimes
from tenbuf_memory.arena.packing import is_addressable
from tenbuf_memory.arena.planner import Planner, analyze_captures
from tenbuf_memory.arena.sizes import Size, Sizes, Unplannable, is_at_most
from tenbuf_memory.workspace.signatures import Workspace, Workspaces
from tenbuf_memory.workspace.size_functions import add_size_function
from tenbuf_memref.build import dim

MAX_COPIES_TRIED = 4  # results of one function
WORTH_A_COPY = 0.01  # the part of the workspace that copying a result must save


class _Result(NamedTuple):
    host: Host  # its buffer, which is free until the result is copied there
    sources: list[Slot]  # that lie there instead, so that the result needs no copy if it is in one of them


def plan_workspaces(run: Run, donated: Collection[Value]) -> None:
    captures, sizes = analyze_captures(run), Sizes(run)
    aligned = needing_alignment(run, captures.aliases)
    pending = list(run.state(Workspaces))
    while pending:
        # Callers must see it if their workspace is in use after a call, so they wait for a new analysis.
        waiting, outdated = list[Operation](), set[Operation]()
        for function in pending:
            if not outdated.isdisjoint(captures.aliases.calls.called_from(function)):
                waiting.append(function)
                outdated.add(function)
            elif run.state(Workspaces)[function].argument is not None:
                planner = _WorkspacePlanner(run, captures, function, sizes, donated, aligned)
                planner.build(planner.plan())
                if planner.has_escaping_buffer:
                    outdated.add(function)
        if pending := waiting:
            run.forget_ops()
            captures = analyze_captures(run)
    assert_max_sizes(run, sizes)
    run.owned.clear()
    remove_dead_code(run.module.op)


class _WorkspacePlanner(Planner):
    """What has no place in the workspace is an error."""

    def __init__(
        self,
        run: Run,
        captures: Captures,
        function: Operation,
        sizes: Sizes,
        donated: Collection[Value],
        aligned: Collection[Operation],
    ) -> None:
        self.workspace = own = run.state(Workspaces)[function]
        lifetimes = Lifetimes(captures, function, own.result_copies)
        super().__init__(run, lifetimes, sizes, run.options.memory_space, own.allocations, donated, aligned)
        self.callees: dict[Operation, Workspace] = {
            op: run.state(Workspaces)[captures.aliases.calls.callees(call)[0]]
            for op, call in own.calls.items()
        }
        asked = [op.attrs["alignment"].value for op in own.allocations if "alignment" in op.attrs]
        self.alignment = max([self.alignment, *asked, *[each.alignment for each in self.callees.values()]])
        self.has_escaping_buffer = False
        self.filled: set[Value] = set()  # the result buffers in which some allocation lies as the result

    def size_of(self, allocation: Operation) -> Size:
        buffer = allocation.result
        if buffer.type.space is not self.space:
            raise Unplannable("it is in another memory space")
        if buffer.type.layout is not None:
            raise Unplannable("it has a layout")
        if self.lifetimes.of(buffer).escapes:
            if not is_private(self.function) or Fate.KEPT in self.lifetimes.aliases.reach(buffer).fate:
                raise Unplannable("it may be in use after the call that the workspace is for")
            self.has_escaping_buffer = True
        if allocation in self.callees:
            return self.sizes.of_call(self.callees[allocation].size, self.workspace.calls[allocation])
        return self.sizes.of(allocation)

    def refuse(self, allocation: Operation, cause: str) -> None:
        what = "the memory for this call" if allocation in self.callees else f"this {allocation.result.type}"
        raise BufferizeError(f"cannot place {what} in the workspace: {cause}", allocation.location)

    def may_be_guest(self, slot: Slot) -> bool:
        return super().may_be_guest(slot) and not any(op in self.callees for op in slot.allocations)

    def find_hosts(self, slots: list[Slot]) -> Placement:
        """Each result is computed in its buffer, unless that buffer saves more as a host until the return.

        %h = ...                            // is live at the peak, and until the last op,
        %r = linalg.matmul ins(%h, %w)      // so it lies in %out, and %r is copied there
        """
        results = self._results(slots)
        best = self._place(slots, results)
        for at in self._worth_copying(slots, results, best):
            changed = [*results[:at], results[at]._replace(sources=[]), *results[at + 1 :]]
            placed = self._place(slots, changed)
            if live_bytes_outside(slots, placed) < live_bytes_outside(slots, best) * (1 - WORTH_A_COPY):
                results, best = changed, placed
        self.filled = {each.host.buffer for each in results if each.sources}
        return best

    def _place(self, slots: list[Slot], results: list[_Result]) -> Placement:
        placed = {slot: (each.host, 0) for each in results for slot in each.sources}
        hosts = [
            host._replace(free=range(min([host.free.stop, *[slot.live.start for slot in sources]])))
            for host, sources in results
        ]
        return placed | self.place_guests([slot for slot in slots if slot not in placed], hosts)

    def _worth_copying(self, slots: list[Slot], results: list[_Result], placed: Placement) -> list[int]:
        """The last few results whose buffers could hold a temporary that is live when they start."""
        guests = [slot for slot in slots if slot not in placed and self.may_be_guest(slot)]
        starts = {
            at: min(s.live.start for s in each.sources) for at, each in enumerate(results) if each.sources
        }
        return [
            at
            for at in sorted(starts, key=starts.__getitem__)[-MAX_COPIES_TRIED:]
            if any(
                starts[at] in slot.live and is_at_most(slot.size.formula, results[at].host.bytes)
                for slot in guests
            )
        ]

    def _results(self, slots: list[Slot]) -> list[_Result]:
        candidates: dict[Value, list[Slot]] = {}
        for slot in slots:  # One that several results may be copied from must outlast each copy.
            if len(slot.results) == 1 and self.may_be_guest(slot):
                candidates.setdefault(slot.results[0], []).append(slot)
        copies: dict[Value, list[Operation]] = {}
        for op in self.workspace.result_copies:
            copies.setdefault(op.operands[1], []).append(op)
        results = []
        for buffer, ops in copies.items():
            if buffer.type.layout is None and is_addressable(buffer.type):
                free = range(min([self.lifetimes.ranges.spans[op].start for op in ops]))
                sources = self._sources(buffer, [op.operands[0] for op in ops], candidates.get(buffer, []))
                results.append(_Result(Host(buffer, free, self._bytes(buffer)), sources))
        return results

    def _bytes(self, result_buffer: Value) -> Index:
        element = byte_size(result_buffer.type.element) or 0
        return math.prod(self.workspace.shapes[result_buffer], start=element)

    def _sources(self, buffer: Value, returned: list[Value], candidates: list[Slot]) -> list[Slot]:
        """Candidates that are as large as the buffer, and never live together.

        A returned value with the buffer's address must be all of it, so it needs the identity layout.
        """
        if not all(conforms(value.type, identity_type(value.type)) for value in returned):
            return []
        chosen, span, surely_returned = [], range(0), {viewed(value).op for value in returned}
        for slot in sorted(candidates, key=lambda each: surely_returned.isdisjoint(each.allocations)):
            if (not span or slot.live.stop <= span.start or span.stop <= slot.live.start) and all(
                op.result.type.element is buffer.type.element
                and self.sizes.exact_bytes(op.result) == self._bytes(buffer)
                for op in slot.allocations
            ):
                chosen.append(slot)
                span = hull([span or slot.live, slot.live])
        return chosen

    def dynamic_sizes(self, allocation: Operation) -> Sequence[Value]:
        if allocation in self.callees and not allocation.result.type.is_static:
            return [self.formulas.value(self.sites[allocation].slots[0].size.bytes)]
        return allocation.operands

    def build(self, frame: Frame) -> None:
        function, workspace = self.function, self.workspace
        assert workspace.argument is not None
        workspace.size, workspace.alignment = frame.size, self.alignment
        workspace.argument.type = self._bytes_type(workspace)
        results = function.attrs["function_type"].results
        function.attrs["function_type"] = FunctionType([each.type for each in function.body.args], results)
        for op, callee in self.callees.items():
            op.result.type = self._bytes_type(callee)
        self.start_building()
        if not is_private(function):
            self._publish(frame)
        self.carve(frame, workspace.argument)
        for op in workspace.result_copies:
            source, buffer = op.operands
            if viewed(source) is buffer and buffer in self.filled:
                op.erase()
            elif buffer in self.filled:
                op.move_before(
                    self.run.buffers.when_apart(self.rewriter.before(op), source, buffer).terminator
                )

    def _bytes_type(self, workspace: Workspace) -> MemRefType:
        return MemRefType(
            (workspace.size if isinstance(workspace.size, int) else None,), I8, None, self.space
        )

    def _publish(self, frame: Frame) -> None:
        """Record the convention, and have the function check the dynamic sizes that its caller gives."""
        function, workspace, formulas = self.function, self.workspace, self.formulas
        assert workspace.argument is not None
        alignment = {workspace.argument.index: IntegerAttr(self.alignment)}
        update_slot_attributes(function, "arg_attrs", WorkspaceConvention.ALIGNMENT, alignment)
        if not isinstance(frame.size, int):
            given = dim(self.entry, workspace.argument, 0)
            require(self.entry, "sge", given, formulas.value(frame.size), "the workspace is too small")
        for buffer, shape in workspace.shapes.items():
            for axis in [axis for axis, size in enumerate(buffer.type.shape) if size is None]:
                message = f"dimension {axis} of argument {buffer.index}, a result buffer, has the wrong size"
                require(self.entry, "eq", dim(self.entry, buffer, axis), formulas.value(shape[axis]), message)
            if not buffer.type.is_static and isinstance(
                bound := self.sizes.bounded(self._bytes(buffer)), int
            ):
                marks = {buffer.index: IntegerAttr(bound)}
                update_slot_attributes(function, "arg_attrs", WorkspaceConvention.MAX_BYTES, marks)
        add_size_function(self.run, function, workspace, self.sizes.formulas)
        self.remark("workspace", frame)
