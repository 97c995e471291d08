"""What each op of a block does to tensors, in the terms that the heap simulator needs."""

from __future__ import annotations

import math
from typing import Final

from tenbuf.api import (
    Block,
    Bufferizable,
    Operation,
    Origin,
    Relation,
    Run,
    Symbols,
    Value,
    byte_size,
    inits,
    is_overwritten,
)
from tenbuf.api.analysis import has_body

TYPICAL_SIZE: Final = 64  # stands for a dynamic size
MAX_FOLLOWED: Final = 16  # values that are searched for a write, in a callee or a branch


class Buffer:
    def __init__(self, size: int, is_writable: bool) -> None:
        self.size = size  # 0 if it is not the block's own
        self.is_writable = is_writable
        self.tensors = 0  # how many live in it


class Tensor:
    """A tensor value together with its views. The counts are of the uses that have not run yet."""

    def __init__(self, size: int, producer: Node | None, is_read_only: bool = False) -> None:
        self.size, self.producer, self.is_read_only = size, producer, is_read_only
        self.buffer = Buffer(0, not is_read_only)
        self.users: list[Node] = []
        self.pending = 0
        self.bytes_to_read = 0
        self.updates = 0
        self.merged_into: Tensor | None = None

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


class Use:
    def __init__(self, tensor: Tensor, size: int, is_slice: bool) -> None:
        self.tensor, self.size, self.is_slice = tensor, size, is_slice
        self.bytes_read = 0
        self.is_update = False  # it writes a window, and keeps the rest


class Result:
    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor
        self.destination: Use | None = None
        self.needs_contents = False  # of the destination
        self.reusable: list[Use] = []  # inputs whose buffer it may take


class Node:
    def __init__(self, op: Operation, number: int) -> None:
        self.op, self.number = op, number
        self.uses: list[Use] = []
        self.results: list[Result] = []  # without views, and tensors that have no contents
        self.tensors: list[Tensor] = []  # those of `uses` and `results`, once each
        self.captured: list[Value] = []  # what its regions use from outside
        self.scratch = 0  # the bytes that its regions or its callee hold besides
        self.predecessors: list[Node] = []
        self.has_run = False


class Graph:
    """`peaks` has the most bytes that each op with regions holds, and each function."""

    def __init__(self, run: Run, block: Block, symbols: Symbols, peaks: dict[Operation, int]) -> None:
        self.run, self.block, self.symbols, self.peaks = run, block, symbols, peaks
        self._tensors: dict[Value, Tensor | None] = {}  # None if it has no contents
        self._slices: set[Value] = set()
        self._sizes: dict[object, int] = {}
        self.nodes = [Node(op, number) for number, op in enumerate(block.ops())]
        for node in self.nodes:
            self._describe(node)
        if block.successors:
            for value in list(self._tensors):
                if any(user.ancestor_in(block) is None for user in value.users):
                    self._read(self.nodes[-1], value)
        for node in self.nodes:
            if node.uses or node.results:
                self._count(node)

    def release(self) -> None:
        """Cut the cycles between nodes and tensors, which stay while the cycle collector is paused."""
        for node in self.nodes:
            node.uses.clear()
            node.results.clear()
            node.tensors.clear()
            node.predecessors.clear()

    def _count(self, node: Node) -> None:
        used = list(dict.fromkeys([use.tensor for use in node.uses]))
        node.tensors = used + [result.tensor for result in node.results]
        for tensor in used:
            tensor.users.append(node)
        for use in node.uses:
            use.tensor.pending += 1
            use.tensor.bytes_to_read += use.bytes_read
            use.tensor.updates += use.is_update

    def _describe(self, node: Node) -> None:
        op = node.op
        if op.regions:
            node.captured = captured_by(op)
        if not any(value.type.is_tensor for value in op.operands + op.results + node.captured):
            node.scratch = self.peaks.get(self.symbols.called_by(op) or op, 0)
            return
        interface = self.run.interface(op)
        if interface is None or op.kind.flow or op.kind.is_call or op.kind.is_terminator:
            self._describe_control_flow(node)
            return
        uses = {
            slot: self._operand(node, interface, slot)
            for slot, value in enumerate(op.operands)
            if value.type.is_tensor
        }
        for value in node.captured:
            self._read(node, value)
        sources = {alias.result: (slot, alias) for slot in uses if (alias := interface.aliasing(op, slot))}
        for value in op.results:
            if not value.type.is_tensor:
                continue
            if value.index not in sources:
                self._new_value(node, value, interface.origin(op, value.index))
                continue
            slot, alias = sources[value.index]
            if interface.writes(op, slot):
                self._write(node, interface, value, slot, uses)
                continue
            source = self._tensors[value] = self._tensors[op.operands[slot]]
            if alias.relation is Relation.SLICE or op.operands[slot] in self._slices:
                self._slices.add(value)
            if alias.relation is Relation.MAYBE and source is not None:
                for use in node.uses:
                    source.may_alias(use.tensor)

    def _operand(self, node: Node, interface: Bufferizable, slot: int) -> Use | None:
        op = node.op
        use = self._use(node, op.operands[slot])
        if use is not None:
            use.is_update = interface.writes(op, slot) and interface.window(op, slot) is not None
            use.bytes_read = use.size if not use.is_update and interface.reads(op, slot) else 0
        return use

    def _new_value(self, node: Node, value: Value, origin: Origin) -> None:
        if origin is Origin.FRESH:
            self._result(node, value)
        elif origin is Origin.UNDEFINED:
            self._tensors[value] = None
        else:
            self._tensors[value] = Tensor(self._size(value), None, origin is Origin.READ_ONLY)

    def _write(
        self, node: Node, interface: Bufferizable, value: Value, slot: int, uses: dict[int, Use | None]
    ) -> None:
        op, result = node.op, self._result(node, value)
        self._set_destination(result, value, uses[slot])
        if not is_overwritten(self.run, op, slot):
            result.needs_contents = result.destination is not None
            return
        for other, use in uses.items():
            if use is None or use.is_slice or other == slot or op.operands[other].type is not value.type:
                continue
            if interface.elementwise(op, other, slot):
                result.reusable.append(use)

    def _describe_control_flow(self, node: Node) -> None:
        """A loop, a branch or a call is taken to put a tensor that it writes in a result of the same type."""
        op, callee = node.op, self.symbols.called_by(node.op)
        written: list[Value] = []
        if op.kind.flow.is_branch:
            written = [value for value in node.captured if self._is_written(value, op)]
        elif op.kind.flow:
            written = [op.operands[slot] for slot in inits(op)]
        elif callee is not None and has_body(callee):
            passed = zip(op.operands, callee.body.args, strict=False)
            written = [value for value, argument in passed if self._is_written(argument, callee)]
        uses = {value: self._read(node, value) for value in op.operands + node.captured}
        destinations: dict[object, list[Use | None]] = {}
        for value in reversed(written):
            destinations.setdefault(value.type, []).append(uses[value])
        results = {value: self._result(node, value) for value in op.results if value.type.is_tensor}
        node.scratch = self.peaks.get(callee or op, 0)
        first_of_type: dict[object, Tensor] = {}
        for value, result in results.items():
            if destinations.get(value.type):
                self._set_destination(result, value, destinations[value.type].pop())
                result.needs_contents = result.destination is not None
            else:
                node.scratch = max(0, node.scratch - result.tensor.size)
                result.tensor.may_alias(first_of_type.setdefault(value.type, result.tensor))
        for value, use in uses.items():  # Any other result may be an operand that was passed on.
            if use is not None and value.type in first_of_type:
                first_of_type[value.type].may_alias(use.tensor)

    def _is_written(self, tensor: Value, within: Operation) -> bool:
        """Whether an op in `within` seems to update the tensor, or a view of it."""
        values = [tensor] if tensor.type.is_tensor else []
        for value in values:
            for op, slot in value.uses() if len(value.users) <= MAX_FOLLOWED else []:
                interface = self.run.interface(op)
                if interface is None or not op.is_within(within):
                    continue
                if op.kind.flow or (interface.writes(op, slot) and not is_overwritten(self.run, op, slot)):
                    return True
                alias = None if interface.writes(op, slot) else interface.aliasing(op, slot)
                if alias is not None and len(values) < MAX_FOLLOWED:
                    values.append(op.results[alias.result])
        return False

    def _set_destination(self, result: Result, value: Value, use: Use | None) -> None:
        result.destination = use
        if use is not None and not use.tensor.is_read_only:
            result.tensor.may_alias(use.tensor)
            if use.is_slice:
                self._slices.add(value)

    def _result(self, node: Node, value: Value) -> Result:
        tensor = self._tensors[value] = Tensor(self._size(value), node)
        node.results.append(Result(tensor))
        return node.results[-1]

    def _read(self, node: Node, value: Value) -> Use | None:
        use = self._use(node, value) if value.type.is_tensor else None
        if use is not None:
            use.bytes_read = use.size
        return use

    def _use(self, node: Node, value: Value) -> Use | None:
        if value not in self._tensors:
            self._tensors[value] = self._from_outside(value)
        tensor = self._tensors[value]
        if tensor is None:
            return None
        node.uses.append(Use(tensor, self._size(value), value in self._slices))
        return node.uses[-1]

    def _from_outside(self, value: Value) -> Tensor | None:
        """A block argument, or a value of another block. A loop's body writes only what it carries."""
        interface = self.run.interface(value.op) if value.op else None
        if value.op and interface and interface.origin(value.op, value.index) is Origin.UNDEFINED:
            return None
        is_invariant = value.block is not self.block and self.block.parent.kind.flow.is_loop
        return Tensor(self._size(value), None, is_invariant or self.run.is_read_only(value))

    def _size(self, value: Value) -> int:
        type_ = value.type
        if type_ not in self._sizes:
            shape = type_.shape if type_.ranked else [None]
            count = math.prod([TYPICAL_SIZE if size is None else size for size in shape])
            self._sizes[type_] = count * (byte_size(type_.element) or 1)
        return self._sizes[type_]


def captured_by(op: Operation) -> list[Value]:
    """The values from outside the op that its regions use."""
    ops = op.walk()[1:]
    inside = {inner.block for inner in ops}
    return list({value: None for inner in ops for value in inner.operands if value.block not in inside})
