"""The region-branch interface: an op lists the edges along which control enters and leaves its regions."""

from __future__ import annotations

from typing import NamedTuple, Self

PARENT = -1  # the op itself: its operands where an edge starts, its results where one ends
EACH = -2  # every region of the op


class Edge(NamedTuple):
    """`source` and `target` are region numbers, `PARENT` or `EACH`.

    The values on an edge become the target's last arguments, or the results. From a region, they are the
    last operands of its terminator. From `PARENT`, they are the op's last group, named `operands`.
    """

    source: int
    target: int
    operands: str = ""


class RegionFlow(tuple[Edge, ...]):
    """An op's edges. With none, its regions may run any number of times, concurrently too.

        RegionFlow(Edge(PARENT, EACH), Edge(EACH, PARENT))                               # scf.if
        RegionFlow(Edge(PARENT, 0, "inits"), Edge(0, 1), Edge(0, PARENT), Edge(1, 0))    # scf.while

    With `parallel`, the region runs once for each thread, and ops in its terminator write the results.
    """

    def __new__(cls, *edges: Edge, parallel: bool = False) -> Self:
        return super().__new__(cls, edges)

    def __init__(self, *edges: Edge, parallel: bool = False) -> None:
        pairs = {(source, target) for source, target, _ in edges if (source, target) != (PARENT, PARENT)}
        self.is_parallel = parallel
        self.is_for_like = pairs == {(PARENT, 0), (0, 0), (0, PARENT)}  # what it carries becomes its results
        self.is_while_like = pairs == {(PARENT, 0), (0, 1), (0, PARENT), (1, 0)}
        self.is_loop = self.is_for_like or self.is_while_like  # a sequential one
        self.is_branch = bool(edges) and not parallel and all(PARENT in pair for pair in pairs)
        if edges and self.is_branch + self.is_loop + (parallel and (PARENT, 0) in pairs) != 1:
            raise ValueError("the edges must be those of a branch, or of a for, while or parallel loop")
        self.inits = next((edge.operands for edge in edges if edge.source == PARENT and edge.operands), "")
