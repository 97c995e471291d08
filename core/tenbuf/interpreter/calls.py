"""One call of a function from outside: passing arrays in, taking results out, and the rules for both."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from tenbuf.bufferization.workspace import WorkspaceConvention
from tenbuf.errors import Diagnostic, MemoryFault, RunError, Trap
from tenbuf.interpreter.functions import marked_writable, output_arguments, results_in_arguments
from tenbuf.interpreter.machine import Machine
from tenbuf.interpreter.memory import Allocation, Array, Heap, MemRef, elements
from tenbuf.interpreter.reports import Execution, Progress
from tenbuf.ir.layouts import as_strided, fit_layout
from tenbuf.ir.nodes import Operation
from tenbuf.ir.types import MemRefType, ShapedType
from tenbuf.locations import Location
from tenbuf.module import Module


class Boundary(NamedTuple):
    """What a caller may rely on, by position."""

    read_only: Collection[int]  # arguments that must not be written
    observed: Sequence[int]  # arguments whose contents afterwards are an output
    fresh: Collection[int] = ()  # results that are the caller's to free, unless marked as in an argument

    @classmethod
    def of(cls, function: Operation) -> Boundary:
        """For a function on its own."""
        return cls(marked_writable(function, False), output_arguments(function))


class Outcome(NamedTuple):
    execution: Execution
    outputs: dict[str, Array]  # the results and the observed arguments, by the names that messages use
    undefined_sites: list[Location | None]  # where uninitialized memory was handed out
    has_parallel_loop: bool
    globals: dict[str, tuple[Array, Array]]  # the mutable ones that the run reached: first and last contents

    def with_globals(self, first_contents: Mapping[str, Array]) -> Outcome:
        """This outcome with these globals among its outputs."""
        last = {
            f"global @{name}": self.globals[name][1] if name in self.globals else first
            for name, first in first_contents.items()
        }
        return self._replace(outputs=self.outputs | last)


@dataclass(frozen=True)
class Call:
    """Can be made any number of times; `inputs` stay as they are."""

    module: Module
    function: Operation
    inputs: Sequence[Array]
    boundary: Boundary
    shuffle: int | None = None
    progress: Progress | None = None
    subject: str = "the program"
    globals: Mapping[str, Array] = field(default_factory=dict)  # those that are outputs, as they start
    observer: Callable[[Operation, list[Any]], object] | None = None

    def make(self, heap: Heap | None = None, purpose: str = "") -> Outcome:
        outcome = self.attempt(heap, purpose)
        if outcome.execution.trap:
            raise outcome.execution.trap
        return outcome

    def attempt(self, heap: Heap | None = None, purpose: str = "") -> Outcome:
        """Like `make`, but a trap is an outcome too: it has no results, and memory as the trap left it."""
        if self.progress:
            self.progress(f"running {self.subject} {purpose}".rstrip())
        heap = heap or Heap()
        machine = Machine(self.module, heap, None if self.shuffle is None else random.Random(self.shuffle))
        machine.observer = self.observer
        with machine.running(self.function):
            passed = [self._argument(heap, at, array) for at, array in enumerate(self.inputs)]
        convention, supplied = WorkspaceConvention.of(self.function), []
        try:
            supplied = self._supply(machine, convention, passed) if convention else []
            results, trap = self._results(machine, passed, supplied, convention), None
        except Trap as error:
            results, trap = (), error
        arguments = tuple(_taken(value) if isinstance(value, MemRef) else value for value in passed)
        outputs = {f"result {at}": np.asarray(result) for at, result in enumerate(results)}
        outputs.update({f"argument {at}": np.asarray(arguments[at]) for at in self.boundary.observed})
        counts, leaks = (heap.allocated, heap.peak, heap.copied), () if trap else _leaks(heap)
        execution = Execution(
            results,
            arguments,
            *counts,
            leaks,
            stack_peak=heap.stack_peak,
            trap=trap,
            moved=heap.copied + machine.moved,
        )
        if supplied:
            *buffers, workspace = [each.read().nbytes for each in supplied]
            execution = replace(execution, workspace=workspace, result_buffers=sum(buffers))
        numeric = {
            name: (first, buffer.read())
            for name, (buffer, first) in heap.globals.items()
            if not buffer.dtype.names
        }
        outcome = Outcome(execution, outputs, list(heap.undefined_sites), machine.has_parallel_loop, numeric)
        return outcome.with_globals(self.globals)

    def _supply(self, machine: Machine, convention: WorkspaceConvention, passed: list[Any]) -> list[MemRef]:
        """The result buffers and the workspace, uninitialized, and no larger than the function asks."""
        sizes = [convention.workspace.shape[0] or 0]
        if (size_function := convention.size_function) is not None:
            given = [
                passed[at] if axis is None else np.int64(passed[at].shape[axis])
                for at, axis in convention.size_parameters
            ]
            sizes = list(map(int, machine.run(size_function.regions[0], given)))
        *buffers, workspace = self.function.body.args[len(passed) :]
        dynamic = iter(sizes[1:])
        shapes = [[next(dynamic) if n is None else n for n in each.type.shape] for each in buffers]
        supplied = []
        with machine.running(self.function):
            for argument, shape in zip([*buffers, workspace], [*shapes, sizes[:1]], strict=True):
                where = argument.location or self.function.location
                contents = machine.heap.undefined(shape, argument.type.element, where)
                supplied.append(_laid_out(argument.type, contents, Allocation(np.empty(0), "donated", where)))
        return supplied

    def _results(
        self,
        machine: Machine,
        passed: list[Any],
        supplied: list[MemRef],
        convention: WorkspaceConvention | None,
    ) -> tuple[Any, ...]:
        values = machine.run(self.function.regions[0], passed + supplied)
        returned = dict(zip(convention.returned, values, strict=True) if convention else enumerate(values))
        filled = dict(zip(convention.buffers, supplied, strict=False)) if convention else {}
        assert machine.exit is not None
        with machine.running(machine.exit):
            results = tuple([_taken(value) for _, value in sorted((returned | filled).items())])
        self._release(machine.heap, machine.exit, passed, returned)
        return results

    def _argument(self, heap: Heap, at: int, array: Array) -> Any:
        argument = self.function.body.args[at]
        if not isinstance(argument.type, MemRefType):
            return array if isinstance(argument.type, ShapedType) else array[()]
        kind = "argument" if at in self.boundary.read_only else "donated"
        return _laid_out(argument.type, array, Allocation(np.empty(0), kind, argument.location))

    def _release(self, heap: Heap, exit_: Operation, passed: list[Any], returned: dict[int, Any]) -> None:
        """Free the results, as the caller would."""
        homes = results_in_arguments(self.function)
        arguments = {value.allocation: at for at, value in enumerate(passed) if isinstance(value, MemRef)}
        for at, result in returned.items():
            if not isinstance(result, MemRef):
                continue
            allocation = result.allocation
            if at in homes:
                if arguments.get(allocation, -1) != homes[at] or allocation.kind != "donated":
                    message = f"result {at} is marked as living in donated argument {homes[at]}, but does not"
                    raise MemoryFault(message, exit_.location)
            elif allocation in heap.live:
                heap.free(result)
            elif at in self.boundary.fresh:
                if allocation in arguments:
                    home = f"argument {arguments[allocation]}"
                else:
                    home = "another result" if allocation.kind == "heap" else f"{allocation.kind} memory"
                raise MemoryFault(f"result {at} is the caller's to free, but lives in {home}", exit_.location)


def _laid_out(type_: MemRefType, array: Array, allocation: Allocation) -> MemRef:
    """A copy of `array` in `allocation`. Dynamic strides are as tight as the static ones allow."""
    lanes = type_.element.shape if isinstance(type_.element, ShapedType) else ()
    rank = array.ndim - len(lanes)
    shape, dtype = array.shape[:rank], np.dtype((array.dtype, array.shape[rank:]))
    type_ = as_strided(type_, shape)
    if not type_.ranked or type_.layout is None or type_.strides_and_offset() is None:
        type_ = MemRefType(shape, type_.element)
    count, offset, strides = fit_layout(type_, shape)
    # Negative strides may reach below a static offset.
    lowest = offset + sum(min(step * (size - 1), 0) for size, step in zip(shape, strides, strict=True))
    margin = max(-lowest, 0)
    allocation.data = np.zeros((margin + count) * dtype.itemsize, np.uint8)
    buffer = MemRef(allocation, dtype, shape, strides, offset, margin * dtype.itemsize)
    buffer.read()[...] = array
    return buffer


def _taken(value: Any) -> Any:
    """A value that shares no memory with the run."""
    if isinstance(value, Operation):
        raise RunError("a function cannot be returned to the caller", value.location)
    if isinstance(value, MemRef) and value.dtype.names:
        raise ValueError("a memref of memrefs cannot be returned to the caller")
    return np.array(elements(value)) if isinstance(value, MemRef | np.ndarray) else value


def _leaks(heap: Heap) -> tuple[Diagnostic, ...]:
    sizes: Counter[Location | None] = Counter()
    for allocation in heap.leaked():
        sizes[allocation.location] += allocation.data.size
    return tuple(
        Diagnostic("warning", f"memory leak: {size} bytes allocated here are never freed", location)
        for location, size in sizes.items()
    )


def refuse_leaks(leaks: Sequence[Diagnostic]) -> None:
    if leaks:
        raise MemoryFault(leaks[0].message, leaks[0].location)
