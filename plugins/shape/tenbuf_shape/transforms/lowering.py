"""Replaces the shape ops of a function in which any of them has a tensor; those have no buffer form.

    %s = shape.shape_of %t : tensor<?x4xf32> -> tensor<2xindex>         %n = tensor.dim %t, %c0
    %w = shape.cstr_eq %s, %other                                       %w = shape.cstr_require %equal

Witnesses and `shape.assuming` stay.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from tenbuf.api import (
    INDEX,
    UNCHANGED,
    Builder,
    DenseAttr,
    Operation,
    Run,
    TensorType,
    Value,
    VectorType,
    enclosing_scope,
    parse_type,
)
from tenbuf.api.analysis import remove_dead_code
from tenbuf_shape.ops.constraints import MESSAGES
from tenbuf_shape.ops.extents import Reduce, ShapeOp, constant_extents
from tenbuf_shape.ops.types import SHAPE, SIZE, VALUE_SHAPE
from tenbuf_shape.transforms import extents as sizes
from tenbuf_shape.transforms.extents import Extents, arith, extent, fold, rank_of, tabulate
from tenbuf_tensor import build as tensor


class _Shaped(NamedTuple):
    """A `!shape.value_shape`, taken apart."""

    value: Value
    shape: Extents


def lower_shapes(run: Run) -> object:
    ops = [op for op in run.ops(lambda kind: isinstance(kind, ShapeOp | Reduce)) if run.selects(op)]
    scopes = {
        enclosing_scope(op) for op in ops if any(each.type.is_tensor for each in op.operands + op.results)
    }
    if not scopes:
        return UNCHANGED
    lowering = _Lowering(run.builder())
    for op in ops:
        if enclosing_scope(op) in scopes and op.block is not None:
            lowering.lower(op)
    remove_dead_code(run.module.op)
    return None


class _Lowering:
    """Each result is rebuilt in its old type for other ops, and is dead if only shape ops use it."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.parts: dict[Value, Any] = {}  # the extents, index or `_Shaped` that a rebuilt value stands for

    def lower(self, op: Operation) -> None:
        b = self.builder.before(op)
        if any(value.type.text == VALUE_SHAPE and value not in self.parts for value in op.operands):
            return  # It comes from elsewhere, and cannot be taken apart.
        if isinstance(op.kind, Reduce):
            self._reduce(op)
        if op.name not in _RULES or not isinstance(op.kind, ShapeOp):
            return
        groups = [group for group in op.kind.signature.operands for _ in op.span(group.name)]
        operands = [
            value if group.name == "value" and value.type.text != VALUE_SHAPE else self._taken_apart(value)
            for group, value in zip(groups, op.operands, strict=True)
        ]
        outcome = _RULES[op.name](b, op, *operands)
        parts = outcome if len(op.results) > 1 else [outcome]
        op.replace([self._rebuilt(b, part, old.type) for part, old in zip(parts, op.results, strict=True)])

    def _taken_apart(self, value: Value) -> Any:
        b, type_ = self.builder, value.type
        if value in self.parts:
            return self.parts[value]
        if type_.text == SIZE:
            return b.value("shape.size_to_index", value, type=INDEX)
        if type_.text == SHAPE:
            size = parse_type(SIZE, b.context)

            def asked(b: Builder, name: str, *operands: Value) -> Value:
                return b.value("shape.size_to_index", b.value(name, value, *operands, type=size), type=INDEX)

            return tabulate(b, asked(b, "shape.rank"), lambda b, axis: asked(b, "shape.get_extent", axis))
        if type_.is_tensor and type_.is_static:
            return tabulate(b, type_.shape[0], lambda b, axis: extent(b, value, axis))
        return value

    def _rebuilt(self, b: Builder, part: Any, type_: Any) -> Value:
        if type_.text == VALUE_SHAPE:
            shape = self._rebuilt(b, part.shape, TensorType([None], INDEX))
            value = b.value("shape.with_shape", part.value, shape, type=type_)
        elif type_.text == SIZE:
            value = b.value("shape.index_to_size", part, type=type_)
        elif type_.text == SHAPE:

            def append(b: Builder, axis: Value, shape: list[Value]) -> list[Value]:
                last = b.value("shape.from_extents", extent(b, part, axis), type=type_)
                return [b.value("shape.concat", shape[0], last, type=type_)]

            if isinstance(part, list) and part:
                value = b.value("shape.from_extents", part, type=type_)
            else:
                empty = b.value("shape.const_shape", type=type_, shape=DenseAttr("", TensorType([0], INDEX)))
                (value,) = fold(b, rank_of(b, part), [empty], append)
        elif isinstance(part, list):
            value = tensor.cast(
                b, b.value("tensor.from_elements", part, type=TensorType([len(part)], INDEX)), type_
            )
        else:
            return tensor.cast(b, part, type_)
        self.parts[value] = part
        return value

    def _reduce(self, op: Operation) -> None:
        shape, body = self._taken_apart(op.operands[0]), op.body
        copies: list[Operation] = []

        def step(b: Builder, axis: Any, carried: list[Value]) -> list[Value]:
            size = self._rebuilt(b, extent(b, shape, axis), body.args[1].type)
            mapping = dict(zip(body.args, [b.index(axis), size, *carried], strict=True))
            for inner in body.ops()[:-1]:
                copies.extend(b.insert(inner.clone(mapping)).walk())
            return [mapping.get(value, value) for value in body.terminator.operands]

        for old, new in zip(
            op.results, fold(self.builder, rank_of(self.builder, shape), op.group("inits"), step), strict=True
        ):
            old.replace_uses(new)
        op.erase()
        for inner in copies:
            if inner.block is not None:
                self.lower(inner)


def _value_of(shaped: Value | _Shaped) -> Value:
    return shaped.value if isinstance(shaped, _Shaped) else shaped


def _dim(b: Builder, value: Value, axis: int | Value) -> Value:
    type_ = value.type
    if isinstance(axis, int) and type_.ranked and type_.shape[axis] is not None:
        return b.index(type_.shape[axis])
    if isinstance(type_, VectorType):
        return extent(b, [b.index(size or 0) for size in type_.shape], axis)
    return b.value("tensor.dim" if type_.is_tensor else "memref.dim", value, b.index(axis), type=INDEX)


def _shape_of(b: Builder, op: Operation, value: Any) -> Extents:
    if isinstance(value, _Shaped):
        return value.shape
    type_ = value.type
    rank = (
        type_.rank
        if type_.ranked
        else b.value(f"{'tensor' if type_.is_tensor else 'memref'}.rank", value, type=INDEX)
    )
    return tabulate(b, rank, lambda b, axis: _dim(b, value, axis))


def _value_as_shape(b: Builder, op: Operation, source: Any) -> Extents:
    values = _value_of(source)

    def size(b: Builder, axis: Value) -> Value:
        number = tensor.extract(b, values, [axis])
        return number if number.type is INDEX else b.value("arith.index_cast", number, type=INDEX)

    return tabulate(b, tensor.size(b, values, 0), size)


def _extreme(name: str) -> Callable[..., Any]:
    def rule(b: Builder, op: Operation, first: Any, second: Any) -> Any:
        if isinstance(first, Value) and first.type is INDEX:
            return arith(b, name, first, second)
        return tabulate(
            b, rank_of(b, first), lambda b, at: arith(b, name, extent(b, first, at), extent(b, second, at))
        )

    return rule


def _require(test: Callable[..., Value]) -> Callable[..., Value]:
    return lambda b, op, *shapes: b.value(
        "shape.cstr_require", test(b, *shapes), type=op.result.type, msg=MESSAGES[op.name]
    )


# Each takes a builder, the op and its operands' parts, and gives the parts of the result.
_RULES: dict[str, Any] = {
    **{
        f"shape.{name}": lambda b, op, first, *others: first
        for name in (
            "any",
            "meet",
            "from_extent_tensor",
            "to_extent_tensor",
            "index_to_size",
            "size_to_index",
        )
    },
    "shape.add": lambda b, op, x, y: arith(b, "addi", x, y),
    "shape.mul": lambda b, op, x, y: arith(b, "muli", x, y),
    "shape.div": lambda b, op, x, y: arith(b, "floordivsi", x, y),
    "shape.max": _extreme("maxsi"),
    "shape.min": _extreme("minsi"),
    "shape.broadcast": lambda b, op, *shapes: sizes.broadcast(b, *shapes),
    "shape.concat": lambda b, op, *shapes: sizes.concat(b, *shapes),
    "shape.split_at": lambda b, op, shape, at: sizes.split(b, shape, at),
    "shape.is_broadcastable": lambda b, op, *shapes: sizes.are_broadcastable(b, *shapes),
    "shape.shape_eq": lambda b, op, *shapes: sizes.are_equal(b, *shapes),
    "shape.cstr_broadcastable": _require(sizes.are_broadcastable),
    "shape.cstr_eq": _require(sizes.are_equal),
    "shape.rank": lambda b, op, shape: b.index(rank_of(b, shape)),
    "shape.num_elements": lambda b, op, shape: sizes.product(b, shape),
    "shape.get_extent": lambda b, op, shape, axis: extent(b, shape, axis),
    "shape.dim": lambda b, op, value, axis: _dim(b, value, axis),
    "shape.shape_of": _shape_of,
    "shape.value_as_shape": _value_as_shape,
    "shape.with_shape": lambda b, op, value, shape: _Shaped(_value_of(value), shape),
    "shape.value_of": lambda b, op, shaped: shaped.value,
    "shape.from_extents": lambda b, op, *extents: list(extents),
    "shape.const_size": lambda b, op: b.index(op.attrs["value"].value),
    "shape.const_shape": lambda b, op: [b.index(size) for size in constant_extents(op)],
}
