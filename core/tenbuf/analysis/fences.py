"""Numbers the ops of a block in order, and indexes by those numbers the ops that can block another."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from typing import Final

from tenbuf.analysis.motion_rules import FENCES
from tenbuf.ir.nodes import Block, Operation

SPACING: Final = 2**40  # between the numbers of neighbouring ops, at first
CLOSE_SPACING: Final = 2**20  # between ops that come to one spot in a row


class Fences:
    """The ops of a block that can block another, by their numbers."""

    def __init__(self, block: Block) -> None:
        self.renumberings = block.renumberings  # They are out of date after the next.
        self.numbers: list[list[int]] = [[] for _ in FENCES]  # for each of those, sorted
        self.ops: dict[int, Operation] = {}

    def add(self, op: Operation, effects: int) -> None:
        self.ops[op.number] = op
        for bit, numbers in zip(FENCES, self.numbers, strict=True):
            if effects & bit and not _has_between(numbers, op.number - 1, op.number + 1):
                insort(numbers, op.number)

    def between(self, low: int, high: int | None) -> int:
        """What the ops do whose numbers lie strictly between two. None stands for the block's end."""
        found = 0
        for at, numbers in enumerate(self.numbers):
            if numbers and _has_between(numbers, low, high):
                found |= FENCES[at]
        return found

    def remove(self, op: Operation) -> None:
        if self.ops.pop(op.number, None) is not None:
            for numbers in self.numbers:
                del numbers[bisect_left(numbers, op.number) : bisect_right(numbers, op.number)]


def fill_gap(op: Operation) -> None:
    """Number the op and its neighbours that have no number; or the whole block, if there is no room."""
    block, before, after, count = op.block, op.prev, op.next, 1
    while before is not None and not before.number:
        before, count = before.prev, count + 1
    while after is not None and not after.number:
        after, count = after.next, count + 1
    number = 0 if before is None else before.number
    step = SPACING if after is None else (after.number - number) // (count + 1)
    if number % SPACING:  # The op ahead is new too, so more may follow, and halving would soon leave no room.
        step = min(step, CLOSE_SPACING)
    if block is None:
        op.number = step
        return
    if not step:
        block.renumberings += 1
        before, after, number, step = None, None, 0, SPACING
    each = block.first if before is None else before.next
    while each is not None and each is not after:
        number += step
        each.number, each = number, each.next


def _has_between(numbers: list[int], low: int, high: int | None) -> bool:
    at = bisect_right(numbers, low)
    return at < len(numbers) and (high is None or numbers[at] < high)
