"""A whole destination-style op, for a plugin to name and give a meaning."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.bufferization.interface import DestinationStyle
from tenbuf.errors import RunError
from tenbuf.interpreter.lazy import memory
from tenbuf.interpreter.machine import Machine, Steps
from tenbuf.ir.effects import Access, Effect, Hazard
from tenbuf.ir.nodes import Operation, Value
from tenbuf.plugins.definition import OpDef


class DestinationStyleOp(OpDef, DestinationStyle):
    """`name ins(...) outs(...) -> types`: pure on tensors, and an update of its outputs on memrefs.

    Its effects on memrefs follow from `reads` and `writes`, so here those are asked about memrefs too.
    """

    operands = "inputs* outputs:ranked-tensor|ranked-memref*"
    results = "results:ranked-tensor*"
    hazard: Hazard | None = Hazard.TRAP
    format: str | None = (
        "attr-dict (`ins` `(` $inputs^ `:` type($inputs) `)`)? "
        "`outs` `(` $outputs `:` type($outputs) `)` (`->` type($results)^)?"
    )

    def update(self, op: Operation, *operands: Any) -> None:
        """The NumPy meaning: change the outputs among `operands` in place."""
        raise RunError(f"'{self.name}' has no NumPy meaning: its plugin defines no `update`", op.location)

    def verify(self, op: Operation) -> None:
        outputs = [value.type for value in op.group(self.destinations)]
        op.require(len({each.is_tensor for each in outputs}) == 1, "needs either tensor or memref outputs")
        op.require(
            [result.type for result in op.results] == [each for each in outputs if each.is_tensor],
            "needs one result for each tensor output, of the same type",
        )

    def effect_of(self, op: Operation) -> Effect:
        if not op.results:
            return Effect.ANY
        return Effect.READ if any(value.type.is_memref for value in op.operands) else Effect.NONE

    def access(self, op: Operation, index: int) -> Access:
        writes = self.writes(op, index)
        keeps = writes and self.window(op, index) is not None
        read = Access.READ if keeps or self.reads(op, index) else Access.NONE
        return read | Access.WRITE if writes else read

    def dimension(self, op: Operation, result: int, axis: int) -> tuple[Value, int]:
        return op.group(self.destinations)[result], axis

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any] | Steps:
        outputs = op.span(self.destinations)
        arrays = [
            (memory.updatable if at in outputs else memory.elements)(arg) for at, arg in enumerate(args)
        ]
        self.update(op, *arrays)
        return [arrays[at] for at in outputs] if op.results else []
