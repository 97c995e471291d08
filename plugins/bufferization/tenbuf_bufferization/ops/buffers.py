"""The bufferization dialect's ops on buffers: a copy in new memory, and a conditional free."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import I1, Access, Draft, Effect, Hazard, Machine, OpDef, Operation, Parser, np
from tenbuf_memref.ops.common import CONVERSION_FORMAT, check_same_contents, new_memory
from tenbuf_memref.traits import SameShape


class Clone(SameShape):
    name = "bufferization.clone"
    operands = "source:memref"
    results = "result:memref"
    format = CONVERSION_FORMAT
    effect = Effect.ALLOCATE

    def verify(self, op: Operation) -> None:
        check_same_contents(op, op.operands[0].type, op.result.type)

    def access(self, op: Operation, index: int) -> Access:
        return Access.READ

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        clone = new_memory(op, args[0].shape, machine)
        machine.heap.copy(args[0], clone)
        return [clone]


class ConditionalDealloc(OpDef):
    """Frees each owned allocation once, unless it is retained; tells which retained ones are now owned."""

    name = "bufferization.dealloc"
    operands = "memrefs:memref* conditions:i1* retained:memref*"
    results = "updatedConditions:i1*"
    format = (
        "(` ` `(` $memrefs^ `:` type($memrefs) `)` `if` ` ` `(` $conditions `)`)? "
        "(`retain` ` ` `(` $retained^ `:` type($retained) `)`)? attr-dict"
    )
    hazard = Hazard.TRAP

    def complete(self, parser: Parser, draft: Draft) -> None:
        draft.types["updatedConditions"] = [I1] * len(draft.operands.get("retained", ()))

    def verify(self, op: Operation) -> None:
        op.require(len(op.span("memrefs")) == len(op.span("conditions")), "needs one condition per memref")
        op.require(len(op.span("retained")) == len(op.results), "needs one result per retained memref")

    def access(self, op: Operation, index: int) -> Access:
        return Access.FREE if index in op.span("memrefs") else Access.NONE

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        count = len(op.span("memrefs"))
        buffers, conditions, retained = args[:count], args[count : 2 * count], args[2 * count :]
        owned = {
            buffer.allocation: buffer
            for buffer, is_owned in zip(buffers, conditions, strict=True)
            if is_owned
        }
        for allocation in owned.keys() - {buffer.allocation for buffer in retained}:
            machine.heap.free(owned[allocation])
        return [np.bool_(buffer.allocation in owned) for buffer in retained]


OPS = (Clone, ConditionalDealloc)
