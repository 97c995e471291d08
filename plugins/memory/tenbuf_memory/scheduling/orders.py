"""Two heuristics that propose an order for a block. Both keep each node behind its predecessors."""

from __future__ import annotations

from typing import Final

from tenbuf_memory.scheduling.graph import Node, Tensor
from tenbuf_memory.scheduling.heap_simulator import Cost, HeapSimulator

MAX_HOISTED: Final = 64  # ops that move ahead of one op at a time
MAX_TRIED: Final = 3  # live tensors that are tried at an op, besides its own operands
NEGLIGIBLE: Final = 64  # An allocation of under this part of the least possible peak starts no search.


def delay_producers(order: list[Node]) -> list[Node]:
    """The order in which each op that makes more than it keeps alive waits for its first user.

    %z = linalg.fill ins(%zero) outs(%empty)        // moves down, so that %z is not live during the call
    %a = func.call @layer(%x)
    %b = linalg.matmul ins(%a, %w) outs(%z)
    """
    waiting: set[Node] = set()
    delayed: list[Node] = []
    for node in order[:-1]:
        if _may_wait(node, waiting):
            waiting.add(node)
            continue
        needed = [node]
        for each in needed:
            for earlier in each.predecessors:
                if earlier in waiting:
                    waiting.remove(earlier)
                    needed.append(earlier)
        delayed += _in_program_order(needed)
    return [*delayed, *_in_program_order(list(waiting)), order[-1]]


def _may_wait(node: Node, waiting: set[Node]) -> bool:
    if not node.results:  # A view waits along with its source.
        is_view = bool(node.uses) and any(value.type.is_tensor for value in node.op.results)
        return is_view and all(use.tensor.producer in waiting for use in node.uses)
    made, kept = sum([result.tensor.size for result in node.results]), 0
    for use in node.uses:
        if use.tensor.producer not in waiting:
            kept += 0 if use.tensor.is_read_only else use.tensor.size
        elif use.tensor.size > made:
            return False
    return kept < made


def hoist_last_uses(order: list[Node], least: int, most: int) -> list[Node]:
    """The order in which the last uses of a live tensor go ahead of an op that would allocate or copy.

        %new = tensor.insert_slice %row into %table[%i, 0]
        %s = linalg.matvec ins(%table, %x)          // moves up, so that the insert is in place

    No order holds under `least` bytes at its peak, and no op is hoisted to where it holds over `most`.
    """
    heap = HeapSimulator()
    live: list[Tensor] = []  # the latest last
    for node in order:
        while not node.has_run:
            start = len(heap.order)
            cost = heap.run(node)
            if cost.copied or (cost.peak - cost.before) * NEGLIGIBLE > least:
                heap.rewind(start)
                for each in _best_to_hoist(heap, node, cost, live, most) or [node]:
                    heap.run(each)
            for each in heap.order[start:]:
                live += [made.tensor for made in each.results if made.tensor.size * NEGLIGIBLE >= least]
    hoisted = heap.order.copy()
    heap.rewind(0)
    return hoisted


def _best_to_hoist(heap: HeapSimulator, node: Node, cost: Cost, live: list[Tensor], most: int) -> list[Node]:
    """The nodes to run ahead of `node`, which has `cost` without them. There may be none."""
    latest: list[Tensor] = []
    while live and len(latest) < MAX_TRIED:
        if (tensor := live.pop()).pending:
            latest.append(tensor)
    live += reversed(latest)
    operands = [use.tensor for use in node.uses[:MAX_HOISTED] if not use.tensor.is_read_only]
    best: list[Node] = []
    start, lowest = len(heap.order), _rank(cost)
    for tensor in dict.fromkeys(operands + latest):
        # The results of the hoisted ops may be as large, so their uses are tried next.
        unfinished = [tensor]
        for each in unfinished:
            needed = _needed_to_finish(each, node, MAX_HOISTED - (len(heap.order) - start))
            if not needed:
                continue
            if max([heap.run(hoisted).peak for hoisted in needed]) > most:
                break
            unfinished += [result.tensor for hoisted in needed for result in hoisted.results]
            if (rank := _rank(heap.measure([node])[0])) < lowest:
                best, lowest = heap.order[start:], rank
        heap.rewind(start)
    return best


def _rank(cost: Cost) -> tuple[int, int, int]:
    return cost.copied, cost.after, cost.allocated


def _needed_to_finish(tensor: Tensor, node: Node, limit: int) -> list[Node]:
    """The other pending users, and all that they wait for; none if that has `node` or is over `limit`."""
    if not tensor.pending or len(tensor.users) > MAX_HOISTED:
        return []
    needed = [user for user in tensor.users if not user.has_run and user is not node]
    if any(use.tensor is tensor and use.is_slice for use in node.uses):  # The slice is to be put back later.
        needed = [user for user in needed if not _updates(user, tensor)]
    seen = set(needed)
    for each in needed:
        if each is node or each.op.next is None or max(len(needed), len(each.predecessors)) > limit:
            return []
        for earlier in each.predecessors:
            if not earlier.has_run and earlier not in seen:
                seen.add(earlier)
                needed.append(earlier)
    return _in_program_order(needed)


def _updates(node: Node, tensor: Tensor) -> bool:
    return any(use.is_update and use.tensor is tensor for use in node.uses[:MAX_HOISTED])


def _in_program_order(nodes: list[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: node.number) if len(nodes) > 1 else nodes
