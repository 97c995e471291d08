"""Loops whose iterations may run in any order."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import Any

from tenbuf.api import (
    DYNAMIC,
    I64,
    INDEX,
    PARENT,
    UNIT,
    Argument,
    ArrayAttr,
    Block,
    Builder,
    DenseArrayAttr,
    Draft,
    Edge,
    Effect,
    FlagProperty,
    Hazard,
    Induction,
    IntegersProperty,
    Machine,
    OpDef,
    Operation,
    Parser,
    Printer,
    Property,
    RegionFlow,
    ReturnLike,
    Steps,
    Value,
    integer_of,
    merge_mixed,
    np,
    require_types,
    wrap_integer,
)
from tenbuf.api.analysis import carried_values
from tenbuf_scf.ops.loops import UNSIGNED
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
)

STATIC_BOUNDS = {"lower": "staticLowerBound", "upper": "staticUpperBound", "step": "staticStep"}
KEYWORDS = {"lower": "=", "upper": "to", "step": "step"}


class _ParallelLoop(OpDef):
    results = "results*"
    regions = "body"
    effect = Effect.NONE

    def bounds(self, op: Operation) -> list[Sequence[int | Value]]:
        """The lower bounds, the upper bounds and the steps."""
        raise NotImplementedError

    def inductions(self, op: Operation) -> Sequence[Induction]:
        return list(map(Induction, op.body.args, *self.bounds(op)))

    def parse_variables(self, parser: Parser) -> list[Argument]:
        return parser.delimited("()", lambda: parser.argument(INDEX))

    def spell_bounds(self, printer: Printer, op: Operation) -> str:
        pairs = zip(KEYWORDS.values(), self.bounds(op), strict=True)
        return " ".join([f"{keyword} ({printer.mixed(bounds)})" for keyword, bounds in pairs])

    def verify_loop(self, op: Operation, carried: Sequence[Value]) -> Block:
        lower, upper, step = self.bounds(op)
        op.require(
            len(lower) == len(upper) == len(step), "needs as many lower bounds as upper ones and steps"
        )
        require_types(op, "its result list", types_of(op.group("inits")), types_of(op.results))
        return only_block(op, op.regions[0], [INDEX] * len(step) + types_of(carried))

    def points(self, op: Operation, machine: Machine) -> list[tuple[Any, ...]]:
        """The iterations, in index order."""

        def number(bound: int | Value) -> int:
            signed = bound if isinstance(bound, int) else int(machine.values[bound])
            return signed % 2**64 if UNSIGNED in op.attrs else signed

        axes = [steps(op, *map(number, bounds)) for bounds in zip(*self.bounds(op), strict=True)]
        return list(product(*[[np.int64(wrap_integer(at, INDEX)) for at in axis] for axis in axes]))

    def hazard_of(self, op: Operation) -> Hazard:
        return hazard_of_steps(self.bounds(op)[2])


class Forall(_ParallelLoop):
    name = "scf.forall"
    operands = "lower:index* upper:index* step:index* inits:ranked-tensor*"
    properties = {
        **dict.fromkeys(STATIC_BOUNDS.values(), IntegersProperty()),
        "mapping": Property(ArrayAttr, optional=True),
    }
    terminator = "scf.forall.in_parallel"
    flow = RegionFlow(Edge(PARENT, 0, "inits"), Edge(PARENT, PARENT, "inits"), parallel=True)

    def bounds(self, op: Operation) -> list[Sequence[int | Value]]:
        return [merge_mixed(op.attrs[static], op.group(group)) for group, static in STATIC_BOUNDS.items()]

    def parse(self, parser: Parser, draft: Draft) -> None:
        arguments = self.parse_variables(parser)
        attrs = draft.attrs
        if parser.accept("in"):
            attrs["staticUpperBound"], draft.operands["upper"] = parser.mixed("()")
            attrs["staticLowerBound"] = DenseArrayAttr(I64, [0] * len(arguments))
            attrs["staticStep"] = DenseArrayAttr(I64, [1] * len(arguments))
        else:
            for group, keyword in KEYWORDS.items():
                parser.expect(keyword)
                attrs[STATIC_BOUNDS[group]], draft.operands[group] = parser.mixed("()")
        if parser.accept("shared_outs"):
            carried = parse_inits(parser, draft)
            draft.types["results"] = parser.arrow_types()
            arguments += typed(parser, draft, carried, draft.types["results"])
        draft.regions.append(parser.region(arguments))
        attrs.update(parser.dictionary())

    def print(self, printer: Printer, op: Operation) -> str:
        lower, upper, step = self.bounds(op)
        text = f" ({printer.values(op.body.args[: len(step)])}) "
        is_normal = set(lower) <= {0} and set(step) <= {1}
        text += f"in ({printer.mixed(upper)})" if is_normal else self.spell_bounds(printer, op)
        if op.results:
            text += f" shared_outs{spell_inits(printer, op)}{printer.arrow_types(op.results, parens=True)}"
        body = printer.region(op.regions[0], entry_arguments=False, terminator=bool(op.results))
        return f"{text} {body}{printer.attr_dict(op, STATIC_BOUNDS.values())}"

    def verify(self, op: Operation) -> None:
        for group, static in STATIC_BOUNDS.items():
            count = op.attrs[static].values.count(DYNAMIC)
            op.require(count == len(op.span(group)), f"needs {count} operands for '{static}'")
        block = self.verify_loop(op, op.group("inits"))
        shared = set(carried_values(op))
        for inner in block.terminator.body:
            if hasattr(inner.kind, "publish"):
                inner.require(inner.operands[1] in shared, "may only insert into a shared output of its loop")

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        """Drop the shared outputs that nothing is published to."""
        published = {value for inner in op.body.terminator.walk() for value in inner.operands}
        unchanged = {at for at, argument in enumerate(carried_values(op)) if argument not in published}
        return replace_with_inits(op, unchanged) if unchanged else None

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        initial = args[len(args) - len(op.results) :]
        outputs = dict(zip(carried_values(op), map(np.array, initial), strict=True))
        publishers = op.body.terminator.body.ops()
        for point in machine.in_any_order(self.points(op, machine)):
            yield op.regions[0], [*point, *initial]
            for inner in publishers:
                with machine.running(inner):
                    values = [machine.values[value] for value in inner.operands]
                    inner.kind.publish(inner, values, outputs[inner.operands[1]])  # type: ignore[attr-defined]
        return list(outputs.values())


class InParallel(OpDef):
    name = "scf.forall.in_parallel"
    regions = "body"
    format = "$body attr-dict"
    parents = "scf.forall"
    effect = Effect.NONE
    is_terminator = is_graph = True

    def complete(self, parser: Parser, draft: Draft) -> None:
        if not draft.regions[0].blocks:
            draft.regions[0].append(Block())

    def verify(self, op: Operation) -> None:
        for inner in only_block(op, op.regions[0], ()):
            is_publisher = hasattr(inner.kind, "publish") or not inner.kind.is_registered
            inner.require(is_publisher, f"cannot be in '{op.name}', which holds only parallel insertions")


class Parallel(_ParallelLoop):
    name = "scf.parallel"
    operands = "lower:index* upper:index* step:index* inits*"
    properties = {UNSIGNED: FlagProperty()}  # since LLVM 24
    terminator = "scf.reduce"

    def bounds(self, op: Operation) -> list[Sequence[int | Value]]:
        return [op.group(group) for group in KEYWORDS]

    def inductions(self, op: Operation) -> Sequence[Induction]:
        return () if UNSIGNED in op.attrs else super().inductions(op)

    def parse(self, parser: Parser, draft: Draft) -> None:
        if parser.accept("unsigned"):
            draft.attrs[UNSIGNED] = UNIT
        variables = self.parse_variables(parser)
        for group, keyword in KEYWORDS.items():
            parser.expect(keyword)
            draft.operands[group] = parser.delimited("()", parser.operand)
        if parser.accept("init"):
            draft.operands["inits"] = parser.delimited("()", parser.operand)
        draft.types["inits"] = draft.types["results"] = parser.arrow_types()
        draft.regions.append(parser.region(variables))
        draft.attrs.update(parser.dictionary())

    def print(self, printer: Printer, op: Operation) -> str:
        text = " unsigned" if UNSIGNED in op.attrs else ""
        text += f" ({printer.values(op.body.args)}) {self.spell_bounds(printer, op)}"
        if op.results:
            text += f" init ({printer.values(op.group('inits'))}){printer.arrow_types(op.results)}"
        body = printer.region(op.regions[0], entry_arguments=False, terminator=True)
        return f"{text} {body}{printer.attr_dict(op, self.properties)}"

    def verify(self, op: Operation) -> None:
        require_yields(op, self.verify_loop(op, ()).terminator, op.results)
        known_steps = [integer_of(step) for step in op.group("step")]
        op.require(known_steps, "needs at least one induction variable")
        op.require(all(step is None or step > 0 for step in known_steps), "needs positive steps")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        points, parts = self.points(op, machine), {}
        for point in machine.in_any_order(points.copy()):
            parts[point] = yield op.regions[0], point
        totals = args[len(args) - len(op.results) :]
        for at, reduction in enumerate(op.body.terminator.regions):
            for point in points:
                [totals[at]] = yield reduction, [totals[at], parts[point][at]]
        return totals


class Reduce(OpDef):
    name = "scf.reduce"
    operands = "values*"
    regions = "reductions*"
    parents = "scf.parallel"
    effect = Effect.NONE
    is_terminator = True

    def parse(self, parser: Parser, draft: Draft) -> None:
        if parser.accept("("):
            parser.typed_operands(draft, "values")
            parser.expect(")")
            draft.regions = parser.separated(parser.region)
        draft.attrs.update(parser.dictionary())

    def print(self, printer: Printer, op: Operation) -> str:
        reductions = ", ".join(map(printer.region, op.regions))
        text = f"({printer.typed_values(op.operands)}) {reductions}" if op.operands else ""
        return text + printer.attr_dict(op)

    def verify(self, op: Operation) -> None:
        op.require(len(op.regions) == len(op.operands), "needs one region for each operand")
        for value, region in zip(op.operands, op.regions, strict=True):
            end = only_block(op, region, [value.type] * 2).terminator
            op.require(end.name == "scf.reduce.return", "must end its regions with 'scf.reduce.return'")
            require_yields(op, end, [value])


class ReduceReturn(ReturnLike):
    name = "scf.reduce.return"
    operands = "value"
    format = "$value attr-dict `:` type($value)"
    parents = "scf.reduce"
