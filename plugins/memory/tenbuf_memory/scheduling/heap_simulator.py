"""Estimates the bytes that an order of ops holds and copies, by the rules of the in-place analysis."""

from __future__ import annotations

from typing import final

from tenbuf_memory.scheduling.graph import Node, Tensor, Use


@final
class HeapSimulator:
    """Runs the nodes of one graph, and takes them back. A node keeps the cost of its last run."""

    def __init__(self) -> None:
        self.order: list[Node] = []
        self.held = 0  # bytes

    def measure(self, order: list[Node]) -> int:
        """The peak of the order, which is run from the start."""
        self.rewind(0)
        peak = 0
        for node in order:
            self.run(node)
            peak = max(peak, node.peak)
        return peak

    def run(self, node: Node) -> None:
        node.has_run = True
        node.held_before = self.held
        node.allocated = node.copied = 0
        self.order.append(node)
        for use in node.uses:
            use.set_done()
        for result in node.results:
            result.host = _host_for(result, node)
            result.buffer.occupants += 1
            if result.host is None:
                node.allocated += result.size
                node.copied += result.size if result.needs_contents else 0
                self.held += result.size
        for use in node.uses:
            if use.is_first:
                self._free_if_dead(use.tensor)
        for result in node.results:
            self._free_if_dead(result)

    def rewind(self, length: int) -> None:
        """Take back all but the first `length` nodes."""
        for at in range(len(self.order) - 1, length - 1, -1):
            node = self.order[at]
            node.has_run = False
            self.held = node.held_before
            for result in node.results:
                if not _is_dead(result):
                    result.buffer.occupants -= 1
            for use in node.uses:
                if _is_dead(use.tensor):
                    use.tensor.buffer.occupants += 1
                use.set_pending()
        del self.order[length:]

    def _free_if_dead(self, tensor: Tensor) -> None:
        if _is_dead(tensor):
            buffer = tensor.buffer
            buffer.occupants -= 1
            if not buffer.occupants:
                self.held -= buffer.own_size


def least_peak(nodes: list[Node]) -> int:
    """The most that one op needs at once, if every write is in place. No order holds less.

    No node may have run yet.
    """
    least = 0
    for node in nodes:
        for result in node.results:
            result.host = None if result.destination is None else _smaller_host(None, result.destination)
            for use in result.reusable:
                result.host = _smaller_host(result.host, use)
        held = node.scratch
        for use in node.uses:
            held += _occupy(use.tensor.buffer)
        for result in node.results:
            held += _occupy(result.buffer)
        least = max(least, held)
        for use in node.uses:
            use.tensor.buffer.occupants = 0
        for result in node.results:
            result.buffer.occupants = 0
    return least


def _smaller_host(host: Tensor | None, offered: Use) -> Tensor | None:
    other = offered.tensor.buffer
    return other if not other.is_read_only and (host is None or other.own_size < host.own_size) else host


def _occupy(buffer: Tensor) -> int:
    """Returns the bytes that this adds."""
    buffer.occupants += 1
    return buffer.own_size if buffer.occupants == 1 else 0


def _is_dead(tensor: Tensor) -> bool:
    return not tensor.pending and tensor.producer is not None


def _host_for(result: Tensor, node: Node) -> Tensor | None:
    """The destination's buffer, a dying input's, or None for a new one."""
    if (destination := result.destination) is not None:
        conflicting = _conflicting_bytes(destination)
        if not conflicting or (result.needs_contents and conflicting < result.size):
            node.allocated += conflicting  # The slices that are still read are copied out.
            node.copied += conflicting
            return destination.tensor.buffer
    for use in result.reusable:
        if not _conflicting_bytes(use) and use.tensor.buffer.occupants <= 1:
            return use.tensor.buffer
    return None


def _conflicting_bytes(write: Use) -> int:
    """How much of the old value is still needed. A slice is taken to go back where it came from."""
    tensor = write.tensor
    if tensor.buffer.is_read_only or (tensor.updates and not write.is_slice):
        return write.size
    return tensor.bytes_to_read
