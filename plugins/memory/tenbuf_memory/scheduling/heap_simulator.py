"""Estimates the bytes that an order of ops holds and copies, by the rules of the in-place analysis."""

from __future__ import annotations

from tenbuf_memory.scheduling.graph import Buffer, Node, Result, Use


class Cost:
    """Of one op, at its place in an order."""

    def __init__(self, before: int) -> None:
        self.before = before  # the bytes held ahead of it
        self.allocated = 0
        self.copied = 0
        self.peak = before
        self.after = before


class HeapSimulator:
    """Runs the nodes of one graph, and takes them back."""

    def __init__(self) -> None:
        self.order: list[Node] = []
        self.costs: list[Cost] = []

    def measure(self, order: list[Node]) -> list[Cost]:
        """The cost of each node, if they ran next."""
        start = len(self.order)
        costs = [self.run(node) for node in order]
        self.rewind(start)
        return costs

    def run(self, node: Node) -> Cost:
        cost = Cost(self.costs[-1].after if self.costs else 0)
        node.has_run = True
        self.order.append(node)
        self.costs.append(cost)
        _count_uses(node, -1)
        for result in node.results:
            result.tensor.buffer = _buffer_for(result, cost)
            result.tensor.buffer.tensors += 1
        cost.peak += cost.allocated + node.scratch
        for tensor in node.tensors:
            if not tensor.pending and tensor.producer is not None:
                tensor.buffer.tensors -= 1
                cost.after -= 0 if tensor.buffer.tensors else tensor.buffer.size
        return cost

    def rewind(self, length: int) -> None:
        """Take back all but the first `length` nodes."""
        while len(self.order) > length:
            node = self.order.pop()
            self.costs.pop()
            node.has_run = False
            for tensor in node.tensors:
                if not tensor.pending and tensor.producer is not None:
                    tensor.buffer.tensors += 1
            for result in node.results:
                result.tensor.buffer.tensors -= 1
            _count_uses(node, 1)


def _count_uses(node: Node, sign: int) -> None:
    for use in node.uses:
        use.tensor.pending += sign
        use.tensor.bytes_to_read += sign * use.bytes_read
        use.tensor.updates += sign * use.is_update


def _buffer_for(result: Result, cost: Cost) -> Buffer:
    """The destination's buffer, a dying input's, or a new one. What that takes is added to `cost`."""
    size, destination = result.tensor.size, result.destination
    if destination is not None:
        conflicting = _conflicting_bytes(destination)
        if not conflicting or (result.needs_contents and conflicting < size):
            cost.allocated += conflicting  # The slices that are still read are copied out.
            cost.copied += conflicting
            return destination.tensor.buffer
    for use in result.reusable:
        if not _conflicting_bytes(use) and use.tensor.buffer.tensors <= 1:
            return use.tensor.buffer
    cost.allocated += size
    cost.after += size
    cost.copied += size if result.needs_contents else 0
    return Buffer(size, True)


def _conflicting_bytes(write: Use) -> int:
    """How much of the old value is still needed. A slice is taken to go back where it came from."""
    tensor = write.tensor
    if not tensor.buffer.is_writable or (tensor.updates and not write.is_slice):
        return write.size
    return tensor.bytes_to_read
