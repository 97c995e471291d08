"""Works out the loops and indexing maps with which a structured op reads the sources of its inputs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from tenbuf.api import AffineExpr, AffineMap, ArrayAttr, Constant, Dim, Shape, byte_size
from tenbuf_linalg.ops.loop_nests import CACHE_SIZE, LoopNest, footprints, linear_form, shape_of
from tenbuf_linalg.transforms.move_folding.rearranged import Axis, consecutive

CACHED = 32 * 1024  # bytes that stay in a first-level cache, where the order of reads costs little

Indices = list[AffineExpr]  # one for each axis of an operand


def fits_cache(type_: Any) -> bool:
    return (byte_size(type_) or CACHED + 1) <= CACHED


class Fold(NamedTuple):
    """An input that is to be folded, as its `Rearranged` describes it."""

    slot: int
    source_shape: Shape
    axes: tuple[Axis, ...]


class Reading(NamedTuple):
    """All that an op's new form depends on."""

    nest: LoopNest
    types: tuple[Any, ...]
    folds: tuple[Fold, ...]
    is_product: bool
    is_named: bool  # a product, or an elementwise named op
    reads_indices: bool  # its body has a `linalg.index`
    is_repeated: bool  # it is in a loop


@lru_cache(maxsize=CACHE_SIZE)
def find_form(reading: Reading) -> Form | None:
    """None if the op has no such form, or is slower in it."""
    form = Form(reading)
    return form if form.plan() else None


class Form:
    """Where a reshape has merged axes of the source, the loop along them is split, which keeps its order."""

    def __init__(self, reading: Reading) -> None:
        self.reading, self.nest, self.types = reading, reading.nest, reading.types
        self.is_product = reading.is_product
        self.folded = {fold.slot: fold for fold in reading.folds}
        self.splits: dict[int, Shape] = {}  # the pieces of each loop that is split
        self.loops: list[range] = []  # the new loops for each old one
        self.order: list[int] = []  # the new loops, from the outside in
        self.indices: list[Indices] = []
        self.shapes: list[Shape] = []
        self.pieces: list[list[Shape]] = []  # of each axis of each operand
        self.maps: list[AffineMap] = []
        self.maps_attribute = ArrayAttr(())

    def plan(self) -> bool:
        if not self._find_splits():
            return False
        self.loops = consecutive([len(self._pieces(loop)) for loop in range(len(self.nest.iterators))])
        self.order = [loop for loops in self.loops for loop in loops]
        for slot in range(len(self.types)):
            self.pieces.append(self._pieces_of(slot))
            indices, shape = self._folded(slot) if slot in self.folded else self._kept(slot)
            self.indices.append(indices)
            self.shapes.append(shape)
        # Each loop takes its range from an operand, and `linalg.contract` wants it in two of them.
        counts = [sum(Dim(loop) in indices for indices in self.indices) for loop in self.order]
        if min(counts, default=2) < 1 + self.is_product or (self.is_product and () in self.shapes[:2]):
            return False
        if not self._find_order():
            return False
        loops = [Dim(self.order.index(loop)) for loop in range(len(self.order))]
        self.maps = [AffineMap(len(loops), 0, indices) for indices in self.indices]
        if self.order != sorted(self.order):
            self.maps = [AffineMap(len(loops), 0, map_.evaluate(loops)) for map_ in self.maps]
        self.maps_attribute = ArrayAttr(self.maps)
        return True

    def _pieces(self, loop: int) -> Shape:
        return self.splits.get(loop, (None,))

    def _find_splits(self) -> bool:
        for slot, fold in self.folded.items():
            for expr, factors in zip(self.nest.maps[slot].results, fold.axes, strict=True):
                if len(factors) > 1:
                    sizes = tuple(factor.size for factor in factors)
                    if not isinstance(expr, Dim) or sizes.count(None) > 1:
                        return False
                    if self.splits.setdefault(expr.position, sizes) != sizes:
                        return False
        if not self.splits:
            return True
        if self.reading.reads_indices:
            return False
        for slot, map_ in enumerate(self.nest.maps):
            for axis, expr in enumerate(map_.results):
                if not isinstance(expr, Dim | Constant):
                    return False
                is_split = isinstance(expr, Dim) and expr.position in self.splits
                if is_split and slot in self.folded and len(self.folded[slot].axes[axis]) < 2:
                    return False
        return not any(type_.is_tensor and type_.encoding for type_ in self.types)

    def _along(self, expr: AffineExpr) -> Indices:
        """An index in terms of the new loops: one for each piece of its axis."""
        return [Dim(loop) for loop in self.loops[expr.position]] if isinstance(expr, Dim) else [expr]

    def _pieces_of(self, slot: int) -> list[Shape]:
        axes = zip(self.nest.maps[slot].results, shape_of(self.types[slot]), strict=True)
        return [self.splits.get(expr.position, (n,)) if isinstance(expr, Dim) else (n,) for expr, n in axes]

    def _kept(self, slot: int) -> tuple[Indices, Shape]:
        indices = [index for expr in self.nest.maps[slot].results for index in self._along(expr)]
        return indices, tuple(size for sizes in self.pieces[slot] for size in sizes)

    def _folded(self, slot: int) -> tuple[Indices, Shape]:
        """A named op has no constant in its maps, so its sources lose or gain unit axes as needed."""
        fold = self.folded[slot]
        found: dict[int | None, AffineExpr] = {}
        units: Indices = []
        static = shape_of(self.types[slot])
        for expr, factors, size in zip(self.nest.maps[slot].results, fold.axes, static, strict=True):
            if factors:
                found.update(zip([factor.origin for factor in factors], self._along(expr), strict=True))
            elif size == 1 and isinstance(expr, Dim):
                units += self._along(expr)
        axes: list[tuple[AffineExpr, int | None]] = []
        for axis, size in reversed(list(enumerate(fold.source_shape))):
            if axis in found or units:
                axes.append((found[axis] if axis in found else units.pop(), size))
            elif not self.reading.is_named:
                axes.append((Constant(0), size))
        if self.is_product and axes:
            axes += [(expr, 1) for expr in reversed(units)]
        return [expr for expr, _ in reversed(axes)], tuple(size for _, size in reversed(axes))

    def _find_order(self) -> bool:
        """Whether the innermost loop need not stride through more large operands than it did.

        An input that is read just once may be strided, as it was for the move. A product may bring a
        parallel loop inwards instead, which leaves the order within each sum as it is.
        """
        maps, is_repeated = self.nest.maps, self.reading.is_repeated
        lengths = {
            expr: size
            for indices, shape in zip(self.indices, self.shapes, strict=True)
            for expr, size in zip(indices, shape, strict=True)
        }
        moving = [loop for loop in self.order if lengths[Dim(loop)] != 1]
        if not moving or all(fits_cache(self.types[slot]) for slot in self.folded):
            return True
        if not is_repeated and all(footprints(self.nest, self.types)[slot].order for slot in self.folded):
            return True
        old = next(loop for loop, loops in enumerate(self.loops) if moving[-1] in loops)
        before = sum(
            _is_strided(map_.results, shape_of(type_), old)
            for map_, type_ in zip(maps, self.types, strict=True)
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


def _is_strided(indices: Sequence[AffineExpr], shape: Shape, loop: int) -> bool:
    """Whether the loop runs along any axis of an operand but its innermost."""
    forms = [linear_form(expr) for expr, size in zip(indices, shape, strict=True) if size != 1]
    return any(form is None or loop in form.factors for form in forms[:-1])
