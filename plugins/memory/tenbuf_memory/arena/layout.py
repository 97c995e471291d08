"""Gathers the slots of a function into frames: its own, and one for each thread or task within it."""

from __future__ import annotations

from collections.abc import Callable

from tenbuf.api import INDEX, Block, Operation
from tenbuf.api.analysis import hull
from tenbuf_linalg.build import PARALLEL, iterator_types
from tenbuf_memory.arena.frames import Copies, Slot, lay_out
from tenbuf_memory.arena.lifetimes import Lifetimes
from tenbuf_memory.arena.sizes import Sizes, Unplannable, round_up
from tenbuf_memory.arena.slots import Site


def _is_sequential(op: Operation) -> bool:
    """Whether it is a loop whose iterations never run at once."""
    if op.name == "linalg.generic":
        return iterator_types((PARALLEL,)).items[0] not in op.attrs["iterator_types"].items
    return op.kind.flow.is_loop


class FrameBuilder:
    """`refuse` is told of each allocation that gets no place, and why.

    `is_shared` says whether memory from outside an op is the same within its regions.
    """

    def __init__(
        self,
        lifetimes: Lifetimes,
        sizes: Sizes,
        alignment: int,
        is_shared: Callable[[Operation], bool],
        refuse: Callable[[Operation, str], None],
    ) -> None:
        self.ranges, self.captures = lifetimes.ranges, lifetimes.captures
        self.sizes, self.alignment, self.is_shared, self.refuse = sizes, alignment, is_shared, refuse
        self._slots: dict[Operation, list[Slot]] = {}  # at the first allocation that uses each
        self._around: set[Operation] = set()

    def slots(self, sites: dict[Operation, Site]) -> list[Slot]:
        """Those of the function's own frame."""
        for slot in {slot: None for site in sites.values() for slot in site.slots}:
            self._slots.setdefault(op := slot.allocations[0], []).append(slot)
            while (parent := op.parent) is not None and parent not in self._around:
                self._around.add(op := parent)
        return self._within(self.ranges.scope)

    def _within(self, parent: Operation) -> list[Slot]:
        found, outlasting = [], []
        for block in [block for region in parent.regions for block in region.blocks]:
            in_cycle = block in self.ranges.cycle_of
            for slot in [slot for op in block for slot in self._of(op)]:
                if not (
                    slot.is_hidden and (in_cycle or _is_sequential(parent)) and self._outlasts(slot, block)
                ):
                    found.append(slot)
                elif in_cycle or not parent.kind.inductions(parent):
                    self._refuse([slot], "it outlasts its iteration, and the number of iterations is unknown")
                else:
                    outlasting.append(slot)
        return found + self._copies(parent, outlasting)

    def _outlasts(self, slot: Slot, block: Block) -> bool:
        span = self.ranges.spans[block]
        return slot.live.start < span.start or slot.live.stop > span.stop

    def _of(self, op: Operation) -> list[Slot]:
        """The slots that an op adds to the frame around it."""
        if op not in self._around:
            return self._slots.get(op, [])
        slots = self._within(op)
        if op.kind.flow.is_branch or _is_sequential(op):
            return slots
        if not self.is_shared(op):
            self._refuse(slots, f"the memory space that it is in may differ within '{op.name}'")
        elif op.name == "async.execute":
            until_return = range(self.ranges.spans[op].start, len(self.ranges.ops) + 1)
            return self._copies(op, slots, self.captures.task_range(op) or until_return)
        elif op.kind.inductions(op):
            return self._copies(op, slots)
        else:
            self._refuse(slots, f"it is within '{op.name}', which may run its region many times at once")
        return []

    def _copies(self, op: Operation, slots: list[Slot], task: range | None = None) -> list[Slot]:
        """One slot with a frame of these for each iteration of the op, or for the task that it starts."""
        if not slots:
            return []
        try:
            if any(each.variable.type is not INDEX for each in op.kind.inductions(op)):
                raise Unplannable("its loop does not count in `index`")
            trips, frame = self.sizes.trips(op), lay_out(slots, self.alignment)
            stride = round_up(frame.size, self.alignment)
            size = self.sizes.product(op, stride, *trips)
        except Unplannable as cause:
            self._refuse(slots, f"it needs a slot for each iteration, but {cause}")
            return []
        live = hull([task or self.ranges.spans[op], self.ranges.spans[op], *[slot.live for slot in slots]])
        is_hidden = task is not None or any(slot.is_hidden for slot in slots)
        allocations = [each for slot in slots for each in slot.allocations]
        return [Slot(live, size, allocations, is_hidden, copies=Copies(op, frame, stride, trips))]

    def _refuse(self, slots: list[Slot], cause: str) -> None:
        for op in {op: None for slot in slots for op in slot.allocations}:
            self.refuse(op, cause)
