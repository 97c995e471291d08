"""The engine. An op's `evaluate` gets its operands' values and gives its results'.

A scalar is a NumPy scalar of `dtype_of(type)`; a tensor or vector is an array, which nobody may change;
a memref is a `MemRef`. A branch returns a `Jump`. An op with regions is a generator:
`results = yield region, arguments` runs a region up to a terminator that does not jump, and gives that
terminator's operands. A call yields its callee's region in the same way. So no Python stack builds up.
An op that sets `machine.values` before it yields runs the region in a frame of its own, as a task does.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from types import GeneratorType
from typing import TYPE_CHECKING, Any, NamedTuple

from tenbuf.errors import BoundsTrap, MemoryFault, RunError, TenbufError, Trap
from tenbuf.ir.definition import Steps
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.ir.symbols import Symbols
from tenbuf.lazy import dense, memory, np

if TYPE_CHECKING:
    import random

    from tenbuf.interpreter.memory import Heap
    from tenbuf.module import Module

MAX_DEPTH = 200_000


class Jump(NamedTuple):
    block: Block
    arguments: Sequence[Any]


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
