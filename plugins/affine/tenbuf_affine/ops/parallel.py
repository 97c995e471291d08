"""affine.parallel."""

import re
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, pairwise, product
from typing import Any

from tenbuf.api import (
    I32,
    INDEX,
    AffineMap,
    ArrayAttr,
    ArrayProperty,
    Binary,
    DenseAttr,
    Draft,
    FloatType,
    Induction,
    IntegerAttr,
    IntegerProperty,
    IntegerType,
    Machine,
    Operation,
    Parser,
    Printer,
    Property,
    Steps,
    TensorType,
    np,
)
from tenbuf_affine.ops.control import Structured
from tenbuf_affine.ops.indices import apply_map
from tenbuf_affine.ops.syntax import Inline, can_inline, require_inputs, spell_inline, split_list
from tenbuf_affine.traits import KIND, combiner_of, neutral_element

_BOUNDS = {"lowerBounds": "max", "upperBounds": "min"}


class GroupsProperty(Property):
    """For each loop, how many results of the map make up its bound."""

    def accepts(self, attribute: Any) -> bool:
        if not isinstance(attribute, DenseAttr) or attribute.type.element is not I32 or attribute.is_hex:
            return False
        return attribute.type.rank == 1


def _grouped(op: Operation, side: str, items: Sequence[Any]) -> list[Sequence[Any]]:
    ends = accumulate(op.attrs[f"{side}Groups"].integers, initial=0)
    return [items[start:stop] for start, stop in pairwise(ends)]


def _bounds(op: Operation, operands: Sequence[Any]) -> list[tuple[str, AffineMap, Sequence[Any]]]:
    """Each side, with its map and its share of `operands`."""
    lower, upper = (op.attrs[f"{side}Map"] for side in _BOUNDS)
    count = lower.dim_count + lower.symbol_count
    return [("lowerBounds", lower, operands[:count]), ("upperBounds", upper, operands[count:])]


def _plain_bounds(bound: AffineMap, operands: Sequence[Any]) -> list[Any]:
    """Each result as a number or an operand; None for one that is computed."""
    dims, symbols = operands[: bound.dim_count], operands[bound.dim_count :]
    return [None if isinstance(each, Binary) else each.evaluate(dims, symbols) for each in bound.results]


def _kinds(op: Operation) -> list[str]:
    return [KIND.cases[item.value] for item in op.attrs["reductions"].items]


def _steps(op: Operation) -> list[int]:
    return [item.value for item in op.attrs["steps"].items]


def _parse_bounds(parser: Parser, draft: Draft, side: str) -> None:
    inline = Inline(parser, "(")
    groups = [
        split_list(found[1])
        if (found := re.fullmatch(rf"{_BOUNDS[side]}\s*\((.*)\)", item, re.S))
        else [item]
        for item in split_list(inline.text)
    ]
    sizes = str([len(group) for group in groups]) if groups else ""
    draft.attrs[f"{side}Groups"] = DenseAttr(sizes, TensorType((len(groups),), I32))
    draft.attrs[f"{side}Map"] = inline.map(", ".join([item for group in groups for item in group]))
    draft.operands.setdefault("inputs", []).extend(inline.operands)


def _reduce(kind: str, type: Any, values: Sequence[Any], machine: Machine) -> Any:
    name = combiner_of(kind)
    if name is None:
        return values[-1]
    return reduce(
        machine.scalar_function(f"arith.{name}", type), values, neutral_element(name, type, machine)
    )


class Parallel(Structured):
    name = "affine.parallel"
    operands = "inputs:index*"
    regions = "region"
    properties = {
        **{f"{side}Map": Property(AffineMap) for side in _BOUNDS},
        **{f"{side}Groups": GroupsProperty() for side in _BOUNDS},
        "reductions": ArrayProperty(KIND),
        "steps": ArrayProperty(IntegerProperty()),
    }

    def parse(self, parser: Parser, draft: Draft) -> None:
        variables = parser.delimited("()", lambda: parser.argument(INDEX))
        for token, side in zip(("=", "to"), _BOUNDS, strict=True):
            parser.expect(token)
            _parse_bounds(parser, draft, side)
        steps = parser.delimited("()", parser.integer) if parser.accept("step") else [1] * len(variables)
        kinds = parser.delimited("()", lambda: KIND.parse(parser)) if parser.accept("reduce") else []
        draft.attrs.update(steps=ArrayAttr(map(IntegerAttr, steps)), reductions=ArrayAttr(kinds))
        draft.types["results"] = parser.arrow_types()
        draft.regions.append(parser.region(variables))
        draft.attrs.update(parser.dictionary())

    def fits_custom_form(self, op: Operation) -> bool:
        return all(can_inline(bound, operands) for _, bound, operands in _bounds(op, op.operands))

    def print(self, printer: Printer, op: Operation) -> str:
        lower, upper = (
            ", ".join(
                group[0] if len(group) == 1 else f"{_BOUNDS[side]}({', '.join(group)})"
                for group in _grouped(op, side, spell_inline(printer, bound, operands))
            )
            for side, bound, operands in _bounds(op, op.operands)
        )
        text = f" ({printer.values(op.body.args)}) = ({lower}) to ({upper})"
        if set(_steps(op)) - {1}:
            text += f" step ({printer.mixed(_steps(op))})"
        if op.results:
            kinds = ", ".join(f'"{kind}"' for kind in _kinds(op))
            text += f" reduce ({kinds}){printer.arrow_types(op.results, parens=True)}"
        body = printer.region(op.regions[0], entry_arguments=False)
        return f"{text} {body}{printer.attr_dict(op, self.properties)}"

    def verify(self, op: Operation) -> None:
        steps = _steps(op)
        op.require(all(step > 0 for step in steps), "needs positive steps")
        for side, bound, operands in _bounds(op, op.operands):
            require_inputs(op, bound, len(operands))
            groups = op.attrs[f"{side}Groups"]
            op.require(groups.type.element_count == len(steps), "needs two bounds and a step for each loop")
            sizes = groups.integers
            fits = min(sizes, default=1) > 0 and sum(sizes) == len(bound.results)
            op.require(fits, f"needs {side}Groups that divide up the results of {side}Map")
        self.verify_body(op, [INDEX] * len(steps))
        op.require(len(_kinds(op)) == len(op.results), "needs one reduction for each result")
        for kind, result in zip(_kinds(op), op.results, strict=True):
            fits = kind == "assign" or isinstance(result.type, FloatType if kind[-1] == "f" else IntegerType)
            op.require(fits, f"cannot reduce '{result.type}' with {kind}")

    def inductions(self, op: Operation) -> Sequence[Induction]:
        lower, upper = (_plain_bounds(bound, operands) for _, bound, operands in _bounds(op, op.operands))
        if not len(lower) == len(upper) == len(op.body.args) or None in (*lower, *upper):
            return ()
        return list(map(Induction, op.body.args, lower, upper, _steps(op)))

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        lower, upper = (_grouped(op, side, apply_map(bound, own)) for side, bound, own in _bounds(op, args))
        points = list(product(*map(range, map(max, lower), map(min, upper), _steps(op))))
        yielded = {}
        for point in machine.in_any_order(points.copy()):
            yielded[point] = yield op.regions[0], [np.int64(index) for index in point]
        # Reduced in order, so that rounding does not depend on the order of the iterations.
        return [
            _reduce(kind, result.type, [yielded[point][result.index] for point in points], machine)
            for kind, result in zip(_kinds(op), op.results, strict=True)
        ]
