"""Ops that make an empty tensor, touch one element, or ask for a size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    INDEX,
    AffineMap,
    Bufferizable,
    Builder,
    DestinationStyle,
    Draft,
    Effect,
    FreshResult,
    Hazard,
    Machine,
    OpDef,
    Operation,
    Origin,
    Parser,
    Rewriter,
    Value,
    Window,
    element_of,
    integer_of,
    is_signless,
    memory,
    np,
    trace_size,
)
from tenbuf_memref.traits import DimLike
from tenbuf_tensor import build
from tenbuf_tensor.ops.shapes import SizedByOperands, hazard_of_window

MAX_RANK = 16


class Empty(SizedByOperands, FreshResult):
    name = "tensor.empty"
    operands = "sizes:index*"
    format = "`(` $sizes `)` attr-dict `:` type($result)"

    def origin(self, op: Operation, result: int) -> Origin:
        return Origin.UNDEFINED

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        rewriter.replace(op, [rewriter.allocate(op.result, op.operands)])

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> list[Any]:
        return [machine.heap.undefined(self.extents(op, args), op.result.type.element, op.location)]


def _verify_access(op: Operation, tensor: Value, scalar: Value, count: int) -> None:
    if count != tensor.type.rank:
        raise op.error(f"needs {tensor.type.rank} indices for '{tensor.type}', but has {count}")
    if scalar.type is not tensor.type.element:
        raise op.error(f"has an element of type '{scalar.type}' for '{tensor.type}'")


def _one_element(indices: Sequence[Value]) -> Window:
    return Window.at(indices, (1,) * len(indices))


def _listed_size(tensor: Value, indices: Sequence[Value]) -> Value | None:
    """An integer of a short list that is built in an empty tensor, as the shape for a reshape is.

    %a = tensor.insert %rows into %empty[%c0]
    %b = tensor.insert %columns into %a[%c1]        // %b[%c0] is %rows
    """
    element, found = tensor.type.element, None
    wanted = integer_of(indices[0]) if len(indices) == 1 else None
    if wanted is None or not (element is INDEX or is_signless(element)):
        return None
    for _ in range(MAX_RANK + 1):
        maker = tensor.op
        if maker is None or maker.name != Insert.name:
            return found if maker and maker.name == Empty.name else None
        scalar, tensor, index = maker.operands
        if (at := integer_of(index)) is None:
            return None
        found = found or (scalar if at == wanted else None)
    return None


class Extract(OpDef, Bufferizable):
    name = "tensor.extract"
    operands = "tensor:ranked-tensor indices:index*"
    results = "result"
    format = "$tensor `[` $indices `]` attr-dict `:` type($tensor)"
    effect = Effect.NONE
    result_hint = "extracted"
    is_lanewise = True

    def complete(self, parser: Parser, draft: Draft) -> None:
        draft.types["result"] = [element_of(draft.types["tensor"][0])]

    def verify(self, op: Operation) -> None:
        _verify_access(op, op.operands[0], op.result, len(op.operands) - 1)

    def hazard_of(self, op: Operation) -> Hazard:
        return hazard_of_window(self.window(op, 0), op.operands[0])

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        tensor, *indices = op.operands
        maker = tensor.op
        if (size := _listed_size(tensor, indices)) is not None:
            return [size]
        if maker is None or maker.name not in ("tensor.splat", "tensor.from_elements"):
            return None
        position = 0
        if maker.name == "tensor.from_elements":
            for index, size in zip(map(integer_of, indices), tensor.type.shape, strict=True):
                if index is None or not 0 <= index < size:
                    return None
                position = position * size + index
        return [maker.operands[position]]

    def window(self, op: Operation, index: int) -> Window:
        return _one_element(op.operands[1:])

    def can_reindex(self, op: Operation, index: int, map: AffineMap) -> bool:
        return True

    def reindex(self, op: Operation, index: int, source: Value, map: AffineMap, builder: Builder) -> None:
        op.set_operands([source, *[builder.index(at) for at in map.evaluate(op.operands[1:])]])

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        rewriter.become(op, "memref.load")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> list[Any]:
        return [args[0][memory.checked_index(args[0].shape, args[1:])]]


class Insert(OpDef, DestinationStyle):
    name = "tensor.insert"
    operands = "scalar dest:ranked-tensor indices:index*"
    results = "result:ranked-tensor"
    same_type = "dest result"
    format = "$scalar `into` $dest `[` $indices `]` attr-dict `:` type($dest)"
    effect = Effect.NONE
    result_hint = "inserted"
    destinations = "dest"

    def complete(self, parser: Parser, draft: Draft) -> None:
        draft.types["scalar"] = [element_of(draft.types["dest"][0])]

    def verify(self, op: Operation) -> None:
        _verify_access(op, op.operands[1], op.operands[0], len(op.operands) - 2)

    def dimension(self, op: Operation, result: int, axis: int) -> tuple[Value, int]:
        return op.operands[1], axis

    def reads(self, op: Operation, index: int) -> bool:
        return False

    def window(self, op: Operation, index: int) -> Window:
        return _one_element(op.operands[2:])

    def hazard_of(self, op: Operation) -> Hazard:
        return hazard_of_window(self.window(op, 1), op.operands[1])

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        super().bufferize(op, rewriter)
        rewriter.become(op, "memref.store")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> list[Any]:
        result = memory.updatable(args[1])
        result[memory.checked_index(result.shape, args[2:])] = args[0]
        return [result]


class _Query(OpDef, Bufferizable):
    """An op that needs its operand's shape, and none of its elements."""

    results = "result:index"
    effect = Effect.NONE
    is_lanewise = True

    def reads(self, op: Operation, index: int) -> bool:
        return False


class Dim(DimLike, _Query):
    name = "tensor.dim"
    operands = "source:tensor index:index"

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        query = self.measured(op)
        if query is None or trace_size(*query) == query:
            return None
        return [builder.index(build.size(builder, *query))]

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        if query := self.measured(op):
            rewriter.replace(op, [rewriter.index(rewriter.size(*query))])
        else:
            rewriter.become(op, "memref.dim")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> list[Any]:
        shape = np.array(args[0].shape, np.int64)
        return [shape[memory.checked_index(shape.shape, args[1:])]]


class Rank(_Query):
    name = "tensor.rank"
    operands = "tensor:tensor"
    format = "$tensor attr-dict `:` type($tensor)"
    result_hint = "rank"
    hazard = Hazard.NONE

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        type_ = op.operands[0].type
        return [builder.index(type_.rank)] if type_.ranked else None

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        rewriter.become(op, "memref.rank")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> list[Any]:
        return [np.int64(args[0].ndim)]


OPS = (Empty, Extract, Insert, Dim, Rank)
