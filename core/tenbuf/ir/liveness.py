"""Which values are live between the blocks of a region."""

from collections.abc import Callable, Iterator
from heapq import heappop, heappush

from mypy_extensions import mypyc_attr

from tenbuf.ir.graphs import predecessors
from tenbuf.ir.nodes import Block, Value
from tenbuf.ir.sets import ValueSet


@mypyc_attr(allow_interpreted_subclasses=True)
class BlockLiveness:
    """`order` is a reverse postorder."""

    def __init__(self, order: list[Block], tracked: Callable[[Value], object]) -> None:
        self._nothing = nothing = ValueSet.empty()
        self.live_in, self.live_out = dict.fromkeys(order, nothing), dict.fromkeys(order, nothing)
        self.imports: dict[Block, list[Value]] = {}  # what each block uses of other blocks' values
        self.exports: dict[Block, dict[Value, None]] = {block: {} for block in order}  # the reverse
        for block in order:
            ops = [inner for op in block for inner in op.walk()]
            own = {inner for op in ops for region in op.regions for inner in region.blocks} | {block}
            used = [value for op in ops for value in op.operands if tracked(value) and value.block not in own]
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
