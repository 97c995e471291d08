"""Sizes and counts, which are numbers where the program fixes them and formulas where it does not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from tenbuf.explanation.names import name_of, word_at
from tenbuf.ir.indices import Call, Index, Monomial, Polynomial, estimate, terms_of
from tenbuf.ir.nodes import Value

UNITS = ("B", "KiB", "MiB", "GiB", "TiB")
MAX_TERMS_SHOWN = 4


@dataclass(frozen=True)
class Amount:
    """`value` is None if only the run can tell. `estimate` orders amounts, taking each unknown as 64."""

    value: int | None
    formula: str
    estimate: int

    @classmethod
    def of(cls, index: Index) -> Amount:
        return cls(index if isinstance(index, int) else None, _spell(index), abs(estimate(index)))

    @property
    def as_bytes(self) -> str:
        """For people: rounded to a unit."""
        if self.value is None:
            return f"{self.formula} bytes"
        power = min(max(self.value.bit_length() - 1, 0) // 10, len(UNITS) - 1)
        tenths = (self.value * 20 // 1024**power + 1) // 2
        return f"{tenths // 10}.{tenths % 10}".removesuffix(".0") + f" {UNITS[power]}"

    def __str__(self) -> str:
        return self.formula


def total(indices: Iterable[Index]) -> Index:
    """`sum`, in linear time however many unknowns there are."""
    terms: Counter[Monomial] = Counter()
    for index in indices:
        terms.update(terms_of(index))
    kept = {monomial: factor for monomial, factor in terms.items() if factor}
    return Polynomial(kept) if any(kept) else terms[()]


def _spell(index: Index) -> str:
    if isinstance(index, int):
        return str(index)
    terms = [(sorted(map(_spell_atom, atoms)), factor) for atoms, factor in index.terms.items()]
    terms.sort(key=lambda term: (term[1] < 0, -len(term[0]), -term[1], term[0]))
    words = [
        " * ".join(atoms if factor == 1 and atoms else [str(factor), *atoms])
        for atoms, factor in terms[:MAX_TERMS_SHOWN]
    ]
    more = ["..."] if len(terms) > MAX_TERMS_SHOWN else []
    return " + ".join(words + more).replace("+ -1 * ", "- ").replace("+ -", "- ")


def _spell_atom(atom: Hashable) -> str:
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
    arguments = list(map(_spell, atom.arguments))
    if atom.function == "wrap":
        return f"({arguments[0]})"
    return (
        f"{atom.function}({', '.join(sorted(arguments) if atom.function in ('min', 'max') else arguments)})"
    )
