"""Ops that only steer the analysis. They exist from the placement step until the rewrite."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import DestinationStyle, Hazard, Machine, MarkerOp, Operation, Relation, View


class Scratch(MarkerOp, View):
    """A tensor with no defined contents, which would like to have its operand's memory."""

    name = "tenbuf.scratch"
    hazard = Hazard.NONE
    relation = Relation.SAME

    def discards(self, op: Operation) -> bool:
        return True

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [machine.heap.undefined(args[0].shape, op.result.type.element, op.location)]


class Claim(MarkerOp, DestinationStyle):
    """Its operand, in a buffer that may be written: a copy that is due anyway can so be made earlier."""

    name = "tenbuf.claim"
    hazard = Hazard.NONE
    destinations = "source"


OPS = (Scratch, Claim)
