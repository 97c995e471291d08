"""The kinds of structured op whose name implies their body.

Such an op has no region, unless its generic form gave it another body than the implied one.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from tenbuf.api import (
    I64,
    AffineMap,
    ArrayAttr,
    Attribute,
    Builder,
    DenseAttr,
    DialectProperty,
    Dim,
    Draft,
    FloatType,
    Hazard,
    IntegerType,
    IterationSpace,
    Machine,
    Operation,
    Parser,
    Printer,
    Property,
    Region,
    Registry,
    Value,
)
from tenbuf_linalg.build import PARALLEL, generic, scalar_type
from tenbuf_linalg.ops import bodies, syntax
from tenbuf_linalg.ops.bodies import BodyBuilder, ImpliedBody
from tenbuf_linalg.ops.generic import without_axes
from tenbuf_linalg.ops.loop_nests import CACHE_SIZE, Invalid, LoopNest, require, shape_of
from tenbuf_linalg.ops.structured import SHAPED, Structured

CAST = DialectProperty("linalg.type_fn", "cast_signed", "cast_unsigned", optional=True)
MAPS = "indexing_maps"
_MEMO = "linalg.memoized_indexing_maps"  # mlir-opt's cache, which its generic form shows


class Named(Structured):
    """Subclasses give `derive_nest`; all that is derived is cached per operand types and properties."""

    regions = "region*"
    prefixed: Sequence[str] = ()  # the properties that are not printed among the attributes

    def __init__(
        self, name: str, builder: BodyBuilder, arity: int, properties: Mapping[str, Property] | None = None
    ) -> None:
        self.name = f"linalg.{name}"
        self.builder = builder
        self.arity = arity
        self.properties = properties or {}

    def derive_nest(self, types: tuple[Any, ...], attrs: Mapping[str, Any]) -> LoopNest:
        raise NotImplementedError

    def builder_for(self, attrs: Mapping[str, Any]) -> tuple[BodyBuilder, int]:
        """The body, and how many inputs it takes."""
        return self.builder, self.arity

    def nest(self, op: Operation) -> LoopNest:
        return _nest(self, op.operand_types(), *map(op.attrs.get, self.properties))

    def implied_body(self, op: Operation) -> ImpliedBody:
        return _implied_body(self, op.operand_types(), *map(op.attrs.get, self.properties))

    def moved_from(self, op: Operation) -> dict[int, int | None] | None:
        if op.regions:
            return super().moved_from(op)
        *others, end = self.implied_body(op).instructions
        return None if others else {len(op.operands) - 1: end.operands[0]}

    def work(self, op: Operation) -> int:
        return super().work(op) if op.regions else len(self.implied_body(op).instructions) - 1

    def iteration_space(self, op: Operation) -> IterationSpace | None:
        """None if the implied body reads its position, as that of `fill_rng_2d` does: it takes no offset."""
        implied = () if op.regions else self.implied_body(op).instructions
        return None if any(each.name == "linalg.index" for each in implied) else super().iteration_space(op)

    def check(self, op: Operation) -> None:
        arity = self.builder_for(op.attrs)[1]
        if self.input_count(op) != arity or len(op.operands) != arity + 1:
            raise Invalid(f"takes {arity} inputs and 1 output")
        if not op.regions:
            self.implied_body(op)

    def parse(self, parser: Parser, draft: Draft) -> None:
        syntax.parse_operands(parser, draft)
        draft.attrs.update(parser.dictionary())
        draft.attrs.pop(_MEMO, None)
        draft.types["results"] = parser.arrow_types()

    def print(self, printer: Printer, op: Operation) -> str:
        operands = syntax.print_operands(printer, op, len(op.operands) - 1)
        return printer.attr_dict(op, self.prefixed) + operands + printer.arrow_types(op.results)

    def fits_custom_form(self, op: Operation) -> bool:
        return not op.regions

    def implied_regions(self, op: Operation, context: Registry) -> Sequence[Region]:
        return [self.implied_body(op).region(context, op.location)]

    def drop_implied(self, op: Operation) -> None:
        op.attrs.pop(_MEMO, None)
        is_sound = all(
            declared.accepts(op.attrs[name]) if name in op.attrs else declared.optional
            for name, declared in self.properties.items()
        )
        if is_sound and [len(region.blocks) for region in op.regions] == [1]:
            with suppress(Invalid):  # The verifier judges the body that stays.
                if self.implied_body(op).matches(op.body):
                    op.regions = ()

    def region_to_run(self, op: Operation, machine: Machine) -> Region:
        if op.regions:
            return super().region_to_run(op, machine)
        implied = self.implied_body(op)
        if implied not in machine.notes:
            machine.notes[implied] = implied.region(machine.module.context, op.location)
        region: Region = machine.notes[implied]
        return region

    def hazard_of(self, op: Operation) -> Hazard:
        divides = not op.regions and any(
            each.name in bodies.DIVISIONS for each in self.implied_body(op).instructions
        )
        return Hazard.TRAP if divides else Hazard.NONE


def _given(kind: Named, values: Sequence[Attribute | None]) -> dict[str, Any]:
    return {name: value for name, value in zip(kind.properties, values, strict=True) if value is not None}


@lru_cache(maxsize=CACHE_SIZE)
def _nest(kind: Named, types: tuple[Any, ...], *properties: Attribute | None) -> LoopNest:
    return kind.derive_nest(types, _given(kind, properties))


@lru_cache(maxsize=CACHE_SIZE)
def _implied_body(kind: Named, types: tuple[Any, ...], *properties: Attribute | None) -> ImpliedBody:
    attrs = _given(kind, properties)
    builder, arity = kind.builder_for(attrs)
    require(len(types) == arity + 1, f"takes {arity} inputs and 1 output")
    unsigned = "cast" in attrs and CAST.body(attrs["cast"]) == "cast_unsigned"
    return bodies.build_body(builder, tuple(map(scalar_type, types)), unsigned)


class Pointwise(Named):
    """Of any rank. An input has the output's shape, or is a scalar."""

    def derive_nest(self, types: tuple[Any, ...], attrs: Mapping[str, Any]) -> LoopNest:
        rank = types[-1].rank
        return LoopNest(AffineMap.of_dims(rank, range(rank if shape_of(type_) else 0)) for type_ in types)


class Copy(Pointwise):
    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        is_onto_itself = op.operands[0] is op.operands[1] and not op.regions
        return op.operands[: len(op.results)] if is_onto_itself else None


class Fill(Pointwise):
    def is_fill(self, op: Operation) -> bool:
        return not op.regions

    def derive_nest(self, types: tuple[Any, ...], attrs: Mapping[str, Any]) -> LoopNest:
        require(scalar_type(types[0]) is types[0], "needs a scalar input")
        return super().derive_nest(types, attrs)


class _Rearrangement(Named):
    """Moves elements as a list of integers says."""

    operands = f"inputs:{SHAPED} outputs:{SHAPED}"
    has_exact_shapes = True
    listed = ""

    def __init__(self) -> None:
        super().__init__(self.name, bodies.unchanged, 1, {self.listed: syntax.INTEGERS})

    def parse(self, parser: Parser, draft: Draft) -> None:
        syntax.parse_bare_operands(parser, draft, self.listed)

    def print(self, printer: Printer, op: Operation) -> str:
        return syntax.print_bare_operands(printer, op, 1, self.listed)


class Transpose(_Rearrangement):
    name = "transpose"
    listed = "permutation"
    result_hint = "transposed"

    def derive_nest(self, types: tuple[Any, ...], attrs: Mapping[str, Any]) -> LoopNest:
        rank, permutation = types[-1].rank, attrs[self.listed].values
        require(sorted(permutation) == list(range(rank)), f"needs a permutation of {rank} axes")
        return LoopNest(
            [AffineMap.of_dims(rank, map(permutation.index, range(rank))), AffineMap.identity(rank)]
        )


class Broadcast(_Rearrangement):
    name = "broadcast"
    listed = "dimensions"
    result_hint = "broadcasted"

    def derive_nest(self, types: tuple[Any, ...], attrs: Mapping[str, Any]) -> LoopNest:
        rank = types[-1].rank
        return LoopNest([without_axes(rank, attrs[self.listed].values), AffineMap.identity(rank)])


class Einsum(Named):
    """An op whose indexing maps are written in letters, as in einsum.

    A matmul's `layout` is "mnk: mk kn mn": the loops, and then each operand's axes. `-` is a scalar operand.
    """

    def __init__(
        self, name: str, builder: BodyBuilder, layout: str, properties: Mapping[str, Property] | None = None
    ) -> None:
        self.loops, *self.layouts = (word.strip(":-") for word in layout.split())
        super().__init__(name, builder, len(self.layouts) - 1, properties)

    def einsum_map(self, layout: str) -> AffineMap:
        return AffineMap.of_dims(len(self.loops), map(self.loops.index, layout))

    def derive_nest(self, types: tuple[Any, ...], attrs: Mapping[str, Any]) -> LoopNest:
        return LoopNest(map(self.einsum_map, self.layouts))


class _PerWindowAxis(Property):
    def __init__(self, count: int) -> None:
        super().__init__(DenseAttr, optional=True)
        self.count = count

    def accepts(self, attribute: Any) -> bool:
        is_dense = isinstance(attribute, DenseAttr)
        return is_dense and attribute.type.element is I64 and attribute.type.shape == (self.count,)


class Windowed(Einsum):
    """A convolution or a pooling. In "wW: w W w", `W` runs over the window: the image is read at w + W."""

    def __init__(self, name: str, builder: BodyBuilder, layout: str, strided: bool = True) -> None:
        super().__init__(name, builder, layout)
        self.sliding = [letter for letter in self.layouts[0] if letter.upper() in self.loops]
        if strided:
            self.properties = dict.fromkeys(("strides", "dilations"), _PerWindowAxis(len(self.sliding)))

    def derive_nest(self, types: tuple[Any, ...], attrs: Mapping[str, Any]) -> LoopNest:
        image, *others = map(self.einsum_map, self.layouts)
        indices = dict(zip(self.layouts[0], image.results, strict=True))
        ones = [1] * len(self.sliding)
        steps = (attrs[name].integers if name in attrs else ones for name in ("strides", "dilations"))
        for letter, stride, dilation in zip(self.sliding, *steps, strict=True):
            indices[letter] = indices[letter] * stride + Dim(self.loops.index(letter.upper())) * dilation
        return LoopNest([AffineMap(len(self.loops), 0, indices.values()), *others])


class Pooling(Windowed):
    def expand(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        """The window gives only its shape, so a constant can stand in for one that would be allocated."""
        window = op.operands[1]
        if window.op is None or window.op.name != "tensor.empty" or self.reads(op, 1):
            return None
        type_ = window.type
        if not type_.is_static or type_.encoding or not isinstance(type_.element, FloatType | IntegerType):
            return None
        ones = builder.constant(DenseAttr("1.0" if isinstance(type_.element, FloatType) else "1", type_))
        pooling = op.clone()
        pooling.set_operand(1, ones)
        return builder.insert(pooling).results


class _WithMaps(Named):
    """`indexing_maps = [...]` comes ahead of the operands, unless it is the default."""

    prefixed: Sequence[str] = (MAPS,)

    def default_maps(self, operand_count: int, output: Any) -> ArrayAttr | None:
        return None

    def maps(self, types: Sequence[Any], attrs: Mapping[str, Any]) -> Sequence[AffineMap]:
        maps: Any = attrs.get(MAPS) or self.default_maps(len(types), types[-1])
        require(len(maps.items) == len(types), f"needs {len(types)} indexing maps")
        return tuple(maps.items)

    def parse(self, parser: Parser, draft: Draft) -> None:
        if parser.accept(MAPS):
            parser.expect("=")
            draft.attrs[MAPS] = parser.attribute()
        super().parse(parser, draft)
        types = draft.types.get("inputs", []) + draft.types.get("outputs", [])
        if MAPS not in draft.attrs and types and (maps := self.default_maps(len(types), types[-1])):
            draft.attrs[MAPS] = maps

    def print(self, printer: Printer, op: Operation) -> str:
        maps = op.attrs.get(MAPS)
        if maps is None or maps is self.default_maps(len(op.operands), op.operands[-1].type):
            return super().print(printer, op)
        return f" {MAPS} = {printer.attribute(maps)}{super().print(printer, op)}"


class Matmul(_WithMaps, Einsum):
    """Its maps may transpose or broadcast the operands."""

    def __init__(self, name: str, layout: str) -> None:
        properties = {MAPS: syntax.maps_property(optional=True), "cast": CAST}
        Einsum.__init__(self, name, bodies.multiply_add, layout, properties)
        self._default = LoopNest(map(self.einsum_map, self.layouts))
        self._default_maps = ArrayAttr(self._default.maps)

    def default_maps(self, operand_count: int, output: Any) -> ArrayAttr:
        return self._default_maps

    def derive_nest(self, types: tuple[Any, ...], attrs: Mapping[str, Any]) -> LoopNest:
        maps = self.maps(types, attrs)
        for operand in (0, 1):
            allowed = self._default.maps[operand].results
            require(
                set(maps[operand].results) <= set(allowed),
                f"may index operand #{operand} only by {', '.join(map(str, allowed))}",
            )
        return LoopNest(maps, self._default.iterators)


class Contract(_WithMaps):
    def __init__(self) -> None:
        super().__init__("contract", bodies.multiply_add, 2, {MAPS: syntax.maps_property(), "cast": CAST})

    def derive_nest(self, types: tuple[Any, ...], attrs: Mapping[str, Any]) -> LoopNest:
        maps = self.maps(types, attrs)
        lhs, rhs, out = loops = [set(map_.dims or ()) for map_ in maps]
        is_plain = all(len(dims) == len(map_.results) for dims, map_ in zip(loops, maps, strict=True))
        require(is_plain, "needs indexing maps that are projected permutations")
        require(lhs ^ rhs <= out, "needs each loop to index the output or both inputs")
        require(lhs & rhs - out, "needs a loop to contract over")
        return LoopNest(maps)


class Elementwise(_WithMaps):
    prefixed = (MAPS, "kind")
    KIND = DialectProperty("linalg.elementwise_kind", *bodies.ARITIES)

    def __init__(self) -> None:
        properties = {"kind": self.KIND, MAPS: syntax.maps_property(optional=True)}
        super().__init__("elementwise", bodies.unchanged, 1, properties)

    def builder_for(self, attrs: Mapping[str, Any]) -> tuple[BodyBuilder, int]:
        function = self.KIND.body(attrs["kind"])
        return bodies.ELEMENTWISE[function], bodies.ARITIES[function]

    def default_maps(self, operand_count: int, output: Any) -> ArrayAttr:
        return _identity_maps(len(shape_of(output)), operand_count)

    def derive_nest(self, types: tuple[Any, ...], attrs: Mapping[str, Any]) -> LoopNest:
        return LoopNest(self.maps(types, attrs), [PARALLEL] * types[-1].rank)

    def parse(self, parser: Parser, draft: Draft) -> None:
        if parser.peek() != "<":  # LLVM 24 writes `<add>` alone.
            parser.expect("kind", "=")
        draft.attrs["kind"] = self.KIND.parse(parser)
        super().parse(parser, draft)

    def expand(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        """A kind that only LLVM 24 has becomes a `linalg.generic`, which MLIR 22 reads too."""
        function = self.KIND.body(op.attrs["kind"])
        if function not in bodies.SINCE_24 or op.regions:
            return None

        def body(inner: Builder, scalars: list[Value]) -> list[Value]:
            return [inner.value(bodies.UNARY[function], scalars[0], type=scalars[0].type)]

        expanded = generic(builder, op.operands[:1], op.operands[1:], self.nest(op).maps, body)
        expanded.attrs.update((name, each) for name, each in op.attrs.items() if name not in self.properties)
        return expanded.results

    def print(self, printer: Printer, op: Operation) -> str:
        return f" kind={op.attrs['kind']}{super().print(printer, op)}"


@lru_cache(maxsize=CACHE_SIZE)
def _identity_maps(rank: int, count: int) -> ArrayAttr:
    return ArrayAttr([AffineMap.identity(rank)] * count)
