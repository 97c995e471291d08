"""Which values are live between the blocks of a region."""

from collections.abc import Callable, Iterator

from tenbuf.ir.graphs import predecessors
from tenbuf.ir.nodes import Block, Value


class BlockLiveness:
    """Sets of values are the bits of an integer. `order` is a reverse postorder."""

    def __init__(self, order: list[Block], tracked: Callable[[Value], bool]) -> None:
        self._numbers: dict[Value, int] = {}
        self._live_in: dict[Block, int] = {}
        self._live_out = dict.fromkeys(order, 0)
        defined: dict[Block, list[Value]] = {}
        for block in order:
            ops = [inner for op in block for inner in op.walk()]
            own = {inner for op in ops for region in op.regions for inner in region.blocks} | {block}
            used = [value for op in ops for value in op.operands if tracked(value) and value.block not in own]
            for value in used:
                if value not in self._numbers:
                    self._numbers[value] = len(self._numbers)
                    defined.setdefault(value.block, []).append(value)
            self._live_in[block] = self._bits(used)
        self._values = list(self._numbers)
        incoming, pending = predecessors(order), dict.fromkeys(order)
        while pending:
            block, _ = pending.popitem()
            for successor in block.successors:
                self._live_out[block] |= self._live_in[successor]
            live = self._live_in[block] | self._live_out[block] & ~self._bits(defined.get(block, []))
            if live != self._live_in[block]:
                self._live_in[block] = live
                pending.update(dict.fromkeys(incoming[block]))

    def _bits(self, values: list[Value]) -> int:
        return sum(1 << self._numbers[value] for value in set(values))

    def _members(self, bits: int) -> Iterator[Value]:
        while bits:
            top = bits.bit_length() - 1
            bits ^= 1 << top
            yield self._values[top]

    def is_live_out(self, value: Value, block: Block) -> bool:
        return value in self._numbers and bool(self._live_out[block] >> self._numbers[value] & 1)

    def live_out(self, block: Block) -> Iterator[Value]:
        return self._members(self._live_out[block])

    def last_blocks(self) -> Iterator[tuple[Value, Block]]:
        """Each value that crosses an edge, with the last block that it is live out of."""
        seen = 0
        for block, live in reversed(self._live_out.items()):
            for value in self._members(live & ~seen):
                yield value, block
            seen |= live
