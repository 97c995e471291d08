"""What floating-point ops compute, where one NumPy call is not exactly that."""

import math
from collections.abc import Callable
from typing import Any

from tenbuf.api import dense, np

ROUNDING_MODES = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")

# Each predicate, in the order of MLIR's enum, with the outcomes that satisfy it. `?` is unordered: a NaN.
PREDICATES = {
    "false": "", "oeq": "=", "ogt": ">", "oge": ">=", "olt": "<", "ole": "<=", "one": "<>", "ord": "<=>",
    "ueq": "?=", "ugt": "?>", "uge": "?>=", "ult": "?<", "ule": "?<=", "une": "?<>", "uno": "?",
    "true": "?<=>",
}  # fmt: skip
_OUTCOMES: dict[str, Callable[[Any, Any], Any]] = {
    "<": lambda lhs, rhs: lhs < rhs,
    "=": lambda lhs, rhs: lhs == rhs,
    ">": lambda lhs, rhs: lhs > rhs,
    "?": lambda lhs, rhs: np.isnan(lhs) | np.isnan(rhs),
}


def compare(outcomes: str, lhs: Any, rhs: Any) -> Any:
    holds = np.zeros(np.broadcast(lhs, rhs).shape, bool)
    for outcome in outcomes:
        holds |= _OUTCOMES[outcome](lhs, rhs)
    return holds


def bits_of(value: Any) -> Any:
    return value.view(f"u{value.dtype.itemsize}")


def _to_odd(nearest: Any, error: Any) -> Any:
    """`nearest + error` rounded to odd, so that a second rounding gives the correctly rounded result."""
    moves = ((error < 0) | (error > 0)) & (bits_of(nearest) & 1 == 0)
    return np.where(moves, np.nextafter(nearest, np.copysign(np.inf, error).astype(nearest.dtype)), nearest)


def narrowed(value: Any, dtype: Any) -> Any:
    """The nearest number, ties to even. A plain cast to a small type would round twice."""
    if dtype.itemsize < 4 < value.dtype.itemsize:
        single = value.astype(np.float32)
        value = _to_odd(single, value - single)
    elif value.dtype.itemsize < 4:
        value = value.astype(np.float32)
    return value.astype(dtype)


def rounded(value: Any, type: Any, mode: str = ROUNDING_MODES[0]) -> Any:
    nearest = narrowed(value, dense.dtype_of(type))
    if mode == ROUNDING_MODES[0]:
        return nearest
    exact, near, bits = value.astype(np.float64), nearest.astype(np.float64), bits_of(nearest)
    overshoots = np.abs(near) > np.abs(exact)
    other = np.where(overshoots, bits - 1, bits + 1).view(nearest.dtype)
    is_tie = other.astype(np.float64) - exact == exact - near
    wrong_side = {
        "downward": near > exact,
        "upward": near < exact,
        "toward_zero": overshoots,
        "to_nearest_away": is_tie & ~overshoots,
    }
    return np.where(wrong_side[mode], other, nearest)


def exactly(name: str) -> Callable[..., Any]:
    """NumPy's function of that name, for one whose result IEEE 754 fixes."""
    return lambda *operands: getattr(np, name)(*operands)


def approximately(name: str) -> Callable[..., Any]:
    """NumPy's function of that name in a wider type, which hides how its SIMD and scalar code differ."""

    def compute(*operands: Any) -> Any:
        dtype = operands[0].dtype
        wide = np.longdouble if dtype.itemsize == 8 else np.float64
        return narrowed(getattr(np, name)(*[operand.astype(wide) for operand in operands]), dtype)

    return compute


def one_by_one(function: Callable[..., float]) -> Callable[..., Any]:
    """A function of Python's floats, for what NumPy lacks."""

    def compute(*operands: Any) -> Any:
        results = np.frompyfunc(function, len(operands), 1)(*[each.astype(np.float64) for each in operands])
        return narrowed(np.asarray(results, np.float64), operands[0].dtype)

    return compute


def extremum(*, largest: bool, skips_nan: bool) -> Callable[[Any, Any], Any]:
    """-0.0 counts as less than 0.0."""

    def compute(lhs: Any, rhs: Any) -> Any:
        wins = (lhs > rhs if largest else lhs < rhs) | ((lhs == rhs) & (np.signbit(rhs) == largest))
        return np.where(wins | np.isnan(rhs if skips_nan else lhs), lhs, rhs)

    return compute


maximum = extremum(largest=True, skips_nan=False)
minimum = extremum(largest=False, skips_nan=False)


def round_half_away(value: Any) -> Any:
    wide = value.astype(np.float64)
    whole = np.trunc(wide)
    return np.where(np.abs(wide - whole) >= 0.5, whole + np.sign(wide), whole).astype(value.dtype)


def reciprocal_root(value: Any) -> Any:
    return np.ones((), value.dtype) / np.sqrt(value)


def is_normal(value: Any) -> Any:
    from ml_dtypes import finfo

    return np.isfinite(value) & (np.abs(value) >= finfo(value.dtype).smallest_normal)  # type: ignore[no-untyped-call]


def fused_multiply_add(a: Any, b: Any, c: Any) -> Any:
    if a.dtype.itemsize == 8:
        return one_by_one(_fused_doubles)(a, b, c)
    product, addend = a.astype(np.float64) * b.astype(np.float64), c.astype(np.float64)  # both exact
    total = product + addend
    share = total - product
    return narrowed(_to_odd(total, (product - (total - share)) + (addend - share)), a.dtype)


def _fused_doubles(a: float, b: float, c: float) -> float:
    from fractions import Fraction

    if not (a and b and math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def integer_power(base: Any, exponent: Any) -> Any:
    """By squaring, in the order of the run-time library that LLVM calls."""
    square = base.astype(np.promote_types(base.dtype, np.float32))
    product = np.ones(np.broadcast(base, exponent).shape, square.dtype)
    remaining = np.abs(exponent).astype(np.uint64)
    while remaining.any():
        product = np.where(remaining & 1, product * square, product)
        square, remaining = square * square, remaining >> 1
    return np.where(exponent < 0, 1 / product, product).astype(base.dtype)
