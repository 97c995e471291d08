"""Which buffers each op uses, and which values are live between the blocks of a region."""

from collections.abc import Callable, Iterator
from heapq import heappop, heappush

from mypy_extensions import mypyc_attr

from tenbuf.ir.graphs import predecessors
from tenbuf.ir.nodes import Block, Operation, Value
from tenbuf.ir.sets import ValueSet


def is_buffer(value: Value) -> bool:
    """A tensor counts too: it lives in a buffer, even if it is left for an unknown op."""
    return bool(value.type.is_memref or value.type.is_tensor)


@mypyc_attr(allow_interpreted_subclasses=True)
class BufferUses:
    """The memrefs and tensors that an op uses: as operands, in its regions, or without naming them."""

    def __init__(self) -> None:
        self.implied: dict[Operation, list[Value]] = {}
        self._captured: dict[Operation, list[Value]] = {}
        self._compute_only: set[Operation] = set()

    def of(self, op: Operation) -> list[Value]:
        used = [value for value in op.operands if value.type.is_memref or value.type.is_tensor]
        if op.regions:
            used += self.captured(op)
        return used + self.implied[op] if op in self.implied else used

    def add(self, op: Operation, buffer: Value) -> None:
        """Have a buffer count as used by an op of its own region."""
        self.implied.setdefault(op, []).append(buffer)

    def captured(self, op: Operation) -> list[Value]:
        """Those from outside that the op's regions use."""
        if op not in self._captured:
            used: dict[Value, None] = {}
            computes_only = True
            for region in op.regions:
                for block in region.blocks:
                    inner = block.first
                    while inner is not None:
                        has_buffers = False
                        for value in inner.operands + inner.results:
                            if value.type.is_memref or value.type.is_tensor:
                                used[value], has_buffers = None, True
                        if has_buffers and not (inner.kind.is_view or inner.kind.is_destination_style):
                            computes_only = False
                        if inner.regions:
                            used.update(dict.fromkeys(self.captured(inner)))
                            computes_only &= inner in self._compute_only
                        inner = inner.next
            if computes_only:
                self._compute_only.add(op)
            self._captured[op] = [value for value in used if value.block.parent is not op]
        return self._captured[op]

    def only_computes(self, op: Operation) -> bool:
        """Whether its regions only view and compute on memory: they allocate, free and pass on none."""
        self.captured(op)
        return op in self._compute_only


@mypyc_attr(allow_interpreted_subclasses=True)
class BlockLiveness:
    """`order` is a reverse postorder. `uses` may know of uses besides operands."""

    def __init__(
        self, order: list[Block], tracked: Callable[[Value], object], uses: BufferUses | None = None
    ) -> None:
        self._nothing = nothing = ValueSet.empty()
        self.live_in, self.live_out = dict.fromkeys(order, nothing), dict.fromkeys(order, nothing)
        self.imports: dict[Block, list[Value]] = {}  # what each block uses of other blocks' values
        self.exports: dict[Block, dict[Value, None]] = {block: {} for block in order}  # the reverse
        for block in order:
            ops = [inner for op in block for inner in op.walk()]
            own = {inner for op in ops for region in op.regions for inner in region.blocks} | {block}
            used = [value for op in ops for value in op.operands if tracked(value) and value.block not in own]
            if uses is not None and uses.implied:
                used += [value for op in ops for value in uses.implied.get(op, ()) if value.block not in own]
            self.imports[block] = used
            for value in used:
                self.exports.setdefault(value.block, {})[value] = None
        read = {block: nothing.of(self.imports[block]) for block in order}
        defined = {block: nothing.of(self.exports[block]) for block in order}
        incoming, backwards = predecessors(order), order[::-1]
        turn = {block: at for at, block in enumerate(backwards)}
        # Later blocks go first, so that a wide branch waits for all of its successors.
        pending, waiting = list(turn.values()), set(order)
        while pending:
            block = backwards[heappop(pending)]
            waiting.remove(block)
            live = nothing
            for successor in block.successors:
                live = live.union(self.live_in[successor])
            self.live_out[block] = live
            live = live.minus(defined[block]).union(read[block])
            if not live.equals(self.live_in[block]):
                self.live_in[block] = live
                for source in set(incoming[block]) - waiting:
                    waiting.add(source)
                    heappush(pending, turn[source])

    def is_live_out(self, value: Value, block: Block) -> bool:
        return self.live_out[block].has(value)

    def last_blocks(self) -> Iterator[tuple[Value, Block]]:
        """Each value that crosses an edge, with the last block that it is live out of."""
        seen = later = self._nothing
        for block, live in reversed(self.live_out.items()):
            new = live.minus(later).minus(seen)
            yield from [(value, block) for value in new.values()]
            seen, later = seen.union(new), live
