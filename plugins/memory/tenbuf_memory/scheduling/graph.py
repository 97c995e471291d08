"""What each op of a block does to tensors, in the terms that the heap simulator needs."""

from __future__ import annotations

from typing import Final, final

from tenbuf.api import (
    Alias,
    Block,
    Bufferizable,
    Operation,
    Origin,
    Relation,
    Run,
    Symbols,
    Value,
    inits,
    is_overwritten,
    is_undefined,
)
from tenbuf.api.analysis import has_body, has_tensors

MAX_FOLLOWED: Final = 16  # values that are searched for a write, in a callee or a branch


@final
class Tensor:
    """A tensor value together with its views. It has a `producer` if an op of the block computes it."""

    def __init__(self, size: int, producer: Node | None, is_read_only: bool = False) -> None:
        self.size = size
        self.producer = producer
        self.is_read_only = is_read_only
        self.needs_contents = False  # of its destination
        self.destination: Use | None = None
        self.reusable: tuple[Use, ...] = ()  # its producer's inputs whose buffer it may take
        self.merged_into: Tensor | None = None
        self.last_use: Use | None = None
        self.user_count = 0
        # The rest changes while an order is simulated.
        self.pending = 0  # the uses that have not run yet
        self.bytes_to_read = 0  # by those
        self.updates = 0  # among those
        self.host: Tensor | None = None  # the tensor whose buffer it has taken
        self.occupants = 0  # the live tensors in its own buffer

    @property
    def buffer(self) -> Tensor:
        """The first tensor in its buffer."""
        return self.host or self

    @property
    def own_size(self) -> int:
        """The bytes that its buffer adds to what the block holds."""
        return 0 if self.producer is None else self.size

    def alias_set(self) -> Tensor:
        """The one tensor that stands for all that may share a buffer with this one."""
        found = self
        while found.merged_into is not None:
            found.merged_into = found.merged_into.merged_into or found.merged_into
            found = found.merged_into
        return found

    def may_alias(self, other: Tensor) -> None:
        if not other.is_read_only and self.alias_set() is not other.alias_set():
            self.alias_set().merged_into = other.alias_set()


@final
class Use:
    """An operand, or a captured value. Each node's first use of a tensor joins a linked list."""

    def __init__(self, node: Node, tensor: Tensor, size: int, is_slice: bool) -> None:
        self.node = node
        self.tensor = tensor
        self.size = size
        self.is_slice = is_slice
        self.is_read = False
        self.is_update = False  # it writes a window, and keeps the rest
        self.is_first = tensor.last_use is None or tensor.last_use.node is not node
        self.previous = tensor.last_use
        if self.is_first:
            tensor.last_use = self
            tensor.user_count += 1

    def set_pending(self) -> None:
        self.tensor.pending += 1
        self.tensor.bytes_to_read += self.size if self.is_read else 0
        self.tensor.updates += self.is_update

    def set_done(self) -> None:
        self.tensor.pending -= 1
        self.tensor.bytes_to_read -= self.size if self.is_read else 0
        self.tensor.updates -= self.is_update


@final
class Node:
    def __init__(self, op: Operation, number: int) -> None:
        self.op = op
        self.number = number
        self.uses: tuple[Use, ...] = ()
        self.results: tuple[Tensor, ...] = ()  # without views, and tensors that have no contents
        self.captured: tuple[Value, ...] = ()  # what its regions use from outside
        self.predecessors: tuple[Node, ...] = ()
        self.scratch = 0  # the bytes that its regions or its callee hold besides
        self.is_marked = False  # by a search, which clears it again
        self.has_run = False
        # Its cost in bytes: where it last ran, and in the program's own order.
        self.held_before = 0
        self.allocated = 0
        self.copied = 0
        self.old_peak = 0
        self.old_copied = 0

    @property
    def peak(self) -> int:
        return self.held_before + self.allocated + self.scratch


def release(nodes: list[Node]) -> None:
    """Cut the cycles between nodes and tensors, which stay while the cycle collector is paused."""
    for node in nodes:
        for use in node.uses:
            use.previous = use.tensor.last_use = use.tensor.merged_into = None
        for result in node.results:
            result.destination = result.host = None
            result.reusable = ()
        node.uses = node.results = node.predecessors = ()


@final
class GraphBuilder:
    """`peaks` has the most bytes that each op with regions holds, and each function."""

    def __init__(self, run: Run, block: Block, symbols: Symbols, peaks: dict[Operation, int]) -> None:
        self.run = run
        self.block = block
        self.symbols = symbols
        self.peaks = peaks
        self._is_loop_body: bool = block.parent.kind.flow.is_loop
        self._tensors: dict[Value, Tensor | None] = {}  # None if it has no contents
        self._slices: set[Value] = set()
        self._uses: list[Use] = []  # of the op at hand
        self._results: list[Tensor] = []

    def nodes(self) -> list[Node]:
        """One for each op, in program order."""
        nodes: list[Node] = []
        for op in self.block.ops():
            node = Node(op, len(nodes))
            nodes.append(node)
            self._describe(node)
            if op.next is None and op.successors:
                self._read_live_out(node)
            if self._uses or self._results:
                node.uses, node.results = tuple(self._uses), tuple(self._results)
                self._uses.clear()
                self._results.clear()
                for use in node.uses:
                    use.set_pending()
        return nodes

    def _read_live_out(self, terminator: Node) -> None:
        for value in list(self._tensors):
            if any(user.ancestor_in(self.block) is None for user in value.users):
                self._read(terminator, value)

    def _describe(self, node: Node) -> None:
        op, kind = node.op, node.op.kind
        if op.regions:
            node.captured = captured_by(op)
        is_on_tensors = has_tensors(op.operands) or has_tensors(op.results)
        interface = self.run.interface(op) if is_on_tensors or node.captured else None
        if interface is None or kind.is_call or kind.is_terminator or (op.regions and kind.flow):
            self._describe_control_flow(node)
            return
        uses = [self._operand(node, interface, slot) for slot in range(len(op.operands))]
        for value in node.captured:
            self._read(node, value)
        sources = _sources(op, interface)
        for value in op.results:
            if not value.is_tensor:
                continue
            source = sources.get(value.index)
            if source is None:
                self._new_value(node, value, interface.origin(op, value.index))
            elif interface.writes(op, source[0]):
                self._write(node, interface, value, source[0], uses)
            else:
                self._view(value, op.operands[source[0]], source[1].relation)

    def _operand(self, node: Node, interface: Bufferizable, slot: int) -> Use | None:
        op = node.op
        use = self._use(node, op.operands[slot])
        if use is not None:
            use.is_update = bool(interface.writes(op, slot)) and interface.window(op, slot) is not None
            use.is_read = not use.is_update and bool(interface.reads(op, slot))
        return use

    def _new_value(self, node: Node, value: Value, origin: Origin) -> None:
        if origin is Origin.FRESH:
            self._result(node, value)
        elif origin is Origin.UNDEFINED:
            self._tensors[value] = None
        else:
            self._tensors[value] = Tensor(value.type.estimated_bytes, None, origin is Origin.READ_ONLY)

    def _view(self, value: Value, viewed: Value, relation: Relation) -> None:
        source = self._tensors[value] = self._tensors[viewed]
        if relation is Relation.SLICE or viewed in self._slices:
            self._slices.add(value)
        if relation is Relation.MAYBE and source is not None:
            for use in self._uses:
                source.may_alias(use.tensor)

    def _write(
        self, node: Node, interface: Bufferizable, value: Value, slot: int, uses: list[Use | None]
    ) -> None:
        op, result, destination = node.op, self._result(node, value), uses[slot]
        self._set_destination(result, value, destination)
        if destination is not None:
            is_kept = destination.is_update or destination.is_read
            result.needs_contents = is_kept or not is_overwritten(self.run, op, slot)
            if result.needs_contents:
                return
        reusable: list[Use] = []
        for other, use in enumerate(uses):
            if use is None or use.is_slice or other == slot or op.operands[other].type is not value.type:
                continue
            if interface.elementwise(op, other, slot):
                reusable.append(use)
        if reusable and (destination is not None or is_overwritten(self.run, op, slot)):
            result.reusable = tuple(reusable)

    def _describe_control_flow(self, node: Node) -> None:
        """A loop, a branch or a call is taken to put a tensor that it writes in a result of the same type."""
        op = node.op
        callee = self.symbols.called_by(op) if op.kind.is_call else None
        if callee is not None or op.regions:
            node.scratch = self.peaks.get(callee or op, 0)
        used = [*op.operands, *node.captured] if node.captured else op.operands
        if not has_tensors(op.results):
            for value in used:
                self._read(node, value)
            return
        uses = {value: self._read(node, value) for value in used if value.is_tensor}
        destinations: dict[object, list[Use | None]] = {}
        for value in reversed(self._written_by(node, callee)):
            destinations.setdefault(value.type, []).append(uses[value])
        first_of_type: dict[object, Tensor] = {}
        for value in op.results:
            if not value.is_tensor:
                continue
            result = self._result(node, value)
            if offered := destinations.get(value.type):
                self._set_destination(result, value, offered.pop())
                result.needs_contents = result.destination is not None
            else:
                node.scratch = max(0, node.scratch - result.size)
                result.may_alias(first_of_type.setdefault(value.type, result))
        if first_of_type:  # Any other result may be an operand that was passed on.
            for value, use in uses.items():
                if use is not None and value.type in first_of_type:
                    first_of_type[value.type].may_alias(use.tensor)

    def _written_by(self, node: Node, callee: Operation | None) -> list[Value]:
        """The tensors that a loop, a branch or a call seems to update."""
        op = node.op
        if op.kind.flow.is_branch:
            return [value for value in node.captured if self._is_written(value, op)]
        if op.kind.flow:
            return [value for value in op.operands[inits(op).start :] if value.is_tensor]
        if callee is None or not has_body(callee):
            return []
        passed = zip(op.operands, callee.body.args, strict=False)
        return [value for value, argument in passed if value.is_tensor and self._is_written(argument, callee)]

    def _is_written(self, tensor: Value, within: Operation) -> bool:
        """Whether an op in `within` seems to update the tensor, or a view of it."""
        values = [tensor] if tensor.is_tensor else []
        for value in values:
            for op, slot in value.uses() if len(value.users) <= MAX_FOLLOWED else []:
                interface = self.run.interface(op) if op.is_within(within) else None
                if interface is None:
                    continue
                if op.kind.flow:
                    return True
                if interface.writes(op, slot):
                    if not is_overwritten(self.run, op, slot):
                        return True
                elif (alias := interface.aliasing(op, slot)) is not None and len(values) < MAX_FOLLOWED:
                    values.append(op.results[alias.result])
        return False

    def _set_destination(self, result: Tensor, value: Value, use: Use | None) -> None:
        result.destination = use
        if use is not None and not use.tensor.is_read_only:
            result.may_alias(use.tensor)
            if use.is_slice:
                self._slices.add(value)

    def _result(self, node: Node, value: Value) -> Tensor:
        tensor = self._tensors[value] = Tensor(value.type.estimated_bytes, node)
        self._results.append(tensor)
        return tensor

    def _read(self, node: Node, value: Value) -> Use | None:
        use = self._use(node, value)
        if use is not None:
            use.is_read = True
        return use

    def _use(self, node: Node, value: Value) -> Use | None:
        """None if the value is no tensor, or has no contents."""
        if not value.is_tensor:
            return None
        tensor = self._tensors.get(value)
        if tensor is None and value not in self._tensors:
            tensor = self._tensors[value] = self._from_outside(value)
        if tensor is None:
            return None
        use = Use(node, tensor, value.type.estimated_bytes, bool(self._slices) and value in self._slices)
        self._uses.append(use)
        return use

    def _from_outside(self, value: Value) -> Tensor | None:
        """A block argument, or a value of another block. A loop's body writes only what it carries."""
        if is_undefined(self.run, value):
            return None
        is_invariant = self._is_loop_body and value.block is not self.block
        return Tensor(value.type.estimated_bytes, None, is_invariant or self.run.is_read_only(value))


def _sources(op: Operation, interface: Bufferizable) -> dict[int, tuple[int, Alias]]:
    """For each result that lives in an operand's buffer: the last such operand, and their relation."""
    found: dict[int, tuple[int, Alias]] = {}
    wanted = 0
    for value in op.results:
        wanted += value.is_tensor
    for slot in range(len(op.operands) - 1, -1, -1):
        if len(found) == wanted:
            break
        alias = interface.aliasing(op, slot) if op.operands[slot].is_tensor else None
        if alias is not None and alias.result not in found:
            found[alias.result] = slot, alias
    return found


def captured_by(op: Operation) -> tuple[Value, ...]:
    """The values from outside the op that its regions use."""
    ops = op.walk()[1:]
    distant = [value for inner in ops for value in inner.operands if value.block is not inner.block]
    if not distant:
        return ()
    inside = {inner.block for inner in ops}
    return tuple({value: None for value in distant if value.block not in inside})
