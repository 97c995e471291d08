"""Affine expressions, and the attributes made of them: maps, integer sets and strided layouts."""

from __future__ import annotations

import operator as python_operators
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any, Self

from tenbuf.ir.interning import Attribute, Small

LARGEST_CONSTANT = 2**63 - 1

_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": python_operators.add,
    "*": python_operators.mul,
    "floordiv": python_operators.floordiv,
    "ceildiv": lambda lhs, rhs: -(-lhs // rhs),
    "mod": python_operators.mod,
}


def _operator(name: str, *, reflected: bool = False) -> Callable[[AffineExpr, AffineExpr | int], AffineExpr]:
    return lambda self, other: combine(name, other, self) if reflected else combine(name, self, other)


class AffineExpr(Small):
    """Python's operators build expressions and fold constants; `Binary(...)` folds nothing."""

    dim_count = 0  # one more than the highest dimension used
    symbol_count = 0
    depth = 0

    def evaluate(self, dims: Sequence[Any], symbols: Sequence[Any] = ()) -> Any:
        """The value, for any operands that have `+`, `*`, `//`, `%` and unary minus."""
        raise NotImplementedError

    def evaluate_wrapping(
        self, dims: Sequence[Any], symbols: Sequence[Any], wrap: Callable[[Any], Any]
    ) -> Any:
        """As `evaluate`, with `wrap` applied to both sides of each division. A divisor must be positive."""
        return self.evaluate(dims, symbols)

    def spell(self, dim_names: Sequence[str], symbol_names: Sequence[str]) -> str:
        """The spelling with the given names for dimensions and symbols."""
        raise NotImplementedError

    def _spell(self) -> str:
        return self.spell(_names("d", self.dim_count), _names("s", self.symbol_count))

    __add__ = _operator("+")
    __radd__ = _operator("+", reflected=True)
    __mul__ = _operator("*")
    __rmul__ = _operator("*", reflected=True)
    __floordiv__ = _operator("floordiv")
    __rfloordiv__ = _operator("floordiv", reflected=True)
    __mod__ = _operator("mod")
    __rmod__ = _operator("mod", reflected=True)
    ceildiv = _operator("ceildiv")

    def __neg__(self) -> AffineExpr:
        return combine("*", self, -1)

    def __sub__(self, other: AffineExpr | int) -> AffineExpr:
        return combine("+", self, -other)

    def __rsub__(self, other: int) -> AffineExpr:
        return combine("+", other, -self)


class Dim(AffineExpr):
    _field_names = ("position", "dim_count")
    position: int

    def __new__(cls, position: int) -> Self:
        return cls._intern(position, position + 1)

    def evaluate(self, dims: Sequence[Any], symbols: Sequence[Any] = ()) -> Any:
        return dims[self.position]

    def spell(self, dim_names: Sequence[str], symbol_names: Sequence[str]) -> str:
        return dim_names[self.position]


class Symbol(AffineExpr):
    _field_names = ("position", "symbol_count")
    position: int

    def __new__(cls, position: int) -> Self:
        return cls._intern(position, position + 1)

    def evaluate(self, dims: Sequence[Any], symbols: Sequence[Any] = ()) -> Any:
        return symbols[self.position]

    def spell(self, dim_names: Sequence[str], symbol_names: Sequence[str]) -> str:
        return symbol_names[self.position]


class Constant(AffineExpr):
    value: int

    def __new__(cls, value: int) -> Self:
        return cls._intern(int(value))

    def evaluate(self, dims: Sequence[Any], symbols: Sequence[Any] = ()) -> Any:
        return self.value

    def spell(self, dim_names: Sequence[str], symbol_names: Sequence[str]) -> str:
        return str(self.value)


class Binary(AffineExpr):
    """`operator` is "+", "*", "floordiv", "ceildiv" or "mod"."""

    _field_names = ("operator", "lhs", "rhs", "dim_count", "symbol_count", "depth")
    operator: str
    lhs: AffineExpr
    rhs: AffineExpr

    def __new__(cls, operator: str, lhs: AffineExpr, rhs: AffineExpr) -> Self:
        dim_count = max(lhs.dim_count, rhs.dim_count)
        symbol_count = max(lhs.symbol_count, rhs.symbol_count)
        return cls._intern(operator, lhs, rhs, dim_count, symbol_count, max(lhs.depth, rhs.depth) + 1)

    def evaluate(self, dims: Sequence[Any], symbols: Sequence[Any] = ()) -> Any:
        return _FUNCTIONS[self.operator](self.lhs.evaluate(dims, symbols), self.rhs.evaluate(dims, symbols))

    def evaluate_wrapping(
        self, dims: Sequence[Any], symbols: Sequence[Any], wrap: Callable[[Any], Any]
    ) -> Any:
        lhs, rhs = (side.evaluate_wrapping(dims, symbols, wrap) for side in (self.lhs, self.rhs))
        if self.operator not in ("+", "*"):
            lhs, rhs = wrap(lhs), wrap(rhs)
            if isinstance(rhs, int) and rhs <= 0:
                raise ArithmeticError("the divisor is not positive")
        return _FUNCTIONS[self.operator](lhs, rhs)

    def spell(self, dim_names: Sequence[str], symbol_names: Sequence[str]) -> str:
        operator, lhs, rhs = self.operator, self.lhs, self.rhs
        left = lhs.spell(dim_names, symbol_names)
        if operator == "+":
            factor = rhs if isinstance(rhs, Constant) else _constant_operand(rhs, "*")
            if factor is not None and factor.value < 0:
                operator, rhs = "-", -rhs
            needs_brackets = isinstance(rhs, Binary) and rhs.operator == "+"
        else:
            left = f"({left})" if isinstance(lhs, Binary) else left
            if operator == "*" and isinstance(rhs, Constant) and rhs.value == -1:
                return f"-{left}"
            needs_brackets = isinstance(rhs, Binary)
        right = rhs.spell(dim_names, symbol_names)
        return f"{left} {operator} ({right})" if needs_brackets else f"{left} {operator} {right}"


def combine(operator: str, lhs: AffineExpr | int, rhs: AffineExpr | int) -> AffineExpr:
    """`lhs operator rhs`, folded only where MLIR folds too, so that MLIR reads both forms alike."""
    left = lhs if isinstance(lhs, AffineExpr) else Constant(lhs)
    right = rhs if isinstance(rhs, AffineExpr) else Constant(rhs)
    commutes = operator in ("+", "*")
    if isinstance(left, Constant):
        if not isinstance(right, Constant):
            left, right = (right, left) if commutes else (left, right)
        elif commutes or right.value > 0:
            value = _FUNCTIONS[operator](left.value, right.value)
            if abs(value) <= LARGEST_CONSTANT:
                return Constant(value)
    if isinstance(right, Constant):
        if right.value == (0 if operator == "+" else 1):
            return Constant(0) if operator == "mod" else left
        if operator == "*" and right.value == 0:
            return right
        if commutes and isinstance(left, Binary) and (inner := _constant_operand(left, operator)):
            merged = combine(operator, inner, right)
            if isinstance(merged, Constant):
                return combine(operator, left.lhs, merged)
    return Binary(operator, left, right)


def _constant_operand(expr: AffineExpr, operator: str) -> Constant | None:
    if isinstance(expr, Binary) and expr.operator == operator and isinstance(expr.rhs, Constant):
        return expr.rhs
    return None


def _names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{position}" for position in range(count)]


def _spell_all(dim_count: int, symbol_count: int, exprs: Iterable[AffineExpr]) -> tuple[str, list[str]]:
    """The `(d0)[s0]` that declares the names, and each expression in those names."""
    dims, symbols = _names("d", dim_count), _names("s", symbol_count)
    declaration = f"({', '.join(dims)})" + (f"[{', '.join(symbols)}]" if symbols else "")
    return declaration, [expr.spell(dims, symbols) for expr in exprs]


class AffineMap(Attribute, Small):
    dim_count: int
    symbol_count: int
    results: tuple[AffineExpr, ...]

    def __new__(cls, dim_count: int, symbol_count: int, results: Iterable[AffineExpr]) -> Self:
        return cls._intern(dim_count, symbol_count, tuple(results))

    @classmethod
    def identity(cls, dim_count: int) -> Self:
        return cls.of_dims(dim_count, range(dim_count))

    @classmethod
    def of_dims(cls, dim_count: int, positions: Iterable[int]) -> Self:
        return cls(dim_count, 0, map(Dim, positions))

    def evaluate(self, operands: Sequence[Any]) -> tuple[Any, ...]:
        """The results, given the dimensions and then the symbols."""
        dims, symbols = operands[: self.dim_count], operands[self.dim_count :]
        return tuple([result.evaluate(dims, symbols) for result in self.results])

    @cached_property
    def dims(self) -> tuple[int, ...] | None:
        """The position of each result, if all are plain dimensions."""
        positions = tuple(result.position for result in self.results if isinstance(result, Dim))
        return positions if len(positions) == len(self.results) else None

    @cached_property
    def is_identity(self) -> bool:
        return self.dims == tuple(range(self.dim_count))

    @cached_property
    def is_permutation(self) -> bool:
        return self.dims is not None and sorted(self.dims) == list(range(self.dim_count))

    def as_strided(self) -> StridedLayout | None:
        """The same layout as strides and an offset, if the map is one sum of scaled dimensions."""
        if len(self.results) != 1:
            return None
        coefficients: list[int | None] = [0] * (self.dim_count + 1)  # the last is the offset
        terms: list[tuple[AffineExpr, AffineExpr]] = [(self.results[0], Constant(1))]
        while terms:
            term, factor = terms.pop()
            if isinstance(term, Binary) and term.dim_count:
                if term.operator == "+":
                    terms += (term.lhs, factor), (term.rhs, factor)
                elif term.operator == "*":
                    scaled, scale = (term.lhs, term.rhs) if term.lhs.dim_count else (term.rhs, term.lhs)
                    terms.append((scaled, factor * scale))
                else:
                    return None
                continue
            slot, amount = (term.position, factor) if isinstance(term, Dim) else (-1, term * factor)
            known = coefficients[slot]
            coefficients[slot] = (
                known + amount.value if known is not None and isinstance(amount, Constant) else None
            )
        return StridedLayout(coefficients[:-1], coefficients[-1])

    def _spell(self) -> str:
        declaration, results = _spell_all(self.dim_count, self.symbol_count, self.results)
        return f"affine_map<{declaration} -> ({', '.join(results)})>"


class IntegerSet(Attribute):
    """The points where each constraint is `== 0` if its flag in `equalities` is set, else `>= 0`."""

    dim_count: int
    symbol_count: int
    constraints: tuple[AffineExpr, ...]
    equalities: tuple[bool, ...]

    def __new__(
        cls, dim_count: int, symbol_count: int, constraints: Iterable[AffineExpr], equalities: Iterable[bool]
    ) -> Self:
        return cls._intern(dim_count, symbol_count, tuple(constraints), tuple(equalities))

    def _spell(self) -> str:
        declaration, sides = _spell_all(self.dim_count, self.symbol_count, self.constraints)
        constraints = [
            f"{side} == 0" if is_equality else f"{side} >= 0"
            for side, is_equality in zip(sides, self.equalities, strict=True)
        ]
        return f"affine_set<{declaration} : ({', '.join(constraints)})>"


def spell_size(size: int | None) -> str:
    return "?" if size is None else str(size)


@lru_cache(1024)
def _spell_strides(strides: tuple[int | None, ...]) -> str:
    return ", ".join(map(spell_size, strides))


class StridedLayout(Attribute, Small):
    """`strided<[...], offset: ...>`, in elements. None stands for `?`."""

    strides: tuple[int | None, ...]
    offset: int | None

    def __new__(cls, strides: Iterable[int | None], offset: int | None = 0) -> Self:
        return cls._intern(tuple(strides), offset)

    @property
    def text(self) -> str:
        """Not cached: most belong to one type."""
        offset = "" if self.offset == 0 else f", offset: {spell_size(self.offset)}"
        return f"strided<[{_spell_strides(self.strides)}]{offset}>"
