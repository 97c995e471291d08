"""Makes a structured op read the sources of its inputs, through other indexing maps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tenbuf.api import (
    AffineExpr,
    AffineMap,
    ArrayAttr,
    Builder,
    Constant,
    Dim,
    OpaqueAttr,
    Operation,
    Region,
    Shape,
    Value,
    Window,
    byte_size,
)
from tenbuf_linalg import build, service
from tenbuf_linalg.ops import bodies
from tenbuf_linalg.ops.generic import Generic, LoopIndex
from tenbuf_linalg.ops.loop_nests import linear_form, shape_of
from tenbuf_linalg.ops.named import MAPS, Elementwise, Matmul, Named, Windowed
from tenbuf_linalg.ops.structured import Structured
from tenbuf_linalg.transforms.move_folding.rearranged import Rearranged, consecutive, split_axes
from tenbuf_tensor import build as tensor

CACHED = 32 * 1024  # bytes that stay in a first-level cache, where the order of reads costs little
_FUNCTIONS = {builder: function for function, builder in bodies.ELEMENTWISE.items()}

Indices = list[AffineExpr]  # one for each axis of an operand


def fits_cache(type_: Any) -> bool:
    return (byte_size(type_) or CACHED + 1) <= CACHED


class Reader:
    """The new form of a structured op, given the inputs that are to be folded, by their positions.

    Where a reshape has merged axes of the source, the loop along them is split, which keeps its order.
    """

    def __init__(self, op: Operation, kind: Structured, folded: Mapping[int, Rearranged]) -> None:
        self.op, self.kind, self.folded = op, kind, folded
        self.nest = kind.nest(op)
        builder = kind.builder_for(op.attrs)[0] if isinstance(kind, Named) and not op.regions else None
        self.function = _FUNCTIONS.get(builder) if builder else None  # that of an elementwise named op
        # A convolution has a window, and a product of packed tiles is there for the sake of its layout.
        is_special = isinstance(kind, Windowed) or kind.name.endswith("mmt4d")
        self.is_product = builder is bodies.multiply_add and not is_special
        # A library function expects its operands as they are.
        can_be_generic = (
            builder in (None, bodies.unchanged, bodies.converted) and "library_call" not in op.attrs
        )
        self.has_maps = self.is_product or bool(self.function) or can_be_generic
        self.splits: dict[int, Shape] = {}  # the pieces of each loop that is split
        self.loops: list[range] = []  # the new loops for each old one
        self.order: list[int] = []  # the new loops, from the outside in
        self.indices: list[Indices] = []
        self.shapes: list[Shape] = []

    def plan(self, is_repeated: bool) -> bool:
        """Whether the op has such a form, and is no slower in it. It `is_repeated` if it is in a loop."""
        if not self.has_maps or not self._find_splits():
            return False
        self.loops = consecutive([len(self._pieces(loop)) for loop in range(len(self.nest.iterators))])
        self.order = [loop for loops in self.loops for loop in loops]
        for slot in range(len(self.op.operands)):
            indices, shape = self._folded(slot) if slot in self.folded else self._kept(slot)
            self.indices.append(indices)
            self.shapes.append(shape)
        # Each loop takes its range from an operand, and `linalg.contract` wants it in two of them.
        counts = [sum(Dim(loop) in indices for indices in self.indices) for loop in self.order]
        if min(counts, default=2) < 1 + self.is_product or (self.is_product and () in self.shapes[:2]):
            return False
        return self._find_order(is_repeated)

    def _pieces(self, loop: int) -> Shape:
        return self.splits.get(loop, (None,))

    def _find_splits(self) -> bool:
        for slot, rearranged in self.folded.items():
            for expr, factors in zip(self.nest.maps[slot].results, rearranged.axes, strict=True):
                if len(factors) > 1:
                    sizes = tuple(factor.size for factor in factors)
                    if not isinstance(expr, Dim) or sizes.count(None) > 1:
                        return False
                    if self.splits.setdefault(expr.position, sizes) != sizes:
                        return False
        if not self.splits:
            return True
        if any(isinstance(inner.kind, LoopIndex) for inner in self.op.walk()):
            return False
        for slot, map_ in enumerate(self.nest.maps):
            for axis, expr in enumerate(map_.results):
                if not isinstance(expr, Dim | Constant):
                    return False
                is_split = isinstance(expr, Dim) and expr.position in self.splits
                if is_split and slot in self.folded and len(self.folded[slot].axes[axis]) < 2:
                    return False
        return not any(type_.is_tensor and type_.encoding for type_ in self.op.operand_types())

    def _along(self, expr: AffineExpr) -> Indices:
        """An index in terms of the new loops: one for each piece of its axis."""
        return [Dim(loop) for loop in self.loops[expr.position]] if isinstance(expr, Dim) else [expr]

    def _pieces_of(self, slot: int) -> list[Shape]:
        axes = zip(self.nest.maps[slot].results, shape_of(self.op.operands[slot].type), strict=True)
        return [self.splits.get(expr.position, (n,)) if isinstance(expr, Dim) else (n,) for expr, n in axes]

    def _kept(self, slot: int) -> tuple[Indices, Shape]:
        indices = [index for expr in self.nest.maps[slot].results for index in self._along(expr)]
        return indices, tuple(size for sizes in self._pieces_of(slot) for size in sizes)

    def _folded(self, slot: int) -> tuple[Indices, Shape]:
        """A named op has no constant in its maps, so its sources lose or gain unit axes as needed."""
        rearranged = self.folded[slot]
        found: dict[int | None, AffineExpr] = {}
        units: Indices = []
        static = shape_of(self.op.operands[slot].type)
        for expr, factors, size in zip(self.nest.maps[slot].results, rearranged.axes, static, strict=True):
            if factors:
                found.update(zip([factor.origin for factor in factors], self._along(expr), strict=True))
            elif size == 1 and isinstance(expr, Dim):
                units += self._along(expr)
        axes: list[tuple[AffineExpr, int | None]] = []
        for axis, size in reversed(list(enumerate(rearranged.source_shape))):
            if axis in found or units:
                axes.append((found[axis] if axis in found else units.pop(), size))
            elif not (self.is_product or self.function):
                axes.append((Constant(0), size))
        if self.is_product and axes:
            axes += [(expr, 1) for expr in reversed(units)]
        return [expr for expr, _ in reversed(axes)], tuple(size for _, size in reversed(axes))

    def _find_order(self, is_repeated: bool) -> bool:
        """Whether the innermost loop need not stride through more large operands than it did.

        An input that is read just once may be strided, as it was for the move. A product may bring a
        parallel loop inwards instead, which leaves the order within each sum as it is.
        """
        op, maps = self.op, self.nest.maps
        lengths = {
            expr: size
            for indices, shape in zip(self.indices, self.shapes, strict=True)
            for expr, size in zip(indices, shape, strict=True)
        }
        moving = [loop for loop in self.order if lengths[Dim(loop)] != 1]
        if not moving or all(fits_cache(op.operands[slot].type) for slot in self.folded):
            return True
        if not is_repeated and all(self.kind.footprints(op)[slot].order for slot in self.folded):
            return True
        old = next(loop for loop, loops in enumerate(self.loops) if moving[-1] in loops)
        before = sum(
            _is_strided(map_.results, shape_of(value.type), old)
            for map_, value in zip(maps, op.operands, strict=True)
        )
        parallel = [loop for loop in reversed(moving) if self.is_product and Dim(loop) in self.indices[-1]]
        for loop in (moving[-1], *parallel):
            if (
                sum(_is_strided(*each, loop) for each in zip(self.indices, self.shapes, strict=True))
                <= before
            ):
                if loop != moving[-1]:
                    self.order.append(self.order.pop(loop))
                return True
        return False

    def rewrite(self, b: Builder) -> Operation:
        """Replace the op by its new form, which is returned."""
        op = self.op
        sources = {slot: rearranged.source() for slot, rearranged in self.folded.items()}
        b.before(op)
        operands = [
            _with_units(b, sources[slot], self.shapes[slot])
            if slot in sources
            else split_axes(b, value, self._pieces_of(slot))
            for slot, value in enumerate(op.operands)
        ]
        loops = [Dim(self.order.index(loop)) for loop in range(len(self.order))]
        maps = [AffineMap(len(loops), 0, indices) for indices in self.indices]
        if self.order != sorted(self.order):
            maps = [AffineMap(len(loops), 0, map_.evaluate(loops)) for map_ in maps]
        count = self.kind.input_count(op)
        new = self._create(b, operands[:count], operands[count:], maps)
        new.attrs.update({name: each for name, each in op.attrs.items() if name not in self.kind.properties})
        results = []
        for slot, (result, old) in enumerate(zip(new.results, op.results, strict=True), count):
            groups = consecutive(list(map(len, self._pieces_of(slot))))
            merged = result if result.type.rank == len(groups) else tensor.collapse_shape(b, result, groups)
            results.append(tensor.cast(b, merged, old.type))
        op.replace(results)
        return new

    def _create(
        self, b: Builder, inputs: list[Value], outputs: list[Value], maps: list[AffineMap]
    ) -> Operation:
        op, kind = self.op, self.kind
        types = [output.type for output in outputs]
        attrs = {MAPS: ArrayAttr(maps)}
        if self.is_product:
            name = kind.name if isinstance(kind, Matmul) and _is_matmul(kind, maps) else "linalg.contract"
            return b.create(name, inputs, outputs, types=types, attrs={**op.attrs, **attrs})
        if self.function:
            if not isinstance(kind, Elementwise) and all(
                each.is_identity or not each.results for each in maps
            ):
                return b.create(kind.name, inputs, outputs, types=types)
            function = OpaqueAttr(f"#linalg.elementwise_kind<{self.function}>")
            return b.create(
                "linalg.elementwise", inputs, outputs, types=types, attrs={"kind": function, **attrs}
            )
        is_named_move = not isinstance(kind, Generic) and len(inputs) == 1 and kind.rearranges(op)
        if is_named_move and (named := _named_move(b, inputs[0], outputs[0], maps[0])):
            return named
        iterators = [each for each, loops in zip(self.nest.iterators, self.loops, strict=True) for _ in loops]
        attrs["iterator_types"] = build.iterator_types(tuple(iterators))
        (region,) = op.regions or kind.implied_regions(op, b.context)
        op.regions = ()
        own = op.attrs if isinstance(kind, Generic) else {}
        return b.create(
            Generic.name,
            inputs,
            outputs,
            types=types,
            attrs={**own, **attrs},
            regions=[Region(*region.blocks)],
        )


def _is_strided(indices: Sequence[AffineExpr], shape: Shape, loop: int) -> bool:
    """Whether the loop runs along any axis of an operand but its innermost."""
    forms = [linear_form(expr) for expr, size in zip(indices, shape, strict=True) if size != 1]
    return any(form is None or loop in form.factors for form in forms[:-1])


def _is_matmul(kind: Matmul, maps: Sequence[AffineMap]) -> bool:
    """Whether MLIR takes these maps: each input may be transposed, or lack its batch axis."""
    usual: Any = kind.default_maps(len(maps), None).items
    if maps[-1] is not usual[-1]:
        return False
    return all(
        map_.dims in (default.dims, default.dims[-2:], (*default.dims[:-2], *default.dims[:-3:-1]))
        for map_, default in zip(maps[:2], usual, strict=False)
    )


def _named_move(b: Builder, source: Value, dest: Value, map_: AffineMap) -> Operation | None:
    """A fill, a transpose or a broadcast, if the map is that of one."""
    if not source.type.is_tensor:
        return service.fill(b, source, dest).op
    dims, axes = map_.dims, range(map_.dim_count)
    if dims is None or source.type.shape != tuple(dest.type.shape[dim] for dim in dims):
        return None
    if map_.is_permutation:
        return build.transpose(b, source, dest, [dims.index(axis) for axis in axes]).op
    if list(dims) == sorted(dims):
        return build.broadcast(b, source, dest, [axis for axis in axes if axis not in dims]).op
    return None


def _with_units(b: Builder, value: Value, shape: Shape) -> Value:
    """The value with unit axes dropped, or added in front, to give `shape`. Neither needs a copy."""
    old = shape_of(value.type)
    if len(shape) < len(old):
        return tensor.extract_slice(b, value, Window.at([0] * len(old), tensor.sizes(b, value)), shape)
    if len(shape) > len(old):
        added = len(shape) - len(old)
        return split_axes(b, value, [shape[: added + 1], *[(size,) for size in old[1:]]])
    return value
