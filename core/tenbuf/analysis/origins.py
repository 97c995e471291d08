"""The backward half of the alias analysis: which values a memref or a tensor may point into."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from mypy_extensions import mypyc_attr

from tenbuf.analysis.call_graph import CallGraph
from tenbuf.analysis.control_flow import ValueFlow
from tenbuf.analysis.liveness import BufferUses, is_buffer
from tenbuf.ir.effects import Capture, Effect, Synchronization
from tenbuf.ir.graphs import components, merged
from tenbuf.ir.nodes import Block, Operation, Value
from tenbuf.ir.types import INDEX, IntegerType, OpaqueType, TupleType, VectorType

MAX_CACHED = 64  # origins of a value; else each link of a chain of selects would list all before it


def is_opaque(type: Any) -> bool:
    """Whether the type may be that of a raw pointer or a token."""
    return isinstance(type, TupleType) or (isinstance(type, OpaqueType) and type.storage is None)


def may_be_address(type: Any) -> bool:
    scalar = type.element if isinstance(type, VectorType) else type
    return scalar is INDEX or (isinstance(scalar, IntegerType) and scalar.width >= 32)


def holds_memrefs(value: Value) -> bool:
    return bool(value.is_memref and value.type.element.is_memref)


def may_point(value: Value) -> bool:
    return is_buffer(value) or is_opaque(value.type)


def viewed(buffer: Value) -> Value:
    """The buffer that a chain of views starts from."""
    while buffer.op is not None and buffer.op.kind.is_view:
        buffer = buffer.op.operands[0]
    return buffer


def starts_task(op: Operation, *, on_memrefs: bool = False) -> bool:
    """Whether the op may still be using its operands and what its regions use after control has left it.

    An unknown op that gives a token may. So may one that has regions but no results, or that takes memrefs.
    """
    synchronization = op.kind.synchronization(op)
    if synchronization is not Synchronization.UNKNOWN:
        return synchronization is Synchronization.START
    if op.kind.is_terminator or op.successors:
        return False
    return on_memrefs or bool(op.regions and not op.results) or any(is_opaque(r.type) for r in op.results)


@mypyc_attr(allow_interpreted_subclasses=True)
class Origins:
    """`shares(op, slot, result)` tells if a tensor op's result may get an operand's buffer; else any may."""

    def __init__(self, calls: CallGraph, shares: Callable[[Operation, int, Value], bool] | None) -> None:
        self.calls = calls
        self.uses = BufferUses()
        self._shares = shares
        self._flow = ValueFlow()
        self._origins: dict[Value, tuple[Value, ...] | None] = {}  # None if there are many

    def returned_in(self, call: Operation, result: Value) -> list[Value]:
        """The operands that a call's result may point into."""
        return [each for each in call.operands if is_buffer(each)]

    def sources(self, value: Value) -> Sequence[Value]:
        """The values that a memref or a tensor may be, or be a view of."""
        incoming = self._flow.incoming(value)
        if incoming is not None:
            return incoming
        op = value.op or value.block.parent
        if value.op is None:
            return () if op.kind.is_isolated or value.block is not _entry(value) else self.uses.of(op)
        if op.kind.is_view and value.index == 0:
            return [op.operands[0]]
        if self.calls.callees(op):
            return self.returned_in(op, value)
        direct = [
            each for at, each in enumerate(op.operands) if is_buffer(each) and self._gives(op, at, value)
        ]
        return direct + self.uses.captured(op) if op.regions and self._shares_any(op, value) else direct

    def trace(self, values: Iterable[Value], goes_on: Callable[[Value], bool]) -> list[Value]:
        """The values and all their sources, looking no further behind one for which `goes_on` is false."""
        found = list(dict.fromkeys(values))
        seen = set(found)
        for value in found:
            if goes_on(value):
                new = {source: None for source in self.sources(value) if source not in seen}
                seen.update(new)
                found += new
        return found

    def origins(self, value: Value) -> tuple[Value, ...]:
        """The values at which the memory of this one may first appear: allocations, arguments and so on."""
        few = self.few_origins(value)
        if few is not None:
            return few
        reached = [each for group in components([value], self._earlier) for each in group]
        return tuple([each for each in reached if not self._is_passed_on(each)])

    def few_origins(self, value: Value) -> tuple[Value, ...] | None:
        """The origins, or None if there are too many to list for each value."""
        known = self._origins
        for group in components([value], lambda each: () if each in known else self._earlier(each)):
            if group[0] not in known:
                parts = [known[old] for each in group for old in self._earlier(each) if old in known]
                parts += [(each,) for each in group if not self._is_passed_on(each)]
                listed = [part for part in parts if part is not None]
                found = merged(listed)
                is_few = len(listed) == len(parts) and len(found) <= MAX_CACHED
                known.update(dict.fromkeys(group, found if is_few else None))
        return known[value]

    def is_local(self, origin: Value) -> bool:
        """Whether an origin is new memory: an allocation, or the buffer of a tensor."""
        op = origin.op
        if op is None:
            return False
        is_new = op.kind.effect_of(op) in (Effect.ALLOCATE, Effect.STACK)
        return is_new or (op.kind.has_fresh_results and origin.is_memref) or self._is_of_tensor(origin)

    def _gives(self, op: Operation, slot: int, result: Value) -> bool:
        """Whether a result may point to where the operand does."""
        kind, operand = op.kind, op.operands[slot]
        if kind.is_view:
            return slot == result.index == 0
        effect = kind.effect_of(op)
        if effect is Effect.ALLOCATE or effect is Effect.STACK or kind.flow:
            return False
        if not is_buffer(operand):
            if is_opaque(operand.type) and kind.synchronization(op) is not Synchronization.NONE:
                return is_buffer(result) or (may_point(result) and not starts_task(op))
            is_scalar = is_opaque(result.type) or may_be_address(result.type)
            return effect is Effect.NONE and (is_scalar or (is_buffer(result) and is_opaque(operand.type)))
        if result.type is operand.type.element or (kind.has_fresh_results and not result.is_tensor):
            return False
        if is_buffer(result):
            is_tensor_op = operand.is_tensor or result.is_tensor
            return self._shares is None or not is_tensor_op or self._shares(op, slot, result)
        if kind.capture(op, slot) is Capture.ADDRESS:
            return True
        return is_opaque(result.type) and not starts_task(op)

    def _shares_any(self, op: Operation, result: Value) -> bool:
        """Whether a result may be a buffer that the op's regions use; a known tensor op's is not."""
        return self._shares is None or not op.kind.is_registered or not result.is_tensor

    def _is_of_tensor(self, value: Value) -> bool:
        op = value.op
        is_bridge = op is not None and op.kind.is_registered and op.kind.effect_of(op) is Effect.READ
        return bool(op and is_bridge and value.is_memref and op.operands[0].is_tensor)

    def _earlier(self, value: Value) -> Sequence[Value]:
        if is_buffer(value):
            return () if self._is_of_tensor(value) else self.sources(value)
        op = value.op
        if op is not None and not op.kind.flow:
            return [
                each for at, each in enumerate(op.operands) if may_point(each) and self._gives(op, at, value)
            ]
        return self._flow.incoming(value) or ()

    def _is_passed_on(self, value: Value) -> bool:
        """Whether the value is always one of its sources, or a view of one."""
        op = value.op
        if op is None or op.kind.flow:
            return self._flow.incoming(value) is not None
        return op.kind.is_view or (op.kind.effect_of(op) is Effect.NONE and bool(self._earlier(value)))


def _entry(value: Value) -> Block:
    region = value.block.region
    assert region is not None
    return region.blocks[0]
