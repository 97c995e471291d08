"""Runs tasks as late as they may: when they are awaited, or else after the last return.

So a buffer that is freed or overwritten while a task may still use it shows as a fault or a wrong value.
"""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from tenbuf.api import Machine, Operation, RunError, Steps, np


class Future:
    """A token or an async value. `producer` is the token of the task that makes it available, if any."""

    def __init__(self, producer: Future | None = None) -> None:
        self.producer = producer or self
        self.contents: Sequence[Any] | None = None  # once available: nothing for a token, else one value


def _execute(op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
    token = Future()
    futures = [Future(token) for _ in op.results[1:]]
    used = {value for inner in op.walk()[1:] for value in inner.operands}
    captured = {value: machine.values[value] for value in used if not value.block.parent.is_within(op)}

    def task() -> Steps:
        unwrapped: list[Any] = []
        for operand in args:
            unwrapped += yield from _wait_for(operand, op, machine)
        machine.values = captured
        results = yield op.regions[0], unwrapped
        token.contents = ()
        for future, result in zip(futures, results, strict=True):
            future.contents = [result]
        return ()

    machine.deferred[token] = op, task()
    return [token, *futures]


def _wait_for(future: Future, op: Operation, machine: Machine) -> Steps:
    """The future's contents. Its own task runs for that, or else the others, one of which may set it."""
    while future.contents is None:
        if not machine.deferred:
            raise RunError(f"'{op.name}' waits for something that never becomes available", op.location)
        key = future.producer if future.producer in machine.deferred else next(iter(machine.deferred))
        yield from machine.deferred.pop(key)[1]
    return future.contents


def _await(op: Operation, args: list[Any], machine: Machine) -> Steps:
    return _wait_for(args[0], op, machine)


def _await_all(op: Operation, args: list[Any], machine: Machine) -> Steps:
    for member in args[0]:
        yield from _wait_for(member, op, machine)
    return ()


def _add_to_group(op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
    member, group = args
    group.append(member)
    return [np.int64(len(group) - 1)]


def _set_available(op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
    args[0].contents = ()
    return ()


MEANINGS = {
    "async.execute": SimpleNamespace(evaluate=_execute),
    "async.yield": SimpleNamespace(is_terminator=True),
    "async.await": SimpleNamespace(evaluate=_await),
    "async.create_group": SimpleNamespace(evaluate=lambda op, args, machine: [[]]),
    "async.add_to_group": SimpleNamespace(evaluate=_add_to_group),
    "async.await_all": SimpleNamespace(evaluate=_await_all),
    "async.runtime.create": SimpleNamespace(evaluate=lambda op, args, machine: [Future()]),
    "async.runtime.set_available": SimpleNamespace(evaluate=_set_available),
}
