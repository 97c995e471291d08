"""When each buffer of a block is held, and how many bytes that makes at each time."""

from __future__ import annotations

from itertools import accumulate
from typing import final

from tenbuf.api import Index, Operation, Value
from tenbuf_memory.reuse.sharing import Interval, highest

Bytes = list[int]  # static, then dynamic
MINOR = 8  # Buffers that hold under this part of the peak are taken not to make it at any size.


@final
class Timeline:
    """The allocations and frees of one block, and the bytes held after each.

    Static and dynamic sizes cannot be weighed against each other, so each kind has a `usage` of its own.
    """

    def __init__(self) -> None:
        self.usages = [0], [0]
        self.lifetimes: dict[Value, Interval] = {}
        self.held_at: dict[Operation, int] = {}  # the static bytes around each op that was visited

    def open(self, buffer: Value, size: Index, *, is_ours: bool = False, is_donated: bool = False) -> None:
        self.lifetimes[buffer] = held = Interval(buffer, size, len(self.usages[0]))
        held.is_ours, held.is_donated = is_ours, is_donated
        self._book(held, 1)

    def close(self, buffer: Value, free: Operation | None) -> None:
        if held := self.lifetimes.get(buffer):
            held.end, held.free = len(self.usages[0]), free
            self._book(held, -1)

    def visit(self, op: Operation, extra: Bytes) -> None:
        """Count what the op's regions or its callee hold."""
        self.held_at[op] = self.usages[0][-1]
        if extra[0] or extra[1]:
            self._change(extra[0], extra[1])
            self._change(-extra[0], -extra[1])

    def _book(self, held: Interval, sign: int) -> None:
        size = 0 if held.is_donated else sign * held.bytes
        self._change(0 if held.is_dynamic else size, size if held.is_dynamic else 0)

    def _change(self, static: int, dynamic: int) -> None:
        self.usages[0].append(self.usages[0][-1] + static)
        self.usages[1].append(self.usages[1][-1] + dynamic)

    def booked(self, is_dynamic: bool) -> list[int]:
        """One kind's usage, which counts as full wherever the other kind holds more than at this one's peak.

        Whatever the dynamic sizes are, it then costs nothing to hold more, up to that peak.
        """
        own, other = self.usages[is_dynamic], self.usages[not is_dynamic]
        peak = highest(own)
        beside = highest([other[at] for at, held in enumerate(own) if held == peak])
        usage = [peak if other[at] > beside else held for at, held in enumerate(own)]
        slower = self._slower_growing() if is_dynamic else [0]
        if (most := max(slower)) * MINOR <= peak:
            return usage
        return [max(held, peak - most + part) for held, part in zip(usage, slower, strict=False)]

    def _slower_growing(self) -> list[int]:
        """The dynamic usage without the buffers that grow fastest. At small sizes, this makes the peak.

        So a `tensor<?x48xf32>` does not wait in the room that a `tensor<?x?xf32>` needs only at large sizes.
        """
        sizes = [(each, each.size) for each in self.lifetimes.values() if not each.is_donated]
        degrees = {each: max(map(len, size.terms)) for each, size in sizes if not isinstance(size, int)}
        highest, changes = max(degrees.values(), default=0), [0] * len(self.usages[1])
        for each, degree in degrees.items():
            if degree < highest:
                changes[each.start] += each.bytes
                if each.end > each.start:
                    changes[each.end] -= each.bytes
        return list(accumulate(changes))

    def peak(self) -> Bytes:
        return [highest(self.usages[0]), highest(self.usages[1])]

    def peak_without(self, held: Interval) -> int:
        """The most bytes of its kind that the other buffers hold at once."""
        usage = self.usages[held.is_dynamic]
        return max([max(usage[held.start : held.end]) - held.bytes, *usage[: held.start], *usage[held.end :]])

    def spans_other_peak(self, held: Interval) -> bool:
        """Whether the buffer is held while those of the other kind are at their peak."""
        usage = self.usages[not held.is_dynamic]
        return max(usage[held.start : held.end]) == max(usage)

    def remove(self, held: Interval) -> None:
        usage = self.usages[held.is_dynamic]
        usage[held.start : held.end] = [each - held.bytes for each in usage[held.start : held.end]]
