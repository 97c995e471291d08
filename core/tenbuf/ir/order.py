"""Tells which of two ops comes first while ops are being added and moved."""

from __future__ import annotations

from mypy_extensions import mypyc_attr

from tenbuf.ir.nodes import Block, Operation, Value

SPACING = 2**60


@mypyc_attr(allow_interpreted_subclasses=True)
class Order:
    """Move ops only through this object while it is in use; new ops may be inserted freely."""

    def __init__(self) -> None:
        self._numbers: dict[Operation, int] = {}

    def number(self, op: Operation) -> int:
        """Rises along a block. Compare two only if no op was added or moved between asking for them."""
        if op not in self._numbers:
            self._fill_gap(op)
        return self._numbers[op]

    def _fill_gap(self, op: Operation) -> None:
        numbers, first = self._numbers, op
        while first.prev is not None and first.prev not in numbers:
            first = first.prev
        run: list[Operation] = []
        after: Operation | None = first
        while after is not None and after not in numbers:
            run.append(after)
            after = after.next
        low = numbers[first.prev] if first.prev else 0
        step = SPACING if after is None else (numbers[after] - low) // (len(run) + 1)
        if not step:
            assert op.block is not None
            run, low, step = op.block.ops(), 0, SPACING
            self._renumbered(op.block)
        numbers.update(zip(run, range(low + step, low + step * (len(run) + 1), step), strict=True))

    def _renumbered(self, block: Block) -> None:
        """For a subclass that keeps numbers: those of this block no longer hold."""

    def precedes(self, first: Operation, second: Operation) -> bool:
        """For two ops of one block."""
        self.number(first)
        return self.number(second) > self._numbers[first]

    def is_visible(self, value: Value, op: Operation) -> bool:
        """For a value that some later op of the same block or of one around it may use."""
        if value.op is None:
            return True
        sibling = op.ancestor_in(value.block)
        return sibling is None or self.precedes(value.op, sibling)

    def move_before(self, op: Operation, anchor: Operation) -> None:
        self._numbers.pop(op, None)
        op.move_before(anchor)
