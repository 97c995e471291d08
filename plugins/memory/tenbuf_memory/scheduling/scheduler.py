"""Gives a block another order of ops, if that is estimated to hold or copy less, and neither more."""

from __future__ import annotations

from typing import final

from tenbuf.api import Block, Effect, Operation, Origin, Run, Symbols, Value, View, is_undefined
from tenbuf.api.analysis import CallGraph, has_tensors, motion_for
from tenbuf_memory.scheduling.graph import GraphBuilder, Node, Tensor, captured_by, release
from tenbuf_memory.scheduling.heap_simulator import HeapSimulator, least_peak
from tenbuf_memory.scheduling.orders import delay_producers, hoist_last_uses


def schedule_ops(run: Run) -> None:
    calls = CallGraph(run.module.op, run.ops(lambda kind: kind.is_call))
    scheduler = _Scheduler(run, calls.symbols)
    with_choice = [function for function in run.module.functions() if scheduler.find_choices(function)]
    for group in calls.callees_first(with_choice):
        for function in group:
            scheduler.schedule_regions(function, needs_peak=bool(calls.calls_of(function)))


@final
class _Scheduler:
    def __init__(self, run: Run, symbols: Symbols) -> None:
        self.run, self.symbols = run, symbols
        self.motion = motion_for(run)
        self.peaks: dict[Operation, int] = {}
        self._needs_pins: bool | None = None
        self._with_choice: set[Block] = set()

    def _has_effects_on_tensors(self) -> bool:
        if self._needs_pins is None:
            self._needs_pins = any_effect_on_tensors(self.run)
        return self._needs_pins

    def find_choices(self, op: Operation) -> bool:
        """Whether any block within the op has more than one order that matters. It notes those that do."""
        found = False
        for region in op.regions:
            for block in region.blocks:
                ops = block.ops()
                for inner in ops:
                    if inner.regions and inner.kind.flow:
                        found |= self.find_choices(inner)
                if self._has_choice(ops):
                    self._with_choice.add(block)
                    found = True
        return found

    def schedule_regions(self, op: Operation, needs_peak: bool) -> None:
        """A block with no choice is only measured, and only if the op's peak is needed."""
        peak = 0
        for region in op.regions:
            for block in region.blocks:
                is_measured = needs_peak or block in self._with_choice
                for inner in block.ops():
                    if inner.regions and inner.kind.flow:
                        self.schedule_regions(inner, is_measured)
                if is_measured:
                    peak = max(peak, self._schedule(block))
        self.peaks[op] = peak

    def _has_choice(self, ops: list[Operation]) -> bool:
        """Whether some op on tensors does not depend on the last one ahead of it that may take memory.

        %u = linalg.exp ins(%t) outs(%e)
        %s = tensor.extract %t[%i]              // could go first; with %u in place of %t, it could not
        """
        dependents: set[Operation | None] = set()  # that last op, and all that depend on it
        assembled: Value | None = None  # by the inserts just ahead, which count as one op with the next
        for op in ops[:-1]:
            is_dependent = any(value.op in dependents for value in op.operands)
            if self._goes_on_assembling(op, assembled):
                assembled = op.result
                if is_dependent:
                    dependents.add(op)
                continue
            if dependents and op.regions and not is_dependent:
                is_dependent = any(value.op in dependents for value in captured_by(op))
            may_take_memory = self._may_take_memory(op)
            is_reader = has_tensors(op.operands) and not has_tensors(op.results)
            if dependents and not is_dependent and (may_take_memory or is_reader):
                return True
            if may_take_memory:
                dependents.clear()
            if may_take_memory or is_dependent:
                dependents.add(op)
        return False

    def _goes_on_assembling(self, op: Operation, assembled: Value | None) -> bool:
        """Whether the op and the next one insert into a new tensor, as for a concat.

        To run the first ones sooner would take the whole tensor sooner, and free only parts of it.

            %a = tensor.insert_slice %x into %empty[0]      // unless %x is a view, which may hold more
            %b = tensor.insert_slice %y into %a[4]
        """
        following = op.next
        if len(op.results) != 1 or following is None or following.kind is not op.kind:
            return False
        interface = self.run.interface(op) if op.result.sole_user is following else None
        if interface is None or (slot := interface.inserted(op)) is None:
            return False
        for at, value in enumerate(op.operands):
            if at == slot:
                if value.op is not None and isinstance(self.run.interface(value.op), View):
                    return False
            elif value.is_tensor and value is not assembled and not is_undefined(self.run, value):
                return False
        return following.operands[slot] is not op.result

    def _may_take_memory(self, op: Operation) -> bool:
        """False for an op that gives only scalars, a view, a constant or a tensor with no contents."""
        if op.regions or op.kind.is_call:
            return True
        if not has_tensors(op.results):
            return False
        interface = self.run.interface(op)
        if interface is None or len(op.results) > 1:
            return True
        if has_tensors(op.operands):
            return not isinstance(interface, View)
        return interface.origin(op, 0) is Origin.FRESH

    def _schedule(self, block: Block) -> int:
        """Returns the block's peak."""
        ops = block.ops()
        if not any(has_tensors(op.results) for op in ops):
            return max([self.peaks.get(op, 0) for op in ops], default=0)
        nodes = GraphBuilder(self.run, block, self.symbols, self.peaks).nodes()
        peak = self._reorder(nodes) if block in self._with_choice else HeapSimulator().measure(nodes)
        release(nodes)
        return peak

    def _reorder(self, nodes: list[Node]) -> int:
        """Returns the peak of the order that it leaves."""
        least, heap = least_peak(nodes), HeapSimulator()
        peak, copies = heap.measure(nodes), False
        for node in nodes:
            node.old_peak, node.old_copied = node.peak, node.copied
            copies |= node.copied > 0
        if peak <= least and not copies:
            return peak
        self._add_dependences(nodes)
        delayed = delay_producers(nodes)
        if delayed != nodes:
            heap.measure(delayed)
            delayed = _mix(nodes, delayed, peak, accepts_ties=True)
        hoisted = hoist_last_uses(heap, delayed, least, peak)
        order = _mix(nodes, hoisted, peak, accepts_ties=False)
        if order == nodes:
            return peak
        if order != hoisted:
            heap.measure(order)
        new = _Costs(order, 0, len(order))
        if not new.is_better(accepts_ties=False):
            return peak
        for node in order[:-1]:
            node.op.move_before(nodes[-1].op)
        return new.peak

    def _add_dependences(self, nodes: list[Node]) -> None:
        """On operands, on effects, and of a write on the earlier uses of its buffer, lest it need a copy."""
        node_of: dict[Operation | None, Node] = {node.op: node for node in nodes}
        by_effects = self._ordered_by_effects(nodes)
        users: dict[Tensor, list[Node]] = {}  # of each alias set, since its last write
        for node in nodes[:-1]:  # The terminator stays last anyway.
            found = [node_of[op] for op in by_effects.get(node.op, ())] if by_effects else []
            for value in [*node.op.operands, *node.captured] if node.captured else node.op.operands:
                if (producer := node_of.get(value.op)) is not None:
                    found.append(producer)
            for result in node.results:
                if result.destination is not None and not result.destination.tensor.is_read_only:
                    found += users.pop(result.alias_set(), ())
            node.predecessors = tuple(found)
            for use in node.uses:
                if not (alias_set := use.tensor.alias_set()).is_read_only:
                    users.setdefault(alias_set, []).append(node)

    def _ordered_by_effects(self, nodes: list[Node]) -> dict[Operation, list[Operation]]:
        """For each op, those that it must stay behind because of what either does besides giving results."""
        found: dict[Operation, list[Operation]] = {}
        if all(self.motion.is_pure(node.op) for node in nodes):
            return found
        pinned = None
        if self._has_effects_on_tensors():
            pinned = {node.op for node in nodes if not all(use.tensor.is_read_only for use in node.uses)}
        ops = [node.op for node in nodes]
        for first, second in self.motion.dependences(ops, _may_write_outside(nodes), pinned):
            found.setdefault(second, []).append(first)
        return found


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
    if not (has_tensors(op.operands) or has_tensors(op.results)) or op.kind.flow:
        return False
    return any(value.is_memref for value in op.operands + op.results) or op.kind.effect_of(op) is Effect.ANY


class _Costs:
    """Of the nodes from `start` up to `stop`: where they last ran, and in the program's own order."""

    def __init__(self, order: list[Node], start: int, stop: int) -> None:
        self.peak = self.copied = self.old_peak = self.old_copied = 0
        for at in range(start, stop):
            node = order[at]
            self.peak = max(self.peak, node.peak)
            self.copied += node.copied
            self.old_peak = max(self.old_peak, node.old_peak)
            self.old_copied += node.old_copied

    def is_better(self, *, accepts_ties: bool) -> bool:
        if self.peak > self.old_peak or self.copied > self.old_copied:
            return False
        return accepts_ties or self.peak < self.old_peak or self.copied < self.old_copied


def _mix(nodes: list[Node], proposed: list[Node], peak: int, *, accepts_ties: bool) -> list[Node]:
    """The program's order, which holds `peak`, with each stretch as proposed where that is better.

    A stretch ends wherever both orders have run the same ops. The nodes have last run as proposed.
    """
    mixed = nodes.copy()
    start = latest = 0
    for at, node in enumerate(proposed):
        latest = max(latest, node.number)
        if latest > at:
            continue
        if at > start:  # One op is a stretch with no other order.
            costs = _Costs(proposed, start, at + 1)
            saves_a_copy = costs.copied < costs.old_copied and costs.peak <= peak
            if saves_a_copy or costs.is_better(accepts_ties=accepts_ties):
                mixed[start : at + 1] = proposed[start : at + 1]
        start = at + 1
    return mixed
