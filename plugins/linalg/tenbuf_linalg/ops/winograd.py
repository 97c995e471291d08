"""The three transforms of a Winograd convolution F(m, r): m outputs per tile, from a filter of size r.

Each multiplies every tile by a matrix on the left and by its transpose on the right. Where a tile has
height or width 1, the convolution is one-dimensional and that side is left alone.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tenbuf.api import (
    F32,
    I32,
    AffineExpr,
    AffineMap,
    Builder,
    DenseAttr,
    Dim,
    EnumProperty,
    FloatAttr,
    Operation,
    TensorType,
    Value,
)
from tenbuf_linalg import build
from tenbuf_linalg.ops.composite import OPERANDS_FORMAT, Composite, filled, require_shape
from tenbuf_tensor import build as tensor


class Matrix(NamedTuple):
    divisor: int
    rows: str  # of integers, with commas between rows

    def constant(self, b: Builder, like: Value) -> Value:
        element = like.type.element
        rows = [
            [FloatAttr.of(int(n) / self.divisor, F32).value for n in row.split()]
            for row in self.rows.split(",")
        ]
        spelled = (", ".join(FloatAttr.of(number, element).spelling for number in row) for row in rows)
        return b.constant(
            DenseAttr(f"[[{'], ['.join(spelled)}]]", TensorType((len(rows), len(rows[0])), element))
        )


_ONE = Matrix(1, "1")


class Scheme(NamedTuple):
    m: int
    r: int
    filter: Matrix = _ONE
    input: Matrix = _ONE
    output: Matrix = _ONE
    scale: int = 1  # of the output

    @property
    def tile(self) -> int:
        return self.m + self.r - 1


SCHEMES = {
    "F_2_3": Scheme(
        2,
        3,
        Matrix(2, "-2 0 0, 1 -1 1, 1 1 1, 0 0 2"),
        Matrix(1, "-1 0 1 0, 0 -1 1 0, 0 1 1 0, 0 -1 0 1"),
        Matrix(1, "1 1 1 0, 0 -1 1 1"),
    ),
    "F_4_3": Scheme(
        4,
        3,
        Matrix(12, "12 0 0, -4 4 -4, -4 -4 -4, 1 -2 4, 1 2 4, 0 0 12"),
        Matrix(16, "4 0 -5 0 1 0, 0 4 -4 -1 1 0, 0 -4 -4 1 1 0, 0 4 -2 -4 2 0, 0 -4 -2 4 2 0, 0 4 0 -5 0 1"),
        Matrix(8, "1 2 2 1 1 0, 0 -2 2 -2 2 0, 0 2 2 4 4 0, 0 -2 2 -8 8 4"),
        32,
    ),
    "F_2_5": Scheme(
        2,
        5,
        Matrix(
            60, "60 0 0 0 0, 10 -10 10 -10 10, -10 -10 -10 -10 -10, -16 8 -4 2 -1, 1 2 4 8 16, 0 0 0 0 60"
        ),
        Matrix(
            16, "2 3 -4 -3 2 0, 0 2 1 -5 2 0, 0 -2 -5 -1 2 0, 0 4 -2 -4 2 0, 0 -2 -4 2 4 0, 0 2 3 -4 -3 2"
        ),
        Matrix(2, "1 2 2 4 2 0, 0 -2 2 -2 4 1"),
        16,
    ),
}
_UNCHANGED = Scheme(1, 1)


def _add_products(
    b: Builder, lhs: Value, rhs: Value, dest: Value, layout: str, tiled: Mapping[str, tuple[str, int]] = {}
) -> Value:
    """`layout` is "loops lhs rhs dest", a letter per loop or axis; a last loop h or w is summed over.

    `tiled` says of a capital letter which position within a tile is added to its tile's start.
    """
    loops, *layouts = (word.strip("-") for word in layout.split())

    def index(letter: str) -> AffineExpr:
        position = Dim(loops.index(letter.lower()))
        return position * tiled[letter][1] + index(tiled[letter][0]) if letter in tiled else position

    def body(inner: Builder, args: list[Value]) -> list[Value]:
        product = inner.value("arith.mulf", args[0], args[1], type=args[2].type)
        return [inner.value("arith.addf", args[2], product, type=product.type)]

    maps = [AffineMap(len(loops), 0, map(index, letters)) for letters in layouts]
    iterators = [build.REDUCTION if loop == loops[-1] and loop in "hw" else build.PARALLEL for loop in loops]
    return build.generic(b, [lhs, rhs], [dest], maps, body, iterators).result


def _zeros(b: Builder, sizes: Sequence[int | Value], like: Value) -> Value:
    return filled(b, 0, tensor.empty(b, sizes, like.type.element))


class _Transform(Composite):
    operands = "input:ranked-tensor output:ranked-tensor"
    results = "result:ranked-tensor"
    properties = {"fmr": EnumProperty(" ".join(SCHEMES), I32)}
    format = f"attr-dict `fmr` `(` $fmr `)` {OPERANDS_FORMAT} `->` type($result)"
    ranks = (0, 0)

    def sides(self, op: Operation, extents: Sequence[int | None]) -> list[Scheme]:
        """The schemes along the height and the width."""
        scheme = list(SCHEMES.values())[op.attrs["fmr"].value]
        return [_UNCHANGED if extent == 1 else scheme for extent in extents]

    def verify(self, op: Operation) -> None:
        super().verify(op)
        ranks = tuple(value.type.rank for value in op.operands)
        op.require(ranks == self.ranks, f"needs operands of ranks {self.ranks}, not {ranks}")


class FilterTransform(_Transform):
    name = "linalg.winograd_filter_transform"
    ranks = (4, 4)

    def verify(self, op: Operation) -> None:
        super().verify(op)
        filters, *window, channels = op.operands[0].type.shape
        left, right = self.sides(op, window)
        op.require(window == [left.r, right.r] != [1, 1], "needs a filter of size r x r, r x 1 or 1 x r")
        require_shape(op, "output", op.result.type.shape, (left.tile, right.tile, channels, filters))

    def decompose(self, op: Operation, b: Builder, source: Value, dest: Value) -> Value:
        left, right = self.sides(op, source.type.shape[1:3])
        half = _zeros(b, [left.tile, right.r, *tensor.sizes(b, dest)[2:]], dest)
        half = _add_products(b, left.filter.constant(b, dest), source, half, "iwcfh ih fhwc iwcf")
        return _add_products(
            b, half, right.filter.constant(b, dest), filled(b, 0, dest), "ijcfw iwcf jw ijcf"
        )


class InputTransform(_Transform):
    name = "linalg.winograd_input_transform"
    ranks = (4, 6)

    def verify(self, op: Operation) -> None:
        super().verify(op)
        batch, *image, channels = op.operands[0].type.shape
        sides = self.sides(op, op.result.type.shape[:2])
        counts = [size and (size - side.r + 1) // side.m for size, side in zip(image, sides, strict=True)]
        wanted = (*[side.tile for side in sides], *counts, batch, channels)
        require_shape(op, "output", op.result.type.shape, wanted)

    def decompose(self, op: Operation, b: Builder, source: Value, dest: Value) -> Value:
        left, right = self.sides(op, dest.type.shape[:2])
        tiled = {"Y": ("h", left.m), "X": ("w", right.m)}
        half = _zeros(b, tensor.sizes(b, dest), dest)
        half = _add_products(b, left.input.constant(b, dest), source, half, "iwyxnch ih nYXc iwyxnc", tiled)
        matrix = right.input.constant(b, dest)
        return _add_products(b, half, matrix, filled(b, 0, dest), "ijyxncw iwyxnc jw ijyxnc")


class OutputTransform(_Transform):
    """It adds to its output."""

    name = "linalg.winograd_output_transform"
    ranks = (6, 4)

    def verify(self, op: Operation) -> None:
        super().verify(op)
        shape = op.operands[0].type.shape
        sides = self.sides(op, shape[:2])
        require_shape(op, "tiles", shape[:2], tuple(side.tile for side in sides))
        image = [count and count * side.m for count, side in zip(shape[2:4], sides, strict=True)]
        require_shape(op, "output", op.result.type.shape, (shape[4], *image, shape[5]))

    def decompose(self, op: Operation, b: Builder, source: Value, dest: Value) -> Value:
        left, right = self.sides(op, source.type.shape[:2])
        tiled = {"Y": ("i", left.m), "X": ("j", right.m)}
        tiles = tensor.sizes(b, source)[2:]
        half = _zeros(b, [left.m, right.tile, *tiles], dest)
        half = _add_products(b, left.output.constant(b, dest), source, half, "iwyxnch ih hwyxnc iwyxnc")
        matrix, scale = right.output.constant(b, dest), left.scale * right.scale
        if scale == 1:
            return _add_products(b, half, matrix, dest, "ijyxncw iwyxnc jw nYXc", tiled)
        whole = _add_products(
            b, half, matrix, _zeros(b, [left.m, right.m, *tiles], dest), "ijyxncw iwyxnc jw ijyxnc"
        )
        factor = b.constant(FloatAttr.of(scale, dest.type.element))
        return _add_products(b, factor, whole, dest, "ijyxnc - ijyxnc nYXc", tiled)


OPS = (FilterTransform, InputTransform, OutputTransform)
