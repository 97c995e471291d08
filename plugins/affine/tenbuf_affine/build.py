"""Index arithmetic for other plugins. Numbers stay numbers, and no op is made where none is needed."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from tenbuf.api import (
    I1,
    INDEX,
    AffineExpr,
    AffineMap,
    Binary,
    Builder,
    Constant,
    IntegerAttr,
    Symbol,
    Value,
    integer_of,
)

_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")  # as MLIR numbers them
_ARITH_OPS = {
    "+": "arith.addi",
    "*": "arith.muli",
    "floordiv": "arith.floordivsi",
    "ceildiv": "arith.ceildivsi",
}


def apply(builder: Builder, function: Callable[..., Any], *operands: int | Value) -> int | Value:
    """`function` of the operands, given one AffineExpr for each, as in `lambda low, n: low + n`."""
    expressions, values = _as_symbols(operands)
    result = function(*expressions)
    if isinstance(result, int):
        return result
    if isinstance(result, Binary) and not _is_in_affine_loop(builder):
        used = values[: result.symbol_count]
        return builder.value("affine.apply", used, type=INDEX, map=AffineMap(0, len(used), [result]))
    return _as_arith(builder, result, values)


def minimum(builder: Builder, *operands: int | Value) -> int | Value:
    expressions, values = _as_symbols(operands)
    numbers = [expression.value for expression in expressions if isinstance(expression, Constant)]
    contenders: list[AffineExpr] = [Symbol(position) for position in range(len(values))]
    if numbers:
        contenders.append(Constant(min(numbers)))
    if len(contenders) == 1:
        return values[0] if values else min(numbers)
    return builder.value("affine.min", values, type=INDEX, map=AffineMap(0, len(values), contenders))


def product(builder: Builder, *factors: int | Value) -> int | Value:
    return apply(builder, lambda *each: math.prod(each), *factors)


def compare(builder: Builder, predicate: str, lhs: int | Value, rhs: int | Value) -> Value:
    """An `arith.cmpi` of two indices."""
    number = IntegerAttr(_PREDICATES.index(predicate))
    return builder.value("arith.cmpi", builder.index(lhs), builder.index(rhs), type=I1, predicate=number)


def _as_symbols(operands: Sequence[int | Value]) -> tuple[list[AffineExpr], list[Value]]:
    symbols: dict[Any, AffineExpr] = {}
    expressions = [
        symbols.setdefault(operand, Symbol(len(symbols)))
        if (number := integer_of(operand)) is None
        else Constant(number)
        for operand in operands
    ]
    return expressions, list(symbols)


def _is_in_affine_loop(builder: Builder) -> bool:
    """There MLIR refuses an affine.apply that has an induction variable, or its like, as a symbol."""
    op = builder.block.region.op if builder.block and builder.block.region else None
    while op is not None and op.name not in ("affine.for", "affine.parallel"):
        op = op.parent
    return op is not None


def _as_arith(builder: Builder, expression: AffineExpr, values: Sequence[Value]) -> int | Value:
    if not isinstance(expression, Binary):
        leaf: int | Value = expression.evaluate((), values)
        return leaf
    lhs, rhs = expression.lhs, expression.rhs
    if expression.operator == "mod":
        return _as_arith(builder, lhs - lhs // rhs * rhs, values)
    sides = [builder.index(_as_arith(builder, side, values)) for side in (lhs, rhs)]
    return builder.value(_ARITH_OPS[expression.operator], *sides, type=INDEX)
