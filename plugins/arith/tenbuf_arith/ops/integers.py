"""What integer ops compute.

A value is held sign-extended in its dtype, and an i1 as a bool. Ops work on 64 bits and wrap the result.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from tenbuf.api import I1, Index, dense, maximum, minimum, np, select

_HALF = 32
_LOW_HALF = 2**_HALF - 1


def as_signed(value: Any, type: Any) -> Any:
    if type.signedness == "u":
        return _sign_extended(value, type.width)
    wide = np.asarray(value, np.int64)
    return -wide if type is I1 else wide


def as_unsigned(value: Any, type: Any) -> Any:
    return np.asarray(value).astype(np.uint64) & np.uint64(2**type.width - 1)


def wrapped(wide: Any, type: Any) -> Any:
    """The low bits of any integers, as values of `type`."""
    plain = type is I1 or type.signedness == "u"
    bits = as_unsigned(wide, type) if plain else _sign_extended(wide, type.width)
    return bits.astype(dense.dtype_of(type))


def _sign_extended(bits: Any, width: int) -> Any:
    return np.asarray(bits).astype(np.int64) << (64 - width) >> (64 - width)


class Rule(NamedTuple):
    """A binary op. `widen` extends the operands to 64 bits, signed or unsigned, for `compute`."""

    compute: Callable[[Any, Any], Any]
    widen: Callable[[Any, Any], Any] = as_signed
    symbolic: Callable[[Index, Index], Index] | None = None  # the op on index polynomials
    formula: Callable[[Index, Index], Index | None] | None = None  # as that, for sizes, on widened operands
    neutral: int | None = None  # `x op neutral` is x. Only ops that have one are folded.
    absorbing: int | None = None  # `x op absorbing` is `absorbing`
    commutes: bool = False
    traps_on: tuple[int, ...] = ()  # the right operands that may be undefined behaviour
    flag: str = ""  # what the op may be marked with in arith: "overflow" or "exact"


def _ceildiv(lhs: Any, rhs: Any) -> Any:
    return lhs // rhs + (lhs % rhs != 0)


def _truncated_div(lhs: Any, rhs: Any) -> Any:
    return (lhs - np.fmod(lhs, rhs)) // rhs


def unsigned_formula(signed: Index, type: Any) -> Index:
    return signed if type is I1 else select(signed, signed, signed + 2**type.width)


def signed_formula(held: Index, type: Any) -> Index:
    return -held if type is I1 else held


def _truncated_formula(lhs: Index, rhs: Index) -> Index:
    return select(rhs, select(lhs, lhs // rhs, -(-lhs // rhs)), select(lhs, -(lhs // -rhs), -lhs // -rhs))


def _remainder_formula(lhs: Index, rhs: Index) -> Index:
    divisor = maximum([rhs, -rhs])
    return select(lhs, lhs % divisor, -(-lhs % divisor))


def _ceiling_formula(lhs: Index, rhs: Index) -> Index:
    return (lhs + rhs - 1) // rhs


def _masked(lhs: Index, rhs: Index) -> Index | None:
    """`and` with a constant that keeps the low bits, or that clears them."""
    number, mask = (rhs, lhs) if isinstance(lhs, int) else (lhs, rhs)
    if isinstance(mask, int) and mask >= 0 and not mask & (mask + 1):
        return number % (mask + 1)
    return number // -mask * -mask if isinstance(mask, int) and mask < 0 and not -mask & ~mask else None


def _shifted(scale: Callable[[Index, int], Index]) -> Callable[[Index, Index], Index | None]:
    return lambda lhs, rhs: scale(lhs, 2**rhs) if isinstance(rhs, int) and 0 <= rhs < 64 else None


def _power(base: Any, exponent: Any) -> Any:
    """A negative power is a fraction, which rounds to 0 unless the base is 1 or -1."""
    whole = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
    return np.where((exponent < 0) & (base != 1) & (base != -1), 0, whole)


# By their names in the index dialect. Those in arith end in an `i`.
RULES = {
    "add": Rule(operator.add, symbolic=operator.add, neutral=0, commutes=True, flag="overflow"),
    "sub": Rule(operator.sub, symbolic=operator.sub, neutral=0, flag="overflow"),
    "mul": Rule(operator.mul, symbolic=operator.mul, neutral=1, absorbing=0, commutes=True, flag="overflow"),
    "and": Rule(operator.and_, formula=_masked, neutral=-1, absorbing=0, commutes=True),
    "or": Rule(operator.or_, neutral=0, absorbing=-1, commutes=True),
    "xor": Rule(operator.xor, neutral=0, commutes=True),
    "divs": Rule(_truncated_div, formula=_truncated_formula, traps_on=(0, -1), flag="exact"),
    "divu": Rule(operator.floordiv, as_unsigned, formula=operator.floordiv, traps_on=(0,), flag="exact"),
    "ceildivs": Rule(_ceildiv, symbolic=lambda lhs, rhs: -(-lhs // rhs), traps_on=(0, -1)),
    "ceildivu": Rule(_ceildiv, as_unsigned, formula=_ceiling_formula, traps_on=(0,)),
    "floordivs": Rule(operator.floordiv, symbolic=operator.floordiv, traps_on=(0, -1)),
    "rems": Rule(lambda lhs, rhs: np.fmod(lhs, rhs), formula=_remainder_formula, traps_on=(0, -1)),
    "remu": Rule(operator.mod, as_unsigned, formula=operator.mod, traps_on=(0,)),
    "maxs": Rule(lambda lhs, rhs: np.maximum(lhs, rhs), symbolic=lambda *sides: maximum(sides)),
    "mins": Rule(lambda lhs, rhs: np.minimum(lhs, rhs), symbolic=lambda *sides: minimum(sides)),
    "maxu": Rule(lambda lhs, rhs: np.maximum(lhs, rhs), as_unsigned, formula=lambda *sides: maximum(sides)),
    "minu": Rule(lambda lhs, rhs: np.minimum(lhs, rhs), as_unsigned, formula=lambda *sides: minimum(sides)),
    "shl": Rule(operator.lshift, as_unsigned, formula=_shifted(operator.mul), flag="overflow"),
    "shrs": Rule(operator.rshift, formula=_shifted(operator.floordiv), flag="exact"),
    "shru": Rule(operator.rshift, as_unsigned, formula=_shifted(operator.floordiv), flag="exact"),
}
POWER = Rule(_power)
# The formulas of the bitwise ops on truth values, which are 0 or 1.
LOGIC: dict[Any, Callable[[Index, Index], Index]] = {
    operator.and_: lambda lhs, rhs: select(lhs - 1, rhs, 0),
    operator.or_: lambda lhs, rhs: select(lhs - 1, 1, rhs),
    operator.xor: lambda lhs, rhs: select(lhs - 1, 1 - rhs, rhs),
}

# In the order of MLIR's enums.
COMPARISONS = {
    "eq": operator.eq,
    "ne": operator.ne,
    **{sign + test: getattr(operator, test) for sign in "su" for test in ("lt", "le", "gt", "ge")},
}


def add_with_carry(lhs: Any, rhs: Any, type: Any) -> tuple[Any, Any]:
    total = wrapped(as_signed(lhs, type) + as_signed(rhs, type), type)
    return total, as_unsigned(total, type) < as_unsigned(lhs, type)


def full_product(widen: Callable[[Any, Any], Any], lhs: Any, rhs: Any, type: Any) -> tuple[Any, Any]:
    """The low and the high half, by long multiplication of 32-bit digits."""
    lhs, rhs = widen(lhs, type), widen(rhs, type)
    (a, b), (c, d) = ((side >> _HALF, side & _LOW_HALF) for side in (lhs, rhs))
    first = a * d + (b * d >> _HALF & _LOW_HALF)
    second = b * c + (first & _LOW_HALF)
    high, low = a * c + (first >> _HALF) + (second >> _HALF), lhs * rhs
    above = high.astype(np.uint64) << (64 - type.width) | low.astype(np.uint64) >> type.width
    return wrapped(low, type), wrapped(above, type)


def absolute(value: Any, type: Any) -> Any:
    return np.abs(as_signed(value, type))


def count_ones(value: Any, type: Any) -> Any:
    return np.bitwise_count(as_unsigned(value, type))


def leading_zeros(value: Any, type: Any) -> Any:
    bits = as_unsigned(value, type)
    for shift in (1, 2, 4, 8, 16, 32):
        bits = bits | bits >> shift
    return count_ones(~bits, type)


def trailing_zeros(value: Any, type: Any) -> Any:
    bits = as_unsigned(value, type)
    return count_ones(~bits & (bits - 1), type)
