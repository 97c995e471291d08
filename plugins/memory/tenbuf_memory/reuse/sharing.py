"""Decides which of one block's buffers share memory. It changes no op."""

from __future__ import annotations

from itertools import accumulate
from operator import add
from typing import NamedTuple

from tenbuf.api import Index, Operation, Value
from tenbuf.api.analysis import estimate
from tenbuf_memory.arena.packing import (
    MAX_INTERFERENCES,
    Item,
    Packing,
    alignment_of,
    interferences,
    is_addressable,
    pack,
)

MAX_WAIT = 600  # allocations and frees that a buffer may sit through until its next use
MAX_IDLE = 48  # buffers considered for each allocation
FEWEST_POOLED = 8
# A pool must cut the bytes allocated by the first factor, to be allowed to raise the peak by the second.
POOL_TRADES = ((1.25, 1.0), (1.5, 1.03), (3.0, 1.125))
PEAK_WEIGHT = 8  # of two such pools, a hundredth less at the peak is worth eight in bytes allocated


class Interval:
    """A buffer, held from event `start` of its block until event `end`, where `free` releases it.

    One that is not `is_ours` is either a donated argument, or only there to be counted.
    """

    __slots__ = (
        "buffer",
        "bytes",
        "element_and_space",
        "end",
        "free",
        "is_donated",
        "is_ours",
        "size",
        "start",
    )

    def __init__(self, buffer: Value, size: Index, start: int) -> None:
        self.buffer, self.size, self.bytes = buffer, size, estimate(size)
        self.element_and_space = buffer.type.element, buffer.type.space
        self.start = self.end = start
        self.free: Operation | None = None
        self.is_ours = self.is_donated = False


Chain = list[Interval]  # They take turns in the memory of the first.


class Pool(NamedTuple):
    members: list[Interval]
    packing: Packing


class Sharing(NamedTuple):
    chains: list[Chain]
    pool: Pool | None
    usage: list[int]  # the bytes held after each event

    @property
    def allocated(self) -> int:
        chained = sum(host.bytes for host, *_ in self.chains if host.is_ours)
        return chained + (self.pool.packing.size if self.pool else 0)

    @property
    def cost(self) -> int:
        return int(self.allocated * max(self.usage) ** PEAK_WEIGHT)


def share(lifetimes: list[Interval], alone: list[int], alignment: int) -> Sharing:
    """`alone` has the bytes held after each event if nothing is shared."""
    usage = alone.copy()
    chains = chain(lifetimes, usage)
    poolable = [each for each in chains if each[0].is_ours and each[-1].free and _has_known_bytes(each[0])]
    if len(poolable) < FEWEST_POOLED:
        return Sharing(chains, None, usage)
    space = max(poolable, key=lambda each: each[0].bytes)[0].buffer.type.space
    poolable = [each for each in poolable if each[0].buffer.type.space is space]
    # A pool that lasts to the end is held on top of the results, so one may do better to end at a low point.
    low_point = min(
        reversed(range(len(usage) // 2, max(each[-1].start for each in poolable))),
        key=usage.__getitem__,
        default=0,
    )
    members = sorted((member for each in poolable for member in each), key=lambda each: each.start)
    best = Sharing(chains, None, usage)
    unpooled, peak = best.allocated, max(alone)
    for choice in (members, [each for each in members if each.end <= low_point]):
        offer = _pooled(lifetimes, choice, alone, alignment)
        if offer is None or not any(
            offer.allocated * gain <= unpooled and max(offer.usage) <= rise * peak
            for gain, rise in POOL_TRADES
        ):
            continue
        if best.pool is None or offer.cost < best.cost:
            best = offer
    return best


def _has_known_bytes(lifetime: Interval) -> bool:
    return isinstance(lifetime.size, int) and is_addressable(lifetime.buffer.type)


def _pooled(
    lifetimes: list[Interval], members: list[Interval], alone: list[int], alignment: int
) -> Sharing | None:
    items = [Item(each.start, each.end, each.bytes) for each in members]
    graph = interferences(items, MAX_INTERFERENCES * len(items))
    if graph is None or len(members) < FEWEST_POOLED:
        return None
    alignment = alignment_of([each.buffer.type for each in members], alignment)
    packing, changes = pack(items, graph, alignment), [0] * len(alone)
    whole = Item(items[0].start, max(item.end for item in items), packing.size)
    for item in [whole, *[Item(item.start, item.end, -item.size) for item in items]]:
        changes[item.start] += item.size
        changes[item.end] -= item.size
    usage, taken = list(map(add, alone, accumulate(changes))), set(members)
    return Sharing(
        chain([each for each in lifetimes if each not in taken], usage), Pool(members, packing), usage
    )


def chain(lifetimes: list[Interval], usage: list[int]) -> list[Chain]:
    """Give each allocation the tightest idle buffer that can wait for it without raising the peak."""
    peak = max(usage)
    offers = [each for each in lifetimes if (each.is_ours and each.free) or each.is_donated]
    offers.sort(key=lambda each: -each.end)
    chain_of = {each: [each] for each in lifetimes}
    idle: list[Chain] = []
    for wanted in lifetimes:
        while offers and offers[-1].end < wanted.start:
            idle.append(chain_of[offers.pop()])
        del idle[:-MAX_IDLE]
        fitting = [each for each in reversed(idle) if _fits(each[0], wanted)] if wanted.is_ours else []
        for offered in sorted(fitting, key=lambda each: (each[0].is_ours, each[0].bytes)):
            if not _can_wait(offered, wanted, usage, peak):
                idle.remove(offered)  # It could not wait any longer either.
            elif _hold(offered, wanted, usage, peak):
                idle.remove(offered)
                offered.append(wanted)
                chain_of[wanted] = offered
                break
    return [each for first, each in chain_of.items() if each[0] is first]


def _fits(host: Interval, wanted: Interval) -> bool:
    if (
        host.element_and_space[0] is not wanted.element_and_space[0]
        or host.element_and_space[1] is not wanted.element_and_space[1]
    ):
        return False
    if host.buffer.type is not wanted.buffer.type and not is_addressable(wanted.buffer.type):
        return False
    if wanted.free is None:  # It leaves the block, perhaps for the caller.
        return host.is_ours and host.size == wanted.size
    # Dynamic sizes can be compared if they are in proportion.
    return host.bytes >= wanted.bytes > 0 and host.size * wanted.bytes == wanted.size * host.bytes


def _can_wait(offered: Chain, wanted: Interval, usage: list[int], peak: int) -> bool:
    return not offered[0].is_ours or _has_room(usage, offered[-1].end, wanted.start, offered[0].bytes, peak)


def _has_room(usage: list[int], start: int, end: int, extra: int, peak: int) -> bool:
    return extra <= 0 or start >= end or (end - start <= MAX_WAIT and max(usage[start:end]) + extra <= peak)


def _hold(offered: Chain, wanted: Interval, usage: list[int], peak: int) -> bool:
    """Book the bytes that reuse would hold, unless the waste would raise the peak."""
    held = offered[0].bytes if offered[0].is_ours else 0
    if not _has_room(usage, wanted.start, wanted.end, held - wanted.bytes, peak):
        return False
    for start, end, extra in (
        (offered[-1].end, wanted.start, held),
        (wanted.start, wanted.end, held - wanted.bytes),
    ):
        if extra and end - start <= MAX_WAIT:
            usage[start:end] = [each + extra for each in usage[start:end]]
    return True
