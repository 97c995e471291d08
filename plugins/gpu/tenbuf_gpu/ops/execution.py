"""Runs a grid of threads: block by block, and within a block each thread up to its next barrier."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from itertools import product
from types import GeneratorType
from typing import Any, NamedTuple

from tenbuf.api import I8, Jump, Machine, Operation, Region, Value

Point = Sequence[int]  # x, y and z
BARRIER = "gpu.barrier"


class Thread(NamedTuple):
    """`machine.notes[Thread]` is the one that is running."""

    block_id: Point
    thread_id: Point
    grid_dim: Point
    block_dim: Point
    dynamic_shared_memory: Any


def run_grid(
    machine: Machine,
    op: Operation,
    sizes: Sequence[Any],
    shared_bytes: int,
    attributions: Mapping[str, Sequence[Value]],
    arguments: Callable[[Thread], Sequence[Any]],
    captured: Mapping[Value, Any],
) -> None:
    """Run the region of a launch or a kernel. `sizes` are the grid's three, and then a block's."""
    grid, block, outer, heap = sizes[:3], sizes[3:6], machine.values, machine.heap

    def allocate(space: str) -> list[Any]:
        return [
            heap.allocate(each.type.shape, each.type.element, each.location, "stack")
            for each in attributions[space]
        ]

    for block_id in _points(machine, grid):
        height, shared = len(heap.stack), allocate("workgroup")
        dynamic = heap.allocate([shared_bytes], I8, op.location, "stack") if shared_bytes else None
        threads = [Thread(block_id, each, grid, block, dynamic) for each in _points(machine, block)]
        running = [
            (
                each,
                _run(
                    machine, op.regions[0], [*arguments(each), *shared, *allocate("private")], dict(captured)
                ),
            )
            for each in threads
        ]
        while running:
            running = [(thread, steps) for thread, steps in running if _advance(machine, thread, steps)]
        heap.unwind(height)
    machine.values = outer
    machine.notes.pop(Thread, None)


def _points(machine: Machine, sizes: Point) -> list[Point]:
    return machine.in_any_order(list(product(*map(range, sizes))))


def _advance(machine: Machine, thread: Thread, steps: Iterator[bool]) -> bool:
    """Whether the thread has stopped at a barrier, and not at its end."""
    machine.notes[Thread] = thread
    return next(steps, False)


def _run(
    machine: Machine, region: Region, arguments: Sequence[Any], values: dict[Value, Any]
) -> Generator[bool, None, list[Any]]:
    """What the region yields. Unlike the machine's own loop, this can pause: it does so at each barrier."""
    block = region.blocks[0]
    while True:
        values.update(zip(block.args, arguments, strict=True))
        for op in block:
            args = [values[value] for value in op.operands]
            if op.kind.is_terminator and not op.successors:
                return args
            if op.name == BARRIER:
                yield True
                continue
            with machine.running(op):
                machine.values = values
                outcome: Any = machine.evaluate(op, args)
                if isinstance(outcome, GeneratorType):
                    outcome = yield from _serve(machine, outcome, values)
            if isinstance(outcome, Jump):
                block, arguments = outcome
            else:
                values.update(zip(op.results, outcome, strict=True))


def _serve(machine: Machine, steps: Any, values: dict[Value, Any]) -> Generator[bool, None, Any]:
    """An op's results, after running each region that it asks for."""
    reply = None
    while True:
        machine.values = values
        try:
            region, arguments = steps.send(reply)
        except StopIteration as stop:
            return stop.value
        reply = yield from _run(
            machine, region, arguments, {} if region.op.kind.is_isolated else machine.values
        )
