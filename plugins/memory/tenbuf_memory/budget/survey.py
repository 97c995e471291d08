"""The stretches of a graph that could run in a loop, and what each would cost, whatever the budget."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Hashable
from functools import lru_cache
from math import isqrt
from typing import Final, final

from tenbuf_memory.budget.boxes import is_dynamic
from tenbuf_memory.budget.graph import NO_SLOT, Graph, Node, Tensor
from tenbuf_memory.budget.groups import Group, Sweep, can_accumulate
from tenbuf_memory.budget.heap import Heap

MAX_LENGTH: Final = 320  # nodes in one loop, which keeps the search linear
MAX_STARTS: Final = 40  # likewise for the places within it where another could start
NEGLIGIBLE: Final = 32  # No loop starts or ends at an op whose tensors are under this part of a usual one.
NEAR: Final = 64  # Stretches that differ only in what lies further off than this share their estimates.
SAMPLED: Final = 3  # slice sizes in a row that may fail before a stretch is given up
GROWTH: Final = 200  # the percentage of its ops' work that a loop may add
NESTED_GROWTH: Final = 5  # likewise for one within another
NO_LOOP: Final = -1


@final
class Stretch:
    """`length` nodes in a loop along an axis of the last one's domain, with figures for each slice size."""

    def __init__(self, length: int, axis: int, sizes: tuple[int, ...]) -> None:
        self.length, self.axis, self.sizes = length, axis, sizes
        self.extras: dict[int, int] = {}
        self.groups: dict[int, Group | None] = {}


class Estimates:
    """Shared by all stretches that are alike, such as those of repeated layers."""

    def __init__(self, allowance: int) -> None:
        self.allowance = allowance  # the most work that a loop may add
        self.stretches: dict[tuple[int, int], Stretch] = {}  # by the key of their nodes, and their axis
        self.endings: dict[tuple[int, ...], list[tuple[Stretch, int]]] = {}  # what `Survey.stretches` gives
        self._numbers: dict[Hashable, int] = {}

    def number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))


class Survey:
    """A stretch is the nodes from `start` to just ahead of `end`."""

    def __init__(self, graph: Graph, estimates: Estimates, peak_of: Callable[[Graph], int]) -> None:
        self.graph, self.heap, self._estimates = graph, Heap(graph), estimates
        self.needs = self.heap.during.copy()  # with what each node's blocks hold
        for node in graph.nodes:
            for inner in node.inner:
                self.needs[node.position] = max(self.needs[node.position], self.around(node) + peak_of(inner))
        self.peak: int = max(self.needs, default=0)
        self._cuts: list[int] = []  # where a loop may start or end, once one is asked for
        self._signatures: list[int] = []
        self._stretches: dict[int, list[tuple[Stretch, int]]] = {}
        self._sweeps: dict[tuple[int, int, int], Sweep] = {}

    def stretches(self, end: int) -> list[tuple[Stretch, int]]:
        """Those that end here, each with a guess at the least work that it adds, from its largest slices."""
        if end not in self._stretches:
            starts, known = self._starts(end), self._estimates.endings
            key = (self._key(starts[-1], end), *[end - start for start in starts]) if starts else ()
            if key not in known:
                known[key] = self._find_stretches(starts, end)
            self._stretches[end] = known[key]
        return self._stretches[end]

    def _find_stretches(self, starts: list[int], end: int) -> list[tuple[Stretch, int]]:
        found, last = [], self.graph.nodes[end - 1]
        assert last.indexing is not None
        for axis in last.indexing.parallel + ([last.indexing.reduction] if can_accumulate(last) else []):
            sizes = _sizes_along(last, axis)[:SAMPLED]
            for start in starts:
                stretch = self._stretch(start, end, axis)
                while sizes and self.extra(stretch, end, sizes[0]) == NO_LOOP:
                    sizes = sizes[1:]
                if not sizes:
                    break
                work = self.extra(stretch, end, sizes[0])
                if work and sizes[1:]:  # Two halves may cut through a head, where three thirds do not.
                    other = self.extra(stretch, end, sizes[1])
                    work = work if other == NO_LOOP else min(work, other)
                found.append((stretch, work))
        return found

    def _stretch(self, start: int, end: int, axis: int) -> Stretch:
        key, known = (self._key(start, end), axis), self._estimates.stretches
        if key not in known:
            known[key] = Stretch(end - start, axis, _sizes_along(self.graph.nodes[end - 1], axis))
        return known[key]

    def _starts(self, end: int) -> list[int]:
        """The nearest cuts ahead of `end`, the last first; none unless `end` is a cut too."""
        if not self._cuts:
            self._cuts = [0, *[node.position + 1 for node in self.graph.nodes if self._is_cut(node)]]
        at = bisect_left(self._cuts, end)
        nearest = self._cuts[max(0, at - MAX_STARTS) : at] if self._cuts[at : at + 1] == [end] else []
        return [start for start in reversed(nearest) if end - start <= MAX_LENGTH]

    def extra(self, stretch: Stretch, end: int, size: int) -> int:
        """The work that a loop over the stretch would add, or `NO_LOOP`."""
        if (extra := stretch.extras.get(size)) is None:
            sweep, start = self._sweep(end, stretch.axis, size), end - stretch.length
            extra = stretch.extras[size] = sweep.extra[start] if sweep.reaches(start) else NO_LOOP
        return extra

    def group(self, start: int, end: int, axis: int, size: int) -> Group | None:
        sweep = self._sweep(end, axis, size)
        return Group(sweep, start, self.heap) if sweep.reaches(start) else None

    def like_group(self, stretch: Stretch, end: int, size: int) -> Group | None:
        """The group of this stretch or of one that is alike, which serves only for estimates."""
        if size not in stretch.groups:
            stretch.groups[size] = self.group(end - stretch.length, end, stretch.axis, size)
        return stretch.groups[size]

    def _key(self, start: int, end: int) -> int:
        number = self._estimates.number
        if not self._signatures:
            self._signatures = [number(_signature(node)) for node in self.graph.nodes]
        return number((self.graph.is_body, *self._signatures[start:end]))

    def _sweep(self, end: int, axis: int, size: int) -> Sweep:
        if (end, axis, size) not in self._sweeps:
            growth = NESTED_GROWTH if self.graph.is_body else GROWTH
            self._sweeps[end, axis, size] = Sweep(
                self.graph, end, axis, size, self._estimates.allowance, growth
            )
        return self._sweeps[end, axis, size]

    def around(self, node: Node) -> int:
        """The bytes that are held around a node's blocks. Those of a call or a branch make its results."""
        return (self.heap.during if node.op.kind.flow.is_loop else self.heap.ahead)[node.position]

    def _is_cut(self, node: Node) -> bool:
        """Whether a loop may end or start after the node. None does within a chain of in-place ops."""
        if node.is_fence:
            return True
        if node.is_view or not node.used or not node.results:
            return False
        if max([each.size for each in node.used + node.results]) * NEGLIGIBLE < self.graph.usual_size():
            return False
        result = node.results[0]
        if can_accumulate(node) or result.uses != 1 or result.last_use >= len(self.graph.nodes):
            return True
        user = self.graph.nodes[result.last_use]
        slots = [slot for slots in user.role.reusable for slot in slots] + list(user.role.updated)
        return not any(slot != NO_SLOT and user.operands[slot] is result for slot in slots)


def _signature(node: Node) -> Hashable:
    def near(position: int) -> int:
        return max(-NEAR, min(NEAR, position - node.position))

    def use(tensor: Tensor) -> Hashable:
        origin = NEAR if tensor.producer is None else near(tensor.producer.position)
        return origin, tensor.size, near(tensor.root.last_use), tensor.is_writable, tensor.is_placed

    tensors = tuple(
        [None if each is None else use(each) for each in [*node.operands, *node.captured, *node.results]]
    )
    return node.indexing, node.role, node.is_fence, min(node.deadline - node.position, MAX_LENGTH), tensors


def _sizes_along(node: Node, axis: int) -> tuple[int, ...]:
    """The slice sizes to try, the largest first."""
    assert node.indexing is not None
    length = node.indexing.domain[axis]
    return _slice_sizes(length.size, not is_dynamic(length))


@lru_cache(maxsize=1024)
def _slice_sizes(length: int, is_exact: bool) -> tuple[int, ...]:
    """From half the length down to 1: its divisors, and other sizes where those lie far apart."""
    divisors = {
        each
        for low in range(1, min(isqrt(length), 4096) + 1)
        if not length % low
        for each in (low, length // low)
    }
    sizes: list[int] = []
    previous = length
    while previous > 1:
        half = -(-previous // 2)
        is_fine = previous * 32 > length  # Few slices may have to match a count of heads or groups.
        near = [
            each for each in divisors if half <= each < previous and (is_fine or each * 4 <= previous * 3)
        ]
        previous = max(near) if near and is_exact else half
        sizes.append(previous)
    return tuple(sizes)
