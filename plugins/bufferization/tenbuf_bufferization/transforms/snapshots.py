"""Keeps a tensor that is made from a memref a value: it gets a copy if the memref may change under it.

    %t = bufferization.to_tensor %m     // is copied here,
    memref.store %x, %m[%i]             // since this would show
    %y = tensor.extract %t[%i]          // here

This runs after all that expands, folds or places tensors, since those change what may live in the memref.
"""

from __future__ import annotations

from tenbuf.api import (
    UNCHANGED,
    Operation,
    Run,
    Value,
    Window,
    integer_of,
    is_overwritten,
    is_private,
)
from tenbuf.api.analysis import Clobbers, Fate, LiveRanges, Role, analyze_aliases, has_body, is_allocation
from tenbuf_bufferization.ops.tensors import MaterializeInDestination, ToTensor
from tenbuf_bufferization.transforms.materialization import (
    Destination,
    find_destinations,
    is_destination,
    uses_of_memory,
    warn_of_lost_values,
    write_to_memref,
)
from tenbuf_bufferization.transforms.overlap import Overlap, note_restricted
from tenbuf_bufferization.transforms.views import views_of_memrefs


def snapshot_changing_memrefs(run: Run) -> object:
    note_restricted(run, run.ops(lambda kind: kind.name in (ToTensor.name, MaterializeInDestination.name)))
    views = views_of_memrefs(run)
    if not views:
        return UNCHANGED
    hazards = _Hazards(run)
    # A copy must not swallow what is materialized in it, so that goes to the memref itself.
    destinations = find_destinations(run)
    if indirect := [each for each in destinations if hazards.is_lost(each)]:
        lost = {each.tensor for each in indirect}
        for each in destinations:
            if each.tensor in lost:
                write_to_memref(run, each)
        hazards = _Hazards(run)
    for tensor in [tensor for tensor in views if tensor.users and hazards.needs_snapshot(tensor)]:
        assert tensor.op is not None
        if tensor.op.name == ToTensor.name and tensor.op.attrs.pop("writable", None):
            warn_of_lost_values(run, hazards.aliases, tensor)
        uses = tensor.uses()
        snapshot = run.builder().after(tensor.op).value("tenbuf.claim", tensor, type=tensor.type)
        for user, slot in uses:
            user.set_operand(slot, snapshot)
    return None


class _Hazards:
    def __init__(self, run: Run) -> None:
        self.run, self.aliases = run, analyze_aliases(run)
        self.clobbers, self.overlap = Clobbers(self.aliases), Overlap(run, self.aliases)
        slices = run.ops(lambda kind: kind.name == "tensor.extract_slice")
        # Only a slice that runs backwards can hold all of a tensor in another order.
        self.may_reverse = any((integer_of(step) or 0) < 1 for op in slices for step in Window.of(op).strides)
        self._verdicts: dict[Value, bool] = {}
        self._has_memrefs: dict[tuple[Value, Role], bool] = {}

    def is_lost(self, destination: Destination) -> bool:
        """Whether a value would be materialized in a copy of its memref."""
        return destination.is_repeated or self.needs_snapshot(destination.tensor)

    def needs_snapshot(self, tensor: Value) -> bool:
        if tensor not in self._verdicts:
            self._verdicts[tensor] = self._may_change_under(tensor)
        return self._verdicts[tensor]

    def _may_change_under(self, tensor: Value) -> bool:
        op = tensor.op
        assert op is not None
        if self.run.options.upstream_convention and "restrict" in op.attrs:
            return False  # In mlir-opt it is a view, and programs rely on that.
        ranges, reach = self.clobbers.ranges_around(op), self.aliases.reach(tensor)
        memrefs = [operand for operand in op.operands if operand.type.is_memref]
        if reach.stored_in or reach.fate & (Fate.KEPT | Fate.IN_FLIGHT | Fate.UNKNOWN_USE):
            return True
        if reach.returned and not self._is_copied_out(tensor, ranges):
            return not all(self._is_given_away(memref, ranges) for memref in memrefs) or self._is_hit(tensor)
        return self._is_hit(tensor)

    def _is_hit(self, tensor: Value) -> bool:
        assert tensor.op is not None
        ranges = self.clobbers.ranges_around(tensor.op)
        return any(
            not (ranges.spans[writer].stop == live.stop and self._writes_back(writer, tensor))
            and not self._misses(writer, memref, tensor.op)
            for live in self._live_ranges(tensor, ranges)
            for memref in tensor.op.operands
            if memref.type.is_memref
            for writer in self.clobbers.during(ranges, memref, live)
        )

    def _misses(self, writer: Operation, memref: Value, at: Operation) -> bool:
        """Whether all that the op may write is promised to lie elsewhere, by a `restrict`."""
        if not self.run.options.optimize or self.clobbers.writes_unnamed(writer):
            return False
        return all(
            self.overlap.are_apart(memref, target, at) or self.overlap.are_apart(memref, target, writer)
            for target in self.clobbers.targets(writer)
        )

    def _live_ranges(self, tensor: Value, ranges: LiveRanges) -> list[range]:
        """Where the memref must not change. For a destination, that is from each write to its last read.

        %t = bufferization.to_tensor %m restrict writable
        memref.store %x, %m[%i]                             // needs no snapshot, since
        bufferization.materialize_in_destination %v in %t   // this reads nothing of %t
        """
        assert tensor.op is not None
        uses = uses_of_memory(self.aliases, tensor) if "writable" in tensor.op.attrs else []
        is_plain = (
            all(op.operands[at].type.is_tensor for op, at in uses) and not self.aliases.reach(tensor).returned
        )
        if not is_plain or not any(is_destination(*use) for use in uses):
            return [ranges.of(tensor)]
        overwrites = {use for use in uses if is_destination(*use) or is_overwritten(self.run, *use)}
        found = [ranges.spans[op] for op, _ in uses if op in ranges.spans and self.aliases.calls.callees(op)]
        for start in [tensor, *[each for use in overwrites for each in self.aliases.receivers(*use)]]:
            later = uses_of_memory(self.aliases, start, overwrites)
            readers = [op for op, at in later if self._reads(op, at)]
            is_here = start.op in ranges.spans and all(op in ranges.spans for op in readers)
            if is_here and ranges.of(start).start == ranges.between(start, []).start:
                found.append(ranges.between(start, readers))
            elif start.op in ranges.spans or any(op in ranges.spans for op in readers):
                return [ranges.of(tensor)]  # It is read across a call, or in a later iteration.
        return found

    def _reads(self, op: Operation, slot: int) -> bool:
        """Whether the op itself looks at the elements. A callee's or a region's ops answer for themselves."""
        callees = self.aliases.calls.callees(op)
        if op.kind.flow or op.kind.is_terminator or (callees and all(map(has_body, callees))):
            return False
        interface = self.run.interface(op)
        return interface is None or not op.operands[slot].type.is_tensor or interface.reads(op, slot)

    def _is_copied_out(self, tensor: Value, ranges: LiveRanges) -> bool:
        """Whether what is returned of the tensor gets a buffer of its own anyway."""
        return not is_private(ranges.scope) and self._returns_only_tensors(tensor, ranges)

    def _is_given_away(self, memref: Value, ranges: LiveRanges) -> bool:
        """Whether the program allocates the memory, and leaves it to tensor results for good."""
        return all(
            origin.op is not None
            and is_allocation(origin.op)
            and origin not in self.run.owned
            and not self.aliases.reach(origin).fate & (Fate.FREED | Fate.CAPTURED)
            and self._returns_only_tensors(origin, ranges)
            for origin in self.aliases.origins(memref)
        )

    def _returns_only_tensors(self, value: Value, ranges: LiveRanges) -> bool:
        signature = ranges.scope.attrs.get("function_type")
        returned = self.aliases.reach(value).returned
        return signature is not None and all(signature.results[at].is_tensor for at, _ in returned)

    def _writes_back(self, writer: Operation, tensor: Value) -> bool:
        """Whether all that `writer` may read of the memref is each element, to put it where it is."""
        assert tensor.op is not None
        if writer.name != MaterializeInDestination.name or writer.operands[1] is not tensor.op.operands[0]:
            return False
        has_memrefs = self.aliases.any_reached(tensor, lambda each, _: each.type.is_memref, self._has_memrefs)
        return not (self.may_reverse or has_memrefs or writer.parent is not tensor.op.parent)
