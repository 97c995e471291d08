"""Ops that stand for several generics. MLIR cannot lower them, so they are expanded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    Access,
    Block,
    Builder,
    DestinationStyleOp,
    FloatAttr,
    FloatType,
    Hazard,
    Machine,
    Operation,
    Region,
    Shape,
    Steps,
    TensorType,
    Value,
    memory,
    shapes_agree,
)
from tenbuf_linalg import build

OPERANDS_FORMAT = "`ins` `(` $input `:` type($input) `)` `outs` `(` $output `:` type($output) `)`"


def require_shape(op: Operation, what: str, shape: Shape, wanted: Shape) -> None:
    """A dynamic size matches any other."""
    if not shapes_agree(shape, wanted):
        spelled = ("x".join("?" if size is None else str(size) for size in each) for each in (wanted, shape))
        raise op.error("needs shape [{}] for its {what}, not [{}]".format(*spelled, what=what))


def filled(b: Builder, number: float, dest: Value) -> Value:
    return build.fill(b, b.constant(FloatAttr.of(number, dest.type.element)), dest)


class Composite(DestinationStyleOp):
    """Takes an `input` and an `output` of floats. Its decomposition is also its NumPy meaning."""

    destinations = "output"
    hazard = Hazard.NONE

    def decompose(self, op: Operation, b: Builder, source: Value, dest: Value) -> Value:
        raise NotImplementedError

    def _checked_decomposition(self, op: Operation, b: Builder, source: Value, dest: Value) -> Value:
        element = source.type.element
        op.require(
            isinstance(element, FloatType) and dest.type.element is element,
            "has a meaning only if its input and output hold floats of one type",
        )
        return self.decompose(op, b, source, dest)

    def verify(self, op: Operation) -> None:
        output = op.operands[1].type
        op.require(
            [result.type for result in op.results] == [output] * output.is_tensor,
            "needs one result for a tensor output, of the same type",
        )

    def access(self, op: Operation, index: int) -> Access:
        return Access.WRITE if index else Access.READ

    def expand(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        source, dest = op.operands
        if source.type.is_memref and dest.type.is_memref:
            return None
        op.require(source.type.is_tensor and dest.type.is_tensor, "cannot mix tensors and memrefs here")
        return [self._checked_decomposition(op, builder, source, dest)]

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        if op not in machine.notes:
            block = Block(TensorType(value.type.shape, value.type.element) for value in op.operands)
            b = Builder(machine.module.context, block)
            b.location = op.location
            b.create("linalg.yield", self._checked_decomposition(op, b, *block.args))
            machine.notes[op] = Region(block)
        results = yield machine.notes[op], [memory.elements(arg) for arg in args]
        if op.results:
            return results
        args[1].write()[...] = results[0]
        return ()
