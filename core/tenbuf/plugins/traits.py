"""Bases for ops that several dialects have in the same form."""

from collections.abc import Sequence
from typing import Any

from tenbuf.bufferization.rewriter import Rewriter
from tenbuf.interpreter.machine import Machine
from tenbuf.ir.effects import Effect, Hazard
from tenbuf.ir.nodes import Operation
from tenbuf.plugins.definition import OpDef


class PureOp(OpDef):
    """An op that has no effect and cannot trap, so that it may be moved, repeated or removed."""

    effect = Effect.NONE
    hazard: Hazard | None = Hazard.NONE


class MarkerOp(OpDef):
    """Gives its tensor back, and only steers the analysis. Its buffer form is no op at all."""

    operands = "source:tensor"
    results = "result:tensor"
    same_type = "source result"
    effect = Effect.NONE

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        rewriter.replace(op, op.operands.copy())

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return args


class ReturnLike(OpDef):
    """A terminator that hands its operands to the enclosing op, as in `yield %a, %b : f32, f32`."""

    operands = "values*"
    format = "attr-dict ($values^ `:` type($values))?"
    effect = Effect.NONE
    is_terminator = True
