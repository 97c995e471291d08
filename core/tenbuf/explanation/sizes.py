"""The sizes of a module's buffers: as formulas, or with numbers for the arguments that the user gives."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping

from tenbuf.analysis.size_formulas import SizeFormulas, atom_of, passed_for
from tenbuf.analysis.symbolic_bounds import atom_value, has_more_atoms, is_parameter, leaves
from tenbuf.explanation.heap_usage import Event, HeapUsage
from tenbuf.explanation.names import name_of
from tenbuf.ir.indices import (
    TYPICAL_SIZE,
    Call,
    Index,
    Monomial,
    Polynomial,
    atoms,
    maximum,
    minimum,
    substitute,
    terms_of,
    unknown,
)
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.types import byte_size

MAX_ATOMS = 4096  # of a formula that passes from a function to its callers
MAX_DEPTH = 24
MAX_NUMBER = 2**128

VARIES = "a size that changes from round to round, or with a branch, counts at its largest"
DATA = "a size that depends on data is known only at run time"


def total(indices: Iterable[Index]) -> Index:
    """`sum`, in linear time however many unknowns there are."""
    number, terms = 0, dict[Monomial, int]()
    for index in indices:
        if isinstance(index, int):
            number += index
        else:
            for monomial, factor in index.terms.items():
                terms[monomial] = terms.get(monomial, 0) + factor
    return from_terms(terms) + number if terms else number


def from_terms(terms: Mapping[Monomial, int]) -> Index:
    kept = {monomial: factor for monomial, factor in terms.items() if factor}
    return Polynomial(kept) if any(kept) else kept.get((), 0)


def typical(index: Index) -> int:
    """The formula's value where each unknown is a typical dynamic size."""
    if isinstance(index, int):
        return abs(index)
    number = substitute(index, dict.fromkeys(leaves(index), TYPICAL_SIZE))
    assert isinstance(number, int)
    return abs(number)


def is_manageable(index: Index) -> bool:
    """Whether the formula is short enough to be passed on. A nest of calls may double it at each level."""
    if isinstance(index, int):
        return abs(index) <= MAX_NUMBER
    if has_more_atoms(index, MAX_ATOMS) or any(abs(each) > MAX_NUMBER for each in terms_of(index).values()):
        return False
    return all(atom.depth <= MAX_DEPTH for atom in atoms(index) if isinstance(atom, Call))


class Sizes:
    """`given` has numbers for parameters of entry functions. `caveats` say which answers were not exact."""

    def __init__(self, heap: HeapUsage, given: Mapping[Hashable, int]) -> None:
        self.caveats: set[str] = set()
        known = {**given, **{atom: substitute(size, given) for atom, size in _supplied_sizes(heap)}}
        self.given: Mapping[Hashable, Index] = known
        # A function that the module calls itself may get other sizes there.
        fixed = {atom: n for atom, n in known.items() if not heap.calls_of(_function(atom))}
        self.formulas = SizeFormulas(values=fixed, wraps=False)
        self._signs: dict[Hashable, bool] = {}
        self._sized = {
            size
            for usage in heap.functions.values()
            for event in usage.events
            if not event.buffer.type.is_static and event.buffer.type.ranked
            if event.op.block is usage.schedule.scope.body
            for size in self.formulas.shape(event.buffer)
        }

    def of(self, buffer: Value) -> Index:
        """The bytes of a buffer."""
        if buffer.type.is_static and (size := byte_size(buffer.type)) is not None:
            return size
        element = byte_size(buffer.type.element)
        if not buffer.type.ranked or element is None:
            return unknown(f"size({name_of(buffer)})")
        return self._product(element, self.formulas.shape(buffer))

    def of_event(self, event: Event) -> Index:
        """The bytes that the op allocates, copies or moves, each time that it runs."""
        op = event.op
        if event.movement is not None:
            sizes = [self.formulas.form((op.operands[at], axis)) for at, axis in event.movement.loops]
            return self._product(event.movement.bytes_per_point, sizes)
        if event.kind != "copy":
            return self.of(event.buffer)
        if op.results:  # A reallocation copies only what fits.
            return self.formulas.bounds.simplified(minimum([self.of(event.buffer), self.of(op.result)]))
        return min([self.of(each) for each in op.operands[:2]], key=self._vagueness)

    def is_positive_sum(self, index: Index) -> bool:
        """Whether none of its terms can be negative."""
        return all(k > 0 and self.is_product_not_negative(m) for m, k in terms_of(index).items())

    def is_product_not_negative(self, monomial: Monomial) -> bool:
        for atom in monomial:
            if atom not in self._signs:
                self._signs[atom] = isinstance(atom, str) or self.is_not_negative(unknown(atom))
        return all(map(self._signs.__getitem__, monomial))

    def _vagueness(self, size: Index) -> int:
        return 0 if isinstance(size, int) else 1 if all(map(is_parameter, leaves(size))) else 2

    def _product(self, factor: int, sizes: Iterable[Index]) -> Index:
        """In code that does not run, a size may be negative. One that is used on every path is not."""
        return (
            math.prod([each if each in self._sized else self.not_negative(each) for each in sizes]) * factor
        )

    def not_negative(self, index: Index) -> Index:
        return index if self.is_not_negative(index) else maximum([0, index])

    def is_not_negative(self, index: Index) -> bool:
        if isinstance(index, int):
            return index >= 0
        return index in self._sized or self.formulas.at_most(0, index)

    def largest(self, index: Index) -> Index:
        """The most that it can be, over its function's parameters; the formula itself if data decides."""
        if isinstance(index, int):
            return index
        greatest = self.formulas.greatest(index)
        if greatest is None and not all(
            isinstance(each, str) or is_parameter(each) for each in leaves(index)
        ):
            self.caveats.add(DATA)
        elif greatest is not None and greatest != index:
            self.caveats.add(VARIES)
        return index if greatest is None else greatest

    def passed(self, index: Index, callee: Operation, call: Operation) -> dict[Hashable, Index]:
        """What a call passes for each parameter of `callee` that the formula is over."""
        own = [each for each in leaves(index) if is_parameter(each, callee)]
        return {each: self.formulas.form(passed_for(each, call)) for each in own}

    def in_caller(self, index: Index, callee: Operation, call: Operation) -> Index:
        passed = self.passed(index, callee, call)
        return self.formulas.bounds.simplified(substitute(index, passed)) if passed else index

    def at_entry(self, index: Index) -> Index:
        """For a call from outside the module."""
        return substitute(index, self.given) if self.given else index


def _supplied_sizes(heap: HeapUsage) -> Iterator[tuple[Hashable, Index]]:
    """Each dynamic size of a workspace or a result's buffer, as its size function gives it."""
    formulas = SizeFormulas(wraps=False)
    for function, convention in heap.conventions.items():
        if (helper := convention.size_function) is not None:
            arguments = function.body.args
            passed: dict[Hashable, Index] = {
                own: unknown(atom_of(arguments[at] if axis is None else (arguments[at], axis)))
                for own, (at, axis) in zip(helper.body.args, convention.size_parameters, strict=True)
            }
            sizes = [(arguments[-1], 0)] + [
                (arguments[at], axis)
                for at in convention.buffers.values()
                for axis, size in enumerate(arguments[at].type.shape)
                if size is None
            ]
            for size, result in zip(sizes, helper.body.terminator.operands, strict=True):
                yield atom_of(size), substitute(formulas.form(result), passed)


def _function(parameter: Hashable) -> Operation:
    return atom_value(parameter).block.parent
