"""Sizes and counts, which are numbers where the program fixes them and formulas where it does not."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tenbuf.analysis.symbolic_bounds import atom_value, is_leaf, is_parameter, leaves
from tenbuf.errors import spell_bytes
from tenbuf.explanation.names import function_name, name_of, word_at
from tenbuf.explanation.sizes import typical
from tenbuf.ir.indices import Call, Index, Monomial
from tenbuf.ir.nodes import Value

# A number, or a tuple of an operator and its operands; docs/explain.md lists the operators.
Expression = Any


@dataclass(frozen=True)
class Amount:
    """`value` is None if only the run can tell. `estimate` orders amounts, taking each unknown as 64.

    Those and `formula` are at the sizes that were given. `expression` holds for any sizes.
    """

    value: int | None
    formula: str
    estimate: int
    expression: Expression = field(default=None, compare=False)

    @classmethod
    def of(cls, index: Index, expression: Expression = None) -> Amount:
        value = index if isinstance(index, int) else None
        return cls(value, spell(index), typical(index), value if expression is None else expression)

    @property
    def as_bytes(self) -> str:
        """For people: rounded to a unit."""
        if self.value is None:
            return f"{self.formula} bytes"
        return spell_bytes(self.value)

    def __str__(self) -> str:
        return self.formula


def expression_of(index: Index, keys: Mapping[Hashable, str]) -> Expression:
    """The formula as a tree. `keys` names the parameters that the user can give sizes for."""

    def of_atom(atom: Hashable) -> Expression:
        if atom in keys:
            return "size", keys[atom]
        if not isinstance(atom, Call) or atom.function == "dim":
            return "unknown", spell_atom(atom)
        arguments = [expression_of(each, keys) for each in _arguments(atom)]
        return arguments[0] if atom.function == "wrap" else (atom.function, *arguments)

    def joined(operator: str, parts: list[Expression]) -> Expression:
        return parts[0] if len(parts) == 1 else (operator, *parts)

    if isinstance(index, int):
        return index
    products = [
        [factor] * (factor != 1 or not atoms) + [of_atom(each) for each in sorted(atoms, key=spell_atom)]
        for _, atoms, factor in _ordered_terms(index.terms, True)
    ]
    return joined("+", [joined("*", each) for each in products])


def spell(index: Index, is_qualified: bool | None = None) -> str:
    """An argument comes with its function's name if the formula is over those of several functions."""
    if isinstance(index, int):
        return str(index)
    if is_qualified is None:
        is_qualified = len({atom_value(each).block for each in leaves(index) if is_parameter(each)}) > 1
    words = [
        " * ".join(names if factor == 1 and names else [str(factor), *names])
        for names, _, factor in _ordered_terms(index.terms, is_qualified)
    ]
    return " + ".join(words).replace("+ -1 * ", "- ").replace("+ -", "- ")


def _ordered_terms(
    terms: Mapping[Monomial, int], is_qualified: bool
) -> list[tuple[list[str], Monomial, int]]:
    named = [
        (sorted(spell_atom(each, is_qualified) for each in atoms), atoms, factor)
        for atoms, factor in terms.items()
    ]
    return sorted(named, key=lambda term: (term[2] < 0, -len(term[0]), -term[2], term[0]))


def _arguments(call: Call) -> list[Index]:
    return sorted(call.arguments, key=spell) if call.function in ("min", "max") else list(call.arguments)


def spell_atom(atom: Hashable, is_qualified: bool = False) -> str:
    if is_qualified and is_leaf(atom) and is_parameter(atom):
        return f"{function_name(atom_value(atom).block.parent)}:{spell_atom(atom)}"
    if isinstance(atom, Value):
        location = atom.location  # A size that a rewrite worked out has the location of some other op.
        if (
            atom.op
            and location
            and word_at(location).strip('"').split(".")[-1] != atom.op.name.split(".")[-1]
        ):
            return f"size(line {location.line})"
        return name_of(atom)
    if not isinstance(atom, Call):
        return str(atom)
    if atom.function == "dim":
        return f"dim({name_of(atom.arguments[0])}, {atom.arguments[1]})"
    arguments = [spell(each, is_qualified) for each in atom.arguments]
    if atom.function == "wrap":
        return f"({arguments[0]})"
    if atom.function == "select":
        arguments[0] += " >= 0"
    return (
        f"{atom.function}({', '.join(sorted(arguments) if atom.function in ('min', 'max') else arguments)})"
    )
