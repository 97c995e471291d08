"""Bufferizes a program, and gathers the explanation from the reasons recorded and the output."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate

from tenbuf.bufferization.argument_sizes import ArgumentSizes, by_parameter, resolve_sizes
from tenbuf.bufferization.budget import BudgetTrials
from tenbuf.bufferization.options import Options
from tenbuf.bufferization.pipeline import bufferize_in_place
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.run import Run
from tenbuf.errors import OptionError
from tenbuf.explanation.advice import Adviser
from tenbuf.explanation.amounts import Amount
from tenbuf.explanation.budgets import advise_budget, budget_of, curve_of
from tenbuf.explanation.contents import Homes, Wholes, contents_of
from tenbuf.explanation.heap_usage import Event, FunctionUsage, HeapUsage, Span
from tenbuf.explanation.listing import Listing
from tenbuf.explanation.measurement import Measurement
from tenbuf.explanation.mends import find_mends
from tenbuf.explanation.messages import describe
from tenbuf.explanation.model import Constant, Content, Finding, Group, Holding, Mend, Profile
from tenbuf.explanation.names import function_name, name_at, name_of, spell_shape, spell_symbol
from tenbuf.explanation.peaks import Peaks
from tenbuf.explanation.render import Explanation
from tenbuf.explanation.sizes import total
from tenbuf.explanation.trials import Trials
from tenbuf.ir.effects import Effect
from tenbuf.ir.indices import Index
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.symbols import symbol_name
from tenbuf.limits import bulk_work
from tenbuf.module import Module


@bulk_work
def explain_module(
    source: Module, options: Options, sizes: ArgumentSizes, budgets: bool = False
) -> Explanation:
    """`source` stays as it is."""
    options = options._replace(allocate=None, copy=None, free=None)  # They would hide the ops to be counted.
    module = source.clone()
    sizes = resolve_sizes(module, sizes, "give the size of")
    run = bufferize_in_place(module, options)
    for size, number in sizes.items():
        if size in run.max_sizes and not 0 <= number <= run.max_sizes[size]:
            raise OptionError(f"{size} cannot be {number}, since its bound is {run.max_sizes[size]}")
    return _Assembler(run, sizes).explanation(source, budgets)


def profiles_of(run: Run, source: Module) -> list[Profile]:
    return _Assembler(run, {}).profiles(source, {})


class _Assembler:
    def __init__(self, run: Run, sizes: ArgumentSizes) -> None:
        self.run, self.sizes, self.heap = run, sizes, HeapUsage(run)
        self.measurement = Measurement(self.heap, by_parameter(run.module, sizes))
        self.amount = self.measurement.amount
        self.listing = Listing(run.module)
        self.costs: dict[Finding, dict[Peaks, Index]] = {}
        self.alike: dict[Hashable, list[Finding]] = {}
        self.makers: dict[Operation, Finding] = {}
        self.copy_names: dict[Operation, str] = {}

    def profiles(self, source: Module, mends: Mapping[Operation, tuple[Mend, ...]]) -> list[Profile]:
        """The highest peak first. This also gathers the findings."""
        wholes = Wholes(source)
        for scope, event in self.heap.events():
            self._add_finding(scope, event, mends.get(event.op, ()) if event.kind == "copy" else ())
        functions = [
            usage for scope, usage in self.heap.functions.items() if scope.kind.is_function or usage.spans
        ]
        return sorted(
            [self._profile(usage, wholes) for usage in reversed(functions)],
            key=lambda each: (each.peak.value is not None, -each.peak.estimate, not each.is_entry),
        )

    def explanation(self, source: Module, budgets: bool) -> Explanation:
        budget = budget_of(self.run)
        # Changes are tried without the budget, so they say nothing of a program that it has rewritten.
        self.run.options = self.run.options._replace(memory_budget=None)
        is_as_written = budget is None or not budget.rewrites
        trials = Trials(source, self.run.options)
        profiles = self.profiles(
            source, find_mends(self.measurement.general.costs, trials) if is_as_written else {}
        )
        advice = Adviser(trials, self.measurement, self.sizes).advice(profiles) if is_as_written else []
        budget_trials: BudgetTrials = self.run.context.service("budget_trials")(source, self.run.options)
        if budget is None and trials.affordable:
            advice += advise_budget(budget_trials, profiles)
        findings = sorted(self.costs, key=lambda each: each.output_line)
        constants = sorted(self._constants(), key=lambda each: -each.size.estimate)
        module, exact = self.run.module, self.measurement.exact
        file = module.op.location.source if module.op.location else None
        return Explanation(
            findings=tuple(each for each in findings if each.kind != "move"),
            moves=tuple(each for each in findings if each.kind == "move"),
            groups=self._groups(),
            profiles=tuple(profiles),
            allocated=self._sum([each for each in findings if each.kind == "allocation"]),
            copied=self._sum([each for each in findings if each.kind == "copy"]),
            moved=self._sum([each for each in findings if each.kind in ("copy", "move")]),
            peak=self.amount(lambda peaks: peaks.peak),
            peak_bound=exact.bound(),
            constants=tuple(constants),
            constant_data=Amount.of(sum(each.size.value or 0 for each in constants)),
            parameters=tuple(self.measurement.parameters()),
            advice=tuple(advice),
            budget=budget,
            budget_curve=curve_of(budget_trials) if budgets else (),
            caveats=tuple(sorted(self.heap.caveats | exact.sizes.caveats)),
            warnings=tuple(module.warnings),
            filename=file.name if file else "<input>",
            source=file.text if file else "",
            output=self.listing.text,
            origins=tuple(self.listing.origins),
        )

    def _groups(self) -> tuple[Group, ...]:
        groups = [
            Group(
                tuple(sorted(alike, key=lambda each: (-each.cost.estimate, each.output_line))),
                self._sum(alike),
            )
            for alike in self.alike.values()
            if alike[0].kind in ("copy", "allocation")
        ]
        return tuple(sorted(groups, key=lambda each: (-each.cost.estimate, each.findings[0].kind != "copy")))

    def _sum(self, findings: list[Finding]) -> Amount:
        return self.amount(lambda peaks: total(self.costs[each][peaks] for each in findings))

    def _add_finding(self, scope: Operation, event: Event, mends: tuple[Mend, ...]) -> None:
        op, reason = event.op, self.run.reasons.get(event.op)
        description = describe(event, reason, scope)
        sizes = {peaks: peaks.sizes.of_event(event) for peaks in self.measurement.both}
        costs = {peaks: peaks.costs.of(scope, op, size) for peaks, size in sizes.items()}
        finding = Finding(
            kind=event.kind,
            cause=description.cause,
            subject=description.subject,
            message=description.message,
            notes=description.notes,
            function=function_name(scope),
            type=spell_shape(event.buffer),
            size=self.amount(lambda peaks: peaks.as_called(scope, sizes[peaks])),
            runs=self.amount(lambda peaks: peaks.costs.of(scope, op)),
            cost=self.amount(costs.__getitem__),
            is_conditional=self.heap.is_conditional(scope, op),
            output_line=self.listing.lines.get(op, 0),
            mends=mends,
        )
        self.costs[finding] = costs
        pattern = (event.kind, *description.pattern, *(mend.kind for mend in mends))
        self.alike.setdefault(pattern, []).append(finding)
        if event.kind in ("allocation", "placement"):
            self.makers[op] = finding
        elif event.kind == "copy" and not (reason and reason.cause is Cause.INSERTED):
            self.copy_names[op] = f"a copy of {finding.subject}"

    def _constants(self) -> Iterator[Constant]:
        for op, reason in self.run.reasons.items():
            if reason.cause is Cause.CONSTANT and reason.value is not None and op.block is not None:
                yield Constant(
                    spell_symbol(symbol_name(op) or ""),
                    name_at(reason.defined) or "a constant",
                    spell_shape(reason.value),
                    Amount.of(self.measurement.general.sizes.of(reason.value)),
                    reason.defined,
                    self.listing.lines.get(op, 0),
                )

    def _profile(self, usage: FunctionUsage, wholes: Wholes) -> Profile:
        scope, placements = usage.schedule.scope, list(usage.placements())
        timelines = {peaks: peaks.timeline(scope) for peaks in self.measurement.both}
        homes = Homes([span.buffer for span in placements if span.buffer])
        contents = contents_of(usage, homes, self.copy_names, wholes)
        parts: dict[Value | None, list[Holding]] = {}

        def holding(span: Span, size: Amount) -> Holding:
            values, inner = contents.get(span.buffer, ()) if span.buffer else (), parts.pop(span.buffer, [])
            return self._holding(span, size, tuple(values), tuple(inner[::-1]))

        for span in reversed(placements):  # One may lie in another.
            parts.setdefault(homes.of(span.op.operands[0]), []).append(holding(span, self._size(scope, span)))
        holdings = []
        for span in usage.spans:
            size = self.amount(lambda peaks, span=span: timelines[peaks].sizes[span])  # type: ignore[misc]
            if span.op not in self.heap.callees or size.expression != 0:
                holdings.append(holding(span, size))
        for host in list(filter(None, parts)):
            span = Span(host.op or scope, host, 0, usage.end)
            name = self._host_name(scope, host)
            holdings.append(replace(holding(span, self._size(scope, span)), name=name, is_heap=False))
        printed = (self.listing.lines.get(op, 0) for op in usage.schedule.ops)
        return Profile(
            function_name(scope),
            tuple(holdings),
            self.amount(lambda peaks: timelines[peaks].peak),
            timelines[self.measurement.exact].step,
            tuple(accumulate(printed, _line_or_previous)),
            scope in self.heap.entries,
            *self.measurement.supplied(scope),
        )

    def _host_name(self, function: Operation, host: Value) -> str:
        """For memory that holds temporaries, and is not on the heap."""
        if host.op is not None and host.op.kind.effect_of(host.op) is Effect.STACK:
            return "the stack frame"
        convention = self.heap.conventions.get(function)
        results = {at: number for number, at in convention.buffers.items()} if convention else {}
        if host.argument_of is function.body and host.index in results:
            return f"the buffer of result {results[host.index]}"
        is_workspace = convention is not None and host is function.body.args[-1]
        return (
            "the workspace" if is_workspace else "memory of the caller" if host.op is None else name_of(host)
        )

    def _size(self, scope: Operation, span: Span) -> Amount:
        buffer = span.buffer
        assert buffer is not None
        return self.amount(lambda peaks: peaks.as_called(scope, peaks.sizes.largest(peaks.sizes.of(buffer))))

    def _holding(
        self, span: Span, size: Amount, values: tuple[Content, ...], parts: tuple[Holding, ...]
    ) -> Holding:
        op, buffer = span.op, span.buffer
        callee = function_name(callees[0]) if len(callees := self.heap.callees.get(op, [])) == 1 else None
        if finding := self.makers.get(op):
            name = finding.subject
        else:
            name = name_of(buffer) if buffer else f"within {callee or 'a call'}"
        reason = self.run.reasons.get(op)
        shape, offset = spell_shape(buffer) if buffer else "", reason.offset if reason else None
        return Holding(
            name, shape, size, span.start, span.end, op.location, finding, parts, offset, values, callee
        )


def _line_or_previous(previous: int, line: int) -> int:
    """An op that the custom form leaves out takes the line of the op before it."""
    return line or previous
