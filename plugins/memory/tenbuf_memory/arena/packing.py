"""Lays out buffers with known sizes and lifetimes at offsets in one buffer."""

from __future__ import annotations

from heapq import heappop, heappush
from itertools import accumulate
from typing import NamedTuple

from tenbuf.api import (
    I8,
    Attribute,
    Builder,
    Cause,
    IntegerAttr,
    MemRefType,
    Operation,
    Reason,
    Rewriter,
    Run,
    Value,
    byte_size,
    element_of,
    integer_of,
    natural_alignment,
)
from tenbuf.api.analysis import is_deallocation
from tenbuf_memory.arena.free_list import FreeList

MALLOC_ALIGNMENT = 16
MAX_INTERFERENCES = 64  # per buffer on average; with more, first fit would not stay linear


class Item:
    """`size` bytes, held from the time `start` until just before `end`."""

    __slots__ = ("end", "size", "start")

    def __init__(self, start: int, end: int, size: int) -> None:
        self.start, self.end, self.size = start, end, size


class Packing(NamedTuple):
    offsets: list[int]
    size: int


def live_bytes(items: list[Item]) -> int:
    """The most that is held at once, which no layout can beat."""
    changes: dict[int, int] = {}
    for item in items:
        changes[item.start] = changes.get(item.start, 0) + item.size
        changes[item.end] = changes.get(item.end, 0) - item.size
    return max(accumulate([changes[time] for time in sorted(changes)]), default=0)


def interferences(items: list[Item], limit: int) -> list[list[int]] | None:
    """For each item, those held at the same time; None if there are more than `limit` such pairs."""
    order = sorted(range(len(items)), key=lambda at: (items[at].start, items[at].end, items[at].size))
    ends: list[int] = []
    for number in order:  # Counting them is much cheaper than listing them.
        while ends and ends[0] <= items[number].start:
            heappop(ends)
        if (limit := limit - len(ends)) < 0:
            return None
        heappush(ends, items[number].end)
    found: list[list[int]] = [[] for _ in items]
    held: list[int] = []
    for number in order:
        held = [other for other in held if items[other].end > items[number].start]
        for other in held:
            found[other].append(number)
        found[number] += held
        held.append(number)
    return found


def pack(items: list[Item], graph: list[list[int]] | None, alignment: int) -> Packing:
    """The greedy layout, or where that misses the bound, the best that a bounded search finds."""
    greedy, padded = pack_greedily(items, graph, alignment), _padded(items, alignment)
    if graph is None or greedy.size <= live_bytes(padded):
        return greedy
    from tenbuf_memory.arena.restarts import improve

    numbers = [at for at, item in enumerate(padded) if item.size]
    lifetimes = [(items[at].start, max(items[at].end, items[at].start + 1)) for at in numbers]
    found = improve(lifetimes, [padded[at].size for at in numbers], _sized(greedy.offsets, padded).size)
    if found is None:
        return greedy
    offsets = dict(zip(numbers, found, strict=True))
    return _sized([offsets.get(at, 0) for at in range(len(items))], items)


def pack_greedily(items: list[Item], graph: list[list[int]] | None, alignment: int) -> Packing:
    """First fit in a few orders, until one reaches the bound. Without `graph`, best fit as time goes."""
    padded = _padded(items, alignment)
    if graph is None:
        return _sized(_fit_in_time(padded), items)
    bound, numbers = live_bytes(padded), range(len(items))
    orders = (
        lambda at: -padded[at].size,
        lambda at: -padded[at].size * (padded[at].end - padded[at].start),
        lambda at: padded[at].start - padded[at].end,
        lambda at: -padded[at].size - sum(padded[other].size for other in graph[at]),
    )
    best = None
    for order in orders:
        packing = _sized(_first_fit(padded, graph, sorted(numbers, key=order)), items)
        if best is None or packing.size < best.size:
            best = packing
        if packing.size <= bound:
            break
    assert best is not None
    return best


def pack_within(items: list[Item], alignment: int, capacity: int) -> dict[int, int]:
    """The offsets of the items that get room in `capacity`, by their numbers. The smallest go first."""
    graph = interferences(items, MAX_INTERFERENCES * len(items))
    offsets, size = pack_greedily(items, graph, alignment)
    if size > capacity and graph is not None:
        order = sorted(range(len(items)), key=lambda at: items[at].size)
        offsets = _first_fit(_padded(items, alignment), graph, order)
    return {at: offset for at, offset in enumerate(offsets) if offset + items[at].size <= capacity}


def _padded(items: list[Item], alignment: int) -> list[Item]:
    return [Item(item.start, item.end, -(-item.size // alignment) * alignment) for item in items]


def _sized(offsets: list[int], items: list[Item]) -> Packing:
    ends = [offset + item.size for offset, item in zip(offsets, items, strict=True)]
    return Packing(offsets, max(ends, default=0))


def _fit_in_time(items: list[Item]) -> list[int]:
    gaps, offsets = FreeList(), [0] * len(items)
    events = [(item.start, True, at) for at, item in enumerate(items)]
    for _, is_start, at in sorted(events + [(item.end, False, at) for at, item in enumerate(items)]):
        if is_start:
            offsets[at] = gaps.take(items[at].size)
        else:
            gaps.give(offsets[at], items[at].size)
    return offsets


def _first_fit(items: list[Item], graph: list[list[int]], order: list[int]) -> list[int]:
    offsets = [-1] * len(items)
    offset_of = offsets.__getitem__
    for number in order:
        size, offset = items[number].size, 0
        for other in sorted([other for other in graph[number] if offsets[other] >= 0], key=offset_of):
            if offsets[other] - offset >= size:
                break
            offset = max(offset, offsets[other] + items[other].size)
        offsets[number] = offset
    return offsets


def own_allocations(run: Run) -> list[Operation]:
    """The ops that make the buffers which tenbuf must free."""
    return [buffer.op for buffer in run.owned if buffer.op is not None and buffer.op.block is not None]


def is_plain_allocation(run: Run, op: Operation) -> bool:
    """Whether the op is an allocation of tenbuf's that any other of its element type would do for."""
    if not op.results or op.result not in run.owned:
        return False
    if not run.buffers.allocates(op) or op.result.type.layout is not None:
        return False
    asked = op.attrs["alignment"].value if "alignment" in op.attrs else 0
    return bool(asked <= max(run.options.alignment, natural_alignment(op.result.type.element)))


def is_addressable(type: MemRefType) -> bool:
    """Whether a buffer can be a view of bytes. Elements of under a byte are packed by later passes."""
    scalar = element_of(type.element)
    return byte_size(type.element) is not None and not 1 < getattr(scalar, "width", 8) < 8


def alignment_of(types: list[MemRefType], asked: int) -> int:
    """What the offsets of these buffers in one allocation must be multiples of."""
    return max([asked or MALLOC_ALIGNMENT, *[natural_alignment(each.element) for each in types]])


def allocate_bytes(
    rewriter: Rewriter, size: int | Value, space: Attribute | None, alignment: int, reason: Reason
) -> Value:
    shape, sizes = (size, []) if isinstance(size, int) else (None, [size])
    memory = rewriter.new_buffer(MemRefType((shape,), I8, None, space), sizes, reason)
    if memory.op is not None and alignment > (rewriter.run.options.alignment or MALLOC_ALIGNMENT):
        memory.op.attrs["alignment"] = IntegerAttr(alignment)
    return memory


def carve(run: Run, b: Builder, allocation: Operation, pool: Value, offset: int | Value) -> None:
    """Turn an allocation into a view of `pool`."""
    start = b.before(allocation).index(offset)
    view = b.value("memref.view", pool, start, *allocation.operands, type=allocation.result.type)
    replace_allocation(run, allocation, view, integer_of(offset))


def replace_allocation(run: Run, allocation: Operation, view: Value, offset: int | None) -> None:
    """Put other memory in its place, and drop its frees. `offset` is that of the view in a pool, in bytes."""
    for user in list(filter(is_deallocation, allocation.result.users)):
        user.erase()
    reason = run.reasons.pop(allocation, Reason(Cause.REQUESTED))
    if view.op is not None:
        run.reasons.setdefault(view.op, reason._replace(offset=offset))
    allocation.replace([view])
