"""The structured ops that spell out their body, and the ops that belong in one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from tenbuf.api import (
    AffineMap,
    ArrayAttr,
    ArrayProperty,
    Attribute,
    Block,
    DialectProperty,
    DictAttr,
    Draft,
    Effect,
    IntegerProperty,
    Location,
    Machine,
    OpDef,
    Operation,
    Parser,
    Printer,
    Property,
    PureOp,
    Region,
    StringAttr,
    Value,
)
from tenbuf_linalg.build import PARALLEL, REDUCTION, iterator_types, scalar_type
from tenbuf_linalg.ops import syntax
from tenbuf_linalg.ops.loop_nests import CACHE_SIZE, POINT, Invalid, LoopNest, require
from tenbuf_linalg.ops.structured import SHAPED, Structured

_ITERATOR = DialectProperty("linalg.iterator_type", PARALLEL, REDUCTION)


class Generic(Structured):
    name = "linalg.generic"
    properties = {
        "indexing_maps": syntax.maps_property(),
        "iterator_types": ArrayProperty(_ITERATOR),
        "doc": Property(StringAttr, optional=True),
        "library_call": Property(StringAttr, optional=True),
    }

    def nest(self, op: Operation) -> LoopNest:
        return _spelled_nest(op.attrs["indexing_maps"], op.attrs["iterator_types"])

    def parse(self, parser: Parser, draft: Draft) -> None:
        start = parser.pos
        traits = parser.attribute()
        if not isinstance(traits, DictAttr):
            raise parser.error("expected a dictionary with indexing_maps and iterator_types", start)
        draft.attrs = attrs = traits.as_dict()
        iterators = _read_iterators(attrs.get("iterator_types"))
        if iterators is None:
            raise parser.error('expected iterator_types, a list of "parallel" and "reduction"', start)
        attrs["iterator_types"] = iterators
        syntax.parse_operands(parser, draft)
        if parser.accept("attrs"):
            parser.expect("=")
            attrs.update(parser.dictionary())
        draft.regions.append(parser.region(implicit_terminator=False))
        draft.types["results"] = parser.arrow_types()

    def print(self, printer: Printer, op: Operation) -> str:
        attrs = op.attrs
        iterators = _spell_iterators(attrs["iterator_types"])
        traits = f"indexing_maps = {printer.attribute(attrs['indexing_maps'])}, iterator_types = {iterators}"
        others = ""
        if len(attrs) > 2:
            if "doc" in attrs:
                traits = f"doc = {attrs['doc']}, {traits}"
            if "library_call" in attrs:
                traits += f", library_call = {attrs['library_call']}"
            if others := printer.attr_dict(op, self.properties):
                others = f" attrs ={others}"
        operands = syntax.print_operands(printer, op, self.input_count(op))
        body = printer.region(op.regions[0], terminator=True)
        return f" {{{traits}}}{operands}{others} {body}{printer.arrow_types(op.results)}"


@lru_cache(maxsize=CACHE_SIZE)
def _spelled_nest(maps: Any, iterators: Any) -> LoopNest:
    return LoopNest(maps.items, map(_ITERATOR.body, iterators.items))


@lru_cache(maxsize=CACHE_SIZE)
def _read_iterators(written: Attribute | None) -> ArrayAttr | None:
    """The custom form has strings where the property has enumerators."""
    if not isinstance(written, ArrayAttr):
        return None
    names = tuple(
        _ITERATOR.body(item) if _ITERATOR.accepts(item) else item.text.strip('"') for item in written.items
    )
    return iterator_types(names) if set(names) <= {PARALLEL, REDUCTION} else None


@lru_cache(maxsize=CACHE_SIZE)
def _spell_iterators(iterators: ArrayAttr) -> str:
    return ArrayAttr(StringAttr(_ITERATOR.body(item)) for item in iterators.items).text


class _WithShortForm(Structured):
    """A body of one op may be written as `{ name }`, ahead of the operands."""

    has_exact_shapes = True
    listed = ""  # the property that follows the operands

    def payload_operands(self, arguments: list[Value]) -> list[Value]:
        raise NotImplementedError

    def parse(self, parser: Parser, draft: Draft) -> None:
        payload = None
        start = parser.pos
        if parser.accept("{"):
            name = parser.word()
            if parser.context.find(name) is None and not parser.context.may_be_foreign(name):
                raise parser.error(parser.context.explain_unknown(name), start)
            payload = parser.context.definition(name, foreign=True), parser.dictionary()
            parser.expect("}")
        syntax.parse_bare_operands(parser, draft, self.listed)
        if not draft.types.get("outputs"):
            raise parser.expected("'outs' with an operand")
        if payload is None:
            arguments = parser.delimited("()", parser.argument)
            draft.regions.append(parser.region(arguments, implicit_terminator=False))
            return
        block = Block(map(scalar_type, draft.types.get("inputs", []) + draft.types["outputs"]))
        location = Location(parser.source, start)
        operands = self.payload_operands(block.args)
        op = block.insert(Operation(payload[0], operands, [block.args[-1].type], payload[1], location))
        block.insert(Operation(parser.context.definition(self.terminator), [op.result], (), {}, location))
        draft.regions.append(Region(block))

    def print(self, printer: Printer, op: Operation) -> str:
        text = syntax.print_bare_operands(printer, op, self.input_count(op), self.listed)
        payload = op.body.first
        if payload is not None and self._is_short(op.body, payload):
            return f" {{ {payload.name}{printer.attr_dict(payload)} }}{text}"
        arguments = ", ".join(map(printer.argument, op.body.args))
        return f"{text} ({arguments}) {printer.region(op.regions[0], entry_arguments=False, terminator=True)}"

    def _is_short(self, body: Block, payload: Operation) -> bool:
        end = body.terminator
        is_plain = payload.kind.is_registered and not (payload.regions or payload.segments or end.attrs)
        is_all = payload.next is end and len(payload.results) == 1 and end.operands == payload.results
        return is_plain and is_all and payload.operands == self.payload_operands(body.args) != []


class Map(_WithShortForm):
    name = "linalg.map"
    operands = f"inputs:{SHAPED}* outputs:{SHAPED}"
    result_hint = "mapped"

    def payload_operands(self, arguments: list[Value]) -> list[Value]:
        return arguments[:-1]

    def nest(self, op: Operation) -> LoopNest:
        return _map_nest(op.operands[-1].type.rank, len(op.operands))


@lru_cache(maxsize=CACHE_SIZE)
def _map_nest(rank: int, operand_count: int) -> LoopNest:
    return LoopNest([AffineMap.identity(rank)] * operand_count)


class Reduce(_WithShortForm):
    name = "linalg.reduce"
    operands = f"operands:{SHAPED}*"  # one group, which is half inputs and half outputs
    listed = "dimensions"
    properties = {listed: syntax.INTEGERS}
    result_hint = "reduced"

    def payload_operands(self, arguments: list[Value]) -> list[Value]:
        return [arguments[-1], *arguments[:-1]]

    def complete(self, parser: Parser, draft: Draft) -> None:
        if len(draft.operands.get("inputs", ())) != len(draft.operands["outputs"]):
            raise parser.error("'linalg.reduce' op needs as many outputs as inputs", draft.offset)
        draft.operands["operands"] = draft.operands["inputs"] + draft.operands["outputs"]
        draft.types["operands"] = draft.types["inputs"] + draft.types["outputs"]

    def check(self, op: Operation) -> None:
        require(
            op.operands and len(op.operands) % 2 == 0, "needs as many outputs as inputs, and at least one"
        )

    def nest(self, op: Operation) -> LoopNest:
        return _reduce_nest(op.operands[0].type.rank, op.attrs["dimensions"], self.input_count(op))


def without_axes(rank: int, axes: Sequence[int]) -> AffineMap:
    kept = [axis for axis in range(rank) if axis not in axes]
    if len(kept) + len(axes) != rank:
        raise Invalid(f"needs distinct dimensions below {rank}, not {list(axes)}")
    return AffineMap.of_dims(rank, kept)


@lru_cache(maxsize=CACHE_SIZE)
def _reduce_nest(rank: int, dimensions: Any, count: int) -> LoopNest:
    require(list(dimensions.values) == sorted(dimensions.values), "needs its dimensions in increasing order")
    return LoopNest([AffineMap.identity(rank)] * count + [without_axes(rank, dimensions.values)] * count)


def _owner(op: Operation) -> tuple[Structured, Operation]:
    parent = op.parent
    if parent is None or not isinstance(parent.kind, Structured):
        raise op.error("must be directly inside a structured linalg op")
    return parent.kind, parent


class Yield(OpDef):
    name = "linalg.yield"
    operands = "values*"
    effect = Effect.NONE
    is_terminator = True

    def parse(self, parser: Parser, draft: Draft) -> None:
        refs = draft.operands["values"] = parser.operands()
        draft.attrs = parser.dictionary()
        if refs:
            parser.expect(":")
            draft.types["values"] = parser.types()

    def print(self, printer: Printer, op: Operation) -> str:
        if not op.operands:
            return printer.attr_dict(op)
        return f" {printer.values(op.operands)}{printer.attr_dict(op)} : {printer.types_of(op.operands)}"

    def verify(self, op: Operation) -> None:
        _owner(op)


class LoopIndex(PureOp):
    name = "linalg.index"
    results = "result:index"
    properties = {"dim": IntegerProperty()}
    format = "$dim attr-dict `:` type($result)"
    is_lanewise = True

    def verify(self, op: Operation) -> None:
        kind, parent = _owner(op)
        try:
            kind.check(parent)
            loops = len(kind.nest(parent).iterators)
        except Invalid as problem:
            raise parent.error(str(problem)) from None
        if not 0 <= op.attrs["dim"].value < loops:
            raise op.error(f"asks for loop {op.attrs['dim'].value}, but the enclosing op has {loops}")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [machine.notes[POINT][op.attrs["dim"].value]]


OPS = (Generic, Yield, LoopIndex, Map, Reduce)
