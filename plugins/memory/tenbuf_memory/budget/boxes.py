"""The rectangular part of a tensor, or of an op's loops, that one iteration of a loop over slices needs."""

from __future__ import annotations

from typing import Final, NamedTuple

PART: Final = 0
STATIC: Final = 1


class Range(NamedTuple):
    """`size` positions from `start`, along one axis. The next iteration starts `step` further on.

    `whole` is `PART` unless the range is the whole axis. It is then `STATIC`, or a higher number that equal
    dynamic sizes share; for those, `size` is a bound or a guess.
    """

    start: int
    size: int
    step: int
    whole: int


Box = tuple[Range, ...]  # A shape is the box whose ranges are all whole.


def static_axis(size: int) -> Range:
    return Range(0, size, 0, STATIC)


def is_dynamic(axis: Range) -> bool:
    return axis.whole > STATIC


def part_of(axis: Range, start: int, size: int, step: int) -> Range:
    """A range within a whole axis, which may turn out to be all of it.

    In a loop along a dynamic size, `size` is that of a full slice, and so may reach past the axis's end.
    """
    is_all = axis.whole == STATIC and start == 0 and size == axis.size
    return axis if is_all else Range(start, size, step, PART)


def with_range(box: Box, axis: int, new: Range) -> Box:
    return (*box[:axis], new, *box[axis + 1 :])


def volume(box: Box) -> int:
    count = 1
    for each in box:
        count *= each.size
    return count


def moves(box: Box) -> bool:
    """Whether the next iteration needs another part."""
    return any(each.step for each in box)


def shape_of(box: Box) -> Box:
    """The shape of a tensor that holds just the box."""
    return tuple([each if each.whole else static_axis(each.size) for each in box])


def contains(outer: Box, inner: Box) -> bool:
    """Whether `inner` lies within `outer`, in this iteration and the next ones."""
    for big, small in zip(outer, inner, strict=True):
        if not big.whole and (
            small.whole
            or small.step != big.step
            or small.start < big.start
            or small.start + small.size > big.start + big.size
        ):
            return False
    return True


def hull(first: Box, second: Box, shape: Box) -> Box:
    """The least box that contains both."""
    ranges = []
    for one, other, axis in zip(first, second, shape, strict=True):
        if one.whole or other.whole or one.step != other.step:
            ranges.append(axis)
        else:
            start, end = min(one.start, other.start), max(one.start + one.size, other.start + other.size)
            ranges.append(part_of(axis, start, end - start, one.step))
    return tuple(ranges)
