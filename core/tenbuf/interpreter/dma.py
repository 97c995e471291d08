"""DMA transfers. One moves its data as late as it may: when its tag is waited for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.interpreter.lazy import memory, np
from tenbuf.interpreter.machine import Machine, Steps
from tenbuf.ir.nodes import Operation

Place = Sequence[Any]  # a memref, then its indices


def start(op: Operation, machine: Machine, source: Place, target: Place, tag: Place, count: int) -> None:
    """Begin to move `count` elements, which follow one another in row-major order."""
    read, written = _span(source, count), _span(target, count)

    def move() -> Steps:
        target[0].write().flat[written] = source[0].read().flat[read]
        yield from ()
        return ()

    steps = move()
    machine.deferred[steps] = op, steps
    machine.notes.setdefault(_identity(tag), []).append(steps)


def wait(machine: Machine, tag: Place) -> None:
    """Complete the transfers that were started with this tag."""
    for steps in machine.notes.pop(_identity(tag), ()):
        if steps in machine.deferred:
            with machine.running(machine.deferred.pop(steps)[0]):
                next(steps, None)


def _span(place: Place, count: int) -> memory.Array:
    buffer, *indices = place
    first = np.ravel_multi_index(memory.checked_index(buffer.shape, indices), buffer.shape) if indices else 0
    if not 0 <= count <= buffer.read().size - first:
        raise memory.OutOfBounds(f"is out of bounds with {count} elements")
    return np.arange(first, first + count)


def _identity(tag: Place) -> tuple[str, int]:
    """The same for all views of one element."""
    buffer, *indices = tag
    return "dma", buffer.read()[(*memory.checked_index(buffer.shape, indices), ...)].ctypes.data
