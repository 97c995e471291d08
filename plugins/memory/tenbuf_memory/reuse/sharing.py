"""Decides which of one block's buffers share memory. It changes no op."""

from __future__ import annotations

from itertools import accumulate
from operator import add
from typing import NamedTuple, final

from tenbuf.api import Index, Operation, Value
from tenbuf.api.analysis import estimate
from tenbuf_memory.arena.packing import (
    MAX_INTERFERENCES,
    Item,
    Packing,
    alignment_of,
    interferences,
    is_addressable,
    pack_greedily,
)

MAX_WAIT = 600  # allocations and frees that a buffer may sit through until its next use
MAX_IDLE = 48  # buffers considered for each allocation
FEWEST_POOLED = 8
MAX_SPLITS = 5  # how often a pool that would raise the peak is cut in two


@final
class Interval:
    """A buffer, held from event `start` of its block until event `end`, where `free` releases it.

    One that is not `is_ours` is either a donated argument, or only there to be counted.
    """

    __slots__ = (
        "buffer",
        "bytes",
        "element",
        "end",
        "free",
        "is_donated",
        "is_dynamic",
        "is_ours",
        "size",
        "space",
        "start",
    )

    def __init__(self, buffer: Value, size: Index, start: int) -> None:
        self.buffer, self.size = buffer, size
        self.bytes = size if isinstance(size, int) else estimate(size)
        self.element, self.space = buffer.type.element, buffer.type.space
        self.is_dynamic = not isinstance(size, int)
        self.start = self.end = start
        self.free: Operation | None = None
        self.is_ours = self.is_donated = False


Chain = list[Interval]  # They take turns in the memory of the first.


def highest(usage: list[int], start: int = 0, end: int = -1) -> int:
    """The most bytes held from `start` until just before `end`; by default, at any event."""
    most = 0
    for at in range(start, len(usage) if end < 0 else end):
        most = max(most, usage[at])
    return most


class Pool(NamedTuple):
    members: list[Interval]
    packing: Packing


class Sharing(NamedTuple):
    chains: list[Chain]
    pools: list[Pool]

    @property
    def allocated(self) -> int:
        chained = sum(each[0].bytes for each in self.chains if each[0].is_ours)
        return chained + sum(pool.packing.size for pool in self.pools)


def share(lifetimes: list[Interval], alone: list[int], alignment: int, repeats: bool) -> Sharing:
    """`alone` has the bytes held after each event if nothing is shared. No more than its peak is ever held.

    In a block that `repeats`, even two buffers are worth a pool, since that can be hoisted.
    """
    peak, fewest = max(alone), 2 if repeats else FEWEST_POOLED
    usage = alone.copy()
    unpooled = Sharing(chain(lifetimes, usage, peak), [])
    poolable = [
        each for each in unpooled.chains if each[0].is_ours and each[-1].free and _has_known_bytes(each[0])
    ]
    if len(poolable) < fewest:
        return unpooled
    space = max(poolable, key=lambda each: each[0].bytes)[0].buffer.type.space
    members = [member for each in poolable if each[0].buffer.type.space is space for member in each]
    usage = alone.copy()
    pools = _Pooler(usage, alignment, fewest).pools(sorted(members, key=lambda each: each.start), MAX_SPLITS)
    if not pools:
        return unpooled
    taken = {member for pool in pools for member in pool.members}
    pooled = Sharing(chain([each for each in lifetimes if each not in taken], usage, peak), pools)
    return pooled if pooled.allocated < unpooled.allocated else unpooled


def _has_known_bytes(lifetime: Interval) -> bool:
    return not lifetime.is_dynamic and is_addressable(lifetime.buffer.type)


class _Pooler:
    """Books each pool that it makes in `usage`."""

    def __init__(self, usage: list[int], alignment: int, fewest: int) -> None:
        self.usage, self.peak, self.alignment, self.fewest = usage, max(usage), alignment, fewest

    def pools(self, members: list[Interval], splits: int) -> list[Pool]:
        """One pool of the members, or else pools of those on either side of the time that it does not fit."""
        if len(members) < self.fewest or all(each.end > members[-1].start for each in members):
            return []  # Those that are all held at once have nothing to share.
        items = [Item(each.start, each.end, each.bytes) for each in members]
        graph = interferences(items, MAX_INTERFERENCES * len(items))
        if graph is None:
            return []
        alignment = alignment_of([each.buffer.type for each in members], self.alignment)
        packing = pack_greedily(items, graph, alignment)
        start, end = items[0].start, max([item.end for item in items])
        changes = [packing.size] + [0] * (end - start)
        for item in items:
            changes[item.start - start] -= item.size
            changes[item.end - start] += item.size
        usage = list(map(add, self.usage[start:end], accumulate(changes)))
        if max(usage) <= self.peak:
            if packing.size >= sum([item.size for item in items]):
                return []
            self.usage[start:end] = usage
            return [Pool(members, packing)]
        if not splits:
            return []
        too_high = [start + at for at, held in enumerate(usage) if held > self.peak]
        cut = too_high[len(too_high) // 2]
        earlier = self.pools([each for each in members if each.end <= cut], splits - 1)
        return earlier + self.pools([each for each in members if each.start > cut], splits - 1)


def chain(lifetimes: list[Interval], usage: list[int], peak: int) -> list[Chain]:
    """Give each allocation the tightest idle buffer that can wait for it without raising the peak."""
    offers = [each for each in lifetimes if (each.is_ours and each.free) or each.is_donated]
    offers.sort(key=lambda each: -each.end)
    chain_of = {each: [each] for each in lifetimes}
    idle: list[Chain] = []
    mixed: set[Interval] = set()  # the hosts of chains that have several element types
    for wanted in lifetimes:
        while offers and offers[-1].end < wanted.start:
            idle.append(chain_of[offers.pop()])
        if len(idle) > MAX_IDLE:
            del idle[:-MAX_IDLE]
        fitting = [each for each in reversed(idle) if _fits(each[0], wanted, mixed)] if wanted.is_ours else []
        if len(fitting) > 1:
            fitting.sort(key=_waste)
        for offered in fitting:
            if not _can_wait(offered, wanted, usage, peak):
                idle.remove(offered)  # It could not wait any longer either.
            elif _hold(offered, wanted, usage, peak):
                idle.remove(offered)
                offered.append(wanted)
                if wanted.element is not offered[0].element:
                    mixed.add(offered[0])
                chain_of[wanted] = offered
                break
    return [each for first, each in chain_of.items() if each[0] is first]


def _waste(offered: Chain) -> tuple[bool, int]:
    return offered[0].is_ours, offered[0].bytes


def _fits(host: Interval, wanted: Interval, mixed: set[Interval]) -> bool:
    if host.space is not wanted.space or (wanted.free is not None and not host.bytes >= wanted.bytes > 0):
        return False
    if host.element is not wanted.element:
        # They would be views of a byte buffer, which cannot leave the block. Static sizes are left to pools.
        if not host.is_dynamic or not host.is_ours or wanted.free is None:
            return False
        if not is_addressable(host.buffer.type):
            return False
    if host.buffer.type is not wanted.buffer.type and not is_addressable(wanted.buffer.type):
        return False
    if wanted.free is None:  # It leaves the block, perhaps for the caller.
        return host.is_ours and host.size == wanted.size and host not in mixed
    # Dynamic sizes can be compared if they are in proportion.
    return not host.is_dynamic or host.size * wanted.bytes == wanted.size * host.bytes


def _can_wait(offered: Chain, wanted: Interval, usage: list[int], peak: int) -> bool:
    return not offered[0].is_ours or _has_room(usage, offered[-1].end, wanted.start, offered[0].bytes, peak)


def _has_room(usage: list[int], start: int, end: int, extra: int, peak: int) -> bool:
    return (
        extra <= 0 or start >= end or (end - start <= MAX_WAIT and highest(usage, start, end) + extra <= peak)
    )


def _hold(offered: Chain, wanted: Interval, usage: list[int], peak: int) -> bool:
    """Book the bytes that reuse would hold, unless the waste would raise the peak."""
    held = offered[0].bytes if offered[0].is_ours else 0
    if not _has_room(usage, wanted.start, wanted.end, held - wanted.bytes, peak):
        return False
    _book(usage, offered[-1].end, wanted.start, held)
    _book(usage, wanted.start, wanted.end, held - wanted.bytes)
    return True


def _book(usage: list[int], start: int, end: int, extra: int) -> None:
    if extra and end - start <= MAX_WAIT:
        for at in range(start, end):
            usage[at] += extra
