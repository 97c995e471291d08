"""`async.execute`, and the ops that wait for it."""

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    Argument,
    Capture,
    Draft,
    Effect,
    Form,
    Hazard,
    Index,
    Machine,
    OpDef,
    Operation,
    Parser,
    Printer,
    ReturnLike,
    Steps,
    Synchronization,
    np,
    require_types,
    tasks,
)
from tenbuf_async.ops.types import FUTURE, GROUP, TOKEN, VALUE, payloads


class Yield(ReturnLike):
    name = "async.yield"
    operands = "operands*"
    format = "($operands^ `:` type($operands))? attr-dict"
    parents = "async.execute"


class Execute(OpDef):
    name = "async.execute"
    operands = f"dependencies:{TOKEN}* inputs:{FUTURE}*"
    results = f"token:{TOKEN} values:{VALUE}*"
    regions = "body"
    terminator = Yield.name
    infers_segments = True

    def parse(self, parser: Parser, draft: Draft) -> None:
        def unwrapped() -> Argument:
            draft.operands.setdefault("inputs", []).append(parser.operand())
            parser.expect("as")
            argument = parser.argument()
            draft.types.setdefault("inputs", []).append(argument.type)
            if not (held := payloads([argument.type])):
                raise parser.error(f"expected an '{VALUE}', but found '{argument.type}'", argument[0].offset)
            return argument._replace(type=held[0])

        if parser.peek() == "[":
            draft.operands["dependencies"] = parser.delimited("[]", parser.operand)
        arguments = parser.delimited("()", unwrapped) if parser.peek() == "(" else []
        draft.types["values"] = parser.arrow_types()
        draft.attrs.update(parser.dictionary(keyword=True))
        draft.regions.append(parser.region(arguments))

    def print(self, printer: Printer, op: Operation) -> str:
        text = f" [{printer.values(op.group('dependencies'))}]" if op.span("dependencies") else ""
        inputs = [
            f"{printer.value(value)} as {printer.value(argument)}: {printer.attribute(value.type)}"
            for value, argument in zip(op.group("inputs"), op.body.args, strict=True)
        ]
        text += f" ({', '.join(inputs)})" if inputs else ""
        text += printer.arrow_types(op.results[1:])
        region = printer.region(op.regions[0], entry_arguments=False, terminator=True)
        return f"{text}{printer.attr_dict(op, keyword=True)} {region}"

    def region_condition(self, op: Operation, region: int, form: Form) -> Index:
        return 0

    def verify(self, op: Operation) -> None:
        op.require(op.regions[0].blocks, "needs a body")
        op.require(len(op.body.args) == len(op.span("inputs")), "needs a block argument for each input")
        require_types(op, "its body", payloads(op.operand_types()), [each.type for each in op.body.args])
        terminator = op.body.terminator
        require_types(
            terminator, f"'{op.name}'", terminator.operand_types(), payloads(each.type for each in op.results)
        )

    def synchronization(self, op: Operation) -> Synchronization:
        return Synchronization.START

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        values = tasks.captured(op, machine)

        def work() -> Steps:
            unwrapped = yield from tasks.wait(op, machine, args)
            machine.values = values
            return (yield op.regions[0], unwrapped)

        return tasks.start(op, machine, work(), len(op.results) - 1)


class Wait(OpDef):
    """Waits for a token, a value or a group. At run time, a group is a list."""

    def synchronization(self, op: Operation) -> Synchronization:
        return Synchronization.WAIT

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        contents = yield from tasks.wait(op, machine, args[0] if isinstance(args[0], list) else args)
        return contents[: len(op.results)]


class Await(Wait):
    name = "async.await"
    operands = f"operand:{FUTURE}"
    results = "result?"
    format = "$operand `:` type($operand) attr-dict"

    def complete(self, parser: Parser, draft: Draft) -> None:
        draft.types["result"] = payloads(draft.types["operand"])

    def verify(self, op: Operation) -> None:
        require_types(op, "its result list", payloads(op.operand_types()), [each.type for each in op.results])


class AwaitAll(Wait):
    name = "async.await_all"
    operands = f"group:{GROUP}"
    format = "$group attr-dict"


class CreateGroup(OpDef):
    name = "async.create_group"
    operands = "size:index"
    results = f"result:{GROUP}"
    format = "$size `:` type($result) attr-dict"
    effect = Effect.STACK  # The runtime frees it.

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [[]]


class AddToGroup(OpDef):
    name = "async.add_to_group"
    operands = f"operand:{FUTURE} group:{GROUP}"
    results = "rank:index"
    format = "$operand `,` $group `:` type($operand) attr-dict"
    hazard = Hazard.TRAP

    def capture(self, op: Operation, index: int) -> Capture:
        return Capture.NONE if index else Capture.STORE

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        member, group = args
        group.append(member)
        return [np.int64(len(group) - 1)]


OPS = (Execute(), Yield(), Await(), AwaitAll(), CreateGroup(), AddToGroup())
