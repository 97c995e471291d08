"""Ops that hand a buffer from one task to another. They exist only during a bufferization."""

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    Access,
    Bufferizable,
    Capture,
    Cause,
    FlagProperty,
    Hazard,
    Machine,
    NoOp,
    OpDef,
    Operation,
    Reason,
    Rewriter,
    np,
)


class HandOver(NoOp):
    """Its operand is no longer this task's to free."""

    name = "tenbuf.hand_over"
    operands = "buffer:memref"
    hazard = Hazard.NONE

    def capture(self, op: Operation, index: int) -> Capture:
        return Capture.KEEP

    def access(self, op: Operation, index: int) -> Access:
        return Access.NONE


class Receive(OpDef, Bufferizable):
    """The tensor in an awaited buffer. It takes the buffer over, or with `copy` leaves it to another."""

    name = "tenbuf.receive"
    operands = "buffer:memref"
    results = "result:tensor"
    properties = {"copy": FlagProperty()}
    hazard = Hazard.NONE

    def access(self, op: Operation, index: int) -> Access:
        return Access.READ

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        buffer = op.operands[0]
        if "copy" in op.attrs:
            buffer = rewriter.duplicate(buffer, buffer.type, Reason(Cause.REQUESTED, op.result, op.location))
        else:
            rewriter.own(buffer)
        rewriter.replace(op, [buffer])

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [np.array(args[0].read())]


OPS = (HandOver(), Receive())
