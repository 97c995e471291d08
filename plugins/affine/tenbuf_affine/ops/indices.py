"""The ops that compute indices."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

from tenbuf.api import (
    DYNAMIC,
    FALSE,
    INDEX,
    TRUE,
    UNIT,
    AffineExpr,
    AffineMap,
    Binary,
    Builder,
    Constant,
    Directive,
    Draft,
    Effect,
    FlagProperty,
    Form,
    Hazard,
    Index,
    IntegersProperty,
    Machine,
    OpDef,
    Operation,
    Parser,
    Property,
    Value,
    check_mixed,
    integer_of,
    maximum,
    merge_mixed,
    minimum,
    np,
    wrap_integer,
)
from tenbuf_affine.ops.syntax import parse_applied, require_inputs, spell_applied

_BASIS = "mixed-parens($dynamic_basis, $static_basis)"


def apply_map(map: AffineMap, args: Sequence[Any]) -> tuple[Any, ...]:
    """The results of a map in the interpreter, where they wrap at 64 bits and a division by zero traps."""
    with np.errstate(divide="raise"):
        return map.evaluate(args)


def _parse_map(parser: Parser, draft: Draft) -> None:
    draft.attrs["map"], draft.operands["inputs"] = parse_applied(parser, AffineMap)


class MapOp(OpDef):
    """Gives the least or the greatest result of a map. `choose` does so for indices, `ufunc` for arrays."""

    operands = "inputs:index*"
    results = "result:index"
    properties = {"map": Property(AffineMap)}
    format = "custom(map) attr-dict"
    directives = {
        "map": Directive(
            _parse_map, lambda printer, op: spell_applied(printer, op.attrs["map"], op.operands), ("map",)
        )
    }
    effect = Effect.NONE
    is_lanewise = True

    def __init__(self, name: str, choose: Callable[[Iterable[Index]], Index], ufunc: str) -> None:
        self.name, self.choose, self.ufunc = name, choose, ufunc

    def verify(self, op: Operation) -> None:
        require_inputs(op, op.attrs["map"], len(op.operands))
        op.require(op.attrs["map"].results, "needs a map with a result")

    def _apply(self, op: Operation, operands: Sequence[Any], form: Callable[[Index], Index]) -> Index | None:
        def wrap(index: Index) -> Index:
            # MLIR simplifies a map as if nothing overflowed, and then computes what is left in 64 bits.
            if isinstance(index, int) and index != wrap_integer(index, INDEX):
                raise OverflowError
            return form(index)

        map_ = op.attrs["map"]
        dims, symbols = operands[: map_.dim_count], operands[map_.dim_count :]
        try:
            results = [wrap(each.evaluate_wrapping(dims, symbols, wrap)) for each in map_.results]
        except ArithmeticError:
            return None
        return results[0] if len(results) == 1 else self.choose(results)

    def index_value(self, op: Operation, form: Callable[[Value | Index], Index]) -> Index | None:
        return self._apply(op, [form(operand) for operand in op.operands], form)

    def hazard_of(self, op: Operation) -> Hazard:
        return Hazard.TRAP if may_divide_by_zero(op.attrs["map"].results) else Hazard.NONE

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        if (operand := sole_operand(op.attrs["map"], op.operands)) is not None:
            return [operand]
        numbers = [integer_of(operand) for operand in op.operands]
        number = None if None in numbers else self._apply(op, numbers, lambda number: number)
        return [builder.index(number)] if isinstance(number, int) else None

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [np.int64(reduce(getattr(np, self.ufunc), apply_map(op.attrs["map"], args)))]


class Apply(MapOp):
    def __init__(self) -> None:
        super().__init__("affine.apply", minimum, "minimum")

    def verify(self, op: Operation) -> None:
        super().verify(op)
        op.require(len(op.attrs["map"].results) == 1, "needs a map with one result")


def sole_operand(map: AffineMap, operands: Sequence[Value]) -> Value | None:
    """The operand that the map gives unchanged, if that is all that it gives."""
    if len(map.results) == 1 and hasattr(map.results[0], "position"):
        found: Value = map.evaluate(operands)[0]
        return found
    return None


class BasisOp(OpDef):
    """Converts between a number and its digits in a mixed radix. The outermost radix may be left out."""

    effect = Effect.NONE
    is_lanewise = True

    def verify_basis(self, op: Operation, digits: int) -> None:
        check_mixed(op, "dynamic_basis", "static_basis")
        fits = digits and digits - len(op.attrs["static_basis"].values) in (0, 1)
        op.require(fits, "needs an index for each element of the basis, and at most one more")

    def inner_radices(self, op: Operation, operands: Sequence[Any], digits: int) -> Sequence[Any]:
        basis = merge_mixed(op.attrs["static_basis"], operands[op.span("dynamic_basis").start :])
        return basis[len(basis) - digits + 1 :]


class Delinearize(BasisOp):
    name = "affine.delinearize_index"
    operands = "linear_index:index dynamic_basis:index*"
    results = "multi_index:index*"
    properties = {"static_basis": IntegersProperty()}
    format = f"$linear_index `into` {_BASIS} attr-dict `:` type($multi_index)"

    def verify(self, op: Operation) -> None:
        self.verify_basis(op, len(op.results))
        basis = op.attrs["static_basis"].values
        op.require(all(radix > 0 or radix == DYNAMIC for radix in basis), "needs a positive basis")

    def hazard_of(self, op: Operation) -> Hazard:
        radices = self.inner_radices(op, op.operands, len(op.results))
        return Hazard.NONE if all((integer_of(radix) or 0) > 0 for radix in radices) else Hazard.TRAP

    def integer_formula(self, op: Operation, result: int, form: Form) -> Index | None:
        radices = [form(radix) for radix in self.inner_radices(op, op.operands, len(op.results))]
        rest = form(op.operands[0]) // math.prod(radices[result:])
        return rest % radices[result - 1] if result else rest

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        rest, digits = args[0], []
        for radix in reversed(self.inner_radices(op, args, len(op.results))):
            with np.errstate(divide="raise"):
                rest, digit = divmod(rest, radix)
            digits.append(digit)
        return [rest, *reversed(digits)]


class DisjointProperty(FlagProperty):
    """MLIR's generic form spells this flag out as `false` when it is unset."""

    def __init__(self) -> None:
        super().__init__()
        self.default = FALSE

    def accepts(self, attribute: Any) -> bool:
        return attribute in (UNIT, FALSE, TRUE)


class Linearize(BasisOp):
    name = "affine.linearize_index"
    operands = "multi_index:index* dynamic_basis:index*"
    results = "linear_index:index"
    properties = {"static_basis": IntegersProperty(), "disjoint": DisjointProperty()}
    format = (
        f"(`disjoint` $disjoint^)? ` ` `[` $multi_index `]` `by` {_BASIS} attr-dict `:` type($linear_index)"
    )
    hazard = Hazard.NONE

    def verify(self, op: Operation) -> None:
        self.verify_basis(op, len(op.span("multi_index")))

    def _number(self, op: Operation, operands: Sequence[Any]) -> Any:
        number, *digits = operands[: len(op.span("multi_index"))]
        for digit, radix in zip(digits, self.inner_radices(op, operands, len(digits) + 1), strict=True):
            number = number * radix + digit
        return number

    def index_value(self, op: Operation, form: Callable[[Value], Index]) -> Index | None:
        index: Index = self._number(op, [form(operand) for operand in op.operands])
        return index

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [self._number(op, args)]


INDEX_OPS = (
    Apply(),
    MapOp("affine.min", minimum, "minimum"),
    MapOp("affine.max", maximum, "maximum"),
    Delinearize(),
    Linearize(),
)


def may_divide_by_zero(expressions: Iterable[AffineExpr]) -> bool:
    """Whether any divides by something other than a positive constant."""
    for expr in expressions:
        if isinstance(expr, Binary):
            is_safe = expr.operator in ("+", "*") or (isinstance(expr.rhs, Constant) and expr.rhs.value > 0)
            if not is_safe or may_divide_by_zero((expr.lhs, expr.rhs)):
                return True
    return False
