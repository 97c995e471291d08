"""The ops with which the host handles device memory, and orders work by tokens."""

from collections.abc import Callable
from typing import Any

from tenbuf.api import (
    Access,
    Directive,
    Draft,
    FlagProperty,
    Machine,
    NoOp,
    OpDef,
    Operation,
    Parser,
    Printer,
    Steps,
    Synchronization,
    np,
    parse_type,
    tasks,
)

TOKEN = "!gpu.async.token"


def parse_dependencies(parser: Parser, draft: Draft) -> None:
    if parser.accept("async"):
        draft.types["token"] = [parse_type(TOKEN, parser.context)]
    if parser.peek() == "[":
        draft.operands["dependencies"] = parser.delimited("[]", parser.operand)


def print_dependencies(printer: Printer, op: Operation) -> str:
    text = " async" if is_async(op) else ""
    return f"{text} [{printer.values(op.group('dependencies'))}]" if op.span("dependencies") else text


def is_async(op: Operation) -> bool:
    return bool(op.results) and op.results[-1].type.text == TOKEN


class Work(OpDef):
    """Waits for its dependencies and then does `work`. With a token, it only starts to."""

    results = f"token:{TOKEN}?"
    directives = {"dependencies": Directive(parse_dependencies, print_dependencies)}

    def synchronization(self, op: Operation) -> Synchronization:
        return Synchronization.START if is_async(op) else Synchronization.WAIT

    def work(self, op: Operation, args: list[Any], machine: Machine) -> Callable[[], object]:
        """What to do once the dependencies are done. `args` are the other operands."""
        return lambda: None

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        count = len(op.span("dependencies"))
        work = self.work(op, args[count:], machine)

        def steps() -> Steps:
            yield from tasks.wait(op, machine, args[:count])
            with machine.running(op):
                work()
            return ()

        return tasks.start(op, machine, steps()) if is_async(op) else (yield from steps())


class Wait(Work):
    name = "gpu.wait"
    operands = f"dependencies:{TOKEN}*"
    format = "custom(dependencies) attr-dict"


class Alloc(Work):
    """The program frees its result, so it has no `Effect.ALLOCATE`: `memref.dealloc` could not."""

    name = "gpu.alloc"
    operands = f"dependencies:{TOKEN}* sizes:index* symbols:index*"
    results = f"memref:ranked-memref token:{TOKEN}?"
    infers_segments = True
    properties = {"hostShared": FlagProperty()}
    format = (
        "custom(dependencies) (`host_shared` $hostShared^)? ` ` `(` $sizes `)` (`` `[` $symbols^ `]`)? "
        "attr-dict `:` type($memref)"
    )

    def verify(self, op: Operation) -> None:
        wanted = op.results[0].type.shape.count(None)
        op.require(len(op.span("sizes")) == wanted, f"needs {wanted} dynamic sizes")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        token = yield from super().evaluate(op, args, machine)
        type_, sizes = op.results[0].type, iter(args[op.span("sizes").start :])
        shape = [next(sizes) if size is None else size for size in type_.shape]
        return [machine.heap.allocate(shape, type_.element, op.location), *token]


class Dealloc(Work):
    name = "gpu.dealloc"
    operands = f"dependencies:{TOKEN}* memref:memref"
    format = "custom(dependencies) $memref attr-dict `:` type($memref)"

    def access(self, op: Operation, index: int) -> Access:
        return Access.FREE

    def work(self, op: Operation, args: list[Any], machine: Machine) -> Callable[[], object]:
        return lambda: machine.heap.free(args[0])


class Memcpy(Work):
    name = "gpu.memcpy"
    operands = f"dependencies:{TOKEN}* target:memref source:memref"
    format = "custom(dependencies) $target `,` $source `:` type($target) `,` type($source) attr-dict"

    def verify(self, op: Operation) -> None:
        op.require(
            op.operand("target").type.element is op.operand("source").type.element,
            "must keep the element type",
        )

    def access(self, op: Operation, index: int) -> Access:
        return Access.WRITE if index in op.span("target") else Access.READ

    def work(self, op: Operation, args: list[Any], machine: Machine) -> Callable[[], object]:
        return lambda: machine.heap.copy(args[1], args[0])


class Memset(Work):
    name = "gpu.memset"
    operands = f"dependencies:{TOKEN}* target:memref value"
    format = "custom(dependencies) $target `,` $value `:` type($target) `,` type($value) attr-dict"

    def verify(self, op: Operation) -> None:
        op.require(
            op.operand("target").type.element is op.operand("value").type, "needs a value of the element type"
        )

    def access(self, op: Operation, index: int) -> Access:
        return Access.WRITE

    def work(self, op: Operation, args: list[Any], machine: Machine) -> Callable[[], object]:
        return lambda: np.copyto(args[0].write(), args[1])


class HostRegister(NoOp):
    name = "gpu.host_register"
    operands = "value:memref"
    format = "$value attr-dict `:` type($value)"


class HostUnregister(HostRegister):
    name = "gpu.host_unregister"


class SetDefaultDevice(NoOp):
    name = "gpu.set_default_device"
    operands = "device:i32"
    format = "attr-dict $device"


OPS = (Wait(), Alloc(), Dealloc(), Memcpy(), Memset(), HostRegister(), HostUnregister(), SetDefaultDevice())
