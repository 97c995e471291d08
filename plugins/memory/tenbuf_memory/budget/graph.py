"""A block of tensor ops, or the body that a loop over slices would have, as the planner sees it."""

from __future__ import annotations

from typing import Final

from tenbuf.api import Operation, Value
from tenbuf_memory.budget.boxes import Box, volume
from tenbuf_memory.budget.indexing import FOREVER, Indexing

NO_SLOT: Final = -1


class Tensor:
    def __init__(self, shape: Box, element: int, value: Value, producer: Node | None = None) -> None:
        self.shape, self.element, self.value, self.producer = shape, element, value, producer
        self.size = volume(shape) * element  # in bytes
        self.root = self  # the tensor that this is a view of
        self.is_writable = False  # for one from outside the block
        self.is_placed = False  # it is computed in its window of a loop's result
        self.last_use = NO_SLOT if producer is None else producer.position  # of it, or of a view of it
        self.uses = 0


class Role:
    """How an op treats its operands' buffers. Equal roles are one object."""

    def __init__(
        self, viewed: int, updated: tuple[int, ...], reusable: tuple[tuple[int, ...], ...], inserted: int
    ) -> None:
        self.viewed = viewed  # the operand that the result is a view of
        self.updated = updated  # for each result, the operand whose contents it starts from
        self.reusable = reusable  # for each result, the inputs whose buffer it may take
        self.inserted = inserted  # the operand that may be computed in the result's window


VIEW: Final = Role(0, (NO_SLOT,), ((),), NO_SLOT)


class Node:
    """`operands` has None for each of the op's that is no tensor, or whose contents do not matter."""

    def __init__(self, op: Operation, position: int, role: Role, indexing: Indexing | None) -> None:
        self.op, self.position, self.role = op, position, role
        self.is_view = role.viewed != NO_SLOT
        self.indexing = indexing  # None if the op cannot be sliced
        self.operands: list[Tensor | None] = []
        self.captured: list[Tensor] = []  # what its regions use from outside
        self.used: list[Tensor] = []  # both of those
        self.results: list[Tensor] = []
        self.deadline = FOREVER  # the position of the first op that it may not move past
        self.is_fence = False  # no op that uses a tensor may move past it
        self.inner: list[Graph] = []  # its blocks, or those of its callee
        self.trips = 1  # how often it runs them


def work_of(nodes: list[Node]) -> int:
    """The arithmetic of one run of the nodes, without that of their blocks."""
    return sum([node.indexing.points * node.indexing.work for node in nodes if node.indexing])


def cost_of(nodes: list[Node]) -> int:
    """Likewise, with what they move counted too."""
    return sum([node.indexing.points * node.indexing.cost for node in nodes if node.indexing])


class Graph:
    """A view has a node of its own just ahead of each of its users, so that only roots stay live."""

    def __init__(self, is_body: bool = False) -> None:
        self.is_body = is_body  # of a loop over slices
        self.nodes: list[Node] = []
        self._usual_size = 0
        self.depth = 0  # how deep its inner graphs nest

    def add(self, node: Node) -> None:
        """The node has its operands and results by now."""
        self.nodes.append(node)
        node.used = [each for each in node.operands if each is not None] + node.captured
        for inner in node.inner:
            self.depth = max(self.depth, inner.depth + 1)
        for tensor in node.used:
            self.note_use(tensor, node.position)
        if node.is_view and (source := node.operands[node.role.viewed]) is not None:
            node.results[0].root = source.root

    def usual_size(self) -> int:
        """The bytes of a result that a quarter of the ops reach. A few huge ones do not sway it."""
        if not self._usual_size:
            sizes = sorted([each.size for node in self.nodes if node.used for each in node.results]) or [0]
            self._usual_size = max(1, sizes[len(sizes) * 3 // 4])
        return self._usual_size

    def note_use(self, tensor: Tensor, position: int) -> None:
        tensor.uses += 1
        tensor.last_use = tensor.root.last_use = max(position, tensor.root.last_use)
