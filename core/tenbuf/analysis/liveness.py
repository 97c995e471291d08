"""Which buffers each op uses, and which values are live between the blocks of a region."""

from collections.abc import Callable
from heapq import heappop, heappush
from typing import final

from mypy_extensions import mypyc_attr

from tenbuf.ir.graphs import predecessor_numbers
from tenbuf.ir.nodes import Block, Operation, Value
from tenbuf.ir.sets import ValueSet


def is_buffer(value: Value) -> bool:
    """A tensor counts too: it lives in a buffer, even if it is left for an unknown op."""
    return value.is_memref or value.is_tensor


def has_buffers(values: list[Value]) -> bool:
    return any(is_buffer(value) for value in values)


@mypyc_attr(allow_interpreted_subclasses=True)
class BufferUses:
    """The memrefs and tensors that an op uses: as operands, in its regions, or without naming them."""

    def __init__(self) -> None:
        self.implied: dict[Operation, list[Value]] = {}
        self._captured: dict[Operation, list[Value]] = {}
        self._compute_only: set[Operation] = set()

    def of(self, op: Operation) -> list[Value]:
        used = [value for value in op.operands if is_buffer(value)]
        if op.regions:
            used.extend(self.captured(op))
        if op in self.implied:
            used.extend(self.implied[op])
        return used

    def add(self, op: Operation, buffer: Value) -> None:
        """Have a buffer count as used by an op of its own region."""
        self.implied.setdefault(op, []).append(buffer)

    def captured(self, op: Operation) -> list[Value]:
        """Those from outside that the op's regions use."""
        found = self._captured.get(op)
        if found is None:
            used: dict[Value, None] = {}
            computes_only = True
            for region in op.regions:
                for block in region.blocks:
                    inner = block.first
                    while inner is not None:
                        computes_only &= self._note(inner, op, used)
                        inner = inner.next
            if computes_only:
                self._compute_only.add(op)
            found = self._captured[op] = list(used)
        return found

    def _note(self, op: Operation, parent: Operation, used: dict[Value, None]) -> bool:
        """Whether the op only views and computes. `used` gains its buffers from outside `parent`."""
        has_any = has_buffers(op.results)
        for value in op.operands:
            if is_buffer(value):
                has_any = True
                if value.block.parent is not parent:
                    used[value] = None
        if op.regions:
            for value in self.captured(op):
                if value.block.parent is not parent:
                    used[value] = None
            if op not in self._compute_only:
                return False
        return not has_any or bool(op.kind.is_view or op.kind.is_destination_style)

    def only_computes(self, op: Operation) -> bool:
        """Whether its regions only view and compute on memory: they allocate, free and pass on none."""
        self.captured(op)
        return op in self._compute_only


@final
class LiveValues:
    """One block's part in liveness."""

    __slots__ = ("exports", "imports", "live_in", "live_out")

    def __init__(self, imports: list[Value], nothing: ValueSet) -> None:
        self.imports = imports  # what it uses of other blocks' values
        self.exports: list[Value] = []  # the reverse
        self.live_in = self.live_out = nothing


@mypyc_attr(allow_interpreted_subclasses=True)
class BlockLiveness:
    """`order` is a reverse postorder. `uses` may know of uses besides operands."""

    def __init__(
        self, order: list[Block], tracked: Callable[[Value], object], uses: BufferUses | None = None
    ) -> None:
        self._nothing = nothing = ValueSet.empty()
        implied = {} if uses is None else uses.implied
        self.blocks = {block: LiveValues(_imports(block, tracked, implied), nothing) for block in order}
        exported: set[Value] = set()
        for each in self.blocks.values():
            if each.imports:
                each.live_in = nothing.of(each.imports)
            for value in each.imports:
                if value not in exported and value.block in self.blocks:
                    exported.add(value)
                    self.blocks[value.block].exports.append(value)
        self._propagate(order)

    def _propagate(self, order: list[Block]) -> None:
        """Later blocks go first, so that a wide branch waits for all of its successors."""
        nothing, incoming, blocks = self._nothing, predecessor_numbers(order), list(self.blocks.values())
        read = [each.live_in for each in blocks]
        defined = [nothing.of(each.exports) for each in blocks]
        unseen, is_waiting = len(order), [True] * len(order)
        again: list[int] = []  # a heap of the negated positions of blocks that must be seen once more
        while again or unseen:
            at = -heappop(again) if again else (unseen := unseen - 1)
            each, live, is_waiting[at] = blocks[at], nothing, False
            for successor in order[at].successors:
                live = live.union(self.blocks[successor].live_in)
            each.live_out = live
            live = live.minus(defined[at]).union(read[at])
            if not live.equals(each.live_in):
                each.live_in = live
                for source in incoming[at]:
                    if not is_waiting[source]:
                        is_waiting[source] = True
                        heappush(again, -source)

    def is_live_out(self, value: Value, block: Block) -> bool:
        return self.blocks[block].live_out.has(value)

    def last_blocks(self) -> list[tuple[Value, Block]]:
        """Each value that crosses an edge, with the last block that it is live out of."""
        found: list[tuple[Value, Block]] = []
        seen = later = self._nothing
        for block in reversed(list(self.blocks)):
            live = self.blocks[block].live_out
            if live is not later:
                new = live.minus(later).minus(seen)
                for value in new.values():
                    found.append((value, block))
                seen, later = seen.union(new), live
        return found


def _imports(
    block: Block, tracked: Callable[[Value], object], implied: dict[Operation, list[Value]]
) -> list[Value]:
    """The values of other blocks that the block and the regions in it use."""
    ops, nested = block.ops(), set[Block]()
    for op in ops:
        if op.regions:
            ops = [inner for outer in ops for inner in outer.walk()]
            nested = {inner for outer in ops for region in outer.regions for inner in region.blocks}
            break
    used = [value for op in ops for value in op.operands if value.block is not block and tracked(value)]
    if implied:
        used += [value for op in ops for value in implied.get(op, ()) if value.block is not block]
    return [value for value in used if value.block not in nested] if nested else used
