"""An op that exists only while `one-shot-bufferize` runs."""

from tenbuf.api import Bufferizable, OpDef, Operation, Rewriter


class Keep(OpDef, Bufferizable):
    """Uses values without reading them, so that the ops that give them are not removed as dead."""

    name = "tenbuf.keep"
    operands = "values*"

    def reads(self, op: Operation, index: int) -> bool:
        return False

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        """It keeps the buffers instead."""


OPS = (Keep,)
