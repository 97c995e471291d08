"""Questions about ops and values, answered from their definitions."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from tenbuf.ir.effects import Access, Effect, Hazard
from tenbuf.ir.graphs import blocks_in_cycles
from tenbuf.ir.nodes import Operation, Value


def inits(op: Operation) -> range:
    """The positions of the operands that an op passes into its regions, such as those that a loop carries."""
    group = op.kind.flow.inits
    return op.span(group) if group else range(len(op.operands), len(op.operands))


def is_allocation(op: Operation) -> bool:
    """Whether the op's first result is new heap memory."""
    return bool(op.results) and op.result.type.is_memref and op.kind.effect_of(op) is Effect.ALLOCATE


def is_deallocation(op: Operation) -> bool:
    """Whether all that the op does is free its one operand."""
    is_plain = len(op.operands) == 1 and not op.results and op.operands[0].type.is_memref
    return is_plain and op.kind.access(op, 0) is Access.FREE


def is_removable(op: Operation) -> bool:
    """Whether nothing is lost by erasing the op once its results are unused."""
    if op.kind.is_terminator or _has_effects(op):
        return False
    # An op with no result in a terminator publishes a part of a parallel loop's result.
    return bool(op.results) or (parent := op.parent) is None or not parent.kind.is_terminator


def has_own_effects(op: Operation, *, reads_count: bool) -> bool:
    """Apart from the ops in its regions. A loop that may not end counts: later ops may then never run."""
    kind = op.kind
    if not kind.is_always_pure:
        effect = kind.effect_of(op)
        if effect is Effect.ANY or (reads_count and effect is not Effect.NONE):
            return True
        hazard = kind.hazard_of(op) if op.regions else kind.hazard
        if hazard is Hazard.EXIT or hazard is Hazard.BARRIER:
            return True
    return bool(op.regions) and has_cycle(op)


def _has_effects(op: Operation, *, reads_count: bool = False) -> bool:
    if has_own_effects(op, reads_count=reads_count):
        return True
    for region in op.regions:
        for block in region.blocks:
            inner = block.first
            while inner is not None:
                if _has_effects(inner, reads_count=reads_count):
                    return True
                inner = inner.next
    return False


def has_cycle(op: Operation) -> bool:
    """Whether the blocks of one of the op's regions form a loop."""
    return any(blocks_in_cycles(region.blocks) for region in op.regions if len(region.blocks) > 1)


def is_pure(op: Operation) -> bool:
    """Whether the op's results depend on its operands alone, and it does nothing else. It may trap."""
    return not _has_effects(op, reads_count=True)


def constant_of(value: Value) -> Any:
    """The attribute of a constant value, else None."""
    return value.op.kind.constant_value(value.op) if value.op else None


def tag_of(values: Sequence[Value]) -> Hashable:
    """A key that is equal for the same values, and for equal constants."""
    return tuple([constant_of(value) or value for value in values])


def integer_of(value: int | Value) -> int | None:
    """The number that a constant integer or index holds, else None."""
    if isinstance(value, int):
        return value
    number = getattr(constant_of(value), "value", None)
    return number if isinstance(number, int) else None
