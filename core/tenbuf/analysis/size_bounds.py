"""Turns formulas into numbers: the most that a size can be, given the bounds that the user states."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Mapping
from functools import cached_property
from typing import NamedTuple

from tenbuf.analysis.call_graph import CallGraph
from tenbuf.analysis.index_ranges import IndexRanges, Interval
from tenbuf.analysis.size_formulas import SizeFormulas, passed_for
from tenbuf.analysis.symbolic_bounds import atom_value, is_parameter, leaves
from tenbuf.ir.graphs import components
from tenbuf.ir.indices import MIN_INDEX, Call, Index, unknown
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.symbols import is_private, symbol_name
from tenbuf.ir.types import byte_size

# The range of a parameter with no bound. It is wider than any type's, so that a quotient has no bound either.
ENDLESS = 2**256
BOUNDLESS = 2**62  # No memory is this large.


class Unbounded(NamedTuple):
    """Why a size has no bound. `value` is the argument that lacks one, or the data that it depends on."""

    value: Value
    axis: int | None = None  # of `value`, unless that is an integer
    is_argument: bool = False  # whether `--max-size` can give it one

    def __str__(self) -> str:
        """A clause about the size, as "it"."""
        if not self.is_argument:
            place = f" at line {self.value.location.line}" if self.value.location else ""
            return f"it depends on a value{place} that is known only at run time"
        function, at = symbol_name(self.value.block.parent), self.value.index
        part, suffix = ("", "") if self.axis is None else (f"dimension {self.axis} of ", f":{self.axis}")
        return (
            f"it depends on {part}argument {at} of @{function}, which has no bound; "
            f"give one with --max-size @{function}:{at}{suffix}=N"
        )


class SizeBounds:
    """Upper bounds that hold in every call. A function that is called takes its bounds from its callers.

    `limits` bounds the parameters of public functions. `address_taken` gives the functions that may be called
    from where no call can be seen. Answers are kept, so make a new one after changing the IR.
    """

    def __init__(
        self,
        root: Operation,
        limits: Mapping[Hashable, int],
        address_taken: Callable[[], Collection[Operation]],
    ) -> None:
        self._calls, self._limits, self._find_address_taken = CallGraph(root), limits, address_taken
        stated = {atom: limit for atom, limit in limits.items() if not self._is_called(_function(atom))}
        self.formulas = SizeFormulas(stated)
        self._ranges = IndexRanges()
        self._blame: dict[Hashable, Unbounded | None] = {}  # for each parameter whose range is noted

    def upper_bound(self, index: Index) -> int | Unbounded:
        """The most that one of `self.formulas` can be, or why there is no such number."""
        greatest = self.formulas.greatest(index)
        if greatest is None:
            return self._data_in(index)
        self._note_parameters(leaves(greatest))
        high = self._ranges.interval(greatest)[1]
        blamed = [found for each in _in_order(leaves(greatest)) if (found := self._blame[each]) is not None]
        return blamed[0] if blamed and high >= BOUNDLESS else high

    def max_shape(self, shaped: Value) -> list[int] | Unbounded:
        """The most that each size of a tensor or a memref can be."""
        if not shaped.type.ranked:
            return Unbounded(shaped)
        shape = []
        for size in self.formulas.shape(shaped):
            if isinstance(bound := self.upper_bound(size), Unbounded):
                return bound
            shape.append(max(bound, 0))
        return shape

    def max_bytes(self, shaped: Value) -> int | Unbounded:
        """The most bytes that its elements can take."""
        shape, element = self.max_shape(shaped), byte_size(shaped.type.element)
        if isinstance(shape, Unbounded):
            return shape
        return Unbounded(shaped) if element is None else math.prod(shape, start=element)

    @cached_property
    def _address_taken(self) -> Collection[Operation]:
        return self._find_address_taken()

    def _is_called(self, function: Operation) -> bool:
        return bool(self._calls.calls_of(function)) or function in self._address_taken

    def _data_in(self, index: Index) -> Unbounded:
        data = [each for each in _in_order(leaves(index)) if not is_parameter(each)]
        atom = next((each for each in data if self.formulas.depends_on_data(unknown(each))), data[0])
        return Unbounded(atom_value(atom), _axis(atom))

    def _passed(self, parameter: Hashable) -> list[Index]:
        calls = self._calls.calls_of(_function(parameter))
        return [self.formulas.form(passed_for(parameter, call)) for call in calls if call.kind.is_call]

    def _callers_parameters(self, parameter: Hashable) -> list[Hashable]:
        if parameter in self._blame:
            return []
        bounds = [
            self.formulas.bounds.extreme(e, up) for e in self._passed(parameter) for up in (False, True)
        ]
        return [leaf for bound in bounds if bound is not None for leaf in leaves(bound)]

    def _note_parameters(self, parameters: list[Hashable]) -> None:
        for group in components(parameters, self._callers_parameters):
            for parameter in [each for each in group if each not in self._blame]:
                found = self._range_in(group, parameter)
                self._blame[parameter] = found if isinstance(found, Unbounded) else None
                least = self.formulas.ranges.interval(unknown(parameter))[0]
                low, high = (least, ENDLESS) if isinstance(found, Unbounded) else found
                self._ranges.limit(parameter, max(low, least), high)

    def _range_in(self, group: list[Hashable], parameter: Hashable) -> Interval | Unbounded:
        """The range of a parameter. Those of a group pass their values to one another, by recursion."""
        lows, highs = [], []
        for member in group:
            function, value = _function(member), atom_value(member)
            if function in self._address_taken:
                return Unbounded(value, _axis(member))
            if not is_private(function):
                if member not in self._limits:
                    return Unbounded(value, _axis(member), is_argument=True)
                lows.append(0)
                highs.append(self._limits[member])
            for passed in self._passed(member):
                if any(passed == unknown(each) for each in group):
                    continue
                low, high = [self.formulas.bounds.extreme(passed, up) for up in (False, True)]
                is_known = low is not None and not set(leaves(low)) & set(group)
                lows.append(self._ranges.interval(low)[0] if low is not None and is_known else MIN_INDEX)
                if high is not None and set(leaves(high)) & set(group):
                    if not any(self.formulas.at_most(high, unknown(each)) for each in group):
                        return Unbounded(atom_value(parameter), _axis(parameter))
                elif isinstance(bound := self.upper_bound(passed), Unbounded):
                    return bound
                else:
                    highs.append(bound)
        return min(lows, default=0), max(highs, default=0)


def _function(parameter: Hashable) -> Operation:
    return atom_value(parameter).block.parent


def _axis(atom: Hashable) -> int | None:
    return atom.arguments[1] if isinstance(atom, Call) else None


def _in_order(atoms: list[Hashable]) -> list[Hashable]:
    """Sorted as in the text, so that a message does not depend on hashes."""

    def place(atom: Hashable) -> tuple[int, int, int]:
        value = atom_value(atom)
        return value.location.offset if value.location else 0, value.index, _axis(atom) or 0

    return sorted(atoms, key=place)
