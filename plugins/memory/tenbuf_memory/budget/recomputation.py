"""Makes a value again ahead of a late use, so that it need not be kept in between.

%skip = conv(%input)                    %skip = conv(%input)
%deep = many layers (%skip)      =>     %deep = many layers (%skip)
%out  = concat(%skip, %deep)            %again = conv(%input)
                                        %out  = concat(%again, %deep)
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Final, NamedTuple

from tenbuf.api import Operation, Run, Value, is_overwritten
from tenbuf.api.analysis import Motion, remove_dead_code
from tenbuf_memory.budget.emission import redirect
from tenbuf_memory.budget.graph import NO_SLOT, Graph, Node, Tensor, cost_of
from tenbuf_tensor.build import empty_like

MIN_GAP: Final = 4  # The ops between two uses must make this many times the bytes of the tensor.
MAX_CONE: Final = 128  # nodes that are repeated for one value
SMALL: Final = 16  # A tensor of under this part of another is kept to make that again, and is not made again.


class Recomputation(NamedTuple):
    """`cone` makes `tensor` again, ahead of `user`."""

    tensor: Tensor
    user: Node
    cone: list[Node]
    cost: int
    gap: int  # the bytes that the ops in between make

    def price(self) -> float:
        return self.cost / (self.tensor.size * self.gap)


def find_recomputations(graph: Graph) -> list[Recomputation]:
    """Those that do not undo one another, the cheapest per byte first."""
    uses: dict[Tensor, list[Node]] = {}
    for node in [node for node in graph.nodes if not node.is_view]:
        for tensor in node.used:
            uses.setdefault(tensor.root, [tensor.root.producer or node]).append(node)
    largest = max([each.size for each in uses if each.producer is not None], default=0)
    sizes = [
        0 if node.is_view or _assembles(node) else sum([each.size for each in node.results])
        for node in graph.nodes
    ]
    made = [0, *accumulate(sizes)]
    found = []
    for tensor, nodes in uses.items():
        if tensor.producer is not None and tensor.size * SMALL >= largest:
            for earlier, user in pairwise(nodes):
                gap = made[user.position] - made[earlier.position + 1]
                if gap >= MIN_GAP * tensor.size > 0 and (cone := _cone(tensor, user)):
                    found.append(Recomputation(tensor, user, cone, cost_of(cone), gap))
    found.sort(key=Recomputation.price)
    dropped: set[Tensor] = set()
    needed: set[Tensor] = set()
    chosen = []
    for each in found:
        cone_nodes = set(each.cone)
        inputs = {
            used.root for node in each.cone for used in node.used if used.root.producer not in cone_nodes
        }
        if each.tensor not in needed and not inputs & dropped:
            chosen.append(each)
            dropped.add(each.tensor)
            needed |= inputs
    return chosen


def _assembles(node: Node) -> bool:
    """Whether the op only fills a tensor or inserts into one, as those of a pad do."""
    return not node.used or node.role.inserted != NO_SLOT


def _cone(tensor: Tensor, user: Node) -> list[Node]:
    """The nodes that make the tensor from what `user` has at hand anyway; none if they cannot be repeated."""
    assert tensor.producer is not None
    cone, seen = [tensor.producer], {tensor.producer}
    for node in cone:
        if node.indexing is None or node.deadline < user.position or len(cone) > MAX_CONE:
            return []
        for used in node.used:
            root = used.root
            is_small = root.size * SMALL <= tensor.size and not (root.producer and _assembles(root.producer))
            is_cheap_to_keep = is_small or root.last_use >= user.position
            if root.producer is None and root.is_writable and not is_cheap_to_keep:
                return []
            if root.producer is not None and not is_cheap_to_keep and used.producer not in seen:
                assert used.producer is not None
                cone.append(used.producer)
                seen.add(used.producer)
    return sorted(cone, key=lambda node: node.position)


def recompute(
    run: Run, chosen: list[Recomputation], own: Callable[[Operation], Operation] = lambda op: op
) -> None:
    """If they were found in a program that `run` has a copy of, `own` gives the copy of each op."""
    motion = Motion()
    for each in sorted(chosen, key=lambda each: -each.user.position):
        builder = run.builder().before(own(each.user.op))
        copies: dict[Value, Value] = {}
        last: Operation | None = None
        for op in [own(node.op) for node in each.cone]:
            if op.results[0] not in copies:
                last = builder.insert(op.clone(copies))
                for slot, value in enumerate(op.operands):
                    if value.type.is_tensor and is_overwritten(run, op, slot):
                        last.set_operand(slot, empty_like(run.builder().before(last), value))
        assert last is not None and each.tensor.producer is not None
        old = own(each.tensor.producer.op).results[each.tensor.value.index]
        redirect(run, old, copies[old], last, motion)
    remove_dead_code(run.module.op)
