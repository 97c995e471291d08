"""Puts temporaries in result buffers and donated arguments, while those hold nothing else.

    %tmp = memref.alloc() : memref<4x8xf32>
    // becomes, if %out is first written after the last use of %tmp:
    %tmp = memref.reinterpret_cast %out to offset: [64], ... to memref<4x8xf32, strided<[8, 1], offset: 64>>

MLIR has no view with another element type, so a guest has its host's. Most then need no more alignment.
An offset shows in the type, so a guest whose users take only the identity layout can lie only at the start.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from tenbuf.api import (
    Builder,
    Index,
    MemRefType,
    Operation,
    Value,
    byte_size,
    collapsed_type,
    expanded_type,
    strided_type,
)
from tenbuf_memory.arena.frames import Slot, interference_graph
from tenbuf_memory.arena.packing import Item, live_bytes
from tenbuf_memory.arena.sizes import is_at_most
from tenbuf_memory.reuse.hoisting import reshaped
from tenbuf_memref.traits import groups_of, takes_any_layout

MAX_TRIED = 256  # hosts for each slot


class Host(NamedTuple):
    buffer: Value
    free: range  # the positions at which it holds nothing
    bytes: Index


Placement = dict[Slot, tuple[Host, int]]  # the host of some slots, and their offsets there, in bytes


def place_guests(slots: list[Slot], guests: dict[Slot, bool], hosts: list[Host], alignment: int) -> Placement:
    """Hosts for some `guests`, so that the other slots need few bytes at once.

    `guests` says of each whether it may lie at an offset.
    """
    items = [slot.item for slot in slots]
    graph = interference_graph(items) if hosts and guests else None
    if graph is None:
        return {}
    numbers = [number for number, slot in enumerate(slots) if slot in guests]
    pressure = _pressures(items)
    orders: list[Callable[[int], Any]] = [
        lambda at: -items[at].size,
        lambda at: (-pressure[at], -items[at].size),
        lambda at: (items[at].end - items[at].start, -items[at].size),
        lambda at: (guests[slots[at]], -items[at].size),
    ]
    fitter = _Fitter(slots, guests, hosts, graph, alignment)
    distinct = dict.fromkeys([tuple(sorted(numbers, key=order)) for order in orders])
    placements: list[Placement] = [{}, *map(fitter.fit, distinct)]
    return min(placements, key=lambda placed: live_bytes_outside(slots, placed))


def live_bytes_outside(slots: list[Slot], placed: Placement) -> int:
    """The most bytes that the slots with no host need at once."""
    return live_bytes([slot.item for slot in slots if slot not in placed])


def _pressures(items: list[Item]) -> list[int]:
    """For each item, the most bytes that are live at any start or end within its life."""
    changes: dict[int, int] = {}
    for item in items:
        changes[item.start] = changes.get(item.start, 0) + item.size
        changes[item.end] = changes.get(item.end, 0) - item.size
    times = sorted(changes)
    loads = list(accumulate([changes[time] for time in times]))
    return [max(loads[bisect_left(times, each.start) : bisect_left(times, each.end)]) for each in items]


class _Fitter:
    def __init__(
        self,
        slots: list[Slot],
        guests: dict[Slot, bool],
        hosts: list[Host],
        graph: list[list[int]],
        alignment: int,
    ) -> None:
        self.slots, self.guests, self.graph, self.alignment = slots, guests, graph, alignment
        self.hosts: dict[object, list[Host]] = {}  # by element type; the least first, dynamic ones last
        for host in sorted(hosts, key=_capacity):
            self.hosts.setdefault(host.buffer.type.element, []).append(host)

    def fit(self, order: Sequence[int]) -> Placement:
        """Each slot in turn goes to the lowest offset in the smallest host that has room."""
        placed: Placement = {}
        neighbours: dict[int, list[Slot]] = {}  # for each slot, the placed ones that it interferes with
        for number in order:
            slot, taken = self.slots[number], dict[Value, list[tuple[int, Index]]]()
            for other in neighbours.pop(number, ()):
                host, offset = placed[other]
                taken.setdefault(host.buffer, []).append((offset, other.size.bytes))
            hosts = self.hosts.get(slot.allocations[0].result.type.element, [])
            first = bisect_left(hosts, _capacity(slot.size), key=_capacity)
            for host in hosts[first : first + MAX_TRIED]:
                is_free = host.free.start <= slot.live.start and slot.live.stop <= host.free.stop
                if is_free and (found := self._offset(slot, host, taken.get(host.buffer, []))) is not None:
                    placed[slot] = host, found
                    for at in self.graph[number]:
                        neighbours.setdefault(at, []).append(slot)
                    break
        return placed

    def _offset(self, slot: Slot, host: Host, taken: list[tuple[int, Index]]) -> int | None:
        """`taken` has the offset and the size of each guest that is there meanwhile."""
        if not isinstance(host.bytes, int):  # It takes one guest at a time.
            return 0 if not taken and is_at_most(slot.size.formula, host.bytes) else None
        size, offset = slot.size.bytes, 0
        assert isinstance(size, int)
        for start, other in sorted(taken):
            assert isinstance(other, int)
            if start - offset >= size:
                break
            offset = max(offset, -(-(start + other) // self.alignment) * self.alignment)
        is_whole = offset % (byte_size(host.buffer.type.element) or 1) == 0
        may_lie_there = not offset or (self.guests[slot] and is_whole)
        return offset if may_lie_there and offset + size <= host.bytes else None


def _capacity(sized: Any) -> float:
    return sized.bytes if isinstance(sized.bytes, int) else float("inf")


def view_in_host(b: Builder, host: Value, offset: int, allocation: Operation) -> Value:
    """The part of the host that stands for an allocation. At an offset, its views change type."""
    buffer = allocation.result
    if offset:
        types = shifted_types(buffer, offset // (byte_size(buffer.type.element) or 1))
        assert types is not None
        for value, type_ in types.items():
            value.type = type_
    return host if host.type is buffer.type and host.type.is_static else reshaped(b, host, allocation)


def shifted_types(buffer: Value, offset: int) -> dict[Value, MemRefType] | None:
    """The types of a buffer and its views if it starts `offset` elements later; None if a user minds."""
    types = {buffer: _shifted(buffer.type, offset)}
    pending = [buffer]
    for value in pending:
        for user in value.users:
            if takes_any_layout(user, value):
                continue
            name, found = user.name, None
            if name in ("memref.subview", "memref.cast") and user.result.type.strides_and_offset():
                found = _shifted(user.result.type, offset)
            elif name == "memref.expand_shape":
                found = expanded_type(types[value], groups_of(user), user.result.type.shape)
            elif name == "memref.collapse_shape":
                found = collapsed_type(types[value], groups_of(user), user.result.type.shape)
            if found is None or found is not _shifted(user.result.type, offset):
                return None
            types[user.result] = found
            pending.append(user.result)
    return types


def _shifted(type_: MemRefType, offset: int) -> MemRefType:
    layout = type_.strides_and_offset()
    assert layout is not None
    return strided_type(type_, type_.shape, layout[0], None if layout[1] is None else layout[1] + offset)
