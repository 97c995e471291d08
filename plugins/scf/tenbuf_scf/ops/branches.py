"""Ops that run one of their regions, once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    EACH,
    I64,
    PARENT,
    Builder,
    DenseArrayAttr,
    Draft,
    Edge,
    FlagProperty,
    Form,
    Index,
    IntegersProperty,
    Machine,
    Operation,
    Parser,
    Printer,
    PureOp,
    Region,
    RegionBranch,
    RegionFlow,
    Steps,
    Value,
    integer_of,
    maximum,
    minimum,
)
from tenbuf_scf.ops.regions import only_block, require_yields, without


class _Choice(PureOp, RegionBranch):
    """Operand 0 selects a region of one block."""

    results = "results*"
    terminator = "scf.yield"
    flow = RegionFlow(Edge(PARENT, EACH), Edge(EACH, PARENT))

    def choose(self, op: Operation, selector: int) -> Region:
        raise NotImplementedError

    def verify_arm(self, op: Operation, region: Region) -> None:
        require_yields(op, only_block(op, region, ()).terminator, op.results)

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        """Drop the results for which every region yields one and the same value."""
        if not op.results:
            return None
        exits = [region.blocks[0].terminator for region in op.regions]
        columns = zip(*(each.operands for each in exits), strict=True)
        alike = {at for at, column in enumerate(columns) if len(exits) > 1 and len(set(column)) == 1}
        if not alike:
            return None
        for at in alike:
            op.results[at].replace_uses(exits[0].operands[at])
        for each in exits:
            each.set_operands(without(each.operands, alike))
        op.keep_results(without(op.results, alike))
        return op.results

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        region = self.choose(op, int(args[0]))
        return (yield region, ()) if region.blocks else ()


class If(_Choice):
    name = "scf.if"
    operands = "condition:i1"
    regions = "then else"

    def parse(self, parser: Parser, draft: Draft) -> None:
        draft.operands["condition"] = [parser.operand()]
        draft.types["results"] = parser.arrow_types()
        draft.regions = [parser.region(), parser.region() if parser.accept("else") else Region()]
        draft.attrs.update(parser.dictionary())

    def print(self, printer: Printer, op: Operation) -> str:
        arms = " else ".join([printer.region(region) for region in op.regions if region.blocks])
        head = printer.value(op.operands[0]) + printer.arrow_types(op.results, parens=True)
        return f" {head} {arms}{printer.attr_dict(op)}"

    def verify(self, op: Operation) -> None:
        then, otherwise = op.regions
        self.verify_arm(op, then)
        if otherwise.blocks:
            self.verify_arm(op, otherwise)
        else:
            op.require(not op.results, "has results, so it needs an else region")

    def choose(self, op: Operation, selector: int) -> Region:
        return op.regions[0 if selector else 1]

    def region_condition(self, op: Operation, region: int, form: Form) -> Index:
        return form(op.operands[0]) - 1 if region == 0 else -form(op.operands[0])

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        condition = integer_of(op.operands[0])
        if condition is None:
            return super().fold(op, builder)
        for block in self.choose(op, condition).blocks:
            for inner in block.ops()[:-1]:
                inner.move_before(op)
            return block.terminator.operands.copy()
        return ()


class IndexSwitch(_Choice):
    name = "scf.index_switch"
    operands = "selector:index"
    regions = "default cases*"
    properties = {"cases": IntegersProperty()}

    def parse(self, parser: Parser, draft: Draft) -> None:
        draft.operands["selector"] = [parser.operand()]
        draft.attrs.update(parser.dictionary())
        draft.types["results"] = parser.types() if parser.accept("->") else []
        cases = []
        while parser.accept("case"):
            cases.append(parser.integer())
            draft.regions.append(parser.region())
        parser.expect("default")
        draft.regions.insert(0, parser.region())
        draft.attrs["cases"] = DenseArrayAttr(I64, cases)

    def print(self, printer: Printer, op: Operation) -> str:
        results = f" -> {printer.types_of(op.results)}" if op.results else ""
        lines = [f" {printer.value(op.operands[0])}{printer.attr_dict(op, self.properties)}{results}"]
        for case, region in zip(op.attrs["cases"].values, op.regions[1:], strict=True):
            lines.append(f"case {case} {printer.region(region, terminator=True)}")
        lines.append(f"default {printer.region(op.regions[0])}")
        return f"\n{printer.indent}".join(lines)

    def verify(self, op: Operation) -> None:
        cases = op.attrs["cases"].values
        op.require(len(cases) == len(op.regions) - 1, "needs one region for each case, and a default")
        op.require(len(set(cases)) == len(cases), "has a case twice")
        for region in op.regions:
            self.verify_arm(op, region)

    def choose(self, op: Operation, selector: int) -> Region:
        cases = op.attrs["cases"].values
        return op.regions[cases.index(selector) + 1 if selector in cases else 0]

    def region_condition(self, op: Operation, region: int, form: Form) -> Index:
        selector, cases = form(op.operands[0]), op.attrs["cases"].values
        if region:
            return minimum([selector - cases[region - 1], cases[region - 1] - selector])
        return minimum([1, *(maximum([selector - case, case - selector]) for case in cases)]) - 1


class ExecuteRegion(PureOp, RegionBranch):
    name = "scf.execute_region"
    results = "results*"
    regions = "body"
    properties = {"no_inline": FlagProperty()}
    format = "arrow($results) (`no_inline` $no_inline^)? $body attr-dict"
    flow = RegionFlow(Edge(PARENT, EACH), Edge(EACH, PARENT))

    def verify(self, op: Operation) -> None:
        op.require(op.regions[0].blocks and not op.body.args, "needs an entry block with no arguments")
        for block in op.regions[0].blocks:
            if block.terminator.name == "scf.yield":
                require_yields(op, block.terminator, op.results)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        return (yield op.regions[0], ())
