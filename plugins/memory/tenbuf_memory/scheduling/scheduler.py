"""Gives a block another order of ops, if that is estimated to hold or copy less, and neither more."""

from __future__ import annotations

from tenbuf.api import Block, Effect, Operation, Run, Symbols
from tenbuf.api.analysis import CallGraph, Motion
from tenbuf_memory.scheduling.graph import Graph, Node, Tensor
from tenbuf_memory.scheduling.heap_simulator import Cost, HeapSimulator
from tenbuf_memory.scheduling.orders import delay_producers, hoist_last_uses


def schedule_ops(run: Run) -> None:
    calls = CallGraph(run.module.op, run.ops(lambda kind: kind.is_call))
    scheduler = _Scheduler(run, calls.symbols)
    for group in calls.callees_first(list(run.module.functions())):
        for function in group:
            scheduler.schedule_regions(function)


class _Scheduler:
    def __init__(self, run: Run, symbols: Symbols) -> None:
        self.run, self.symbols = run, symbols
        self.motion = Motion()
        self.peaks: dict[Operation, int] = {}
        self._needs_pins: bool | None = None
        self._unmeasured: list[Operation] = []  # ops with only one order within, inner ones and callees first

    def _has_effects_on_tensors(self) -> bool:
        if self._needs_pins is None:
            self._needs_pins = any_effect_on_tensors(self.run)
        return self._needs_pins

    def schedule_regions(self, op: Operation) -> None:
        blocks = [block for region in op.regions for block in region.blocks]
        for inner in [inner for block in blocks for inner in block.ops() if inner.kind.flow]:
            self.schedule_regions(inner)
        self._unmeasured.append(op)
        if not all(_is_chain(block) for block in blocks):  # Only a choice of order needs the peaks so far.
            for each in self._unmeasured:
                peaks = [self._schedule(block) for region in each.regions for block in region.blocks]
                self.peaks[each] = max(peaks, default=0)
            self._unmeasured.clear()

    def _schedule(self, block: Block) -> int:
        """Returns the block's peak."""
        ops = block.ops()
        if not any(value.type.is_tensor for op in ops for value in op.results):
            return max([self.peaks.get(op, 0) for op in ops], default=0)
        graph = Graph(self.run, block, self.symbols, self.peaks)
        peak = self._reorder(graph.nodes)
        graph.release()
        return peak

    def _reorder(self, nodes: list[Node]) -> int:
        """Returns the peak of the order that it leaves."""
        heap = HeapSimulator()
        costs = heap.measure(nodes)
        least, peak = _least_peak(nodes), _peak(costs)
        if peak <= least and not _copied(costs):
            return peak
        self._add_dependences(nodes)
        delayed = _mix(nodes, costs, delay_producers(nodes), accepts_ties=True)
        order = _mix(nodes, costs, hoist_last_uses(delayed, least, peak), accepts_ties=False)
        new_costs = costs if order == nodes else heap.measure(order)
        if not _is_better(new_costs, costs, accepts_ties=False):
            return peak
        for node in order[:-1]:
            node.op.move_before(nodes[-1].op)
        return _peak(new_costs)

    def _add_dependences(self, nodes: list[Node]) -> None:
        """On operands, on effects, and of a write on the earlier uses of its buffer, lest it need a copy."""
        node_of = {node.op: node for node in nodes}
        pinned = None
        if self._has_effects_on_tensors():
            pinned = {node.op for node in nodes if not all(use.tensor.is_read_only for use in node.uses)}
        for first, second in self.motion.dependences(list(node_of), _may_write_outside(nodes), pinned):
            node_of[second].predecessors.append(node_of[first])
        users: dict[Tensor, list[Node]] = {}  # of each alias set, since its last write
        for node in nodes:
            for value in node.op.operands + node.captured:
                if value.op is not None and value.op in node_of:
                    node.predecessors.append(node_of[value.op])
            for result in node.results:
                if result.destination is not None and not result.destination.tensor.is_read_only:
                    node.predecessors += users.pop(result.tensor.alias_set(), [])
            for use in node.uses:
                users.setdefault(use.tensor.alias_set(), []).append(node)


def _is_chain(block: Block) -> bool:
    """Whether the block has only one order, since each op ahead of the last uses the one before."""
    return all(any(value.op is op.prev for value in op.operands) for op in block.ops()[1:-1])


def _may_write_outside(nodes: list[Node]) -> set[Operation]:
    """The ops that may run in a buffer from outside the block, such as that of a donated argument."""
    found: set[Operation] = set()
    for node in nodes:
        for use in node.uses:
            producer = use.tensor.producer
            if not use.tensor.is_read_only if producer is None else producer.op in found:
                found.add(node.op)
    return found


def any_effect_on_tensors(run: Run) -> bool:
    """Whether some op of the module has one. A call has none but those of its callee's ops."""
    ops = run.ops(lambda kind: kind.name in run.interfaces and not (kind.is_call or kind.is_terminator))
    return any(has_effect_on_tensors(op) for op in ops)


def has_effect_on_tensors(op: Operation) -> bool:
    """Whether the op may print or free a tensor, or tie it to a memref, so that its place matters."""
    values = op.operands + op.results
    if not any(value.type.is_tensor for value in values) or op.kind.flow:
        return False
    return any(value.type.is_memref for value in values) or op.kind.effect_of(op) is Effect.ANY


def _least_peak(nodes: list[Node]) -> int:
    """The most that one op needs at once, if every write is in place. No order holds less."""
    hosts: dict[Tensor, Tensor] = {}  # for each result, the first tensor that its buffer would hold
    least = 0
    for node in nodes:
        for result in node.results:
            offered = [use.tensor for use in (result.destination, *result.reusable) if use is not None]
            candidates = [hosts.get(each, each) for each in offered if not each.is_read_only]
            hosts[result.tensor] = min(candidates, key=_own_size) if candidates else result.tensor
        held = {hosts.get(each, each) for each in node.tensors}
        least = max(least, sum([_own_size(each) for each in held]) + node.scratch)
    return least


def _own_size(tensor: Tensor) -> int:
    return 0 if tensor.producer is None else tensor.size


def _mix(nodes: list[Node], costs: list[Cost], proposed: list[Node], *, accepts_ties: bool) -> list[Node]:
    """The program's order, with each stretch as proposed where that is better.

    A stretch ends wherever both orders have run the same ops.
    """
    if proposed == nodes:
        return nodes
    new_costs = HeapSimulator().measure(proposed)
    mixed: list[Node] = []
    latest, peak = 0, _peak(costs)
    for at, node in enumerate(proposed):
        latest = max(latest, node.number)
        if latest == at == len(mixed):  # One op is a stretch with no other order.
            mixed.append(node)
        elif latest == at:
            stretch = slice(len(mixed), at + 1)
            new, old = new_costs[stretch], costs[stretch]
            saves_a_copy = _copied(new) < _copied(old) and _peak(new) <= peak
            is_taken = saves_a_copy or _is_better(new, old, accepts_ties=accepts_ties)
            mixed += proposed[stretch] if is_taken else nodes[stretch]
    return mixed


def _is_better(new: list[Cost], old: list[Cost], *, accepts_ties: bool) -> bool:
    gains = _peak(old) - _peak(new), _copied(old) - _copied(new)
    return min(gains) >= 0 and (accepts_ties or max(gains) > 0)


def _peak(costs: list[Cost]) -> int:
    return max([cost.peak for cost in costs])


def _copied(costs: list[Cost]) -> int:
    return sum([cost.copied for cost in costs])
