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

    order, seen = list[Block](), set[Block]()
    path, pending = list[Block](), list[Block | None]()  # None stands for leaving the path's last block
    pending.append(region.blocks[0])
    while pending:
        block = pending.pop()
        if block is None:
            order.append(path.pop())
        elif block not in seen:
            seen.add(block)
            path.append(block)
            pending.append(None)
            targets = block.successors
            pending.extend(sorted(targets, key=late.__contains__) if len(targets) > 1 and late else targets)
    order.reverse()
    return order


def short_paths_first(region: Region) -> list[Block]:
    """A reverse postorder that keeps early exits beside their branches, so that lifetimes stay short."""
    order = reverse_postorder(region)
    if len(order) <= LONG_PATH:
        return order
    parents, dominated = _dominator_numbers(order), [1] * len(order)
    for at in range(len(order) - 1, 0, -1):
        dominated[parents[at]] += dominated[at]
    return reverse_postorder(region, {block for at, block in enumerate(order) if dominated[at] > LONG_PATH})


def predecessors(blocks: Iterable[Block]) -> dict[Block, list[Block]]:
    """For each block, one entry per edge that leads to it."""
    found: dict[Block, list[Block]] = {block: [] for block in blocks}
    for block in found:
        for successor in block.successors:
            found[successor].append(block)
    return found


def latches(order: list[Block]) -> dict[Block, list[Block]]:
    """For each block that an edge leads back to, one entry per such edge."""
    seen: set[Block] = set()
    found: dict[Block, list[Block]] = {}
    for block in order:
        seen.add(block)
        for successor in block.successors:
            if successor in seen:
                found.setdefault(successor, []).append(block)
    return found


def immediate_dominators(order: list[Block]) -> dict[Block, Block]:
    """By Cooper, Harvey and Kennedy's iteration over a reverse postorder. The entry maps to itself."""
    parents = _dominator_numbers(order)
    return {block: order[parents[at]] for at, block in enumerate(order)}


def predecessor_numbers(order: list[Block]) -> list[list[int]]:
    """As `predecessors`, with each block's position in place of the block."""
    found: dict[Block, list[int]] = {block: [] for block in order}
    for at, block in enumerate(order):
        for successor in block.successors:
            found[successor].append(at)
    return list(found.values())


def _dominator_numbers(order: list[Block]) -> list[int]:
    incoming, parents = predecessor_numbers(order), [0] + [-1] * (len(order) - 1)
    climbed, search = [0] * len(order), 0  # so that many edges into one block share their way up
    changed = True
    while changed:
        changed = False
        for block in range(1, len(order)):
            common, search = -1, search + 1
            for other in reversed(incoming[block]):
                if parents[other] < 0:
                    continue
                common = other if common < 0 else common
                while other != common and climbed[other] != search:
                    if other > common:
                        climbed[other] = search
                        other = parents[other]
                    else:
                        common = parents[common]
            if parents[block] != common:
                parents[block], changed = common, True
    return parents


def dominator_tree(order: list[Block]) -> dict[Block, list[Block]]:
    """For each block of a reverse postorder, the blocks that it immediately dominates."""
    children: dict[Block, list[Block]] = {block: [] for block in order}
    dominators = immediate_dominators(order)
    for block in order[1:]:
        children[dominators[block]].append(block)
    return children


def components(nodes: Iterable[Node], edges: Callable[[Node], Iterable[Node]]) -> Iterator[list[Node]]:
    """Strongly connected components by Gabow's method, each after all that it leads to."""
    pending: list[Node] = []  # the nodes whose component is still open
    positions: dict[Node, int] = {}  # in `pending`, or -1 once the component is given
    starts: list[int] = []  # of the open components
    path: list[int] = []
    targets = [iter(nodes)]  # what is left to follow from the start, and from each node of the path
    while True:
        for node in targets[-1]:
            at = positions.get(node)
            if at is None:
                at = positions[node] = len(pending)
                pending.append(node)
                starts.append(at)
                path.append(at)
                targets.append(iter(edges(node)))
                break
            while 0 <= at < starts[-1]:
                starts.pop()
        else:
            if not path:
                return
            targets.pop()
            if path.pop() == starts[-1]:
                component = [pending.pop() for _ in range(len(pending) - starts.pop())]
                component.reverse()
                for node in component:
                    positions[node] = -1
                yield component


def summarize_reach(
    nodes: Iterable[Node],
    edges: Callable[[Node], Iterable[Node]],
    merge: Callable[[list[Node], list[Summary]], Summary],
) -> dict[Node, Summary]:
    """For each node, a summary of all that it reaches. `merge` gets an SCC and its successors' summaries."""
    found: dict[Node, Summary] = {}
    for group in components(nodes, edges):
        below = [found[target] for node in group for target in edges(node) if target in found]
        summary = merge(group, below)
        for node in group:
            found[node] = summary
    return found


def merged(parts: Iterable[tuple[Node, ...]]) -> tuple[Node, ...]:
    """Each item once. A part that is the only one with any is shared, not copied."""
    filled = [part for part in parts if part]
    if len(filled) <= 1:
        return filled[0] if filled else ()
    return tuple({item: None for part in filled for item in part})


def blocks_in_cycles(blocks: list[Block]) -> list[Block]:
    if len(blocks) <= 1 or not latches(blocks):  # In any order of the blocks, a cycle has an edge back.
        return []
    groups = components(blocks, lambda block: block.successors)
    return [block for group in groups if len(group) > 1 or group[0] in group[0].successors for block in group]
