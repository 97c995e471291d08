"""The engine. An op's `evaluate` gets its operands' values and gives its results'.

A scalar is a NumPy scalar of `dtype_of(type)`; a tensor or vector is an array, which nobody may change;
a memref is a `MemRef`. A branch returns a `Jump`. An op with regions is a generator:
`results = yield region, arguments` runs a region up to a terminator that does not jump, and gives that
terminator's operands. A call yields its callee's region in the same way. So no Python stack builds up.
An op that sets `machine.values` before it yields runs the region in a frame of its own, as a task does.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from types import GeneratorType
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from tenbuf.errors import BoundsTrap, MemoryFault, RunError, TenbufError, Trap
from tenbuf.interpreter.lazy import dense, memory, np
from tenbuf.ir.definition import Structure
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.ir.symbols import Symbols
from tenbuf.ir.types import Type
from tenbuf.module import Module

if TYPE_CHECKING:
    import random

    from tenbuf.interpreter.memory import Heap

MAX_DEPTH = 200_000

# The `evaluate` of an op with regions: it yields regions to run, is sent their results, and returns its own.
Steps = Generator[tuple[Region, Sequence[Any]], list[Any], Sequence[Any]]


class Jump(NamedTuple):
    """What the `evaluate` of a branch returns."""

    block: Block
    arguments: Sequence[Any]


class Semantics(Structure):
    """What the op computes, on NumPy values."""

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any] | Jump | Steps:
        """The results' values, given the operands'; see `interpreter/machine.py`."""
        raise RunError(f"'{self.name}' has no NumPy meaning: its plugin defines no `evaluate`", op.location)


class Machine:
    """`shuffle` reorders the iterations of parallel loops."""

    def __init__(self, module: Module, heap: Heap, shuffle: random.Random | None = None) -> None:
        self.module = module
        self.heap = heap
        self.shuffle = shuffle
        self.symbols = Symbols()
        self.values: dict[Value, Any] = {}  # of the function that is running
        self.notes: dict[Any, Any] = {}  # for ops to keep things in during one run, such as globals
        self.exit: Operation | None = None  # the terminator that ended the run
        self.moved = 0  # bytes, by ops that compute nothing; the heap counts those of copies
        self.has_parallel_loop = False  # whether any loop has had a choice of order
        self.observer: Callable[[Operation, list[Any]], object] | None = None  # sees each op's operands
        # Work that has been put off, with the op that began it. What is left runs after the last return.
        self.deferred: dict[Any, tuple[Operation, Steps]] = {}
        self._blobs = module.blobs()

    def constant(self, attribute: Any) -> Any:
        """The value of a number, or of a dense, sparse or resource attribute."""
        if attribute not in self.notes:
            array = dense.to_array(attribute, self._blobs)
            self.notes[attribute] = array if hasattr(attribute.type, "shape") else array[()]
        return self.notes[attribute]

    def in_any_order(self, points: list[Any]) -> list[Any]:
        """The iterations of a parallel loop, in the order to run them."""
        if len(points) < 2:
            return points
        self.has_parallel_loop = True
        if self.shuffle is None:
            return points
        shuffled = self.shuffle.sample(points, len(points))
        return points[::-1] if shuffled == points else shuffled

    def is_lanewise(self, block: Block) -> bool:
        """Whether the block can run once for many points, with arrays that broadcast for its scalars."""
        if block not in self.notes:
            self.notes[block] = all(op.kind.is_lanewise or op.kind.is_terminator for op in block)
        return bool(self.notes[block])

    def evaluate(self, op: Operation, args: list[Any]) -> Any:
        """The results of an op with no regions, for an op that runs its body in its own way."""
        return cast(Semantics, op.kind).evaluate(op, args, self)

    def scalar_function(self, name: str, type: Type, source: Type | None = None) -> Callable[..., Any]:
        """The lanewise op `name` as a function of arrays. Operands have type `source`, or else `type`."""
        key = (name, type, source)
        if key not in self.notes:
            kind = self.module.context.definition(name)
            op = Operation(
                kind, [Value(source or type, None, 0) for _ in kind.signature.operands], [type], {}
            )
            self.notes[key] = lambda *args: self.evaluate(op, list(args))[0]
        function: Callable[..., Any] = self.notes[key]
        return function

    def run(self, region: Region, arguments: Sequence[Any]) -> list[Any]:
        """Run a function's body to its end, and give what it returns."""
        self.exit, results = self._run(region, arguments)
        while self.deferred:
            op, steps = self.deferred.pop(next(iter(self.deferred)))
            with self.running(op), suppress(StopIteration):
                request = next(steps)
                while True:
                    request = steps.send(self._run(*request)[1])
        return results

    def _run(self, region: Region, arguments: Sequence[Any]) -> tuple[Operation, list[Any]]:
        """The terminator that ends the region, and its operands."""
        # Each op that waits for a region, with the values and the stack height to resume it with.
        waiting: list[tuple[Operation, Steps, dict[Value, Any], int]] = []
        stack = self.heap.stack
        op = self._enter(region, arguments)
        with np.errstate(all="ignore"):
            try:
                while True:
                    outcome: Any
                    kind: Any
                    kind, values = op.kind, self.values
                    args = [*map(values.__getitem__, op.operands)]
                    if self.observer:
                        self.observer(op, args)
                    if kind.is_terminator and not op.successors:
                        if kind.is_dead_end:
                            raise RunError(f"'{op.name}' was reached", op.location)
                        if not waiting:
                            self.heap.unwind(0)
                            return op, args
                        op, outcome, self.values, height = waiting.pop()
                        if self.values is not values:
                            self.heap.unwind(height)
                        reply, values = args, self.values
                    else:
                        if kind.may_move_data:
                            self._count_moved(op, args)
                        outcome, reply = kind.evaluate(op, args, self), None
                        if type(outcome) is list and len(outcome) == 1 == len(op.results):  # most ops
                            values[op.results[0]] = outcome[0]
                            op = op.next  # type: ignore[assignment]
                            continue
                    if type(outcome) is GeneratorType:
                        try:
                            request = outcome.send(reply)
                        except StopIteration as stop:
                            outcome = stop.value
                        else:
                            if len(waiting) >= MAX_DEPTH:
                                raise RunError(f"calls nest more than {MAX_DEPTH} deep", op.location)
                            waiting.append((op, outcome, values, len(stack)))
                            op = self._enter(*request)
                            continue
                    if type(outcome) is Jump:
                        op = self._start(*outcome)
                        continue
                    self.values.update(zip(op.results, outcome, strict=True))
                    assert op.next is not None
                    op = op.next
            except Exception:
                with self.running(op):
                    raise

    def _count_moved(self, op: Operation, args: list[Any]) -> None:
        if (movement := op.kind.data_movement(op)) is not None:
            points = math.prod([int(args[at].shape[axis]) for at, axis in movement.loops])
            self.moved += movement.bytes_per_point * points

    @contextmanager
    def running(self, op: Operation) -> Iterator[None]:
        """Report what goes wrong at `op`; for an op that evaluates another itself."""
        try:
            yield
        except TenbufError:
            raise
        except memory.OutOfBounds as fault:
            raise BoundsTrap(f"'{op.name}' {fault}", op.location, "bounds") from None
        except (ZeroDivisionError, FloatingPointError):
            raise Trap(f"'{op.name}' divides by zero", op.location, "division") from None
        except MemoryError:
            raise Trap(f"'{op.name}' asks for more memory than there is", op.location, "memory") from None
        except memory.Fault as fault:
            raise MemoryFault(f"'{op.name}' {fault}", op.location) from None
        except Exception as error:
            raise RunError(f"'{op.name}' cannot be run: {error}", op.location) from error

    def _enter(self, region: Region, arguments: Sequence[Any]) -> Operation:
        if region.op is not None and region.op.kind.is_isolated:
            self.values = {}
        return self._start(region.blocks[0], arguments)

    def _start(self, block: Block, arguments: Sequence[Any]) -> Operation:
        self.values.update(zip(block.args, arguments, strict=True))
        assert block.first is not None
        return block.first
