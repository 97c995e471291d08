"""An op that exists only while a pass runs."""

from collections.abc import Sequence
from typing import Any

from tenbuf.api import Bufferizable, Hazard, Machine, OpDef, Operation, Rewriter


class Keep(OpDef, Bufferizable):
    """Uses values without reading them, so that they are neither removed as dead nor freed early."""

    name = "tenbuf.keep"
    operands = "values*"
    hazard = Hazard.NONE

    def reads(self, op: Operation, index: int) -> bool:
        return False

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        """It keeps the buffers instead."""

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return ()


OPS = (Keep,)
