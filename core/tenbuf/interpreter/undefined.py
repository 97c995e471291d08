"""Finds the outputs that depend on uninitialized memory, by running again with other bytes in it."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Mapping

import numpy as np

from tenbuf.errors import Diagnostic, MemoryFault, RunError
from tenbuf.interpreter.calls import Call, Outcome
from tenbuf.interpreter.differences import differing, first_of, spell_element
from tenbuf.interpreter.memory import POISONS, Array, Heap, Poison

PURPOSE = "with other bytes in uninitialized memory"


class Undefined:
    """`masks` has, for each output of `first`, the elements that change with the poison."""

    def __init__(self, call: Call, first: Outcome) -> None:
        self._call, self._first = call, first
        others = POISONS[1:] if first.undefined_sites else ()
        self._changes = {poison: self._changes_with(poison) for poison in others}
        self.masks = {name: np.zeros(array.shape, bool) for name, array in first.outputs.items()}
        for changes in self._changes.values():
            for name, mask in changes.items():
                self.masks[name] |= mask

    def refuse(self, ignored: Mapping[str, Array] | None = None) -> None:
        """Raise at the op whose memory an undefined element comes from, if any is not `ignored`."""
        for name, mask in self.masks.items():
            if ignored is not None:
                mask = mask & ~ignored[name]
            if mask.any():
                raise self._blame_element(name, first_of(mask))

    def _blame_element(self, name: str, index: tuple[int, ...]) -> MemoryFault:
        poison = next(poison for poison, changes in self._changes.items() if changes[name][index])
        return self._blame(spell_element(name, index), poison, lambda changes: changes[name][index])

    def _changes_with(self, poison: Poison) -> dict[str, Array]:
        try:
            return self._compare(Heap(poison))
        except RunError as error:
            note = Diagnostic("note", f"with other bytes in it, {error.message}", error.location)
            raise self._blame("whether the program fails", poison, lambda changes: False, note) from None

    def _compare(self, heap: Heap) -> dict[str, Array]:
        outputs = self._call.make(heap, PURPOSE).outputs
        return {name: differing(array, outputs[name]) for name, array in self._first.outputs.items()}

    def _blame(
        self, what: str, poison: Poison, shows: Callable[[dict[str, Array]], object], *notes: Diagnostic
    ) -> MemoryFault:
        """The error, at the allocation to blame: bisects on how many sites need `poison` for it to show."""
        sites = self._first.undefined_sites

        def shows_through(last: int) -> bool:
            try:
                return bool(shows(self._compare(Heap(poison, spared=sites[last + 1 :]))))
            except RunError:
                return True

        culprit = sites[bisect_left(range(len(sites) - 1), True, key=shows_through)]
        return MemoryFault(f"{what} depends on uninitialized memory, which comes from here", culprit, *notes)
