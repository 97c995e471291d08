"""Compares the answers of an op's hooks with what its buffer form does.

Only an answer that could make a program wrong is a fault: an op may declare more than it does.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import permutations
from typing import Any

import numpy as np

from tenbuf.bufferization.aliasing import Origin, Relation
from tenbuf.bufferization.options import Options
from tenbuf.bufferization.run import Run
from tenbuf.errors import MemoryFault, RunError, TenbufError
from tenbuf.interpreter.differences import differing
from tenbuf.interpreter.memory import POISONS, Array, Heap, MemRef, elements, same_elements
from tenbuf.ir.nodes import Value
from tenbuf.module import Module
from tenbuf.testing.probes import Probe
from tenbuf.testing.samples import Sample


class WrongEffects(TenbufError):
    """An op's hooks say one thing, and its buffer form does another."""


def check_sample(module: Module, sample: Sample) -> bool:
    """False if the op cannot run outside its parent, as when that masks it."""
    try:
        _, expected = Probe(module, sample).run(sample.arrays)
    except MemoryFault:
        return False
    _EffectsCheck(module, sample, expected).run()
    return True


class _EffectsCheck:
    def __init__(self, module: Module, sample: Sample, expected: Sequence[Any]) -> None:
        self.module, self.sample, self.expected = module, sample, expected
        self.op, self.arrays = sample.op, sample.arrays
        self.hooks = Run(module, Options()).interfaces[self.op.name]
        self.slots = [at for at, value in enumerate(self.op.operands) if value.type.is_tensor]
        self.aliases = {at: alias for at in self.slots if (alias := self.hooks.aliasing(self.op, at))}
        self.probe = Probe(module, sample).bufferize()

    def run(self) -> None:
        operands, results = self.probe.run(self.arrays)
        for slot in self.slots:
            self._check_writes(slot, operands[slot])
        for result, buffer in zip(self.op.results, results, strict=True):
            if isinstance(buffer, MemRef):
                self._check_aliasing(result, buffer, operands, results)
        self._require(self._agree(results, self.expected), "gives other values on buffers than on tensors")
        for slot in self.slots:
            self._check_reads(slot)
        for slot, destination in permutations(self.slots, 2):
            self._check_elementwise(slot, destination)

    def _require(self, condition: object, complaint: str) -> None:
        if not condition:
            owner = self.module.context.providers["interface", self.op.name]
            raise WrongEffects(f"'{self.op.name}' of {owner} {complaint}", self.op.location)

    def _check_writes(self, slot: int, buffer: MemRef) -> None:
        changed = differing(self.arrays[slot], buffer.read())
        if self.hooks.writes(self.op, slot):
            self._require(
                not changed[~self._window(slot)].any(), f"writes operand {slot} outside its `window`"
            )
        else:
            self._require(not changed.any(), f"changes operand {slot}, but `writes` says that it does not")

    def _check_aliasing(self, result: Value, buffer: MemRef, operands: list[Any], results: list[Any]) -> None:
        op, number = self.op, result.index
        shared = [at for at in self.slots if operands[at].allocation is buffer.allocation]
        declared = {at: alias.relation for at, alias in self.aliases.items() if alias.result == number}
        for slot in shared:
            self._require(
                slot in declared or self.hooks.escapes(op, slot),
                f"gives result {number} in the buffer of operand {slot}, but `aliasing` does not say so",
            )
        for slot, relation in declared.items():
            if relation is not Relation.MAYBE and slot not in self.probe.relocated:
                self._require(
                    slot in shared and self._is_related(buffer, operands[slot], slot, relation),
                    f"does not give result {number} in operand {slot} as {relation.name}, as `aliasing` says",
                )
        if (
            result.type.is_tensor
            and not declared
            and self._origin(number) in (Origin.FRESH, Origin.UNDEFINED)
        ):
            sharers = [each for each in results if getattr(each, "allocation", None) is buffer.allocation]
            self._require(
                buffer.allocation.kind == "heap" and len(sharers) == 1,
                f"gives result {number} no new buffer of its own, as `origin` says",
            )

    def _is_related(self, result: MemRef, operand: MemRef, slot: int, relation: Relation) -> bool:
        if relation is Relation.SAME:
            return not result.read().size or same_elements(result.read(), operand.read())
        covered = (
            _addresses(operand)[self._window(slot)] if relation is Relation.SLICE else _addresses(operand)
        )
        given = _addresses(result).ravel()
        return np.array_equal(np.sort(given) if relation is Relation.SLICE else given, covered.ravel())

    def _check_reads(self, slot: int) -> None:
        """Poison the elements that the op claims not to look at; nothing may change."""
        op, inside, alias = self.op, self._window(slot), self.aliases.get(slot)
        reads, writes = self.hooks.reads(op, slot), self.hooks.writes(op, slot)
        views = [alias.result] if alias and not writes else []
        unread = ~inside if reads else inside if writes else np.ones_like(inside)
        if not unread.any():
            return
        complaint = f"reads operand {slot} outside its `window`"
        if not reads:
            verb = "reads, or does not overwrite all of," if writes else "reads"
            complaint = f"{verb} operand {slot}, but `reads` says that it does not"
        for poison in POISONS:
            arrays = self.arrays.copy()
            poisoned = Heap(poison).undefined(unread.shape, op.operands[slot].type.element, None)
            arrays[slot] = np.where(unread, poisoned, arrays[slot])
            expected = list(self.expected)
            if alias and writes and reads:  # What lies outside the window passes through.
                expected[alias.result] = np.where(unread, poisoned, expected[alias.result])
            try:
                agrees = self._agree(self.probe.run(arrays)[1], expected, views)
            except RunError:
                agrees = False
            self._require(agrees, complaint)

    def _check_elementwise(self, slot: int, destination: int) -> None:
        op, arrays = self.op, self.arrays.copy()
        if self.hooks.writes(op, slot) or not self.hooks.writes(op, destination):
            return
        types = {op.operands[at].type for at in (slot, destination)}
        is_alike = len(types) == 1 and arrays[slot].shape == arrays[destination].shape
        if is_alike and self.hooks.elementwise(op, slot, destination):
            _, expected = Probe(self.module, self.sample, {destination: slot}).run(arrays)
            _, results = Probe(self.module, self.sample, {destination: slot}).bufferize().run(arrays)
            self._require(
                self._agree(results, expected),
                f"goes wrong with operands {slot} and {destination} in one buffer, as `elementwise` allows",
            )

    def _origin(self, result: int) -> Origin | None:
        is_alias = any(alias.result == result for alias in self.aliases.values())
        return None if is_alias else self.hooks.origin(self.op, result)

    def _agree(self, results: Sequence[Any], expected: Sequence[Any], ignored: Collection[int] = ()) -> bool:
        for result, got, wanted in zip(self.op.results, results, expected, strict=True):
            is_undefined = result.type.is_tensor and (
                self.hooks.discards(self.op) or self._origin(result.index) is Origin.UNDEFINED
            )
            first, second = np.asarray(elements(got)), np.asarray(elements(wanted))
            if first.shape != second.shape:
                return False
            if not is_undefined and result.index not in ignored and differing(first, second).any():
                return False
        return True

    def _window(self, slot: int) -> Array:
        """A mask of the operand's elements that the op declares to be all that it touches."""
        shape, window = self.arrays[slot].shape, self.hooks.window(self.op, slot)
        if window is None:
            return np.ones(shape, bool)
        numbers: dict[Any, Any] = dict(zip(self.op.operands, self.arrays, strict=False))
        axes = []
        for limit, *items in zip(shape, *window, strict=False):
            offset, size, stride = (int(numbers.get(item, item)) for item in items)
            points = offset + stride * np.arange(size)
            axes.append(points[(points >= 0) & (points < limit)])
        mask = np.zeros(shape, bool)
        mask[np.ix_(*axes)] = True
        return mask


def _addresses(buffer: MemRef) -> Array:
    """Of each element, within the allocation."""
    array = buffer.read()
    steps = (stride * index for stride, index in zip(array.strides, np.indices(array.shape), strict=True))
    return np.asarray(buffer.base + buffer.offset * buffer.dtype.itemsize + sum(steps))
