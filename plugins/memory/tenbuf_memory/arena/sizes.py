"""Sizes in bytes that are known when a function starts: numbers, or formulas over its arguments.

Each is a polynomial with no negative factor, over atoms that are never negative, so that sizes compare term
by term.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from tenbuf.api import (
    INDEX,
    FloatType,
    Index,
    IndexType,
    IntegerType,
    Operation,
    Run,
    Value,
    address_taken,
    byte_size,
    is_private,
    maximum,
    minimum,
    select,
    substitute,
)
from tenbuf.api.analysis import (
    HUGE,
    TYPICAL_SIZE,
    Call,
    CallGraph,
    atoms,
    has_body,
    is_speculatable,
    product_of,
    terms_of,
)
from tenbuf.api.sizes import Unbounded, atom_value, is_parameter, leaves, passed_for

ADDRESS_SPACE = 2**47  # bytes; no buffer is larger


class Size(NamedTuple):
    bytes: Index  # to set aside; a number where `formula` has a bound
    formula: Index  # that is never below the buffer's size

    @property
    def typical(self) -> int:
        """A number to lay out by, where each unknown is a typical dynamic size."""
        number = substitute(self.bytes, dict.fromkeys(leaves(self.bytes), TYPICAL_SIZE))
        assert isinstance(number, int)
        return number if isinstance(self.bytes, int) else max(number, 1)


class Unplannable(Exception):
    """Its text is a clause about a buffer, as "it"."""


def is_at_most(low: Index, high: Index) -> bool:
    """Whether each term of one size is at most that of the other."""
    terms = terms_of(high)
    return all(factor <= terms.get(monomial, 0) for monomial, factor in terms_of(low).items())


def termwise_maximum(sizes: Sequence[Index]) -> Index:
    factors = {monomial: 0 for size in sizes for monomial in terms_of(size)}
    for size in sizes:
        factors.update({each: max(factors[each], factor) for each, factor in terms_of(size).items()})
    return sum([factor * product_of(monomial) for monomial, factor in factors.items()])


def round_up(size: Index, alignment: int) -> Index:
    return (size + alignment - 1) // alignment * alignment


class Sizes:
    """Each method raises `Unplannable` where the arguments do not tell."""

    def __init__(self, run: Run) -> None:
        self.bounds = run.size_bounds()
        self.formulas = self.bounds.formulas
        # Without a stated bound, the caller of a function with a workspace is better off with a formula.
        self._prefers_numbers = bool(run.max_sizes) or not run.options.workspace
        functions, calls = list(filter(has_body, run.module.functions())), CallGraph(run.module.op)
        for argument in [
            each for function in functions for each in function.body.args if each.type.is_memref
        ]:
            for axis in range(argument.type.rank):
                self.formulas.ranges.limit(Call("dim", (argument, axis)), 0, ADDRESS_SPACE)
        for function in functions:
            if not is_private(function) and not calls.calls_of(function):
                self._note_invariants(function)
        unseen = address_taken(run.module)
        for group in reversed(calls.callees_first(functions)):
            function = group[0]
            if is_private(function) and has_body(function) and function not in unseen:
                self._note_passed_sizes(
                    function, () if calls.is_recursive(group) else calls.calls_of(function)
                )

    def _note_passed_sizes(self, function: Operation, calls: Sequence[Operation]) -> None:
        """Note each `index` argument that is a size in all these calls, so that it is not negative.

        %half = arith.ceildivui %n, %c2         // has a formula of 64 bits only then
        """
        formulas = self.formulas
        for argument in [each for each in function.body.args if calls and each.type is INDEX]:
            passed = [formulas.form(passed_for(argument, call)) for call in calls]
            if all(formulas.ranges.is_within(each, 0, ADDRESS_SPACE) for each in passed):
                formulas.ranges.limit(argument, 0, ADDRESS_SPACE)

    def _note_invariants(self, function: Operation) -> None:
        """Let an integer that follows from the arguments, but has no usable formula, count as one of them.

        %scaled = arith.mulf %rows, %factor
        %size = arith.fptosi %scaled            // can be computed as the function starts
        """
        formulas, known = self.formulas, {each for each in function.body.args if is_scalar(each)}
        for op in function.walk():
            if op.regions or not op.results or not all(map(is_scalar, op.results)):
                continue
            if op.kind.measured(op) is not None:
                size = formulas.form(op.result)
                if self._is_known(size):
                    known.add(op.result)
            elif known.issuperset(op.operands) and _is_function_of_operands(op):
                known.update(op.results)
                for value in op.results:
                    if (found := formulas.form(value)) == product_of((value,)) or not _is_computable(found):
                        formulas.take_as_given(value)

    def _is_known(self, size: Index) -> bool:
        return not self._unknowns(size) and _is_computable(size)

    def _unknowns(self, size: Index) -> list[Hashable]:
        """The leaves that are not known when the function starts."""
        invariants = self.formulas.bounds.invariants
        return [leaf for leaf in leaves(size) if not is_parameter(leaf) and leaf not in invariants]

    def exact_shape(self, buffer: Value) -> list[Index]:
        if not buffer.type.ranked:
            raise Unplannable("its rank is known only at run time")
        shape = self.formulas.shape(buffer)
        for leaf in [leaf for size in shape for leaf in self._unknowns(size)]:
            raise Unplannable(f"its shape is unknown beforehand: {Unbounded(atom_value(leaf))}")
        if not all(map(_is_computable, shape)):
            raise Unplannable("its shape cannot be computed beforehand")
        return [self._greatest(size) for size in shape]

    def exact_bytes(self, buffer: Value) -> Index | None:
        try:
            return math.prod(self.exact_shape(buffer), start=_element_bytes(buffer))
        except Unplannable:
            return None

    def of(self, allocation: Operation) -> Size:
        """The most bytes that its buffer can have."""
        shape = self.formulas.shape(allocation.result)
        return self.product(allocation, _element_bytes(allocation.result), *map(self._greatest, shape))

    def of_call(self, needed: Index, call: Operation) -> Size:
        """The most that a call's workspace can have, if the callee needs this size."""
        passed = {each: self.formulas.form(passed_for(each, call)) for each in leaves(needed)}
        return self.product(call, self._greatest(substitute(needed, passed)))

    def trips(self, loop: Operation) -> list[Index]:
        """The most values that each induction variable takes."""
        trips = [self._greatest(self.formulas.trips_of(each)) for each in loop.kind.inductions(loop)]
        return [self.bounded(each) for each in trips]

    def product(self, op: Operation, *factors: Index) -> Size:
        """The size of the memory that an op needs."""
        formula: Index = math.prod(factors)
        size = self.bounded(formula)
        if isinstance(size, int) and size > ADDRESS_SPACE:
            raise Unplannable(f"it may have {size} bytes, which no memory has")
        # Where the op does not run, an integer argument may give any size, and so wrap the sum of all.
        if any(isinstance(leaf, Value) for leaf in leaves(size)):
            size = self._if_reached(op, maximum([0, minimum([size, ADDRESS_SPACE])]))
        return Size(size, formula)

    def _if_reached(self, op: Operation, size: Index) -> Index:
        """The size, or 0 where the arguments show that a branch or a loop around the op skips it."""
        formulas = self.formulas
        while (block := op.block) is not None and not (op := block.parent).kind.is_function:
            tests = [formulas.trips_of(each) - 1 for each in op.kind.inductions(op)]
            region = op.regions.index(block.region)
            if (test := op.kind.region_condition(op, region, formulas.form)) is not None:
                tests.append(test)
            for test in filter(self._is_known, tests):
                size = select(test, size, 0)
        return size

    def bounded(self, size: Index) -> Index:
        """The number that bounds the size, if that is to be used; else the size itself."""
        bound = self.bounds.upper_bound(size) if self._prefers_numbers and leaves(size) else None
        if not isinstance(bound, int):
            return size
        is_stated = all(isinstance(self.bounds.upper_bound(product_of((e,))), int) for e in leaves(size))
        return bound if bound < HUGE or is_stated else size

    def _greatest(self, size: Index) -> Index:
        greatest = self.formulas.greatest(size)
        if greatest is None:
            raise Unplannable(f"its size has no bound: {self.bounds.upper_bound(size)}")
        if not _is_computable(greatest):
            if isinstance(bound := self.bounds.upper_bound(greatest), Unbounded):
                raise Unplannable(f"its size cannot be computed beforehand: {bound}")
            greatest = bound
        is_plain = all(
            factor >= 0 and all(self.formulas.at_most(0, product_of((atom,))) for atom in monomial)
            for monomial, factor in terms_of(greatest).items()
        )
        return greatest if is_plain else maximum([0, greatest])


def _element_bytes(buffer: Value) -> int:
    size = byte_size(buffer.type.element)
    if size is None:
        raise Unplannable(f"the size of a '{buffer.type.element}' is unknown")
    return size


def _is_function_of_operands(op: Operation) -> bool:
    """An op with none, such as `linalg.index`, may give another value each time, unless it is a constant."""
    return is_speculatable(op) and not op.kind.is_call and bool(op.operands or op.kind.constant_value(op))


def is_scalar(value: Value) -> bool:
    return isinstance(value.type, IntegerType | IndexType | FloatType)


def _is_computable(size: Index) -> bool:
    """Whether all its numbers fit in 64 bits, and it has no size of an unranked argument."""
    calls, parts = [atom for atom in atoms(size) if isinstance(atom, Call)], [size]
    parts += [argument for call in calls if call.function != "dim" for argument in call.arguments]
    return all(atom_value(call).type.ranked for call in calls if call.function == "dim") and all(
        -(2**63) <= factor < 2**63 for part in parts for factor in terms_of(part).values()
    )
