"""Ops that only steer the analysis. They exist from the placement step until the rewrite."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import DestinationStyle, Effect, Hazard, Machine, OpDef, Operation, Relation, Rewriter, View


class Scratch(OpDef, View):
    """A tensor with no defined contents, which would like to have its operand's memory."""

    name = "tenbuf.scratch"
    operands = "source:tensor"
    results = "result:tensor"
    same_type = "source result"
    effect = Effect.NONE
    hazard = Hazard.NONE
    relation = Relation.SAME

    def discards(self, op: Operation) -> bool:
        return True

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        rewriter.replace(op, op.operands.copy())

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [machine.heap.undefined(args[0].shape, op.result.type.element, op.location)]


class Claim(OpDef, DestinationStyle):
    """Its operand, in a buffer that may be written: a copy that is due anyway can so be made earlier."""

    name = "tenbuf.claim"
    operands = "source:tensor"
    results = "result:tensor"
    same_type = "source result"
    effect = Effect.NONE
    hazard = Hazard.NONE
    destinations = "source"

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        rewriter.replace(op, op.operands.copy())

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return args


OPS = (Scratch, Claim)
