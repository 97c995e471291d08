"""Gives each figure as an `Amount`: its formula, and its number at the sizes that the user gives."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping

from tenbuf.analysis.symbolic_bounds import atom_value, leaves, parameters_of
from tenbuf.bufferization.argument_sizes import ArgumentSize, by_parameter
from tenbuf.explanation.amounts import Amount, expression_of, spell_atom
from tenbuf.explanation.heap_usage import HeapUsage
from tenbuf.explanation.model import Parameter
from tenbuf.explanation.names import function_name
from tenbuf.explanation.peaks import Peaks
from tenbuf.explanation.sizes import Sizes, total
from tenbuf.ir.indices import Call, Index
from tenbuf.ir.nodes import Operation


class Measurement:
    """`general` is for any sizes, and `exact` for the given ones, which may settle branches and tiles."""

    def __init__(self, heap: HeapUsage, given: Mapping[Hashable, int]) -> None:
        self.heap, self.given = heap, given
        self.general = Peaks(heap, Sizes(heap, {}))
        self.exact = Peaks(heap, Sizes(heap, given)) if given else self.general
        self.both = list(dict.fromkeys([self.general, self.exact]))
        entries = [each for each in heap.functions if each in heap.entries and each.kind.is_function]
        self._keys = {atom: str(_named(atom)) for each in entries for atom in parameters_of(each)}
        self._amounts: dict[tuple[Index, Index], Amount] = {}
        self._used: set[Hashable] = set(given)

    def amount(self, figure: Callable[[Peaks], Index]) -> Amount:
        general = figure(self.general)
        key = general, general if self.exact is self.general else figure(self.exact)
        if key not in self._amounts:
            self._used.update(leaves(general))
            self._amounts[key] = Amount.of(key[1], expression_of(general, self._keys))
        return self._amounts[key]

    def supplied(self, function: Operation) -> tuple[Amount, Amount] | tuple[None, None]:
        """The workspace and the result buffers, if the function takes them."""
        if function not in self.heap.conventions:
            return None, None
        return (
            self.amount(lambda peaks: self._supplied(peaks, function)[-1]),
            self.amount(lambda peaks: total(self._supplied(peaks, function)[:-1])),
        )

    def _supplied(self, peaks: Peaks, function: Operation) -> list[Index]:
        convention = self.heap.conventions.get(function)
        buffers = function.body.args[len(convention.arguments) :] if convention else []
        return [peaks.as_called(function, peaks.sizes.of(each)) for each in buffers]

    def footprint(self, function: Operation) -> Amount:
        return self.amount(lambda peaks: self.held(peaks, function))

    def held(self, peaks: Peaks, function: Operation) -> Index:
        """The peak, with what the caller supplies in place of the heap."""
        return total([peaks.of(function), *self._supplied(peaks, function)])

    def parameters(self) -> list[Parameter]:
        """Those that the amounts so far depend on."""
        limits = by_parameter(self.heap.run.module, self.heap.run.max_sizes)
        return [
            Parameter(
                key,
                spell_atom(atom),
                function_name(atom_value(atom).block.parent),
                *_named(atom)[1:],
                self.given.get(atom),
                limits.get(atom),
                atom_value(atom).location,
            )
            for atom, key in self._keys.items()
            if atom in self._used
        ]


def _named(parameter: Hashable) -> ArgumentSize:
    value, axis = atom_value(parameter), parameter.arguments[1] if isinstance(parameter, Call) else None
    return ArgumentSize(function_name(value.block.parent)[1:], value.index, axis)
