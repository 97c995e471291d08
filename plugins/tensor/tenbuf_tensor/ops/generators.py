"""Ops that make a tensor from scalars. Each expands into an empty tensor and what writes it.

The ops that write it come from services, since the linalg plugin that provides them builds on this one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from tenbuf.api import (
    INDEX,
    Block,
    Builder,
    Draft,
    FreshResult,
    Machine,
    Mixed,
    Operation,
    Parser,
    PureOp,
    ReturnLike,
    Steps,
    Type,
    Value,
    dense,
    element_of,
    np,
    require_types,
)
from tenbuf_affine.build import apply
from tenbuf_tensor import build
from tenbuf_tensor.ops.shapes import SizedByOperands


def tabulate(b: Builder, dest: Value, element_at: Callable[[Builder, list[Value]], Value]) -> Value:
    """Overwrite `dest` with `element_at(inner_builder, indices)`."""
    result: Value = b.context.service("tabulate")(b, dest, element_at)
    return result


def map_elements(
    b: Builder, source: Value, element: Type, convert: Callable[[Builder, Value], Value]
) -> Value:
    """A new tensor of `convert(inner_builder, scalar)` for each scalar of `source`."""
    result: Value = b.context.service("map")(b, source, build.empty_like(b, source, element), convert)
    return result


def fill(b: Builder, scalar: Value, dest: Value) -> Value:
    result: Value = b.context.service("fill")(b, scalar, dest)
    return result


def inline_body(b: Builder, body: Block, indices: Sequence[Value] = ()) -> Value:
    """Build a copy of a body that ends in `tensor.yield`, and give its element."""
    mapping = dict(zip(body.args, indices, strict=False))
    for op in body.ops()[:-1]:
        b.insert(op.clone(mapping))
    element = body.terminator.operands[0]
    return mapping.get(element, element)


def tabulate_body(b: Builder, body: Block, dest: Value, offsets: Mixed) -> Value:
    """Overwrite `dest` with what `body` yields for its indices plus `offsets`."""

    def element_at(inner: Builder, indices: list[Value]) -> Value:
        shifted = [
            inner.index(apply(inner, lambda at, start: at + start, index, offset))
            for index, offset in zip(indices, offsets, strict=True)
        ]
        return inline_body(inner, body, shifted)

    return tabulate(b, dest, element_at)


def verify_body(op: Operation) -> None:
    """The op's region takes an index per axis of the result, and yields an element."""
    type_ = op.result.type
    op.require(len(op.regions[0].blocks) == 1, "needs a body of one block")
    require_types(op, "its body", [INDEX] * type_.rank, [argument.type for argument in op.body.args])
    require_types(op, "its result", [op.body.terminator.operands[0].type], [type_.element])


def run_body(op: Operation, machine: Machine, result: Any, wanted: Any) -> Steps:
    """Set the elements of `result` where the mask `wanted` holds to what the op's region yields."""
    points = np.argwhere(wanted)
    batches = [points.T] if len(points) and machine.is_lanewise(op.body) else points
    for indices in map(tuple, batches):
        (result[indices],) = yield op.regions[0], indices
    return [result]


class Yield(ReturnLike):
    name = "tensor.yield"
    operands = "value"
    format = "$value attr-dict `:` type($value)"
    parents = "tensor.generate tensor.pad"


class Generate(SizedByOperands, FreshResult):
    name = "tensor.generate"
    operands = "sizes:index*"
    regions = "body"
    terminator = Yield.name
    format = "$sizes $body attr-dict `:` type($result)"
    result_hint = "generated"

    def verify(self, op: Operation) -> None:
        super().verify(op)
        verify_body(op)

    def expand(self, op: Operation, builder: Builder) -> list[Value]:
        dest = build.empty_of(builder, op.result.type, self.extents(op))
        return [tabulate_body(builder, op.body, dest, [0] * dest.type.rank)]

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        result = machine.heap.undefined(self.extents(op, args), op.result.type.element, op.location)
        return run_body(op, machine, result, np.ones(result.shape, bool))


class Splat(SizedByOperands, FreshResult):
    name = "tensor.splat"
    operands = "input sizes:index*"
    format = "$input (`[` $sizes^ `]`)? attr-dict `:` type($result)"
    result_hint = "splat"

    def complete(self, parser: Parser, draft: Draft) -> None:
        draft.types["input"] = [element_of(draft.types["result"][0])]

    def verify(self, op: Operation) -> None:
        super().verify(op)
        require_types(op, "its result", [op.operands[0].type], [op.result.type.element])

    def expand(self, op: Operation, builder: Builder) -> list[Value]:
        return [fill(builder, op.operands[0], build.empty_of(builder, op.result.type, self.extents(op)))]

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> list[Any]:
        return [np.full(self.extents(op, args), args[0], dense.dtype_of(op.result.type))]


class FromElements(PureOp, FreshResult):
    name = "tensor.from_elements"
    operands = "elements*"
    results = "result:ranked-tensor"
    format = "$elements attr-dict `:` type($result)"
    result_hint = "from_elements"

    def complete(self, parser: Parser, draft: Draft) -> None:
        draft.types["elements"] = [element_of(draft.types["result"][0])] * len(draft.operands["elements"])

    def verify(self, op: Operation) -> None:
        type_ = op.result.type
        op.require(type_.is_static, "needs a result of static shape")
        if len(op.operands) != type_.element_count:
            raise op.error(f"needs {type_.element_count} elements for '{type_}', but has {len(op.operands)}")
        op.require(all(value.type is type_.element for value in op.operands), "must keep the element type")

    def expand(self, op: Operation, builder: Builder) -> list[Value]:
        type_ = op.result.type
        result = build.empty_of(builder, type_, type_.shape)
        if op.operands:
            positions = [builder.index(at) for at in range(max(type_.shape, default=0))]
            points = product(*(positions[:size] for size in type_.shape))
            for element, indices in zip(op.operands, points, strict=True):
                result = build.insert(builder, element, result, indices)
        return [result]

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> list[Any]:
        return [np.array(args, dense.dtype_of(op.result.type)).reshape(op.result.type.shape)]


OPS = (Yield, Generate, Splat, FromElements)
