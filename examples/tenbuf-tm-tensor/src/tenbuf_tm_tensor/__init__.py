"""torch-mlir's `tm_tensor.scatter`, updated in place and lowered to loops."""

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    INDEX,
    Builder,
    DestinationStyleOp,
    Effect,
    IntegerAttr,
    IntegersProperty,
    IntegerType,
    Machine,
    OpDef,
    Operation,
    Property,
    Rewriter,
    ShapedType,
    Steps,
    Value,
    hookimpl,
    memory,
    np,
    require_types,
)
from tenbuf_memref.build import load, store
from tenbuf_scf.build import loop


class Yield(OpDef):
    name = "tm_tensor.yield"
    operands = "values*"
    format = "attr-dict ($values^ `:` type($values))?"
    parents = "tm_tensor.scatter"
    effect = Effect.NONE
    is_terminator = True


class Scatter(DestinationStyleOp):
    """`updates[n]` is a slice of the output's last axes, and `indices[n]` says where it starts.

    Entry k of `indices[n]` counts along axis `dimension_map[k]`. The body takes an element of the update and
    the one that it lands on, and yields what to store there.
    """

    name = "tm_tensor.scatter"
    regions = "body"
    terminator = Yield.name
    properties = {
        "dimension_map": IntegersProperty(),
        "unique_indices": Property(IntegerAttr, default=IntegerAttr(1, IntegerType(1))),
    }
    format = (
        "attr-dict `unique_indices` `(` $unique_indices `)` `ins` `(` $inputs `:` type($inputs) `)` "
        "`outs` `(` $outputs `:` type($outputs) `)` $body (`->` type($results)^)?"
    )

    def verify(self, op: Operation) -> None:
        super().verify(op)
        op.require(op.segments == (2, 1), "takes updates and indices, and one output")
        types: list[Any] = [value.type for value in op.operands]
        updates, indices, output = types
        op.require(all(_is_like(each, output) for each in types), "needs ranked tensors, or ranked memrefs")
        axes = _axes(op)
        op.require(indices.shape[1:] == (len(axes),), "needs rows of indices as long as its dimension_map")
        op.require(_is_integer(indices.element), "needs signless integers as indices")
        op.require(len(set(axes) & set(range(output.rank))) == len(axes), "needs distinct axes of its output")
        op.require(1 <= updates.rank <= output.rank + 1, "needs updates that are a list of slices")
        op.require(
            set(axes).issuperset(range(output.rank - updates.rank + 1)),
            "needs an index for each axis that the slices lack",
        )
        rows = {updates.shape[0], indices.shape[0]} - {None}
        op.require(len(rows) < 2, "needs one row of indices for each update")
        op.require(op.regions[0].blocks, "needs a body")
        require_types(op, "its body", [updates.element, output.element], [arg.type for arg in op.body.args])
        yielded = [value.type for value in op.body.terminator.operands]
        require_types(op.body.terminator, "the output", yielded, [output.element])

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        updates, _, output = op.operands
        sizes = [rewriter.size(updates, axis) for axis in range(updates.type.rank)]
        _build_loops(rewriter, op, sizes, [])
        rewriter.replace(op, [output])

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        updates, indices, output = (
            memory.elements(args[0]),
            memory.elements(args[1]),
            memory.updatable(args[2]),
        )
        for row, *within in np.ndindex(updates.shape):
            place = [0] * (output.ndim - len(within)) + within
            for entry, axis in enumerate(_axes(op)):
                place[axis] += int(indices[memory.checked_index(indices.shape, (row, entry))])
            at = memory.checked_index(output.shape, place)
            (output[at],) = yield op.regions[0], [updates[row, *within], output[at]]
        return [output] if op.results else []


def _axes(op: Operation) -> Sequence[int]:
    return tuple(op.attrs["dimension_map"].values)


def _is_like(type_: Any, output: ShapedType) -> bool:
    return type(type_) is type(output) and bool(type_.ranked)


def _is_integer(element: Any) -> bool:
    return element is INDEX or (
        isinstance(element, IntegerType) and not element.signedness and element.width > 1
    )


def _build_loops(b: Builder, op: Operation, sizes: Sequence[int | Value], point: list[Value]) -> None:
    """One loop for each axis of the updates that has more than one element."""
    if not sizes:
        _build_update(b, op, point)
    elif sizes[0] == 1:
        _build_loops(b, op, sizes[1:], [*point, b.index(0)])
    else:
        loop(b, 0, sizes[0], 1, [], lambda inner, at, _: _build_loops(inner, op, sizes[1:], [*point, at]))


def _build_update(b: Builder, op: Operation, point: list[Value]) -> None:
    updates, indices, output = op.operands
    row, *within = point
    place = [b.index(0)] * (output.type.rank - len(within)) + within
    for entry, axis in enumerate(_axes(op)):
        start = load(b, indices, [row, entry])
        if start.type is not INDEX:
            start = b.value("arith.index_cast", start, type=INDEX)
        place[axis] = b.value("arith.addi", place[axis], start, type=INDEX)
    values = dict(zip(op.body.args, [load(b, updates, point), load(b, output, place)], strict=True))
    *body, terminator = op.body
    for inner in body:
        b.insert(inner.clone(values))
    (yielded,) = terminator.operands
    store(b, values.get(yielded, yielded), output, place)


@hookimpl
def tenbuf_ops() -> list[type[OpDef]]:
    return [Scatter, Yield]
