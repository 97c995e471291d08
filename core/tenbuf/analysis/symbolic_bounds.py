"""Simplifies the formulas of `size_formulas`, and bounds them by formulas over parameters alone."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from itertools import islice

from tenbuf.analysis.index_ranges import Bounds, IndexRanges
from tenbuf.ir.indices import (
    MAX_INDEX,
    MIN_INDEX,
    Call,
    Index,
    Monomial,
    applied,
    atoms,
    is_tractable,
    maximum,
    minimum,
    product_of,
    residue,
    substitute,
    terms_of,
    unknown,
    wrap,
)
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.types import INDEX, IntegerType

MAX_DEGREE = 6
MAX_ATOMS = 96
MAX_STEPS = 256  # of the search for one bound; past that, each term is bounded on its own
MAX_NESTING = 48  # of bounds that lead to other bounds
NARROW = 2**16  # Data counts as bounded only within this, as an `i8` is: no one means 2^31 as a bound.


def is_leaf(atom: Hashable) -> bool:
    return not isinstance(atom, Call) or atom.function == "dim"


def leaves(index: Index) -> list[Hashable]:
    """The distinct values and sizes that a formula is over."""
    return [] if isinstance(index, int) else list(dict.fromkeys(filter(is_leaf, atoms(index))))


def atom_value(atom: Hashable) -> Value:
    """The integer value that a leaf is, or the shaped value that it is a size of."""
    value = atom.arguments[0] if isinstance(atom, Call) else atom
    assert isinstance(value, Value)
    return value


def is_parameter(atom: Hashable, function: Operation | None = None) -> bool:
    """Whether a leaf is an argument of a function, or of this one, or a size of such an argument."""
    block = atom_value(atom).argument_of if isinstance(atom, Value | Call) else None
    owner = block.parent if block is not None else None
    return owner is not None and owner.kind.is_function and block is owner.body and function in (None, owner)


def parameters_of(function: Operation) -> list[Hashable]:
    """The atoms of its integer arguments and of its arguments' dynamic sizes."""
    found: list[Hashable] = []
    for value in function.body.args:
        type_ = value.type
        if type_ is INDEX or isinstance(type_, IntegerType):
            found.append(value)
        elif (type_.is_tensor or type_.is_memref) and type_.ranked:
            found += [Call("dim", (value, axis)) for axis, size in enumerate(type_.shape) if size is None]
    return found


def is_small(index: Index) -> bool:
    return is_tractable(index, MAX_DEGREE, 2**65) and not has_more_atoms(index, MAX_ATOMS)


def has_more_atoms(index: Index, count: int) -> bool:
    return next(islice(atoms(index), count, None), None) is not None


class Earlier:
    """A loop-carried atom as it was in some iteration up to this one. It cancels against nothing.

    scf.for ... iter_args(%a = ..., %b = ...) { scf.yield %a - %b, %a }     // %b is an earlier %a
    """

    def __init__(self, atom: Hashable) -> None:
        self.atom = _present(atom)


def _present(atom: Hashable) -> Hashable:
    return atom.atom if isinstance(atom, Earlier) else atom


class SymbolicBounds:
    def __init__(self, ranges: IndexRanges, wraps: bool) -> None:
        self.ranges, self.wraps = ranges, wraps
        self.assumed: set[Hashable] = set()  # atoms that count as parameters for now
        self.invariants: set[Hashable] = set()  # values that count as parameters for good
        self._limits: dict[Hashable, tuple[Index | None, Index | None]] = {}
        self._depths: dict[Hashable, int] = {}
        self._steps_left = self._nesting = 0
        self._at_most = cache(ranges.at_most)  # The parts of a formula repeat, and so would their proofs.

    def note_width(self, value: Value) -> None:
        if (width := value.type.width) < 64:
            self.ranges.limit(value, *_signed_range(width))

    def wrapped(self, index: Index, width: int) -> Index:
        """The number that an integer of this width holds, if it is congruent to `index`."""
        least, greatest = _signed_range(width)
        if not isinstance(index, int):
            index = residue(index)
            is_modest = all(abs(factor) < 2 ** (width // 2) for factor in terms_of(index).values())
            is_trusted = not self.wraps and width >= 32 and is_modest
            if is_trusted or (is_small(index) and self.ranges.is_within(index, least, greatest)):
                return index
        return wrap(index) if width == 64 else (index - least) % 2**width + least

    def simplified(self, index: Index) -> Index:
        """The same number, without the choices that the ranges of its atoms decide."""
        return substitute(index, {}, self._applied)

    def _applied(self, function: str, arguments: Sequence[Index]) -> Index:
        at_most = self._at_most
        if function in ("min", "max"):
            kept: list[Index] = []

            def covers(first: Index, second: Index) -> bool:
                return at_most(first, second) if function == "min" else at_most(second, first)

            for each in [part for argument in arguments for part in alternatives(argument, function)]:
                if not any(covers(other, each) for other in kept):
                    kept = [other for other in kept if not covers(each, other)] + [each]
            return applied(function, kept)
        if function == "select" and (at_most(0, arguments[0]) or at_most(arguments[0], -1)):
            return arguments[1] if at_most(0, arguments[0]) else arguments[2]
        if function == "wrap":
            return self.wrapped(arguments[0], 64)
        if function in ("floordiv", "mod"):
            dividend, divisor = arguments
            if at_most(0, dividend) and at_most(dividend + 1, divisor):
                return dividend if function == "mod" else 0
            if (quotient := _exact_quotient(dividend, divisor)) is not None:
                return 0 if function == "mod" else quotient
        return applied(function, arguments)

    def between(self, atom: Hashable, least: Index | None, greatest: Index | None) -> Index:
        """The atom as a formula, once its bounds are noted. None is no bound."""
        limits = [self._short_bound(least, False), self._short_bound(greatest, True)]
        inner = [self._depths.get(leaf, 0) for each in limits if each is not None for leaf in leaves(each)]
        self._limits[atom], self._depths[atom] = (limits[0], limits[1]), 1 + max(inner, default=0)
        low, high = self.ranges.interval(unknown(atom))
        low_limit, high_limit = limits
        bounds = Bounds(
            low if low_limit is None else low_limit,
            high if high_limit is None else high_limit,
            self._depths[atom],
        )
        self.ranges.bound(atom, bounds)
        self._at_most.cache_clear()
        return unknown(atom)

    def _short_bound(self, bound: Index | None, up: bool) -> Index | None:
        """The bound; or if it has grown too long, the number that it stays within, if there is one."""
        if bound is None or is_small(bound):
            return bound
        # A type's own range is no bound that anyone means.
        is_limited = all(self.ranges.interval(unknown(each))[1] < 2**31 - 1 for each in leaves(bound))
        number = self.ranges.interval(bound)[up]
        return number if is_limited or abs(number) <= NARROW else None

    def choice(self, atom: Hashable, options: Sequence[Index], repeats: Index | None = None) -> Index:
        """The atom as a formula, given that it is one of `options`.

        An option may be over the atom itself, as it was in the last of at most `repeats` iterations.
        """
        least, greatest = [self._hull(atom, options, repeats, up) for up in (False, True)]
        if (
            least is not None
            and least == greatest
            and is_small(least)
            and all(map(is_parameter, leaves(least)))
        ):
            return least
        return self.between(atom, self._as_earlier(least), self._as_earlier(greatest))

    def _as_earlier(self, bound: Index | None) -> Index | None:
        if bound is None or not self.assumed:
            return bound
        earlier = {each: Earlier(each) for each in leaves(bound) if _present(each) in self.assumed}
        for each, renamed in earlier.items():
            self.ranges.limit(renamed, *self.ranges.interval(unknown(each)))
        return substitute(bound, {each: unknown(renamed) for each, renamed in earlier.items()})

    def _hull(
        self, atom: Hashable, options: Sequence[Index], repeats: Index | None, up: bool
    ) -> Index | None:
        """The farthest option that is not over the atom, plus the most that the others gain in all."""

        def own(index: Index) -> list[Hashable]:
            return [each for each in leaves(index) if _present(each) == atom]

        function, opposite = ("max", "min") if up else ("min", "max")
        starts, gains = [], list[Index]([0])
        for option in options:
            if (bound := self.extreme(option, up)) is None:
                return None
            for each in alternatives(bound, function):
                if caps := [cap for cap in alternatives(each, opposite) if not own(cap)]:
                    starts.append(applied(opposite, caps))
                elif not own(gain := each - unknown(own(each)[0])):
                    gains.append(gain)
                else:
                    return None
        if not starts:
            return None
        start, gain = self._applied(function, starts), self._applied(function, gains)
        if gain == 0:
            return start
        count = None if repeats is None else self.extreme(repeats, True)
        return None if count is None or own(count) else start + self._applied("max", [count, 0]) * gain

    def extreme(self, index: Index, up: bool) -> Index | None:
        """A formula over parameters that is never below `index`, or never above it. None if there is none."""
        self._steps_left = MAX_STEPS
        return self._extreme(index, up)

    def _is_fixed(self, index: Index) -> bool:
        """Whether the formula is over parameters alone. What is assumed may not be hidden in a `wrap`."""
        if not all(
            is_parameter(e) or _present(e) in self.assumed or e in self.invariants for e in leaves(index)
        ):
            return False
        wraps = [each for each in atoms(index) if getattr(each, "function", "") == "wrap"]
        return all(self.assumed.isdisjoint(map(_present, leaves(unknown(each)))) for each in wraps)

    def _extreme(self, index: Index, up: bool) -> Index | None:
        if self._is_fixed(index):
            return index
        if self._nesting >= MAX_NESTING or self._steps_left < -MAX_STEPS:
            return None
        self._steps_left -= 1
        self._nesting += 1
        varying = {m: k for m, k in terms_of(index).items() if not self._is_fixed(product_of(m))}
        found = self._jointly(index, varying, up) if self._steps_left > 0 else None
        if found is None:
            found = index
            for monomial, factor in varying.items():
                if (bound := self._of_product(monomial, up == (factor > 0))) is None:
                    found = None
                    break
                found += factor * (bound - product_of(monomial))
        self._nesting -= 1
        return found

    def _jointly(self, index: Index, varying: dict[Monomial, int], up: bool) -> Index | None:
        """A bound that lets terms cancel: `min(%i + 8, %n) - %i` is `min(8, %n - %i)`, so at most 8."""
        linear = [monomial[0] for monomial in varying if len(monomial) == 1]
        if len(varying) < 2 or not linear:
            return None
        atom = max(linear, key=lambda each: (not is_leaf(each), self._depths.get(each, 0)))
        factor = varying[atom,]
        rest, is_high = index - factor * unknown(atom), up == (factor > 0)
        if isinstance(atom, Call) and atom.function in ("min", "max"):
            function = "max" if (atom.function == "max") == (factor > 0) else "min"
            return self._of_extreme(function, [rest + factor * each for each in atom.arguments], up)
        limit = self._limit(atom, is_high)
        return None if limit is None else self._extreme(rest + factor * limit, up)

    def _of_product(self, monomial: Monomial, up: bool) -> Index | None:
        first, rest = monomial[0], monomial[1:]
        if not rest:
            return self._of_atom(first, up)
        if self.ranges.at_most(0, unknown(first)) and all(self.ranges.at_most(0, unknown(e)) for e in rest):
            sides = [self._of_atom(first, up), self._of_product(rest, up)]
            if sides[0] is None or sides[1] is None:
                return None if up else 0
            return self._applied("max", [sides[0], 0]) * self._applied("max", [sides[1], 0])
        lefts = [self._of_atom(first, side) for side in (False, True)]
        rights = [self._of_product(rest, side) for side in (False, True)]
        corners = [a * b for a in lefts for b in rights if a is not None and b is not None]
        return self._applied("max" if up else "min", corners) if len(corners) == 4 else None

    def _of_extreme(self, function: str, options: Iterable[Index], up: bool) -> Index | None:
        bounds = [self._extreme(each, up) for each in options]
        found = [each for each in bounds if each is not None]
        needs_all = (function == "max") == up
        return self._applied(function, found) if found and not (needs_all and None in bounds) else None

    def _limit(self, atom: Hashable, up: bool) -> Index | None:
        """A simpler formula that bounds the atom; it may be over other atoms that vary."""
        if isinstance(atom, Call) and atom.function == "wrap":
            exact: Index = atom.arguments[0]
            fits = self.ranges.at_most(MIN_INDEX, exact) if up else self.ranges.at_most(exact, MAX_INDEX)
            return exact if fits else None
        return self._limits.get(atom, (None, None))[up]

    def _of_atom(self, atom: Hashable, up: bool) -> Index | None:
        if self._is_fixed(unknown(atom)):
            return unknown(atom)
        found = None
        if (limit := self._limit(atom, up)) is not None:
            found = self._extreme(limit, up)
        elif isinstance(atom, Call) and not is_leaf(atom):
            found = self._of_call(atom, up)
        number = self.ranges.interval(unknown(atom))[up]
        return number if found is None and abs(number) <= NARROW else found

    def _of_call(self, call: Call, up: bool) -> Index | None:
        if call.function in ("min", "max"):
            return self._of_extreme(call.function, call.arguments, up)
        if call.function == "select":
            return self._of_extreme("max" if up else "min", call.arguments[1:], up)
        if call.function == "wrap" or not self.ranges.at_most(0, divisor := call.arguments[1]):
            return None
        if call.function == "mod":
            return self._extreme(divisor - 1, True) if up else 0
        if (dividend := self._extreme(call.arguments[0], up)) is None:
            return None
        if self._is_fixed(divisor):
            return self._applied("floordiv", [dividend, divisor])
        return maximum([dividend, 0]) if up else minimum([dividend, 0])


def _signed_range(width: int) -> tuple[int, int]:
    return (0, 1) if width == 1 else (-(2**width // 2), (2**width - 1) // 2)


def alternatives(index: Index, function: str) -> list[Index]:
    """The indices that this is the "min" or the "max" of: `max(a, b) + 1` gives `a + 1` and `b + 1`."""
    calls = [
        monomial[0]
        for monomial, factor in terms_of(index).items()
        if len(monomial) == 1 and factor > 0 and getattr(monomial[0], "function", "") == function
    ]
    if len(calls) != 1 or not isinstance(call := calls[0], Call):
        return [index]
    factor = terms_of(index)[call,]
    return [index + factor * (each - unknown(call)) for each in call.arguments]


def _exact_quotient(dividend: Index, divisor: Index) -> Index | None:
    """The quotient, if the divisor is one term that divides each term of the dividend."""
    if len(terms_of(divisor)) != 1 or divisor == 0:
        return None
    ((factors, scale),) = terms_of(divisor).items()
    quotient: Index = 0
    for monomial, factor in terms_of(dividend).items():
        left = list(monomial)
        if factor % scale or any(left.count(each) < factors.count(each) for each in factors):
            return None
        for each in factors:
            left.remove(each)
        quotient += factor // scale * product_of(tuple(left))
    return quotient
