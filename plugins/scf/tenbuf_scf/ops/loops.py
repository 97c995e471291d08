"""Sequential loops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    INDEX,
    PARENT,
    UNIT,
    Builder,
    Draft,
    Edge,
    Effect,
    FlagProperty,
    Form,
    Hazard,
    Index,
    Induction,
    Machine,
    OpDef,
    Operation,
    Parser,
    Printer,
    RegionBranch,
    RegionFlow,
    ReturnLike,
    Steps,
    Value,
    dense,
    drop_carried,
    integer_of,
    require_types,
    wrap_integer,
)
from tenbuf_scf.ops.regions import (
    hazard_of_steps,
    only_block,
    parse_inits,
    replace_with_inits,
    require_yields,
    spell_inits,
    steps,
    typed,
    types_of,
    without,
)

UNSIGNED = "unsignedCmp"
LESS_THAN = (2, 6)  # `slt` and `ult`, as `arith.cmpi` numbers its predicates


class For(OpDef, RegionBranch):
    name = "scf.for"
    operands = "lower:integer|index upper:integer|index step:integer|index inits*"
    results = "results*"
    regions = "body"
    properties = {UNSIGNED: FlagProperty()}
    same_type = "lower upper step"
    terminator = "scf.yield"
    effect = Effect.NONE
    flow = RegionFlow(Edge(PARENT, 0, "inits"), Edge(PARENT, PARENT, "inits"), Edge(0, 0), Edge(0, PARENT))

    def parse(self, parser: Parser, draft: Draft) -> None:
        if parser.accept("unsigned"):
            draft.attrs[UNSIGNED] = UNIT
        variable = parser.argument(INDEX)
        for keyword, group in (("=", "lower"), ("to", "upper"), ("step", "step")):
            parser.expect(keyword)
            draft.operands[group] = [parser.operand()]
        carried = []
        if parser.accept("iter_args"):
            carried = parse_inits(parser, draft)
            draft.types["results"] = parser.arrow_types()
            carried = typed(parser, draft, carried, draft.types["results"])
        if parser.accept(":"):
            variable = variable._replace(type=parser.type())
        draft.types["lower"] = [variable.type]
        draft.regions.append(parser.region([variable, *carried]))
        draft.attrs.update(parser.dictionary())

    def print(self, printer: Printer, op: Operation) -> str:
        variable = op.body.args[0]
        text = " unsigned" if UNSIGNED in op.attrs else ""
        text += " {} = {} to {} step {}".format(*map(printer.value, (variable, *op.operands[:3])))
        if op.results:
            text += f" iter_args{spell_inits(printer, op)}{printer.arrow_types(op.results, parens=True)}"
        if variable.type is not INDEX:
            text += f" : {printer.attribute(variable.type)}"
        body = printer.region(op.regions[0], entry_arguments=False)
        return f"{text} {body}{printer.attr_dict(op, self.properties)}"

    def verify(self, op: Operation) -> None:
        require_types(op, "its result list", types_of(op.operands[3:]), types_of(op.results))
        require_yields(op, only_block(op, op.regions[0], types_of(op.operands[2:])).terminator, op.results)

    def inductions(self, op: Operation) -> Sequence[Induction]:
        variable = op.body.args[0]
        if variable.type is not INDEX or UNSIGNED in op.attrs:
            return ()
        return [Induction(variable, *op.operands[:3])]

    def induction_formulas(self, op: Operation, form: Form) -> Sequence[tuple[Value, Index, Index, Index]]:
        variable = op.body.args[0]
        if UNSIGNED in op.attrs or not 1 < variable.type.width <= 64:
            return ()
        lower, upper, step = map(form, op.operands[:3])
        return [(variable, lower, upper, step)]

    def hazard_of(self, op: Operation) -> Hazard:
        return hazard_of_steps(op.operands[2:3])

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        end = op.body.terminator
        rows = zip(end.operands, op.body.args[1:], op.operands[3:], strict=True)
        unchanged = {at for at, (yielded, own, init) in enumerate(rows) if yielded in (own, init)}
        return replace_with_inits(op, unchanged) if unchanged else None

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        type_, carried = op.operands[0].type, args[3:]
        scalar, modulus = dense.dtype_of(type_).type, 1 << type_.width
        lowest = 0 if UNSIGNED in op.attrs else -modulus // 2
        for number in steps(op, *[(int(bound) - lowest) % modulus + lowest for bound in args[:3]]):
            variable = scalar(wrap_integer(number, type_) if lowest == 0 else number)
            carried = yield op.regions[0], [variable, *carried]
        return carried


class While(OpDef, RegionBranch):
    name = "scf.while"
    operands = "inits*"
    results = "results*"
    regions = "before after"
    effect = Effect.NONE
    flow = RegionFlow(Edge(PARENT, 0, "inits"), Edge(0, 1), Edge(0, PARENT), Edge(1, 0))

    def parse(self, parser: Parser, draft: Draft) -> None:
        carried = parse_inits(parser, draft) if parser.peek() == "(" else []
        parser.expect(":")
        type_ = parser.function_type()
        draft.types["results"] = list(type_.results)
        draft.regions.append(parser.region(typed(parser, draft, carried, type_.inputs)))
        parser.expect("do")
        draft.regions.append(parser.region())
        draft.attrs.update(parser.dictionary(keyword=True))

    def print(self, printer: Printer, op: Operation) -> str:
        carried = f" {spell_inits(printer, op)}" if op.operands else ""
        type_ = printer.function_type(types_of(op.operands), types_of(op.results))
        before, after = printer.region(op.regions[0], entry_arguments=False), printer.region(op.regions[1])
        return f"{carried} : {type_} {before} do {after}{printer.attr_dict(op, keyword=True)}"

    def verify(self, op: Operation) -> None:
        test = only_block(op, op.regions[0], types_of(op.operands)).terminator
        end = only_block(op, op.regions[1], types_of(op.results)).terminator
        op.require(test.name == "scf.condition", "must end its first region with 'scf.condition'")
        op.require(end.name == "scf.yield", "must end its second region with 'scf.yield'")
        require_types(test, f"'{op.name}'", types_of(test.operands[1:]), types_of(op.results))
        require_yields(op, end, op.operands)

    def hazard_of(self, op: Operation) -> Hazard:
        return Hazard.NONE if _counts_to_a_bound(op) else Hazard.EXIT

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        """Drop the values that go round the loop unchanged."""
        before, after = (region.blocks[0] for region in op.regions)
        test, end = before.terminator, after.terminator
        sources = dict(zip(after.args, test.operands[1:], strict=True))
        unchanged = {
            at: op.operands[at]
            for at, value in enumerate(end.operands)
            if sources.get(value) is before.args[at]
        }
        if not unchanged:
            return None
        fixed = {before.args[at]: init for at, init in unchanged.items()}
        passed = {at: fixed[value] for at, value in enumerate(test.operands[1:]) if value in fixed}
        for at, init in passed.items():
            after.args[at].replace_uses(init)
            op.results[at].replace_uses(init)
        for argument, init in fixed.items():
            argument.replace_uses(init)
        test.set_operands([test.operands[0], *without(test.operands[1:], passed)])
        after.keep_arguments(without(after.args, passed))
        op.keep_results(without(op.results, passed))
        drop_carried(op, [at - len(op.operands) for at in unchanged])
        return op.results

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        while True:
            goes_on, *passed = yield op.regions[0], args
            if not goes_on:
                return passed
            args = yield op.regions[1], passed


def _counts_to_a_bound(loop: Operation) -> bool:
    """Whether a `while` loop goes on only if `%i < %n`, adds 1 to `%i`, and leaves `%n` alone."""
    before, after = (region.blocks[0] for region in loop.regions)
    test = before.terminator.operands[0].op
    if test is None or test.name != "arith.cmpi" or test.attrs["predicate"].value not in LESS_THAN:
        return False
    counter, bound = test.operands
    if counter.argument_of is not before or (bound.block is before and integer_of(bound) is None):
        return False
    increment = after.terminator.operands[counter.index].op
    if increment is None or increment.name != "arith.addi" or integer_of(increment.operands[1]) != 1:
        return False
    passed = increment.operands[0]
    return passed.argument_of is after and before.terminator.operands[passed.index + 1] is counter


class Condition(ReturnLike):
    name = "scf.condition"
    operands = "condition:i1 values*"
    format = "`(` $condition `)` attr-dict ($values^ `:` type($values))?"
    parents = "scf.while"
