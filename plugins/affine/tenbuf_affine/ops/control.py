"""affine.for, affine.if and their terminator."""

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    EACH,
    INDEX,
    PARENT,
    AffineMap,
    Constant,
    Draft,
    Edge,
    Effect,
    Form,
    Hazard,
    Index,
    Induction,
    IntegerAttr,
    IntegerProperty,
    IntegerSet,
    Machine,
    OpDef,
    Operation,
    Parser,
    Printer,
    Property,
    Ref,
    Region,
    RegionBranch,
    RegionFlow,
    ReturnLike,
    Steps,
    Symbol,
    Value,
    maximum,
    minimum,
    np,
    require_types,
)
from tenbuf_affine.ops.indices import apply_map, may_divide_by_zero, sole_operand
from tenbuf_affine.ops.syntax import parse_applied, require_inputs, spell_applied

_SOLE_SYMBOL = AffineMap(0, 1, [Symbol(0)])
_BOUNDS = {"lowerBound": "max", "upperBound": "min"}


def _types_of(values: Sequence[Value]) -> list[Any]:
    return [value.type for value in values]


class Yield(ReturnLike):
    name = "affine.yield"
    parents = "affine.for affine.if affine.parallel"

    def verify(self, op: Operation) -> None:
        assert op.parent is not None
        require_types(op, f"'{op.parent.name}'", _types_of(op.operands), _types_of(op.parent.results))


class Structured(OpDef):
    results = "results*"
    terminator = "affine.yield"
    effect = Effect.NONE

    def verify_body(self, op: Operation, arguments: list[Any]) -> None:
        op.require(op.regions[0].blocks, "needs a body")
        for region in op.regions:
            for block in region.blocks:
                require_types(op, "its region", arguments, _types_of(block.args))


def _parse_bound(parser: Parser, keyword: str) -> tuple[AffineMap, list[Ref]]:
    start, chooses = parser.pos, parser.accept(keyword)
    if parser.peek() == "%":
        return _SOLE_SYMBOL, [parser.operand()]
    if parser.peek() in "-0123456789":
        return AffineMap(0, 0, [Constant(parser.integer())]), []
    bound, refs = parse_applied(parser, AffineMap)
    if len(bound.results) > 1 and not chooses:
        raise parser.error(f"a bound with several results needs '{keyword}' before it", start)
    return bound, refs


def _plain_bound(op: Operation, side: str) -> int | Value | None:
    """The bound, if it is a number or an operand."""
    bound = op.attrs[f"{side}Map"]
    if len(bound.results) == 1 and isinstance(bound.results[0], Constant):
        return bound.results[0].value
    return sole_operand(bound, op.group(f"{side}Operands"))


def _spell_bound(printer: Printer, op: Operation, side: str) -> str:
    bound, operands = op.attrs[f"{side}Map"], op.group(f"{side}Operands")
    if (bound is _SOLE_SYMBOL or not operands) and (plain := _plain_bound(op, side)) is not None:
        return printer.mixed([plain])
    return (f"{_BOUNDS[side]} " if len(bound.results) > 1 else "") + spell_applied(printer, bound, operands)


class For(Structured, RegionBranch):
    name = "affine.for"
    operands = "lowerBoundOperands:index* upperBoundOperands:index* inits*"
    regions = "region"
    properties = {
        "lowerBoundMap": Property(AffineMap),
        "upperBoundMap": Property(AffineMap),
        "step": IntegerProperty(INDEX),
    }
    flow = RegionFlow(Edge(PARENT, 0, "inits"), Edge(PARENT, PARENT, "inits"), Edge(0, 0), Edge(0, PARENT))

    def parse(self, parser: Parser, draft: Draft) -> None:
        arguments = [parser.argument(INDEX)]
        for token, (side, keyword) in zip(("=", "to"), _BOUNDS.items(), strict=True):
            parser.expect(token)
            draft.attrs[f"{side}Map"], draft.operands[f"{side}Operands"] = _parse_bound(parser, keyword)
        draft.attrs["step"] = IntegerAttr(parser.integer() if parser.accept("step") else 1, INDEX)
        if parser.accept("iter_args"):
            start, pairs = parser.pos, parser.delimited("()", lambda: parser.assignment(Any))
            types = parser.arrow_types()
            if len(pairs) != len(types):
                raise parser.error(f"{len(pairs)} iter_args are given with {len(types)} types", start)
            draft.operands["inits"] = [init for _, init in pairs]
            draft.types["inits"] = draft.types["results"] = types
            arguments += [each._replace(type=type_) for (each, _), type_ in zip(pairs, types, strict=True)]
        draft.regions.append(parser.region(arguments))
        draft.attrs.update(parser.dictionary())

    def print(self, printer: Printer, op: Operation) -> str:
        variable, *carried = map(printer.value, op.body.args)
        text = f" {variable} = " + " to ".join([_spell_bound(printer, op, side) for side in _BOUNDS])
        if (step := op.attrs["step"].value) != 1:
            text += f" step {step}"
        if carried:
            text += f" iter_args{printer.assignments(op.body.args[1:], op.group('inits'))}"
            text += printer.arrow_types(op.results, parens=True)
        body = printer.region(op.regions[0], entry_arguments=False)
        return f"{text} {body}{printer.attr_dict(op, self.properties)}"

    def verify(self, op: Operation) -> None:
        for side in _BOUNDS:
            require_inputs(op, op.attrs[f"{side}Map"], len(op.span(f"{side}Operands")))
            op.require(op.attrs[f"{side}Map"].results, "needs a result in the map of each bound")
        op.require(op.attrs["step"].value > 0, "needs a positive step")
        require_types(op, "its results", _types_of(op.group("inits")), _types_of(op.results))
        self.verify_body(op, [INDEX, *_types_of(op.results)])

    def inductions(self, op: Operation) -> Sequence[Induction]:
        lower, upper = (_plain_bound(op, side) for side in _BOUNDS)
        if lower is None or upper is None:
            return ()
        return [Induction(op.body.args[0], lower, upper, op.attrs["step"].value)]

    def induction_formulas(self, op: Operation, form: Form) -> Sequence[tuple[Value, Index, Index, Index]]:
        lower, upper = [
            _formulas(op.attrs[f"{side}Map"], op.group(f"{side}Operands"), form) for side in _BOUNDS
        ]
        return (
            [(op.body.args[0], maximum(lower), minimum(upper), op.attrs["step"].value)]
            if lower and upper
            else ()
        )

    def hazard_of(self, op: Operation) -> Hazard:
        bounds = [bound for side in _BOUNDS for bound in op.attrs[f"{side}Map"].results]
        return Hazard.TRAP if may_divide_by_zero(bounds) else Hazard.NONE

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        lower, upper = (
            apply_map(op.attrs[f"{side}Map"], [args[at] for at in op.span(f"{side}Operands")])
            for side in _BOUNDS
        )
        carried = args[op.span("inits").start :]
        for index in range(max(lower), min(upper), op.attrs["step"].value):
            carried = yield op.regions[0], [np.int64(index), *carried]
        return carried


def _formulas(map_: AffineMap, operands: Sequence[Value], form: Form) -> list[Index]:
    """The formula of each result of the map; none if it may divide by zero."""
    if may_divide_by_zero(map_.results):
        return []
    numbers = [form(operand) for operand in operands]
    dims, symbols = numbers[: map_.dim_count], numbers[map_.dim_count :]
    return [form(each.evaluate_wrapping(dims, symbols, form)) for each in map_.results]


def _constraints(condition: IntegerSet) -> AffineMap:
    return AffineMap(condition.dim_count, condition.symbol_count, condition.constraints)


class If(Structured, RegionBranch):
    name = "affine.if"
    operands = "inputs:index*"
    regions = "thenRegion elseRegion"
    properties = {"condition": Property(IntegerSet)}
    flow = RegionFlow(Edge(PARENT, EACH), Edge(EACH, PARENT))

    def parse(self, parser: Parser, draft: Draft) -> None:
        draft.attrs["condition"], draft.operands["inputs"] = parse_applied(parser, IntegerSet)
        draft.types["results"] = parser.arrow_types()
        draft.regions.append(parser.region())
        draft.regions.append(parser.region() if parser.accept("else") else Region())
        draft.attrs.update(parser.dictionary())

    def print(self, printer: Printer, op: Operation) -> str:
        head = spell_applied(printer, op.attrs["condition"], op.operands) + printer.arrow_types(
            op.results, parens=True
        )
        branches = " else ".join([printer.region(region) for region in op.regions if region.blocks])
        return f" {head} {branches}{printer.attr_dict(op, self.properties)}"

    def verify(self, op: Operation) -> None:
        require_inputs(op, op.attrs["condition"], len(op.operands))
        self.verify_body(op, [])
        op.require(op.regions[1].blocks or not op.results, "needs an else branch to give results")

    def region_condition(self, op: Operation, region: int, form: Form) -> Index | None:
        condition = op.attrs["condition"]
        if not (sides := _formulas(_constraints(condition), op.operands, form)):
            return None
        opposites = [
            -side for side, is_equality in zip(sides, condition.equalities, strict=True) if is_equality
        ]
        margin = minimum([*sides, *opposites])
        return margin if region == 0 else -margin - 1

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        condition = op.attrs["condition"]
        sides = apply_map(_constraints(condition), args)
        tests = zip(sides, condition.equalities, strict=True)
        holds = all(side == 0 if is_equality else side >= 0 for side, is_equality in tests)
        region = op.regions[0 if holds else 1]
        return (yield region, ()) if region.blocks else ()
