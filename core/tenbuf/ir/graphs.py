"""Orders over blocks and over functions, found without recursion."""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from typing import TypeVar

from tenbuf.ir.nodes import Block, Region

Node = TypeVar("Node", bound=Hashable)
Summary = TypeVar("Summary")
LONG_PATH = 32  # A block that dominates more blocks than this starts a long path.


def reverse_postorder(region: Region, late: Container[Block] = ()) -> list[Block]:
    """The reachable blocks, each after all that dominate it. Of a branch's targets, the `late` come last."""
    if len(region.blocks) <= 1:
        return region.blocks

    def targets(block: Block) -> Iterator[Block]:
        return reversed(sorted(block.successors, key=late.__contains__) if late else block.successors)

    order, seen = [], {region.blocks[0]}
    stack = [(region.blocks[0], targets(region.blocks[0]))]
    while stack:
        for successor in stack[-1][1]:
            if successor not in seen:
                seen.add(successor)
                stack.append((successor, targets(successor)))
                break
        else:
            order.append(stack.pop()[0])
    return order[::-1]


def short_paths_first(region: Region) -> list[Block]:
    """A reverse postorder that keeps early exits beside their branches, so that lifetimes stay short."""
    order = reverse_postorder(region)
    if len(order) <= LONG_PATH:
        return order
    parent, dominated = immediate_dominators(order), dict.fromkeys(order, 1)
    for block in reversed(order[1:]):
        dominated[parent[block]] += dominated[block]
    return reverse_postorder(region, {block for block in order if dominated[block] > LONG_PATH})


def predecessors(blocks: Iterable[Block]) -> dict[Block, list[Block]]:
    """For each block, one entry per edge that leads to it."""
    found: dict[Block, list[Block]] = {block: [] for block in blocks}
    for block in found:
        for successor in block.successors:
            found[successor].append(block)
    return found


def latches(order: list[Block]) -> dict[Block, list[Block]]:
    """For each block that an edge leads back to, one entry per such edge."""
    rank = {block: at for at, block in enumerate(order)}
    found: dict[Block, list[Block]] = {}
    for block in order:
        for successor in block.successors:
            if rank[successor] <= rank[block]:
                found.setdefault(successor, []).append(block)
    return found


def immediate_dominators(order: list[Block]) -> dict[Block, Block]:
    """By Cooper, Harvey and Kennedy's iteration over a reverse postorder. The entry maps to itself."""
    rank = {block: at for at, block in enumerate(order)}
    incoming = predecessors(order)
    parent = {order[0]: order[0]}
    changed = True
    while changed:
        changed = False
        for block in order[1:]:
            common, *others = [source for source in reversed(incoming[block]) if source in parent]
            climbed: set[Block] = set()  # so that many edges into one block share their way up
            for other in others:
                while other is not common and other not in climbed:
                    if rank[other] > rank[common]:
                        climbed.add(other)
                        other = parent[other]
                    else:
                        common = parent[common]
            if parent.get(block) is not common:
                parent[block], changed = common, True
    return parent


def dominator_tree(order: list[Block]) -> dict[Block, list[Block]]:
    """For each block of a reverse postorder, the blocks that it immediately dominates."""
    children: dict[Block, list[Block]] = {block: [] for block in order}
    dominators = immediate_dominators(order)
    for block in order[1:]:
        children[dominators[block]].append(block)
    return children


def components(nodes: Iterable[Node], edges: Callable[[Node], Iterable[Node]]) -> Iterator[list[Node]]:
    """Strongly connected components by Tarjan's method, each after all that it leads to."""
    number: dict[Node, int] = {}
    low: dict[Node, int] = {}  # only nodes whose component is still open
    pending: list[Node] = []
    path: list[tuple[Node, Iterator[Node], int]] = []

    def enter(node: Node) -> None:
        number[node] = low[node] = len(number)
        path.append((node, iter(edges(node)), len(pending)))
        pending.append(node)

    for root in nodes:
        if root not in number:
            enter(root)
        while path:
            node, targets, start = path[-1]
            for target in targets:
                if target not in number:
                    enter(target)
                    break
                if target in low:
                    low[node] = min(low[node], number[target])
            else:
                path.pop()
                if low[node] == number[node]:
                    component = pending[start:]
                    del pending[start:]
                    for member in component:
                        del low[member]
                    yield component
                else:
                    low[path[-1][0]] = min(low[path[-1][0]], low[node])


def summarize_reach(
    nodes: Iterable[Node],
    edges: Callable[[Node], Iterable[Node]],
    merge: Callable[[list[Node], list[Summary]], Summary],
) -> dict[Node, Summary]:
    """For each node, a summary of all that it reaches. `merge` gets an SCC and its successors' summaries."""
    found: dict[Node, Summary] = {}
    for group in components(nodes, edges):
        below = [found[target] for node in group for target in edges(node) if target in found]
        found.update(dict.fromkeys(group, merge(group, below)))
    return found


def merged(parts: Iterable[tuple[Node, ...]]) -> tuple[Node, ...]:
    """Each item once. A part that is the only one with any is shared, not copied."""
    filled = [part for part in parts if part]
    return filled[0] if len(filled) == 1 else tuple({item: None for part in filled for item in part})


def blocks_in_cycles(blocks: list[Block]) -> list[Block]:
    groups = components(blocks, lambda block: block.successors) if len(blocks) > 1 else ()
    return [block for group in groups if len(group) > 1 or group[0] in group[0].successors for block in group]
