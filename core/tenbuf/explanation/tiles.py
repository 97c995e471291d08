"""Sizes that change from one iteration to the next, as that of a last, partial tile does."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from itertools import product

from tenbuf.bufferization.extents import Geometry
from tenbuf.ir.indices import Call, Index, atoms, terms_of, wrap
from tenbuf.ir.nodes import Value

MAX_ITERATIONS = 1024


def sizes_by_iteration(size: Index, geometry: Geometry) -> list[int] | None:
    """The size for each value of the induction variables in it, if it needs nothing else and they are few."""
    ranges: dict[Hashable, range] = {}
    for atom in atoms(size):
        if isinstance(atom, Call) and atom.function != "dim":
            continue
        if not isinstance(atom, Value) or not (values := _values_of(atom, geometry)):
            return None
        ranges[atom] = values
    if math.prod(map(len, ranges.values())) > MAX_ITERATIONS:
        return None
    try:
        return [
            max(0, _evaluate(size, dict(zip(ranges, at, strict=True)))) for at in product(*ranges.values())
        ]
    except ZeroDivisionError:
        return None


def _values_of(variable: Value, geometry: Geometry) -> range | None:
    loop = variable.block.parent
    for induction in loop.kind.inductions(loop):
        lower, upper, step = map(geometry.form, induction[1:])
        is_static = isinstance(lower, int) and isinstance(upper, int) and isinstance(step, int)
        if (
            induction.variable is variable
            and is_static
            and 0 < (geometry.trips(induction) or 0) <= MAX_ITERATIONS
        ):
            return range(lower, upper, step)  # type: ignore[arg-type]
    return None


def _evaluate(index: Index, variables: Mapping[Hashable, int]) -> int:
    def value(atom: Hashable) -> int:
        if not isinstance(atom, Call):
            return variables[atom]
        arguments = [_evaluate(each, variables) for each in atom.arguments]
        if atom.function in ("min", "max"):
            return min(arguments) if atom.function == "min" else max(arguments)
        if atom.function == "wrap":
            return _evaluate(wrap(arguments[0]), variables)
        dividend, divisor = arguments
        return dividend % divisor if atom.function == "mod" else dividend // divisor

    return sum(factor * math.prod(map(value, monomial)) for monomial, factor in terms_of(index).items())
