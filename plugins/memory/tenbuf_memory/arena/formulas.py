"""Builds the ops that compute a formula over a function's arguments."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import reduce

from tenbuf.api import I1, INDEX, Builder, Index, Value
from tenbuf.api.analysis import Call, components, product_of, terms_of
from tenbuf.api.sizes import SizeFormulas, atom_value
from tenbuf_affine.build import compare


class FormulaBuilder:
    """Builds each part once, so the builder must stay where it is. `given` has a value for each parameter."""

    def __init__(self, b: Builder, formulas: SizeFormulas, given: Callable[[Hashable], Value]) -> None:
        self.b, self._formulas, self._given = b, formulas, given
        self._values: dict[Index, Value] = {}
        self._copies: dict[Value, Value] = {}

    @classmethod
    def over(cls, b: Builder, formulas: SizeFormulas, arguments: Sequence[Value]) -> FormulaBuilder:
        """For a function's own arguments, or for the operands of a call of it."""

        def given(leaf: Hashable) -> Value:
            value = arguments[atom_value(leaf).index]
            if not isinstance(leaf, Call):
                return value
            name = "tensor.dim" if value.type.is_tensor else "memref.dim"  # Under `opt`, tensors may remain.
            return b.value(name, value, b.index(leaf.arguments[1]), type=INDEX)

        return cls(b, formulas, given)

    def mixed(self, formula: Index) -> int | Value:
        return formula if isinstance(formula, int) else self.value(formula)

    def value(self, formula: Index) -> Value:
        if formula not in self._values:
            self._values[formula] = self._build(formula)
        return self._values[formula]

    def _build(self, formula: Index) -> Value:
        if isinstance(formula, int):
            return self.b.index(formula)
        terms = sorted(formula.terms.items(), key=lambda term: _rank(term[1] * product_of(term[0])))
        if len(terms) > 1:
            return self._fold("arith.addi", [factor * product_of(monomial) for monomial, factor in terms])
        ((monomial, factor),) = terms
        if factor != 1:
            return self._fold("arith.muli", [product_of(monomial), factor])
        if len(monomial) > 1:
            return self._fold("arith.muli", sorted([product_of((atom,)) for atom in monomial], key=_rank))
        return self._atom(monomial[0])

    def _atom(self, atom: Hashable) -> Value:
        if not isinstance(atom, Call) or atom.function == "dim":
            value = self._copy(atom) if isinstance(atom, Value) else self._given(atom)
            name = "arith.index_castui" if value.type is I1 else "arith.index_cast"
            return value if value.type is INDEX else self._op(name, value)
        if atom.function in ("min", "max"):
            return self._fold(f"arith.{atom.function}si", sorted(atom.arguments, key=_rank))
        if atom.function == "wrap":
            return self.value(atom.arguments[0])
        if atom.function == "select":
            test, *arms = atom.arguments
            return self._op("arith.select", self._is_not_negative(test), *map(self.value, arms))
        dividend, divisor = map(self.value, atom.arguments)
        if not isinstance(atom.arguments[1], int):  # It may be 0 where the program would not divide.
            divisor = self._op("arith.select", compare(self.b, "eq", divisor, 0), self.value(1), divisor)
        quotient = self._op("arith.floordivsi", dividend, divisor)
        if atom.function == "floordiv":
            return quotient
        return self._op("arith.subi", dividend, self._op("arith.muli", quotient, divisor))

    def _copy(self, scalar: Value) -> Value:
        """A scalar that follows from the arguments, computed by copies of the program's own ops."""

        def operands(value: Value) -> Sequence[Value]:
            op = value.op
            return op.operands if op and value not in self._copies and not op.kind.measured(op) else ()

        for (value,) in list(components([scalar], operands)):
            if value in self._copies:
                continue
            if value.op is None:
                self._copies[value] = self._given(value)
            elif value.op.kind.measured(value.op):
                self._copies[value] = self.value(self._formulas.form(value))
            else:
                self.b.insert(value.op.clone(self._copies))
        return self._copies[scalar]

    def _is_not_negative(self, test: Index) -> Value:
        """Compares the terms of either sign, as the program did, since their difference may wrap."""
        is_strict = terms_of(test).get((), 0) < 0
        terms = terms_of(test + is_strict).items()
        sides = [sum([abs(k) * product_of(each) for each, k in terms if k * sign > 0]) for sign in (1, -1)]
        return compare(self.b, "sgt" if is_strict else "sge", *map(self.value, sides))

    def _fold(self, name: str, parts: Sequence[Index]) -> Value:
        return reduce(lambda lhs, rhs: self._op(name, lhs, rhs), map(self.value, parts))

    def _op(self, name: str, *operands: Value) -> Value:
        return self.b.value(name, *operands, type=INDEX)


def _rank(formula: Index) -> tuple[bool, str]:
    """A key that orders formulas alike in every run, numbers last."""
    terms = ["*".join([*sorted(map(_spelled, each)), str(k)]) for each, k in terms_of(formula).items()]
    return isinstance(formula, int), "+".join(sorted(terms))


def _spelled(atom: Hashable) -> str:
    if not isinstance(atom, Call):
        value = atom_value(atom)
        return f"{value.location.offset if value.op and value.location else ''}#{value.index}"
    if atom.function == "dim":
        return f"{atom.arguments[0].index}:{atom.arguments[1]}"
    parts = [_rank(each)[1] for each in atom.arguments]
    return f"{atom.function}({' '.join(sorted(parts) if atom.function in ('min', 'max') else parts)})"
