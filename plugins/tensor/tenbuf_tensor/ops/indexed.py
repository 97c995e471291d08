"""Gather and scatter: slices of a tensor, at coordinates that another tensor holds.

The "whole" is the tensor that is indexed. The "pieces" have the leading axes of the coordinates, and then
the axes of the whole; an indexed axis has size 1 there, or all of those are dropped.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    INDEX,
    Builder,
    Effect,
    FlagProperty,
    FreshResult,
    IntegersProperty,
    Machine,
    Mixed,
    OpDef,
    Operation,
    Value,
    Window,
    is_signless,
    memory,
    np,
)
from tenbuf_scf.build import loop
from tenbuf_tensor import build
from tenbuf_tensor.ops.generators import tabulate
from tenbuf_tensor.ops.shapes import as_index, require_same_element


class _Indexed(OpDef, FreshResult):
    results = "result:ranked-tensor"
    effect = Effect.NONE
    axes_property = ""

    def roles(self, op: Operation) -> tuple[Value, Value, Value]:
        """The whole, the coordinates and the pieces."""
        raise NotImplementedError

    def indexed_axes(self, op: Operation) -> tuple[int, ...]:
        return op.attrs[self.axes_property].values  # type: ignore[no-any-return]

    def trailing_axes(self, op: Operation) -> list[int]:
        """The axes of the whole that the pieces have."""
        whole, coordinates, pieces = (value.type for value in self.roles(op))
        dropped = () if pieces.rank == coordinates.rank - 1 + whole.rank else self.indexed_axes(op)
        return [axis for axis in range(whole.rank) if axis not in dropped]

    def pieces_shape(
        self, op: Operation, whole: Sequence[Any], coordinates: Sequence[Any]
    ) -> tuple[Any, ...]:
        indexed = self.indexed_axes(op)
        return (
            *coordinates[:-1],
            *(1 if axis in indexed else whole[axis] for axis in self.trailing_axes(op)),
        )

    def verify(self, op: Operation) -> None:
        whole, coordinates, pieces = (value.type for value in self.roles(op))
        axes, element = self.indexed_axes(op), coordinates.element
        require_same_element(op, *op.operands[:-1])
        op.require(
            element is INDEX or is_signless(element),
            "needs coordinates that are signless integers or indices",
        )
        op.require(
            axes and list(axes) == [axis for axis in range(whole.rank) if axis in axes],
            f"needs {self.axes_property} that are axes of '{whole}', in rising order",
        )
        op.require(coordinates.shape[-1:] == (len(axes),), f"needs {len(axes)} coordinates per slice")
        if (shape := self.pieces_shape(op, whole.shape, coordinates.shape)) != pieces.shape:
            raise op.error(f"has slices that make '{pieces.with_shape(shape)}', not '{pieces}'")

    def position(self, op: Operation, b: Builder, point: Mixed) -> dict[int, Value]:
        """Where the piece at `point` of the leading axes lies along each indexed axis."""
        return {
            axis: as_index(b, build.extract(b, op.operands[-1], [*point, number]))
            for number, axis in enumerate(self.indexed_axes(op))
        }

    def selection(self, op: Operation, whole: Any, coordinates: Any) -> tuple[Any, tuple[Any, ...]]:
        """A view of the array `whole`, and the subscript that picks the pieces from it."""
        axes = self.indexed_axes(op)
        view = np.moveaxis(whole, axes, range(len(axes)))
        columns = list(np.moveaxis(coordinates.astype(np.int64), -1, 0))
        return view, memory.checked_index(view.shape[: len(axes)], columns)


class Gather(_Indexed):
    name = "tensor.gather"
    operands = "source:ranked-tensor indices:ranked-tensor"
    properties = {"gather_dims": IntegersProperty(), "unique": FlagProperty()}
    format = (
        "$source `[` $indices `]` `gather_dims` `(` $gather_dims `)` (`unique` $unique^)? attr-dict "
        "`:` functional-type(operands, $result)"
    )
    result_hint = "gather"
    axes_property = "gather_dims"

    def roles(self, op: Operation) -> tuple[Value, Value, Value]:
        return op.operands[0], op.operands[1], op.result

    def dimension(self, op: Operation, result: int, axis: int) -> tuple[Value, int]:
        source, coordinates = op.operands
        leading = coordinates.type.rank - 1
        return (coordinates, axis) if axis < leading else (source, self.trailing_axes(op)[axis - leading])

    def expand(self, op: Operation, builder: Builder) -> list[Value]:
        source, leading = op.operands[0], op.operands[1].type.rank - 1

        def element_at(inner: Builder, indices: list[Value]) -> Value:
            position = dict(zip(self.trailing_axes(op), indices[leading:], strict=True))
            position |= self.position(op, inner, indices[:leading])
            return build.extract(inner, source, [position[axis] for axis in range(source.type.rank)])

        extents = self.pieces_shape(op, *(build.sizes(builder, operand) for operand in op.operands))
        return [tabulate(builder, build.empty_of(builder, op.result.type, extents), element_at)]

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> list[Any]:
        view, subscript = self.selection(op, *args)
        return [np.reshape(view[(*subscript, ...)], self.pieces_shape(op, args[0].shape, args[1].shape))]


class Scatter(_Indexed):
    name = "tensor.scatter"
    operands = "source:ranked-tensor dest:ranked-tensor indices:ranked-tensor"
    properties = {"scatter_dims": IntegersProperty(), "unique": FlagProperty()}
    format = (
        "$source `into` $dest `[` $indices `]` `scatter_dims` `(` $scatter_dims `)` (`unique` $unique^)? "
        "attr-dict `:` functional-type(operands, $result)"
    )
    result_hint = "scatter"
    axes_property = "scatter_dims"

    def roles(self, op: Operation) -> tuple[Value, Value, Value]:
        return op.operands[1], op.operands[2], op.operands[0]

    def verify(self, op: Operation) -> None:
        super().verify(op)
        op.require("unique" in op.attrs, "requires attribute 'unique'")
        op.require(op.operands[1].type.shape_agrees(op.result.type), "must keep the destination's shape")

    def dimension(self, op: Operation, result: int, axis: int) -> tuple[Value, int]:
        return op.operands[1], axis

    def expand(self, op: Operation, builder: Builder) -> list[Value]:
        source, dest, coordinates = op.operands
        counts = build.sizes(builder, coordinates)[:-1]

        def nest(b: Builder, point: list[Value], running: Value) -> Value:
            if len(point) == len(counts):
                return self._insert_piece(op, b, point, running)
            bounds = b.index(0), b.index(counts[len(point)]), b.index(1)
            return loop(b, *bounds, [running], lambda inner, at, now: [nest(inner, [*point, at], now[0])])[0]

        result = dest if 0 in source.type.shape else nest(builder, [], dest)
        return [build.cast(builder, result, op.result.type)]

    def _insert_piece(self, op: Operation, b: Builder, point: list[Value], running: Value) -> Value:
        source, dest, _ = op.operands
        position, trailing = self.position(op, b, point), self.trailing_axes(op)
        start: Mixed = [*point, *[0] * len(trailing)]
        if len(position) == dest.type.rank:
            return build.insert(b, build.extract(b, source, start), running, list(position.values()))
        sizes = [1 if axis in position else size for axis, size in enumerate(build.sizes(b, dest))]
        taken = Window.at(start, [*[1] * len(point), *(sizes[axis] for axis in trailing)])
        piece = build.extract_slice(b, source, taken, source.type.shape[len(point) :])
        offsets: Mixed = [position.get(axis, 0) for axis in range(len(sizes))]
        return build.insert_slice(b, piece, running, Window.at(offsets, sizes))

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> list[Any]:
        source, result, coordinates = args[0], memory.updatable(args[1]), args[2]
        view, subscript = self.selection(op, result, coordinates)
        view[(*subscript, ...)] = source.reshape(coordinates.shape[:-1] + view.shape[len(subscript) :])
        return [result]


OPS = (Gather, Scatter)
