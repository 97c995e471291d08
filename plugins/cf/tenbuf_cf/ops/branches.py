"""Terminators that jump to other blocks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

from tenbuf.api import (
    I32,
    DenseArrayAttr,
    DenseAttr,
    Directive,
    Draft,
    Effect,
    IntegerAttr,
    IntegersProperty,
    IntegerType,
    Jump,
    Machine,
    OpDef,
    Operation,
    Parser,
    Printer,
    Property,
    Value,
    VectorType,
    passed_values,
)

CASE_VALUES = "case_values"
CASE_SEGMENTS = "case_operand_segments"


def _parse_target(parser: Parser, draft: Draft, group: str) -> int:
    """Read `^block(%a : type)`, adding to an operand group; return how many operands there were."""
    draft.successors.append(parser.successor())
    target = Draft(draft.offset)
    if parser.accept("("):
        parser.typed_operands(target, group)
        parser.expect(")")
    refs, types = target.operands.get(group, []), target.types.get(group, [])
    if len(refs) != len(types):
        raise parser.error(f"{len(refs)} operands are given with {len(types)} types", refs[0].offset)
    draft.operands.setdefault(group, []).extend(refs)
    draft.types.setdefault(group, []).extend(types)
    return len(refs)


def _spell_target(printer: Printer, op: Operation, successor: int) -> str:
    passed = printer.typed_values(passed_values(op, successor))
    return printer.successor(op.successors[successor]) + (f"({passed})" if passed else "")


def _target(successor: int, group: str) -> Directive:
    return Directive(
        lambda parser, draft: _parse_target(parser, draft, group),
        lambda printer, op: _spell_target(printer, op, successor),
    )


class _Jumping(OpDef):
    """`groups` names the operand group of each successor."""

    groups: tuple[str, ...]
    effect = Effect.NONE
    is_terminator = True

    def successor_operands(self, op: Operation, successor: int) -> range:
        return op.span(self.groups[successor])

    def set_successor_operands(self, op: Operation, passed: Mapping[int, Sequence[Value]]) -> None:
        for successor, group in enumerate(self.groups):
            if successor in passed:
                op.set_group(group, passed[successor])

    def choose(self, op: Operation, args: list[Any]) -> int:
        """The successor that runs next."""
        return 0

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Jump:
        successor = self.choose(op, args)
        return Jump(op.successors[successor], [args[at] for at in self.successor_operands(op, successor)])


class Branch(_Jumping):
    name = "cf.br"
    operands = "passed*"
    successors = "dest"
    groups = ("passed",)
    format = "custom(dest) attr-dict"
    directives = {"dest": _target(0, "passed")}


class ConditionalBranch(_Jumping):
    name = "cf.cond_br"
    operands = "condition:i1 if_true* if_false*"
    successors = "true_dest false_dest"
    groups = ("if_true", "if_false")
    properties = {"branch_weights": IntegersProperty(I32, optional=True)}
    format = "$condition (`weights` `(` $branch_weights^ `)`)? `,` custom(true) `,` custom(false) attr-dict"
    directives = {"true": _target(0, "if_true"), "false": _target(1, "if_false")}

    def verify(self, op: Operation) -> None:
        weights = op.attrs["branch_weights"].values if "branch_weights" in op.attrs else ()
        op.require(not weights or (len(weights) == 2 and any(weights)), "needs two weights, not both zero")

    def choose(self, op: Operation, args: list[Any]) -> int:
        return 0 if args[0] else 1


class Switch(_Jumping):
    """Successor 0 is the default."""

    name = "cf.switch"
    operands = "flag if_default* if_case*"
    successors = "default cases*"
    groups = ("if_default",)
    properties = {CASE_VALUES: Property(DenseAttr, optional=True), CASE_SEGMENTS: IntegersProperty(I32)}

    def parse(self, parser: Parser, draft: Draft) -> None:
        draft.operands["flag"] = [parser.operand()]
        parser.expect(":")
        start, type_ = parser.pos, parser.type()
        if not isinstance(type_, IntegerType):
            raise parser.error(f"expected an integer type, but found '{type_}'", start)
        draft.types["flag"] = [type_]
        parser.expect(",", "[", "default", ":")
        _parse_target(parser, draft, "if_default")
        cases, lengths = [], []
        while parser.accept(","):
            cases.append(IntegerAttr(parser.integer(), type_).spelling)
            parser.expect(":")
            lengths.append(_parse_target(parser, draft, "if_case"))
        parser.expect("]")
        draft.attrs.update(parser.dictionary())
        draft.attrs[CASE_SEGMENTS] = DenseArrayAttr(I32, lengths)
        if cases:
            draft.attrs[CASE_VALUES] = DenseAttr(f"[{', '.join(cases)}]", VectorType([len(cases)], type_))

    def print(self, printer: Printer, op: Operation) -> str:
        lines = [
            f"{printer.indent}  {label}: {_spell_target(printer, op, successor)}"
            for successor, label in enumerate(["default", *_cases(op)])
        ]
        head, table = printer.typed_values(op.operands[:1]), ",\n".join(lines)
        return f" {head}, [\n{table}\n{printer.indent}]{printer.attr_dict(op, self.properties)}"

    def verify(self, op: Operation) -> None:
        type_, values = op.operands[0].type, op.attrs.get(CASE_VALUES)
        lengths, count = op.attrs[CASE_SEGMENTS].values, len(op.successors) - 1
        op.require(isinstance(type_, IntegerType), f"needs an integer flag, not '{type_}'")
        op.require(values is None or values.type.element is type_, f"needs case values of type '{type_}'")
        op.require((values.type.element_count if values else 0) == count, "needs one value for each case")
        fits = len(lengths) == count and min(lengths, default=0) >= 0
        op.require(fits and sum(lengths) == len(op.span("if_case")), f"has wrong '{CASE_SEGMENTS}'")

    def successor_operands(self, op: Operation, successor: int) -> range:
        if not successor:
            return super().successor_operands(op, successor)
        first, starts = op.span("if_case").start, _starts(op.attrs[CASE_SEGMENTS])
        return range(first + starts[successor - 1], first + starts[successor])

    def set_successor_operands(self, op: Operation, passed: Mapping[int, Sequence[Value]]) -> None:
        super().set_successor_operands(op, passed)
        cases = [passed[at] if at in passed else passed_values(op, at) for at in range(1, len(op.successors))]
        op.set_group("if_case", [value for values in cases for value in values])
        op.attrs[CASE_SEGMENTS] = DenseArrayAttr(I32, map(len, cases))

    def choose(self, op: Operation, args: list[Any]) -> int:
        cases, flag = _cases(op), int(args[0])
        return cases.index(flag) + 1 if flag in cases else 0


@lru_cache(256)
def _starts(lengths: DenseArrayAttr) -> list[int]:
    return [0, *accumulate(lengths.values)]


def _cases(op: Operation) -> list[int]:
    return op.attrs[CASE_VALUES].integers if CASE_VALUES in op.attrs else []
