"""Slots, and the frames that hold them at offsets, which are numbers or formulas."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tenbuf.api import Index, Operation, Value, maximum
from tenbuf_memory.arena.packing import (
    MAX_INTERFERENCES,
    Item,
    interferences,
    live_bytes,
    pack,
    pack_greedily,
)
from tenbuf_memory.arena.sizes import Size, is_at_most, round_up, termwise_maximum

AFFORDABLE_INTERFERENCES = 1_000_000  # in all, however few the buffers
MAX_CANDIDATES = 16  # formulas that an offset is the maximum of


@dataclass(eq=False)
class Slot:
    """Memory that is held during `live`: for allocations that take turns, or for copies of a frame."""

    live: range
    size: Size
    allocations: list[Operation]
    is_hidden: bool = False  # it may be in use beyond its block, though no memref is passed on
    results: tuple[Value, ...] = ()  # the result buffers that it may be copied into
    copies: Copies | None = None
    offset: Index = 0  # in its frame, in bytes

    @cached_property
    def item(self) -> Item:
        return Item(self.live.start, self.live.stop, self.size.typical)


class Frame(NamedTuple):
    """The layout for a function, a task, or one iteration of a loop whose iterations overlap."""

    slots: list[Slot]
    size: Index
    live_bytes: int  # the most that are needed at once


class Copies(NamedTuple):
    """One frame for each iteration of `op`, side by side. `trips` has a count for each induction variable."""

    op: Operation
    frame: Frame
    stride: Index
    trips: list[Index]


def interference_graph(items: list[Item]) -> list[list[int]] | None:
    return interferences(items, max(AFFORDABLE_INTERFERENCES, MAX_INTERFERENCES * len(items)))


def lay_out(slots: list[Slot], alignment: int) -> Frame:
    """Give each slot its offset."""
    items = [slot.item for slot in slots]
    graph = interference_graph(items)
    size: Index
    if all(isinstance(slot.size.bytes, int) for slot in slots):
        offsets, size = pack(items, graph, alignment)
        for slot, offset in zip(slots, offsets, strict=True):
            slot.offset = offset
    else:
        offsets = pack_greedily(items, graph, alignment).offsets
        size = _stack(slots, sorted(range(len(slots)), key=offsets.__getitem__), graph, alignment)
    return Frame(slots, size, live_bytes(list(map(_without_gaps, slots))))


def _without_gaps(slot: Slot) -> Item:
    if slot.copies and isinstance(count := math.prod(slot.copies.trips), int):
        return Item(slot.live.start, slot.live.stop, slot.copies.frame.live_bytes * count)
    return slot.item


def _stack(slots: list[Slot], order: list[int], graph: list[list[int]] | None, alignment: int) -> Index:
    """The size of a frame in which each slot starts above the earlier ones that it interferes with.

    That is sound for all sizes. `order` is that of a layout for typical ones, so for those it is as tight.
    """
    ends: dict[int, list[Index]] = {}  # each is the greatest of these
    previous: list[int] = []
    for number in order:
        slot, below = slots[number], previous if graph is None else graph[number]
        starts = _candidates([end for other in below for end in ends.get(other, ())])
        slot.offset, size = maximum(starts), round_up(slot.size.bytes, alignment)
        ends[number], previous = [start + size for start in starts], [number]
    return maximum(_candidates([end for each in ends.values() for end in each]))


def _candidates(sizes: list[Index]) -> list[Index]:
    """A few sizes whose maximum is at least that of all these."""
    found: list[Index] = [0]
    for size in dict.fromkeys(sizes):
        if not any(is_at_most(size, other) for other in found):
            found = [*[other for other in found if not is_at_most(other, size)], size]
            if len(found) > MAX_CANDIDATES:
                found[-2:] = [termwise_maximum(found[-2:])]
    return found
