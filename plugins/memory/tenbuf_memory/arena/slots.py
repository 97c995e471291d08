"""Decides which slots each allocation takes turns in, and builds its choice among them.

Most allocations have one slot of their own. Those that control flow mixes up share as few as can be in use
at once, and each picks one that no live value points into.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import isqrt
from typing import NamedTuple

from tenbuf.api import I1, INDEX, Builder, Operation, Value
from tenbuf.api.analysis import hull, merged
from tenbuf_affine.build import compare
from tenbuf_memory.arena.frames import Slot
from tenbuf_memory.arena.lifetimes import Lifetimes
from tenbuf_memory.arena.packing import Item, live_bytes
from tenbuf_memory.arena.sizes import Size

MAX_HOLDERS = 8  # at an allocation that shares slots only to save memory
MAX_COMPARISONS = 20_000  # of addresses, that the allocations of several loops may take to share slots


class Site(NamedTuple):
    """An allocation takes one of its `slots`, which has one more than its `holders`: live values."""

    slots: list[Slot]
    holders: Sequence[Value] = ()


def assign_slots(lifetimes: Lifetimes, sizes: dict[Operation, Size]) -> dict[Operation, Site]:
    """`sizes` has the allocations to plan, in program order."""
    webs, sites = lifetimes.webs([op.result for op in sizes]), {}
    groups: dict[object, list[Operation]] = {}
    for op, size in sizes.items():
        lifetime = lifetimes.of(op.result)
        kin = webs[op.result], _thread_of(op), size.bytes, op.result.type.element
        groups.setdefault(op if lifetime.is_hidden or lifetime.escapes else kin, []).append(op)
    for group in [part for each in groups.values() for part in _split(lifetimes, each)]:
        if shared := _shared_slots(lifetimes, group, sizes):
            sites.update(shared)
            continue
        for op in group:
            live, _, is_hidden, results = lifetimes.of(op.result)
            is_hidden = is_hidden or _is_carried(lifetimes, op)
            sites[op] = Site([Slot(live, sizes[op], [op], is_hidden, results)])
    return {op: sites[op] for op in sizes}


def _thread_of(op: Operation) -> Operation | None:
    """The innermost op around this one that is no branch and no sequential loop."""
    parent = op.parent
    while parent is not None and (parent.kind.flow.is_branch or parent.kind.flow.is_loop):
        parent = parent.parent
    return parent


def _is_carried(lifetimes: Lifetimes, allocation: Operation) -> bool:
    """Whether a buffer that the op has made may still be in use when it runs again."""
    if lifetimes.of(allocation.result).live.start >= lifetimes.ranges.spans[allocation].start:
        return False
    return lifetimes.holders([allocation], 0) is None


def _split(lifetimes: Lifetimes, group: list[Operation]) -> list[list[Operation]]:
    """The group; or if it has too many holders, what each loop carries, and the rest.

    Each allocation compares each of its holders with each of its slots.
    """
    limit = max(MAX_HOLDERS, isqrt(MAX_COMPARISONS // len(group)))
    if len(group) == 1 or lifetimes.holders(group, limit) is not None:
        return [group]
    parts: dict[range | None, list[Operation]] = {}
    for op in group:
        parts.setdefault(lifetimes.outermost_loop(op) if _is_carried(lifetimes, op) else None, []).append(op)
    return list(parts.values())


def _shared_slots(
    lifetimes: Lifetimes, group: list[Operation], sizes: dict[Operation, Size]
) -> dict[Operation, Site] | None:
    """None if the allocations do as well with a slot each, or if one's address cannot be compared."""
    parts = [lifetimes.of(op.result) for op in group]
    is_needed = any(_is_carried(lifetimes, op) for op in group)
    if any(each.is_hidden for each in parts) or not (is_needed or len(group) > 1):
        return None
    holders = lifetimes.holders(group, None if is_needed else MAX_HOLDERS)
    if holders is None or not all(value.type.is_memref for each in holders for value in each):
        return None
    count = max(map(len, holders)) + 1
    if not is_needed and count >= live_bytes([Item(each.live.start, each.live.stop, 1) for each in parts]):
        return None
    live, results = hull([each.live for each in parts]), merged([each.results for each in parts])
    size = sizes[group[0]]
    if any(sizes[op] != size for op in group):
        size = Size(size.bytes, size.bytes)
    slots = [Slot(live, size, group, False, results) for _ in range(count)]
    return {op: Site(slots[: len(held) + 1], held) for op, held in zip(group, holders, strict=True)}


def first_free(b: Builder, views: Sequence[Value], sizes: Sequence[Value], holders: Sequence[Value]) -> Value:
    """The first of the views that no holder points into. `sizes` has the bytes of all but the last."""
    held = [_address(b, each) for each in holders]
    chosen = views[-1]
    for view, size in reversed(list(zip(views[:-1], sizes, strict=True))):
        start, is_taken = _address(b, view), None
        for address in held:
            is_inside = compare(b, "ult", b.value("arith.subi", address, start, type=INDEX), size)
            is_taken = is_inside if is_taken is None else b.value("arith.ori", is_taken, is_inside, type=I1)
        chosen = b.value("arith.select", is_taken, chosen, view, type=view.type)
    return chosen


def _address(b: Builder, buffer: Value) -> Value:
    return b.value("memref.extract_aligned_pointer_as_index", buffer, type=INDEX)
