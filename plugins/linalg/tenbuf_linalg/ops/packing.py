"""`linalg.pack` and `linalg.unpack`. Each expands to one generic that fetches every element of its result."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

from tenbuf.api import (
    I1,
    INDEX,
    Builder,
    DestinationStyleOp,
    Draft,
    IntegersProperty,
    Machine,
    Operation,
    Parser,
    PureOp,
    Value,
    check_mixed,
    memory,
    merge_mixed,
    np,
    static_part,
)
from tenbuf_affine.build import compare
from tenbuf_linalg import service
from tenbuf_linalg.ops.composite import require_shape
from tenbuf_scf import build as scf
from tenbuf_tensor import build as tensor

_FORMAT = (
    "(`outer_dims_perm` `=` $outer_dims_perm^)? `inner_dims_pos` `=` $inner_dims_pos `inner_tiles` `=`"
    " mixed($inner_tiles, $static_inner_tiles) `into` $dest attr-dict `:` type($source) `->` type($dest)"
)


class _Relayout(PureOp, DestinationStyleOp):
    """The packed tensor has an axis of tiles for each plain axis, then an axis within a tile for some."""

    results = "result:ranked-tensor"
    properties = {
        "outer_dims_perm": IntegersProperty(default=()),
        "inner_dims_pos": IntegersProperty(),
        "static_inner_tiles": IntegersProperty(),
    }
    destinations = "dest"
    plain = 0  # which operand is not packed

    def complete(self, parser: Parser, draft: Draft) -> None:
        draft.types["result"] = draft.types["dest"]

    def outer_axes(self, op: Operation) -> Sequence[int]:
        """The plain axis that each leading axis of the packed tensor runs along."""
        permutation = op.attrs.get("outer_dims_perm")
        return (
            permutation.values
            if permutation and permutation.values
            else range(op.operands[self.plain].type.rank)
        )

    def tiles(self, op: Operation, operands: Sequence[Any]) -> dict[int, Any]:
        """The tile size of each tiled plain axis, in the order of the packed tensor's last axes."""
        sizes = merge_mixed(op.attrs["static_inner_tiles"], operands[op.span("inner_tiles").start :])
        return dict(zip(op.attrs["inner_dims_pos"].values, sizes, strict=True))

    def packed_shape(self, op: Operation, plain: Sequence[Any], tiles: dict[int, Any]) -> tuple[Any, ...]:
        pairs = ((plain[axis], tiles.get(axis, 1)) for axis in self.outer_axes(op))
        return (
            *[None if size is None or tile is None else -(-size // tile) for size, tile in pairs],
            *tiles.values(),
        )

    def static_tiles(self, op: Operation) -> dict[int, int | None]:
        tiles = self.tiles(op, op.operands)
        return dict(zip(tiles, static_part(list(tiles.values())), strict=True))

    def verify(self, op: Operation) -> None:
        plain, packed = op.operands[self.plain].type, op.operands[1 - self.plain].type
        op.require(op.result.type is op.operands[1].type, "needs a result of its destination's type")
        op.require(plain.element is packed.element, "must keep the element type")
        axes, tiled = range(plain.rank), op.attrs["inner_dims_pos"].values
        op.require(
            len(set(tiled) & set(axes)) == len(tiled), f"needs distinct inner_dims_pos below {plain.rank}"
        )
        op.require(
            sorted(self.outer_axes(op)) == list(axes), f"needs a permutation of {plain.rank} outer axes"
        )
        check_mixed(op, "inner_tiles", "static_inner_tiles", len(tiled))
        tiles = self.static_tiles(op)
        op.require(all(tile is None or tile > 0 for tile in tiles.values()), "needs positive tile sizes")
        require_shape(op, "packed tensor", packed.shape, self.packed_shape(op, plain.shape, tiles))

    def fetch(self, op: Operation, b: Builder, point: list[Value]) -> Value:
        """The element of the result at `point`."""
        raise NotImplementedError

    def expand(self, op: Operation, builder: Builder) -> Sequence[Value]:
        return [service.tabulate(builder, op.operands[1], partial(self.fetch, op))]

    def split(self, op: Operation, args: list[Any]) -> tuple[list[int], list[int], list[int]]:
        """At run time: the plain shape in whole tiles, that with each tiled axis split in two, and the axes
        of the latter in packed order."""
        plain, packed = args[self.plain].shape, args[1 - self.plain].shape
        tiles = {axis: int(tile) for axis, tile in self.tiles(op, args).items()}
        if any(tile <= 0 for tile in tiles.values()) or packed != self.packed_shape(op, plain, tiles):
            raise memory.Fault(f"cannot tile {list(plain)} by {list(tiles.values())} into {list(packed)}")
        whole: list[int] = []
        split: list[int] = []
        starts = []
        for axis, size in enumerate(plain):
            tile = tiles.get(axis, 1)
            count = -(-size // tile)
            whole.append(count * tile)
            starts.append(len(split))
            split += (count, tile) if axis in tiles else (count,)
        return (
            whole,
            split,
            [starts[axis] for axis in self.outer_axes(op)] + [starts[axis] + 1 for axis in tiles],
        )


class Pack(_Relayout):
    name = "linalg.pack"
    operands = "source:ranked-tensor dest:ranked-tensor padding_value? inner_tiles:index*"
    format = f"$source (`padding_value` `(` $padding_value^ `:` type($padding_value) `)`)? {_FORMAT}"
    result_hint = "pack"

    def verify(self, op: Operation) -> None:
        super().verify(op)
        source, padding = op.operands[0].type, op.optional("padding_value")
        if padding is not None:
            op.require(padding.type is source.element, f"needs a padding value of type '{source.element}'")
            return
        for axis, tile in self.static_tiles(op).items():
            if tile and (source.shape[axis] or 0) % tile:
                raise op.error(f"needs a padding value, since tiles of {tile} do not fill axis {axis}")

    def fetch(self, op: Operation, b: Builder, point: list[Value]) -> Value:
        source, padding = op.operands[0], op.optional("padding_value")
        shape = source.type.shape
        at = dict(zip(self.outer_axes(op), point, strict=False))
        inside: dict[int, Value] = {}
        for (axis, tile), within in zip(
            self.tiles(op, op.operands).items(), point[len(shape) :], strict=True
        ):
            start = b.value("arith.muli", at[axis], b.index(tile), type=INDEX)
            at[axis] = b.value("arith.addi", start, within, type=INDEX)
            divides = isinstance(tile, int) and shape[axis] and shape[axis] % tile == 0
            if padding is not None and not divides:
                inside[axis] = compare(b, "ult", at[axis], tensor.size(b, source, axis))

        def extract(inner: Builder) -> list[Value]:
            return [tensor.extract(inner, source, [at[axis] for axis in range(len(shape))])]

        if padding is None or not inside:
            return extract(b)[0]
        is_inside = reduce(lambda a, c: b.value("arith.andi", a, c, type=I1), inside.values())
        if not all(shape[axis] for axis in inside):
            return scf.branch(b, is_inside, extract, lambda inner: [padding])[0]
        # Element 0 is known to exist, so it can stand in for those outside, and no branch is needed.
        for axis, condition in inside.items():
            at[axis] = b.value("arith.select", condition, at[axis], b.index(0), type=INDEX)
        return b.value("arith.select", is_inside, extract(b), padding, type=padding.type)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        whole, split, order = self.split(op, args)
        padded = source = args[0]
        if list(source.shape) != whole:
            if not op.span("padding_value"):
                raise memory.Fault("has partial tiles, but no padding value")
            padded = np.full(whole, args[2], source.dtype)
            padded[tuple(map(slice, source.shape))] = source
        return [padded.reshape(split).transpose(order)]


class Unpack(_Relayout):
    name = "linalg.unpack"
    operands = "source:ranked-tensor dest:ranked-tensor inner_tiles:index*"
    format = f"$source {_FORMAT}"
    result_hint = "unpack"
    plain = 1

    def fetch(self, op: Operation, b: Builder, point: list[Value]) -> Value:
        within = []
        for axis, tile in self.tiles(op, op.operands).items():
            size = b.index(tile)
            within.append(b.value("arith.remui", point[axis], size, type=INDEX))
            point[axis] = b.value("arith.divui", point[axis], size, type=INDEX)
        return tensor.extract(b, op.operands[0], [point[axis] for axis in self.outer_axes(op)] + within)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        whole, _, order = self.split(op, args)
        padded = args[0].transpose(np.argsort(order)).reshape(whole)
        return [padded[(*map(slice, args[1].shape), ...)]]


OPS = (Pack, Unpack)
