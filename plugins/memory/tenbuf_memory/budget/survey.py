"""The stretches of a graph that could run in a loop, and what each would cost, whatever the budget."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Hashable
from functools import lru_cache
from math import isqrt
from typing import Final, NamedTuple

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


class Stretch(NamedTuple):
    start: int
    axis: int  # of the last op's domain
    least_work: int  # a guess, from the largest slices


class Estimates:
    """Shared by all stretches that are alike, such as those of repeated layers."""

    def __init__(self, allowance: int) -> None:
        self.allowance = allowance  # the most work that a loop may add
        self.extras: dict[tuple[int, int, int], int] = {}
        self.groups: dict[tuple[int, int, int], Group | None] = {}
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
        self.cuts = {node.position + 1 for node in graph.nodes if self._is_cut(node)} | {0}
        self._ordered_cuts = sorted(self.cuts)
        self._signatures: list[int] = []
        self._stretches: dict[int, list[Stretch]] = {}
        self._keys: dict[tuple[int, int], int] = {}
        self._sweeps: dict[tuple[int, int, int], Sweep] = {}

    def stretches(self, end: int) -> list[Stretch]:
        if end not in self._stretches:
            found = self._stretches[end] = []
            last = self.graph.nodes[end - 1]
            assert last.indexing is not None
            starts = self._starts(end)
            for axis in last.indexing.parallel + ([last.indexing.reduction] if can_accumulate(last) else []):
                sizes = sizes_along(last, axis)[:SAMPLED]
                for start in starts:
                    while sizes and self.extra(start, end, axis, sizes[0]) == NO_LOOP:
                        sizes = sizes[1:]
                    if not sizes:
                        break
                    work = self.extra(start, end, axis, sizes[0])
                    if work and sizes[1:]:  # Two halves may cut through a head, where three thirds do not.
                        other = self.extra(start, end, axis, sizes[1])
                        work = work if other == NO_LOOP else min(work, other)
                    found.append(Stretch(start, axis, work))
        return self._stretches[end]

    def _starts(self, end: int) -> list[int]:
        """The nearest cuts ahead of `end`, the last first."""
        at = bisect_left(self._ordered_cuts, end)
        nearest = self._ordered_cuts[max(0, at - MAX_STARTS) : at]
        return [start for start in reversed(nearest) if end - start <= MAX_LENGTH]

    def extra(self, start: int, end: int, axis: int, size: int) -> int:
        """The work that a loop over the stretch would add, or `NO_LOOP`."""
        key, known = (self._key(start, end), axis, size), self._estimates.extras
        if key not in known:
            sweep = self._sweep(end, axis, size)
            known[key] = sweep.extra[start] if sweep.reaches(start) else NO_LOOP
        return known[key]

    def group(self, start: int, end: int, axis: int, size: int) -> Group | None:
        sweep = self._sweep(end, axis, size)
        return Group(sweep, start, self.heap) if sweep.reaches(start) else None

    def like_group(self, start: int, end: int, axis: int, size: int) -> Group | None:
        """The group of this stretch or of one that is alike, which serves only for estimates."""
        key, known = (self._key(start, end), axis, size), self._estimates.groups
        if key not in known:
            known[key] = self.group(start, end, axis, size)
        return known[key]

    def _key(self, start: int, end: int) -> int:
        number = self._estimates.number
        if not self._signatures:
            self._signatures = [number(_signature(node)) for node in self.graph.nodes]
        if (start, end) not in self._keys:
            self._keys[start, end] = number((self.graph.is_body, *self._signatures[start:end]))
        return self._keys[start, end]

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


def sizes_along(node: Node, axis: int) -> tuple[int, ...]:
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
