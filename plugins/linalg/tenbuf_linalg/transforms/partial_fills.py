"""Fills only the part of a tensor that no insert then overwrites.

%z = linalg.fill ins(%zero) outs(%empty)
%r = tensor.insert_slice %x into %z[0] [%n] [1]     // inserts into %empty, and then fills from %n on
"""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from operator import add, sub

from tenbuf.api import (
    INDEX,
    Builder,
    Mixed,
    Operation,
    Run,
    Value,
    Window,
    as_slice,
    fill_destination,
    integer_of,
    is_overwritten,
    is_undefined,
    static_part,
    updated_window,
)
from tenbuf.api.analysis import motion_for
from tenbuf_affine.build import apply, minimum
from tenbuf_linalg import service
from tenbuf_linalg.transforms.buffers import destination_of
from tenbuf_linalg.transforms.refills import refill
from tenbuf_tensor import build as tensor

MAX_PARTS = 16  # that one fill is cut into
LEAST_SHARE = 4  # of so many elements at least one must be spared, to be worth several smaller fills


def trim_fills(run: Run) -> None:
    makers = _makers_of_destinations(run)
    if not makers:
        return
    motion, fills = motion_for(run), run.overriding("is_fill") | run.overriding("rearranges")
    for fill in [op for op in run.ops(lambda kind: kind.name in fills) if op in makers]:
        scalar = _spread_scalar(run, fill)
        dest = fill_destination(run, fill) if scalar is None else destination_of(run, fill.result)
        if dest is None or not dest.type.ranked or not (inserts := list(_inserts_into(run, fill.result))):
            continue
        if not _is_blank(run, dest) or not motion.may_move(fill, inserts[0][0]):
            continue
        if _is_static(dest, inserts[0][1]):
            last, parts = _static_remainder(dest, inserts)
            left = sum(prod(_numbers(part.sizes)) for part in parts)
            is_worthwhile = LEAST_SHARE * (dest.type.element_count - left) >= dest.type.element_count
            if not is_worthwhile or not motion.may_move(fill, last):
                continue
            b = run.builder().after(last)
        else:
            last, window = inserts[0]
            if _is_known_small(dest, window):
                continue
            b = run.builder().after(last)
            parts = _remainder(b, dest, window)
        _fill_parts(b, scalar or fill, last.result, parts)
        fill.replace([dest])


def _makers_of_destinations(run: Run) -> set[Operation]:
    """The ops whose result an insert takes, other than as its source."""
    inserting = run.overriding("inserted")
    found: set[Operation] = set()
    for op in run.ops(lambda kind: kind.name in inserting):
        if op.results and (interface := run.interface(op)) and (source := interface.inserted(op)) is not None:
            for slot, value in enumerate(op.operands):
                if slot != source and value.is_tensor and value.op is not None:
                    found.add(value.op)
    return found


def _spread_scalar(run: Run, op: Operation) -> Value | None:
    """The scalar that the op puts in each element, as a generic does that only yields it."""
    interface = run.interface(op)
    found = interface.rearranges(op) if interface and len(op.results) == 1 else None
    return found[0] if found and not found[0].is_tensor else None


def _is_blank(run: Run, dest: Value) -> bool:
    """Whether the inserts can write `dest` with no copy, which the fill would not have needed."""
    if is_undefined(run, dest):
        return True
    return (
        dest.op is None
        and dest.sole_user is not None
        and dest.sole_user.block is dest.block
        and not run.is_read_only(dest)
    )


def _inserts_into(run: Run, value: Value) -> Iterator[tuple[Operation, Window]]:
    """The inserts, one into the result of another, that alone see the value's elements."""
    for _ in range(MAX_PARTS):
        users = [user for user, _ in value.uses() if not _lends_window(run, user)]
        if len(users) != 1 or users[0].block is not value.block or len(users[0].results) != 1:
            return
        (insert,) = users
        interface, update = run.interface(insert), updated_window(run, insert.result)
        if (
            interface is None
            or interface.inserted(insert) is None
            or update is None
            or update[0] is not value
        ):
            return
        if any(integer_of(stride) != 1 for stride in update[1].strides):
            return
        yield insert, update[1]
        value = insert.result


def _lends_window(run: Run, op: Operation) -> bool:
    """Whether the op is a slice that is only overwritten."""
    return as_slice(run, op) is not None and all(is_overwritten(run, *use) for use in op.result.uses())


def _is_static(dest: Value, window: Window) -> bool:
    return dest.type.is_static and not window.values()


def _is_known_small(dest: Value, window: Window) -> bool:
    """Whether the static sizes alone show that the window spares too little."""
    pairs = [
        pair for pair in zip(static_part(window.sizes), dest.type.shape, strict=True) if None not in pair
    ]
    return LEAST_SHARE * prod([part or 0 for part, _ in pairs]) < prod([whole for _, whole in pairs])


def _static_remainder(dest: Value, inserts: list[tuple[Operation, Window]]) -> tuple[Operation, list[Window]]:
    """The last of the inserts that were taken into account, and what they leave of `dest`."""
    last, parts = inserts[0][0], [Window.at([0] * dest.type.rank, dest.type.shape)]
    for insert, window in inserts:
        if window.values():
            break
        smaller = [each for part in parts for each in _subtract(part, window)]
        if len(smaller) > MAX_PARTS:
            break
        last, parts = insert, smaller
    return last, parts


def _subtract(part: Window, window: Window) -> list[Window]:
    """Disjoint windows that cover what lies in one static window but not in another."""
    starts, lows, sizes, highs = [], [], [], []
    for start, length, offset, size in zip(*map(_numbers, (*part[:2], *window[:2])), strict=True):
        low, end = max(offset - start, 0), min(offset + size - start, length)
        if low >= end:
            return [part]
        starts.append(start)
        lows.append(low)
        sizes.append(end - low)
        highs.append(length - end)
    ends = [low + size for low, size in zip(lows, sizes, strict=True)]
    return [
        Window.at(
            [start + at for start, at in zip(starts, _numbers(strip.offsets), strict=True)], strip.sizes
        )
        for strip in tensor.border(Window.at(lows, sizes), ends, highs, part.sizes)
        if 0 not in strip.sizes
    ]


def _numbers(items: Mixed) -> list[int]:
    return [item for item in items if isinstance(item, int)]


def _remainder(b: Builder, dest: Value, window: Window) -> list[Window]:
    """The strips around a window. One with no elements may lie anywhere, so its bounds are clamped."""
    totals = tensor.sizes(b, dest)
    lows, sizes, ends, highs = [], [], [], []
    for offset, size, total in zip(window.offsets, window.sizes, totals, strict=True):
        start = integer_of(offset)
        is_whole = start == 0 and size == total
        if start is None or start < 0:
            offset = b.value("arith.maxsi", b.index(offset), b.index(0), type=INDEX)
        low = 0 if start == 0 else minimum(b, offset, total)
        end = total if is_whole else minimum(b, apply(b, add, low, size), total)
        lows.append(low)
        ends.append(end)
        sizes.append(apply(b, sub, end, low))
        highs.append(0 if is_whole else apply(b, sub, total, end))
    return [
        strip for strip in tensor.border(Window.at(lows, sizes), ends, highs, totals) if 0 not in strip.sizes
    ]


def _fill_parts(b: Builder, fill: Operation | Value, value: Value, parts: list[Window]) -> None:
    """Give the value's uses to one in which the parts are filled."""
    uses, result = value.uses(), value
    for part in parts:
        dest = tensor.extract_slice(b, result, part)
        filled = service.fill(b, fill, dest) if isinstance(fill, Value) else refill(b, fill, dest)
        result = tensor.insert_slice(b, filled, result, part)
    for user, slot in uses:
        user.set_operand(slot, result)
