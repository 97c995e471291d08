"""How functions take and give buffers. Signatures, returns and calls all follow one summary per function."""

from __future__ import annotations

from tenbuf.api import (
    I64,
    INDEX,
    Alias,
    Boundary,
    Bufferizable,
    BufferizeError,
    MemRefType,
    Operation,
    Rewriter,
    Run,
    Symbols,
    conforms,
    identity_type,
)
from tenbuf.api.analysis import is_opaque
from tenbuf_func.transforms.conventions import boundary_of, plain_boundary, tensors_among
from tenbuf_func.transforms.destinations import DESTINATIONS, result_in
from tenbuf_func.transforms.signatures import retype_signature


class FuncInterface(Bufferizable):
    def boundary(self, op: Operation, run: Run) -> Boundary:
        return boundary_of(op, run)

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        retype_signature(op, rewriter.run.analysis.summaries[op])


class PlainFuncInterface(FuncInterface):
    """For a kernel or a coroutine: it only reads its tensors, which have the identity layout."""

    def boundary(self, op: Operation, run: Run) -> Boundary:
        return plain_boundary(op, run)


class PlainCallInterface(Bufferizable):
    """For an op that passes tensors to such a function, and gets none back. `callee` is its property."""

    def __init__(self, callee: str) -> None:
        self.callee = callee

    def accepts(self, op: Operation, index: int, buffer: MemRefType) -> bool:
        return conforms(buffer, identity_type(buffer))

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        symbol = op.attrs[self.callee]
        function = rewriter.state(Symbols).resolve(op, symbol)
        if function not in rewriter.run.analysis.summaries:
            raise BufferizeError(f"cannot pass buffers to {symbol}, which stays on tensors", op.location)
        assert function is not None
        first = op.span("arguments").start
        for at, parameter in rewriter.run.analysis.summaries[function].boundary.parameters.items():
            op.set_operand(first + at, rewriter.cast(op.operands[first + at], parameter.type))


class ReturnInterface(Bufferizable):
    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        function = op.parent
        assert function is not None
        for at, outcome in rewriter.run.analysis.summaries[function].outcomes.items():
            buffer = function.body.args[outcome.argument or 0] if outcome.is_argument else op.operands[at]
            if (returned := rewriter.cast(buffer, outcome.type)) is not op.operands[at]:
                op.set_operand(at, returned)


class CallInterface(Bufferizable):
    """The analysis takes a call's effects from the callee's summary. The hooks serve the steps before it."""

    def writes(self, op: Operation, index: int) -> bool:
        return result_in(op, index) is not None

    def aliasing(self, op: Operation, index: int) -> Alias | None:
        return None if (result := result_in(op, index)) is None else Alias(result)

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        op.attrs.pop(DESTINATIONS, None)
        analysis, passed = rewriter.run.analysis, op.operands.copy()
        summary = analysis.summaries[analysis.callees[op]]
        for at, parameter in summary.boundary.parameters.items():
            if passed[at].type is not parameter.type:
                op.set_operand(at, rewriter.cast(passed[at], parameter.type))
        for at, outcome in summary.outcomes.items():
            op.results[at].type = outcome.type
            if outcome.is_argument:
                op.results[at].replace_uses(
                    rewriter.cast(passed[outcome.argument or 0], rewriter.buffer_type(op.results[at]))
                )


class IndirectCallInterface(Bufferizable):
    def escapes(self, op: Operation, index: int) -> bool:
        """The callee may return the operand's memory as a memref or a pointer, or a task that reads it."""
        return any(
            each.type.is_memref or each.type in (INDEX, I64) or is_opaque(each.type) for each in op.results
        )

    def accepts(self, op: Operation, index: int, buffer: MemRefType) -> bool:
        return conforms(buffer, identity_type(buffer))

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        for at, type_ in tensors_among(op.operands[0].type.inputs).items():
            op.set_operand(at + 1, rewriter.cast(op.operands[at + 1], rewriter.run.fresh_type(type_)))
        for result in op.results:
            if result.type.is_tensor:
                rewriter.own(result)
        rewriter.become(op)


INTERFACES = {
    "func.func": FuncInterface(),
    "func.return": ReturnInterface(),
    "func.call": CallInterface(),
    "func.call_indirect": IndirectCallInterface(),
}
