"""Estimates the bytes that a graph holds at each node, by the rules of the in-place analysis."""

from __future__ import annotations

from itertools import accumulate
from typing import Final

from tenbuf_memory.budget.graph import NO_SLOT, Graph, Node, Tensor

FAR: Final = 4  # No buffer is allocated early across ops that allocate this many times its size.


class _Buffer:
    def __init__(self, size: int, start: int, is_writable: bool, allocated: int = 0) -> None:
        self.size = size  # 0 if it is not the block's own
        self.start = self.end = start
        self.is_writable = is_writable
        self.allocated = allocated  # all the bytes that the block had allocated by its start
        self.host: _Buffer | None = None  # the buffer in whose window it is placed

    def outermost(self) -> _Buffer:
        found = self
        while found.host is not None:
            found = found.host
        return found


def _place(placed: _Buffer, host: _Buffer) -> None:
    if placed.host is None and placed is not host:
        placed.host, placed.is_writable = host, False
        host.start, host.allocated = min(host.start, placed.start), min(host.allocated, placed.allocated)


class Heap:
    """`during` has the bytes held while each node runs, and `ahead` those held just ahead of it."""

    def __init__(self, graph: Graph) -> None:
        self.copying: list[Node] = []  # inserts whose source is made too early to be computed in place
        self._buffers: dict[Tensor, _Buffer] = {}
        self._allocated = 0
        self._far: dict[_Buffer, list[tuple[Node, _Buffer]]] = {}  # for each host, such inserts and sources
        for node in graph.nodes:
            if not node.is_view:
                self._run(node)
        for host, parts in self._far.items():
            # Parts that fill most of their host would take as much room while they wait for it.
            if 4 * sum([placed.size for _, placed in parts]) >= 3 * host.size:
                for _, placed in parts:
                    _place(placed, host.outermost())
            else:
                self.copying += [insert for insert, _ in parts]
        count, buffers = len(graph.nodes), set(self._buffers.values())
        for buffer in buffers:
            host = buffer.outermost()
            host.end = max(host.end, buffer.end)
        during, ahead = [0] * (count + 2), [0] * (count + 2)
        for buffer in buffers:
            if buffer.host is None and buffer.size:
                during[buffer.start] += buffer.size
                ahead[buffer.start + 1] += buffer.size
                during[buffer.end + 1] -= buffer.size
                ahead[buffer.end + 1] -= buffer.size
        self.during, self.ahead = list(accumulate(during))[:count], list(accumulate(ahead))[: count + 1]

    def bytes_for(self, tensor: Tensor, start: int) -> int:
        """What a new buffer for the tensor adds to the bytes that are held ahead of `start`."""
        buffer = self._buffer(tensor)
        if buffer.host is None:
            return tensor.size
        host = buffer.outermost()
        return 0 if host.start < min(start, buffer.start) else host.size

    def may_hold(self, dying: Tensor, result: Tensor) -> bool:
        """Whether the result may take the other's buffer.

        Not if the result is placed in a later one, such as a concat's, which would then be allocated early.
        """
        buffer, wanted = self._buffer(dying), self._buffer(result)
        host = wanted.outermost()
        return buffer.is_writable and (host is wanted or not host.size or host.start <= buffer.start)

    def _buffer(self, tensor: Tensor) -> _Buffer:
        root = tensor.root
        if root not in self._buffers:
            self._buffers[root] = _Buffer(0, 0, root.is_writable)
        return self._buffers[root]

    def _run(self, node: Node) -> None:
        taken: set[_Buffer] = set()
        for at, result in enumerate(node.results):
            buffer = self._in_place(node, at, taken)
            if buffer is None:
                buffer = _Buffer(result.size, node.position, True, self._allocated)
                self._allocated += result.size
            taken.add(buffer)
            buffer.end = max(buffer.end, result.last_use)
            self._buffers[result] = buffer
            if result.is_placed and buffer.size and buffer.host is None:
                buffer.host = _Buffer(0, 0, True)
        if (
            taken
            and node.role.inserted != NO_SLOT
            and (part := node.operands[node.role.inserted]) is not None
        ):
            self._insert(node, part, self._buffers[node.results[0]].outermost())

    def _insert(self, insert: Node, part: Tensor, host: _Buffer) -> None:
        placed = self._buffer(part)
        if part.size < part.root.size or not placed.size or placed is host or placed.host is not None:
            return
        if host.size and host.allocated - placed.allocated > FAR * host.size:
            self._far.setdefault(host, []).append((insert, placed))
        else:
            _place(placed, host)

    def _in_place(self, node: Node, result: int, taken: set[_Buffer]) -> _Buffer | None:
        updated = node.role.updated[result]
        for slot in node.role.reusable[result] if updated == NO_SLOT else (updated,):
            operand = node.operands[slot]
            if operand is None:
                continue
            buffer, is_slice = self._buffer(operand), operand.size < operand.root.size
            is_dead = operand.root.last_use <= node.position and buffer.end <= node.position
            # An updated slice is taken to go back where it came from.
            if buffer.is_writable and buffer not in taken and (slot == updated if is_slice else is_dead):
                return buffer
        return None
