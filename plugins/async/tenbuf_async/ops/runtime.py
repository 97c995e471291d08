"""The ops that MLIR lowers tasks to."""

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    Capture,
    Directive,
    Draft,
    Hazard,
    IntegerProperty,
    Machine,
    NoOp,
    OpDef,
    Operation,
    Parser,
    Synchronization,
    np,
    parse_type,
    require_types,
    tasks,
)
from tenbuf_async.ops import tasks as high_level
from tenbuf_async.ops.types import FUTURE, GROUP, VALUE, payloads

ANY_ASYNC = f"operand:{FUTURE}|{GROUP}"
FORMAT = "$operand attr-dict `:` type($operand)"


def _parse_storage(parser: Parser, draft: Draft) -> None:
    """MLIR prints `<f32>` for `!async.value<f32>` here."""
    if parser.accept("<"):
        draft.types["operand"] = [parse_type(f"{VALUE}<{parser.type()}>", parser.context)]
        parser.expect(">")
    else:
        draft.types["operand"] = [parser.type()]


STORAGE = {"storage": Directive(_parse_storage, lambda printer, op: printer.attribute(op.operands[-1].type))}


class Create(OpDef):
    name = "async.runtime.create"
    results = f"result:{FUTURE}"
    format = "attr-dict `:` type($result)"

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [tasks.Future()]


class CreateGroup(high_level.CreateGroup):
    name = "async.runtime.create_group"


class AddToGroup(high_level.AddToGroup):
    name = "async.runtime.add_to_group"
    format = "$operand `,` $group attr-dict `:` type($operand)"


class Await(high_level.Wait):
    name = "async.runtime.await"
    operands = ANY_ASYNC
    format = FORMAT


class SetAvailable(OpDef):
    name = "async.runtime.set_available"
    operands = f"operand:{FUTURE}"
    format = FORMAT

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        args[0].contents = machine.notes.get(args[0], ())
        return ()


class SetError(OpDef):
    name = "async.runtime.set_error"
    operands = f"operand:{FUTURE}"
    format = FORMAT


class IsError(OpDef):
    name = "async.runtime.is_error"
    operands = ANY_ASYNC
    results = "result:i1"
    format = FORMAT
    hazard = Hazard.TRAP

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [np.False_]  # An error in a task ends the run.


class CountReferences(NoOp):
    operands = ANY_ASYNC
    properties = {"count": IntegerProperty()}
    format = FORMAT
    hazard = Hazard.TRAP

    def __init__(self, name: str) -> None:
        self.name = f"async.runtime.{name}"


class Store(OpDef):
    name = "async.runtime.store"
    operands = f"value operand:{VALUE}"
    format = "$value `,` $operand attr-dict `:` custom(storage)"
    directives = STORAGE

    def verify(self, op: Operation) -> None:
        require_types(op, "its storage", op.operand_types()[:1], payloads(op.operand_types()[1:]))

    def capture(self, op: Operation, index: int) -> Capture:
        return Capture.NONE if index else Capture.KEEP

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        machine.notes[args[1]] = args[:1]
        return ()


class Load(high_level.Await):
    name = "async.runtime.load"
    operands = f"operand:{VALUE}"
    format = "$operand attr-dict `:` custom(storage)"
    directives = STORAGE


class WorkerCount(OpDef):
    name = "async.runtime.num_worker_threads"
    results = "result:index"
    format = "attr-dict `:` type($result)"
    hazard = Hazard.NONE

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [np.int64(1)]


class CoroutineOp(OpDef):
    """Handles the frame of a coroutine. None of these can be run."""

    def __init__(self, name: str, operands: str, results: str = "", types: str = "") -> None:
        self.name, self.operands, self.results = f"async.{name}", operands, results
        self.format = (
            " `,` ".join(f"${group.name}" for group in self.signature.operands) + f" attr-dict {types}"
        )

    def synchronization(self, op: Operation) -> Synchronization:
        return Synchronization.UNKNOWN


class Suspend(OpDef):
    name = "async.coro.suspend"
    operands = "state:!async.coro.state"
    successors = "suspend resume cleanup"
    format = "$state `,` $suspend `,` $resume `,` $cleanup attr-dict"
    is_terminator = True


_ID, _HANDLE = "id:!async.coro.id", "handle:!async.coro.handle"
OPS = (
    Suspend(),
    CoroutineOp("coro.id", "", _ID),
    CoroutineOp("coro.begin", _ID, _HANDLE),
    CoroutineOp("coro.free", f"{_ID} {_HANDLE}"),
    CoroutineOp("coro.end", _HANDLE),
    CoroutineOp("coro.save", _HANDLE, Suspend.operands),
    CoroutineOp("runtime.resume", _HANDLE),
    CoroutineOp("runtime.await_and_resume", f"{ANY_ASYNC} {_HANDLE}", types="`:` type($operand)"),
    *(Create(), CreateGroup(), AddToGroup(), Await(), SetAvailable(), SetError(), IsError(), Store(), Load()),
    *(WorkerCount(), CountReferences("add_ref"), CountReferences("drop_ref")),
)
