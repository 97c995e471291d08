"""Makes a structured op read the sources of its inputs, through other indexing maps."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import Any, final

from tenbuf.api import (
    AffineMap,
    Builder,
    OpaqueAttr,
    Operation,
    Region,
    Shape,
    Value,
    Window,
)
from tenbuf_linalg import build, service
from tenbuf_linalg.ops import bodies
from tenbuf_linalg.ops.generic import Generic, LoopIndex
from tenbuf_linalg.ops.loop_nests import CACHE_SIZE, shape_of
from tenbuf_linalg.ops.named import MAPS, Elementwise, Matmul, Named, Windowed
from tenbuf_linalg.ops.operand_hooks import input_count, nest_of
from tenbuf_linalg.ops.structured import Structured
from tenbuf_linalg.transforms.move_folding.forms import Fold, Form, Reading, find_form
from tenbuf_linalg.transforms.move_folding.rearranged import Rearranged, consecutive, split_axes
from tenbuf_tensor import build as tensor

_FUNCTIONS = {builder: function for function, builder in bodies.ELEMENTWISE.items()}


@final
class Reader:
    """A structured op, and its inputs that are to be folded, by their positions."""

    def __init__(self, op: Operation, kind: Structured, folded: dict[int, Rearranged]) -> None:
        self.op, self.kind, self.folded = op, kind, folded
        self.nest = nest_of(op)
        builder = kind.builder_for(op.attrs)[0] if not op.regions and isinstance(kind, Named) else None
        self.function = _FUNCTIONS.get(builder) if builder else None  # that of an elementwise named op
        # A convolution has a window, and a product of packed tiles is there for the sake of its layout.
        self.is_product = builder is bodies.multiply_add and not (
            isinstance(kind, Windowed) or kind.name.endswith("mmt4d")
        )
        # A library function expects its operands as they are.
        self.has_maps = (
            self.is_product
            or bool(self.function)
            or (builder in (None, bodies.unchanged, bodies.converted) and "library_call" not in op.attrs)
        )

    def plan(self, is_repeated: bool) -> Form | None:
        """The op's new form, if it has one and is no slower in it. It `is_repeated` if it is in a loop."""
        if not self.has_maps:
            return None
        folds = tuple([Fold(slot, each.source_shape, each.axes) for slot, each in self.folded.items()])
        is_named = self.is_product or bool(self.function)
        indexes = any(type(inner.kind) is LoopIndex for inner in self.op.walk())
        types = self.op.operand_types()
        return find_form(Reading(self.nest, types, folds, self.is_product, is_named, indexes, is_repeated))

    def rewrite(self, b: Builder, form: Form) -> Operation:
        """Replace the op by its new form, which is returned."""
        op = self.op
        sources = {slot: rearranged.source() for slot, rearranged in self.folded.items()}
        b.before(op)
        operands = [
            _with_units(b, sources[slot], form.shapes[slot])
            if slot in sources
            else split_axes(b, value, form.pieces[slot])
            for slot, value in enumerate(op.operands)
        ]
        count = input_count(op)
        new = self._create(b, operands[:count], operands[count:], form)
        for name, attribute in op.attrs.items():
            if name not in self.kind.properties:
                new.attrs[name] = attribute
        results = []
        for old in op.results:
            result, pieces = new.results[old.index], form.pieces[count + old.index]
            if result.type.rank != len(pieces):
                result = tensor.collapse_shape(b, result, consecutive([len(each) for each in pieces]))
            results.append(tensor.cast(b, result, old.type))
        op.replace(results)
        return new

    def _create(self, b: Builder, inputs: list[Value], outputs: list[Value], form: Form) -> Operation:
        op, kind, maps = self.op, self.kind, form.maps
        types = [output.type for output in outputs]
        attrs = {MAPS: form.maps_attribute}
        if self.is_product:
            name = kind.name if isinstance(kind, Matmul) and _is_matmul(kind, form) else "linalg.contract"
            return b.create(name, inputs, outputs, types=types, attrs={**op.attrs, **attrs})
        if self.function:
            if not isinstance(kind, Elementwise) and all(
                each.is_identity or not each.results for each in maps
            ):
                return b.create(kind.name, inputs, outputs, types=types)
            function = _elementwise_kind(self.function)
            return b.create(
                "linalg.elementwise", inputs, outputs, types=types, attrs={"kind": function, **attrs}
            )
        is_named_move = not isinstance(kind, Generic) and len(inputs) == 1 and kind.rearranges(op)
        if is_named_move and (named := _named_move(b, inputs[0], outputs[0], maps[0])):
            return named
        iterators = [each for each, loops in zip(self.nest.iterators, form.loops, strict=True) for _ in loops]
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


@cache
def _elementwise_kind(function: str) -> OpaqueAttr:
    return OpaqueAttr(f"#linalg.elementwise_kind<{function}>")


@lru_cache(CACHE_SIZE)
def _is_matmul(kind: Matmul, form: Form) -> bool:
    """Whether MLIR takes these maps: each input may be transposed, or lack its batch axis."""
    maps = form.maps
    usual: Any = kind.default_maps(len(maps), None).items
    if maps[-1] is not usual[-1]:
        return False
    return all(
        map_.dims in (default.dims, default.dims[-2:], (*default.dims[:-2], *default.dims[:-3:-1]))
        for map_, default in zip(maps[:2], usual, strict=False)
    )


def _named_move(b: Builder, source: Value, dest: Value, map_: AffineMap) -> Operation | None:
    """A fill, a transpose or a broadcast, if the map is that of one."""
    if not source.is_tensor:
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
