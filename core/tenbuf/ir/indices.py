"""Index arithmetic in canonical form, so that equal expressions compare equal however they were spelled.

An `Index` is an `int` or a `Polynomial` over atoms. An atom is an SSA value, or a `Call` for what is
not polynomial. Python's `+ - * // %` work on them; `//` rounds down, as `floordiv` does.

These operators are exact, whereas a program's are 64 bits wide. Where the two may differ, the program's
result is `wrap` of the exact one; `analysis.index_ranges` decides where.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Final, NamedTuple

MAX_TERMS: Final = 12  # A longer polynomial is treated as one unknown, which bounds the cost of every step.
MAX_DEPTH: Final = 8
MIN_INDEX: Final = -(2**63)
MAX_INDEX: Final = 2**63 - 1
TYPICAL_SIZE = 64

Monomial = tuple[Hashable, ...]  # atoms, multiplied; () is the constant term


class Call(NamedTuple):
    """`function` is "min", "max", "floordiv", "mod", "wrap" or "select", or "dim" of (value, axis)."""

    function: str
    arguments: Any
    depth: int = 0


class Polynomial:
    __slots__ = ("_hash", "terms")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = terms
        self._hash: int | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __add__(self, other: Index) -> Index:
        return self._plus(other, 1)

    def _plus(self, other: Index, sign: int) -> Index:
        terms = self.terms.copy()
        for monomial, factor in terms_of(other).items():
            if total := terms.get(monomial, 0) + sign * factor:
                terms[monomial] = total
            else:
                terms.pop(monomial, None)
        return _index_of(terms)

    def __mul__(self, other: Index) -> Index:
        if not isinstance(other, Polynomial):
            if other in (0, 1):
                return self if other else 0
            return Polynomial({monomial: factor * other for monomial, factor in self.terms.items()})
        terms: dict[Monomial, int] = {}
        for right, scale in other.terms.items():
            for left, factor in self.terms.items():
                monomial = tuple(sorted(left + right, key=hash)) if left and right else left or right
                terms[monomial] = terms.get(monomial, 0) + factor * scale
        return _canonical(terms)

    def __radd__(self, other: int) -> Index:
        return self._plus(other, 1)

    def __rmul__(self, other: int) -> Index:
        return self * other

    def __neg__(self) -> Index:
        return Polynomial({monomial: -factor for monomial, factor in self.terms.items()})

    def __sub__(self, other: Index) -> Index:
        return self._plus(other, -1)

    def __rsub__(self, other: Index) -> Index:
        return -self + other

    def __floordiv__(self, divisor: Index) -> Index:
        if isinstance(divisor, int) and divisor > 0:
            whole, rest = self._divide(divisor)
            return whole if isinstance(rest, int) else whole + _call("floordiv", (rest, divisor))
        return _call("floordiv", (self, divisor))

    def __mod__(self, divisor: Index) -> Index:
        if isinstance(divisor, int) and divisor > 0:
            # Wrapping keeps the low bits.
            dividend = residue(self) if 2**64 % divisor == 0 else self
            rest = dividend % divisor if isinstance(dividend, int) else dividend._divide(divisor)[1]
            return rest if isinstance(rest, int) else _call("mod", (rest, divisor))
        return _call("mod", (self, divisor))

    def __rfloordiv__(self, dividend: int) -> Index:
        return _call("floordiv", (dividend, self))

    def __rmod__(self, dividend: int) -> Index:
        return _call("mod", (dividend, self))

    def _divide(self, divisor: int) -> tuple[Index, Index]:
        """`whole` and `rest` such that self = whole * divisor + rest."""
        whole = {m: factor // divisor for m, factor in self.terms.items() if not m or factor % divisor == 0}
        quotient = _canonical(whole)
        return quotient, self - quotient * divisor

    def __repr__(self) -> str:
        return " + ".join("*".join(map(repr, (factor, *monomial))) for monomial, factor in self.terms.items())


Index = int | Polynomial


def unknown(atom: Hashable) -> Polynomial:
    return Polynomial({(atom,): 1})


def terms_of(index: Index) -> dict[Monomial, int]:
    return {(): index} if isinstance(index, int) else index.terms


def minimum(indices: Iterable[Index]) -> Index:
    return _extreme("min", indices)


def maximum(indices: Iterable[Index]) -> Index:
    return _extreme("max", indices)


def select(test: Index, if_not_negative: Index, otherwise: Index) -> Index:
    """The second argument where `test` is at least 0, and else the third. `b - a - 1` tests `a < b`."""
    if isinstance(test, int):
        return if_not_negative if test >= 0 else otherwise
    gap = if_not_negative - otherwise
    if gap == 0:
        return otherwise
    if gap - test in (0, 1) or gap + test in (0, -1):
        return (maximum if gap - test in (0, 1) else minimum)([if_not_negative, otherwise])
    for monomial, factor in test.terms.items():
        inner = monomial[0] if len(monomial) == 1 else None
        if isinstance(inner, Call) and inner.function == "select":
            first, second = [test + factor * (each - unknown(inner)) for each in inner.arguments[1:]]
            if isinstance(first, int) and isinstance(second, int):  # It tests the outcome of a comparison.
                arms = [if_not_negative if each >= 0 else otherwise for each in (first, second)]
                return select(inner.arguments[0], arms[0], arms[1])
    others = terms_of(otherwise)
    common = _canonical({m: k for m, k in terms_of(if_not_negative).items() if m and others.get(m) == k})
    return common + _call("select", (test, if_not_negative - common, otherwise - common))


def applied(function: str, arguments: Sequence[Index]) -> Index:
    """A `Call`'s function of other arguments. A division by 0, which is undefined, gives 0."""
    if function in ("min", "max"):
        return _extreme(function, arguments)
    if function == "wrap":
        return wrap(arguments[0])
    if function == "select":
        return select(arguments[0], arguments[1], arguments[2])
    dividend, divisor = arguments
    return 0 if divisor == 0 else dividend % divisor if function == "mod" else dividend // divisor


def substitute(
    index: Index, values: Mapping[Hashable, Index], apply: Callable[[str, Sequence[Index]], Index] = applied
) -> Index:
    """The index with `values` in place of those atoms: a number, if all have one. `apply` remakes calls."""
    if isinstance(index, int):
        return index
    total: Index = 0
    for monomial, factor in index.terms.items():
        term: Index = factor
        for atom in monomial:
            if atom in values:
                term *= values[atom]
            elif isinstance(atom, Call) and atom.function != "dim":
                term *= apply(atom.function, [substitute(each, values, apply) for each in atom.arguments])
            else:
                term *= unknown(atom)
        total += term
    return total


def product_of(monomial: Monomial) -> Index:
    return Polynomial({monomial: 1}) if monomial else 1


def wrap(index: Index) -> Index:
    """The signed 64-bit number that is congruent to `index`."""
    return _signed(index) if isinstance(index, int) else _call("wrap", (index,))


def residue(index: Index) -> Index:
    """The simplest index that is congruent to this one modulo 2^64: sums and products need no `wrap`."""
    if isinstance(index, int):
        return _signed(index)
    if all(MIN_INDEX <= factor <= MAX_INDEX and not _wraps(each) for each, factor in index.terms.items()):
        return index
    return _canonical({monomial: _signed(factor) for monomial, factor in terms_of(_unwrapped(index)).items()})


def _signed(number: int) -> int:
    return number if MIN_INDEX <= number <= MAX_INDEX else (number - MIN_INDEX) % 2**64 + MIN_INDEX


def _wraps(monomial: Monomial) -> bool:
    return any(isinstance(atom, Call) and atom.function == "wrap" for atom in monomial)


def _unwrapped(index: Index) -> Index:
    total: Index = 0
    for monomial, factor in terms_of(index).items():
        term: Index = factor
        for atom in monomial:
            term *= atom.arguments[0] if isinstance(atom, Call) and atom.function == "wrap" else unknown(atom)
        total += term
    return total


def atoms(index: Index) -> Iterator[Hashable]:
    """Every atom, those within calls too."""
    for monomial in terms_of(index):
        for atom in monomial:
            yield atom
            if isinstance(atom, Call) and atom.function != "dim":
                for argument in atom.arguments:
                    yield from atoms(argument)


def estimate(index: Index) -> int:
    """A number to weigh sizes by, where each unknown counts as a typical dynamic size."""
    terms = terms_of(_unwrapped(index) if any(map(_wraps, terms_of(index))) else index)
    return sum(factor * TYPICAL_SIZE ** len(monomial) for monomial, factor in terms.items())


def is_tractable(index: Index, degree: int = 3, factors_below: int = 2**62) -> bool:
    if isinstance(index, int):
        return True
    terms = index.terms
    small = all(len(monomial) <= degree and abs(factor) < factors_below for monomial, factor in terms.items())
    return small and len(terms) <= MAX_TERMS and _depth([index]) <= MAX_DEPTH


def _canonical(terms: dict[Monomial, int]) -> Index:
    return _index_of({monomial: factor for monomial, factor in terms.items() if factor})


def _index_of(terms: dict[Monomial, int]) -> Index:
    """A number, if there is only a constant term. No factor is 0."""
    return Polynomial(terms) if any(len(monomial) > 0 for monomial in terms) else terms.get((), 0)


def _depth(indices: Iterable[Index]) -> int:
    depth = 0
    for index in indices:
        for monomial in terms_of(index):
            for atom in monomial:
                if isinstance(atom, Call):
                    depth = max(depth, atom.depth)
    return depth


def _call(function: str, arguments: Iterable[Index]) -> Polynomial:
    return unknown(Call(function, arguments, _depth(arguments) + 1))


def _extreme(function: str, indices: Iterable[Index]) -> Index:
    """The minimum or maximum, simplified: `min(%n + 1, %n + 4)` is `%n + 1`."""
    pick = min if function == "min" else max
    best: dict[Index, int] = {}
    for index in indices:
        constant = terms_of(index).get((), 0)
        rest = index - constant
        best[rest] = pick(best.get(rest, constant), constant)
    candidates = frozenset(rest + constant for rest, constant in best.items())
    return next(iter(candidates)) if len(candidates) == 1 else _call(function, candidates)
