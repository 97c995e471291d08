"""Has a function trap, rather than overflow its memory, if it is given larger sizes than were planned for."""

from __future__ import annotations

from tenbuf.api import Builder, Run, StringAttr, Value, is_private, symbol_name
from tenbuf.api.analysis import has_body, product_of
from tenbuf_affine.build import compare
from tenbuf_memory.arena.formulas import FormulaBuilder
from tenbuf_memory.arena.sizes import Sizes


def require(b: Builder, predicate: str, lhs: int | Value, rhs: int | Value, message: str) -> None:
    b.create("cf.assert", compare(b, predicate, lhs, rhs), attrs={"msg": StringAttr(message)})


def assert_max_sizes(run: Run, sizes: Sizes) -> None:
    """Check each bound of `--max-size` first of all. A call within the module may raise a bound."""
    for function in run.module.functions() if run.max_sizes else ():
        if is_private(function) or not has_body(function):
            continue
        b = run.builder().before(function).at_start(function.body)
        formulas = FormulaBuilder.over(b, sizes.formulas, function.body.args)
        for size in run.max_sizes:
            if size.function != symbol_name(function) or size.argument >= len(function.body.args):
                continue
            formula = product_of((size.atom(function),))
            if isinstance(bound := sizes.bounds.upper_bound(formula), int):
                part = "" if size.axis is None else f"dimension {size.axis} of "
                message = f"{part}argument {size.argument} is outside 0 to {bound}, its --max-size"
                require(b, "ule", formulas.value(formula), bound, message)
