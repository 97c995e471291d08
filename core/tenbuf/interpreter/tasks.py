"""Runs tasks as late as they may: when they are awaited, or else after the last return.

So a buffer that is freed or overwritten while a task may still use it shows as a fault or a wrong value.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.errors import RunError
from tenbuf.interpreter.machine import Machine, Steps
from tenbuf.ir.nodes import Operation, Value


class Future:
    """A token or an async value. `producer` is the token of the task that makes it available, if any."""

    def __init__(self, producer: Future | None = None) -> None:
        self.producer = producer or self
        self.contents: Sequence[Any] | None = None  # once available: nothing for a token, else one value


def start(op: Operation, machine: Machine, work: Steps, count: int = 0) -> list[Future]:
    """The token of `work`, which is put off, and a future for each of the `count` values that it gives."""
    token = Future()
    futures = [Future(token) for _ in range(count)]

    def task() -> Steps:
        results = yield from work
        token.contents = ()
        for future, result in zip(futures, results, strict=True):
            future.contents = [result]
        return ()

    machine.deferred[token] = op, task()
    return [token, *futures]


def wait(op: Operation, machine: Machine, futures: Sequence[Future]) -> Steps:
    """The futures' contents. Each one's own task runs for that, or else the others, which may set it."""
    contents: list[Any] = []
    for future in futures:
        while future.contents is None:
            if not machine.deferred:
                raise RunError(f"'{op.name}' waits for something that never becomes available", op.location)
            key = future.producer if future.producer in machine.deferred else next(iter(machine.deferred))
            yield from machine.deferred.pop(key)[1]
        contents += future.contents
    return contents


def captured(op: Operation, machine: Machine) -> dict[Value, Any]:
    """What the op's regions use from outside, as it is now."""
    used = {value for inner in op.walk()[1:] for value in inner.operands}
    return {value: machine.values[value] for value in used if not value.block.parent.is_within(op)}
