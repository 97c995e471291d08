"""arith.select: of whole values under one condition, or element by element."""

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    I1,
    Alias,
    Builder,
    Directive,
    Draft,
    Form,
    Index,
    Machine,
    Operation,
    Parser,
    Printer,
    Relation,
    Rewriter,
    Value,
    integer_of,
    np,
    select,
)
from tenbuf_arith.ops.elementwise import Elementwise, bools_like


def _is_whole(op: Operation) -> bool:
    return op.operands[0].type is I1


def _parse_types(parser: Parser, draft: Draft) -> None:
    condition, result = I1, parser.type()
    if parser.accept(","):
        condition, result = result, parser.type()
    draft.types.update(condition=[condition], result=[result])


def _print_types(printer: Printer, op: Operation) -> str:
    return printer.types_of(op.results if _is_whole(op) else [op.operands[0], op.result])


class Select(Elementwise):
    name = "arith.select"
    operands = "condition:i1-like true_value false_value"
    results = "result"
    same_type = "true_value false_value result"
    format = "$condition `,` $true_value `,` $false_value attr-dict `:` custom(types)"
    directives = {"types": Directive(_parse_types, _print_types)}

    def verify(self, op: Operation) -> None:
        fits = _is_whole(op) or op.operands[0].type is bools_like(op.result.type)
        op.require(fits, "needs a condition that is i1, or has the shape of the result")

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        condition, if_true, if_false = op.operands
        known = 1 if if_true is if_false else integer_of(condition)
        if known is not None:
            return [if_true if known else if_false]
        is_copy = op.result.type is I1 and (integer_of(if_true), integer_of(if_false)) == (1, 0)
        return [condition] if is_copy else None

    def integer_formula(self, op: Operation, result: int, form: Form) -> Index | None:
        condition, if_true, if_false = map(form, op.operands)
        return select(condition - 1, if_true, if_false)

    def size_formula(self, op: Operation, result: int, axis: int, form: Form) -> Index | None:
        if_true, if_false = [form((each, axis)) for each in op.operands[1:]]
        return select(form(op.operands[0]) - 1, if_true, if_false) if _is_whole(op) else if_true

    def compute(self, op: Operation, *operands: Any) -> Any:
        return np.where(*operands)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        if np.ndim(args[0]):
            return super().evaluate(op, args, machine)
        return [args[1] if args[0] else args[2]]

    def expand(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        return None if _is_whole(op) else super().expand(op, builder)

    def reads(self, op: Operation, index: int) -> bool:
        return False

    def aliasing(self, op: Operation, index: int) -> Alias | None:
        return Alias(0, Relation.MAYBE)

    def picked_by(self, op: Operation) -> Value | None:
        return op.operands[0]

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        for index in (1, 2):
            op.set_operand(index, rewriter.cast(op.operands[index], rewriter.buffer_type(op.result)))
        rewriter.become(op)


OPS = (Select,)
