"""Two heuristics that propose an order for a block. Both keep each node behind its predecessors."""

from __future__ import annotations

from operator import attrgetter
from typing import Final

from tenbuf.api.analysis import has_tensors
from tenbuf_memory.scheduling.graph import Node, Tensor
from tenbuf_memory.scheduling.heap_simulator import HeapSimulator

MAX_HOISTED: Final = 64  # ops that move ahead of one op at a time
MAX_TRIED: Final = 3  # live tensors that are tried at an op, besides its own operands
NEGLIGIBLE: Final = 64  # An allocation of under this part of the least possible peak starts no search.
_NUMBER: Final = attrgetter("number")

Rank = tuple[int, int, int]  # the bytes that an op copies, leaves held, and allocates


def delay_producers(order: list[Node]) -> list[Node]:
    """The order in which each op that makes more than it keeps alive waits for its first user.

    %z = linalg.fill ins(%zero) outs(%empty)        // moves down, so that %z is not live during the call
    %a = func.call @layer(%x)
    %b = linalg.matmul ins(%a, %w) outs(%z)
    """
    delayed: list[Node] = []
    for node in order[:-1]:
        if _may_wait(node):
            node.is_marked = True  # It is waiting.
            continue
        needed = [node]
        for each in needed:
            for earlier in each.predecessors:
                if earlier.is_marked:
                    earlier.is_marked = False
                    needed.append(earlier)
        delayed += _in_program_order(needed)
    for node in order:
        if node.is_marked:
            node.is_marked = False
            delayed.append(node)
    delayed.append(order[-1])
    return delayed


def _may_wait(node: Node) -> bool:
    if not node.results:  # A view waits along with its source.
        is_view = bool(node.uses) and has_tensors(node.op.results)
        return is_view and all(_is_waiting(use.tensor) for use in node.uses)
    made = kept = 0
    for result in node.results:
        made += result.size
    for use in node.uses:
        if not _is_waiting(use.tensor):
            kept += 0 if use.tensor.is_read_only else use.tensor.size
        elif use.tensor.size > made:
            return False
    return kept < made


def _is_waiting(tensor: Tensor) -> bool:
    return tensor.producer is not None and tensor.producer.is_marked


def hoist_last_uses(heap: HeapSimulator, order: list[Node], least: int, most: int) -> list[Node]:
    """The order in which the last uses of a live tensor go ahead of an op that would allocate or copy.

        %new = tensor.insert_slice %row into %table[%i, 0]
        %s = linalg.matvec ins(%table, %x)          // moves up, so that the insert is in place

    No order holds under `least` bytes at its peak, and no op is hoisted to where it holds over `most`.
    Each node is left with its cost in the new order.
    """
    heap.rewind(0)
    live: list[Tensor] = []  # the latest last
    for node in order:
        searches = 0
        while not node.has_run:
            start = len(heap.order)
            heap.run(node)
            # Each search runs the node again. After so many, the tensors that were freed outweigh a wide one.
            may_search = searches < NEGLIGIBLE or len(node.uses) <= MAX_HOISTED
            if may_search and (node.copied or (node.allocated + node.scratch) * NEGLIGIBLE > least):
                searches += 1
                rank = _rank(heap, node)
                heap.rewind(start)
                for each in _best_to_hoist(heap, node, rank, live, most) or [node]:
                    heap.run(each)
            for at in range(start, len(heap.order)):
                for result in heap.order[at].results:
                    if result.size * NEGLIGIBLE >= least:
                        live.append(result)
    return heap.order.copy()


def _best_to_hoist(
    heap: HeapSimulator, node: Node, lowest: Rank, live: list[Tensor], most: int
) -> list[Node]:
    """The nodes to run ahead of `node`, which has the rank `lowest` without them. There may be none."""
    best: list[Node] = []
    start = len(heap.order)
    for tensor in _worth_finishing(node, live):
        # The results of the hoisted ops may be as large, so their uses are tried next.
        unfinished = [tensor]
        for each in unfinished:
            needed = _needed_to_finish(each, node, MAX_HOISTED - (len(heap.order) - start))
            if not needed:
                continue
            if not _run_within(heap, needed, most):
                break
            for hoisted in needed:
                unfinished.extend(hoisted.results)
            heap.run(node)
            rank = _rank(heap, node)
            heap.rewind(len(heap.order) - 1)
            if rank < lowest:
                best, lowest = heap.order[start:], rank
        heap.rewind(start)
    return best


def _worth_finishing(node: Node, live: list[Tensor]) -> list[Tensor]:
    """The node's operands, and the latest tensors that are still live. Dead ones are dropped from `live`."""
    found = [use.tensor for use in node.uses[:MAX_HOISTED] if use.is_first and not use.tensor.is_read_only]
    latest: list[Tensor] = []
    while live and len(latest) < MAX_TRIED:
        if (tensor := live.pop()).pending:
            latest.append(tensor)
            if tensor not in found:
                found.append(tensor)
    while latest:
        live.append(latest.pop())
    return found


def _run_within(heap: HeapSimulator, nodes: list[Node], most: int) -> bool:
    """Whether the nodes have all run, with none holding over `most` bytes."""
    for node in nodes:
        heap.run(node)
        if node.peak > most:
            return False
    return True


def _rank(heap: HeapSimulator, last: Node) -> Rank:
    return last.copied, heap.held, last.allocated


def _needed_to_finish(tensor: Tensor, node: Node, limit: int) -> list[Node]:
    """The other pending users, and all that they wait for; none if that has `node` or is over `limit`."""
    needed: list[Node] = []
    if not tensor.pending or tensor.user_count > MAX_HOISTED:
        return needed
    is_put_back = any(use.tensor is tensor and use.is_slice for use in node.uses)  # later, by an update
    use = tensor.last_use
    while use is not None:
        user = use.node
        if not user.has_run and user is not node and not (is_put_back and _updates(user, tensor)):
            user.is_marked = True
            needed.append(user)
        use = use.previous
    is_possible = _add_ancestors(needed, node, limit)
    for each in needed:
        each.is_marked = False
    return _in_program_order(needed) if is_possible else []


def _add_ancestors(needed: list[Node], node: Node, limit: int) -> bool:
    """Whether all that the marked nodes wait for is added and marked too: at most `limit`, and not `node`."""
    for each in needed:
        if each is node or each.op.next is None or max(len(needed), len(each.predecessors)) > limit:
            return False
        if len(each.uses) + len(each.results) > MAX_HOISTED:  # Each try runs it again.
            return False
        for earlier in each.predecessors:
            if not earlier.has_run and not earlier.is_marked:
                earlier.is_marked = True
                needed.append(earlier)
    return True


def _updates(node: Node, tensor: Tensor) -> bool:
    return any(use.is_update and use.tensor is tensor for use in node.uses[:MAX_HOISTED])


def _in_program_order(nodes: list[Node]) -> list[Node]:
    return sorted(nodes, key=_NUMBER) if len(nodes) > 1 else nodes
