"""Ops that show a vector under another shape or type, count its lanes, or print it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    INDEX,
    Builder,
    DialectProperty,
    Hazard,
    IntegersProperty,
    IntegerType,
    Machine,
    OpDef,
    Operation,
    Property,
    PureOp,
    StringAttr,
    Value,
    VectorType,
    dense,
    np,
    wrap_integer,
)
from tenbuf_vector.ops.common import CONVERSION_FORMAT, axes_of, require_same_element, require_type, vector_of


class Conversion(PureOp):
    operands = "source:vector"
    results = "result:vector"
    format = CONVERSION_FORMAT

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        return op.operands.copy() if op.operands[0].type is op.result.type else None


class Broadcast(Conversion):
    name = "vector.broadcast"
    operands = "source"

    def verify(self, op: Operation) -> None:
        source, result = op.operands[0].type, op.result.type
        op.require(source is result.element or isinstance(source, VectorType), "needs a vector or an element")
        require_same_element(op, source, result)
        old, new = axes_of(source), axes_of(result)
        if len(old) > len(new) or any(
            a not in (b, (1, False)) for a, b in zip(old[::-1], new[::-1], strict=False)
        ):
            raise op.error(f"cannot broadcast '{source}' to '{result}'")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [np.broadcast_to(args[0], op.result.type.shape)]


class ShapeCast(Conversion):
    name = "vector.shape_cast"

    def verify(self, op: Operation) -> None:
        old, new = (
            (t.element, t.element_count, sum(t.scalable)) for t in (op.operands[0].type, op.result.type)
        )
        op.require(old == new, "must keep the type and the number of its elements")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [args[0].reshape(op.result.type.shape)]


class BitCast(Conversion):
    name = "vector.bitcast"

    def verify(self, op: Operation) -> None:
        old, new = (
            (t.rank, t.shape[:-1], (t.shape or (1,))[-1] * getattr(t.element, "width", 0))
            for t in (op.operands[0].type, op.result.type)
        )
        op.require(old == new, "must keep the outer axes, and the number of bits along the last")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        source, result = op.operands[0].type.element, op.result.type
        dtype, width = dense.dtype_of(result), result.element.width
        raw = np.ascontiguousarray(args[0]).reshape(-1, 1).view(np.uint8)
        bits = np.unpackbits(raw, axis=1, count=source.width, bitorder="little").reshape(-1, width)
        # A narrow integer is held with its sign extended.
        padding: Any = "edge" if dtype.kind == "i" else "constant"
        bits = np.pad(bits, ((0, 0), (0, 8 * dtype.itemsize - width)), padding)
        return [np.packbits(bits, axis=1, bitorder="little").view(dtype).reshape(result.shape)]


class Transpose(PureOp):
    name = "vector.transpose"
    operands = "vector:vector"
    results = "result:vector"
    properties = {"permutation": IntegersProperty()}
    format = "$vector `,` $permutation attr-dict `:` type($vector) `to` type($result)"

    def verify(self, op: Operation) -> None:
        source, order = op.operands[0].type, op.attrs["permutation"].values
        op.require(sorted(order) == list(range(source.rank)), "needs a permutation of its vector's axes")
        axes = axes_of(source)
        require_type(op, "a result", op.result.type, vector_of([axes[at] for at in order], source.element))

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [args[0].transpose(op.attrs["permutation"].values)]


class Step(PureOp):
    name = "vector.step"
    results = "result:vector"
    format = "attr-dict `:` type($result)"

    def verify(self, op: Operation) -> None:
        vector = op.result.type
        is_integer = vector.element is INDEX or isinstance(vector.element, IntegerType)  # as LLVM 24 allows
        op.require(vector.rank == 1 and is_integer, "must give one axis of index or of integers")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        vector = op.result.type
        numbers = [wrap_integer(lane, vector.element) for lane in range(vector.shape[0])]
        return [np.array(numbers, dense.dtype_of(vector))]


class VScale(PureOp):
    name = "vector.vscale"
    results = "res:index"
    format = "attr-dict"
    result_hint = "vscale"

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [np.int64(1)]


MARKS = {"no_punctuation": "", "newline": "\n", "comma": ", ", "open": "( ", "close": " )"}
PUNCTUATION = DialectProperty("vector.punctuation", *MARKS, default="newline")


class Print(OpDef):
    name = "vector.print"
    operands = "source?"
    properties = {"punctuation": PUNCTUATION, "stringLiteral": Property(StringAttr, optional=True)}
    format = (
        "($source^ `:` type($source))? (`str` $stringLiteral^)? (`punctuation` ` ` $punctuation^)? attr-dict"
    )
    hazard = Hazard.EXIT

    def verify(self, op: Operation) -> None:
        op.require(not (op.operands and "stringLiteral" in op.attrs), "prints a value or a string, not both")
        for value in op.operands:
            op.require(
                isinstance(value.type, VectorType) or hasattr(value.type, "width"), "prints only numbers"
            )

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        if "stringLiteral" in op.attrs:
            sys.stdout.write(op.attrs["stringLiteral"].value)
        else:
            mark = MARKS[PUNCTUATION.body(op.attrs["punctuation"])] if "punctuation" in op.attrs else "\n"
            sys.stdout.write("".join(_spell(np.asarray(value).tolist()) for value in args) + mark)
        return ()


def _spell(item: Any) -> str:
    if isinstance(item, list):
        return f"( {', '.join(map(_spell, item))} )"
    return f"{item:g}" if isinstance(item, float) else str(int(item))


OPS = (Broadcast, ShapeCast, BitCast, Transpose, Step, VScale, Print)
