"""Which values are live between the blocks of a region."""

from collections.abc import Callable, Iterator

from mypy_extensions import mypyc_attr

from tenbuf.ir.graphs import predecessors
from tenbuf.ir.nodes import Block, Value

Live = frozenset[Value]
NOTHING: Live = frozenset()


def _union(first: Live, second: Live) -> Live:
    """One of the two itself where that will do, so that a run of blocks shares one set."""
    if first is second or second <= first:
        return first
    return second if first <= second else first | second


@mypyc_attr(allow_interpreted_subclasses=True)
class BlockLiveness:
    """`order` is a reverse postorder."""

    def __init__(self, order: list[Block], tracked: Callable[[Value], object]) -> None:
        live_in: dict[Block, Live] = {}
        self._live_out = dict.fromkeys(order, NOTHING)
        defined: dict[Block, set[Value]] = {}
        for block in order:
            ops = [inner for op in block for inner in op.walk()]
            own = {inner for op in ops for region in op.regions for inner in region.blocks} | {block}
            used = [value for op in ops for value in op.operands if tracked(value) and value.block not in own]
            for value in used:
                defined.setdefault(value.block, set()).add(value)
            live_in[block] = frozenset(used)
        incoming, pending = predecessors(order), dict.fromkeys(order)
        while pending:
            block, _ = pending.popitem()
            live = self._live_out[block]
            for successor in block.successors:
                live = _union(live_in[successor], live)
            self._live_out[block] = live
            live = _union(live - defined[block] if block in defined else live, live_in[block])
            if len(live) > len(live_in[block]):
                live_in[block] = live
                pending.update(dict.fromkeys(incoming[block]))

    def is_live_out(self, value: Value, block: Block) -> bool:
        return value in self._live_out[block]

    def live_out(self, block: Block) -> Live:
        return self._live_out[block]

    def last_blocks(self) -> Iterator[tuple[Value, Block]]:
        """Each value that crosses an edge, with the last block that it is live out of."""
        seen: set[Value] = set()
        for block, live in reversed(self._live_out.items()):
            yield from [(value, block) for value in live - seen]
            seen |= live
