"""Ops that exist only while a pass runs."""

from tenbuf.api import Access, Bufferizable, Hazard, MarkerOp, NoOp, Operation, Relation, Rewriter, View


class Keep(NoOp, Bufferizable):
    """Uses values without reading them, so that they are neither removed as dead nor freed early."""

    name = "tenbuf.keep"
    operands = "values*"
    hazard = Hazard.NONE

    def access(self, op: Operation, index: int) -> Access:
        return Access.NONE

    def reads(self, op: Operation, index: int) -> bool:
        return False

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        """It keeps the buffers instead."""


class Freeze(MarkerOp, View):
    """Its operand, in a buffer that no op writes from now on."""

    name = "tenbuf.freeze"
    relation = Relation.SAME

    def reads(self, op: Operation, index: int) -> bool:
        return True

    def escapes(self, op: Operation, index: int) -> bool:
        return True


OPS = (Keep, Freeze)
