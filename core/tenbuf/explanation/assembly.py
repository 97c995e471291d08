"""Bufferizes a program, and gathers the explanation from the reasons recorded and the output."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import accumulate

from tenbuf.bufferization.options import Options
from tenbuf.bufferization.pipeline import bufferize_in_place
from tenbuf.explanation.amounts import Amount, total
from tenbuf.explanation.heap_usage import FunctionUsage, HeapUsage, Span
from tenbuf.explanation.listing import Listing
from tenbuf.explanation.mends import find_mends
from tenbuf.explanation.messages import describe
from tenbuf.explanation.model import Finding, Group, Holding, Profile
from tenbuf.explanation.names import function_name, name_of
from tenbuf.explanation.render import Explanation
from tenbuf.ir.indices import Index
from tenbuf.ir.nodes import Operation, Value
from tenbuf.limits import bulk_work
from tenbuf.module import Module


@bulk_work
def explain_module(read_input: Callable[[], Module], options: Options) -> Explanation:
    """`read_input` gives a fresh copy of the program each time, since mends are tried on it."""
    options = replace(options, allocate=None, copy=None, free=None)  # They would hide the ops to be counted.
    return _Assembler(HeapUsage(bufferize_in_place(read_input(), options))).explanation(read_input)


class _Assembler:
    def __init__(self, heap: HeapUsage) -> None:
        self.heap, self.run = heap, heap.run
        self.listing = Listing(heap.run.module)
        self.costs: dict[Finding, Index] = {}
        self.alike: dict[Hashable, list[Finding]] = {}
        self.makers: dict[Operation, Finding] = {}

    def explanation(self, read_input: Callable[[], Module]) -> Explanation:
        self._find(read_input)
        findings = sorted(self.costs, key=lambda each: each.output_line)
        groups = [
            Group(
                tuple(sorted(alike, key=lambda each: (-each.cost.estimate, each.output_line))),
                self._sum(alike),
            )
            for alike in self.alike.values()
            if alike[0].kind != "placement"
        ]
        functions = [
            usage for scope, usage in self.heap.functions.items() if scope.kind.is_function or usage.spans
        ]
        profiles = sorted(
            map(self._profile, reversed(functions)),
            key=lambda each: (each.peak.value is not None, -each.peak.estimate),
        )
        module = self.run.module
        source = module.op.location.source if module.op.location else None
        return Explanation(
            findings=tuple(findings),
            groups=tuple(
                sorted(groups, key=lambda each: (-each.cost.estimate, each.findings[0].kind != "copy"))
            ),
            profiles=tuple(profiles),
            allocated=self._sum([each for each in findings if each.kind == "allocation"]),
            copied=self._sum([each for each in findings if each.kind == "copy"]),
            peak=profiles[0].peak if profiles else Amount.of(0),
            caveats=tuple(sorted(self.heap.caveats)),
            warnings=tuple(module.warnings),
            filename=source.name if source else "<input>",
            source=source.text if source else "",
            output=self.listing.text,
            origins=tuple(self.listing.origins),
        )

    def _sum(self, findings: list[Finding]) -> Amount:
        return Amount.of(total(map(self.costs.__getitem__, findings)))

    def _find(self, read_input: Callable[[], Module]) -> None:
        mends = find_mends(self.heap, read_input)
        for scope, event, frequency in self.heap.events():
            description = describe(event, self.run.reasons.get(event.op), scope)
            cost = self.heap.cost(event.size, frequency.runs)
            finding = Finding(
                kind=event.kind,
                cause=description.cause,
                subject=description.subject,
                message=description.message,
                notes=description.notes,
                function=function_name(scope),
                type=_spell_shape(event.buffer),
                size=Amount.of(event.size),
                runs=Amount.of(frequency.runs),
                cost=Amount.of(cost),
                is_conditional=frequency.is_conditional,
                output_line=self.listing.lines.get(event.op, 0),
                mends=mends.get(event.op, ()),
            )
            self.costs[finding] = cost
            pattern = (event.kind, *description.pattern, *(mend.kind for mend in finding.mends))
            self.alike.setdefault(pattern, []).append(finding)
            if event.kind != "copy":
                self.makers[event.op] = finding

    def _profile(self, usage: FunctionUsage) -> Profile:
        parts: dict[Value | None, list[Holding]] = {}
        for span in usage.placements():
            parts.setdefault(span.op.operands[0], []).append(self._holding(span, []))
        holdings = [self._holding(span, parts.get(span.buffer, [])) for span in usage.spans]
        printed = (self.listing.lines.get(op, 0) for op in usage.schedule.ops)
        lines = accumulate(printed, _line_or_previous)
        name = function_name(usage.schedule.scope)
        return Profile(name, tuple(holdings), Amount.of(usage.peak), usage.peak_step, tuple(lines))

    def _holding(self, span: Span, parts: list[Holding]) -> Holding:
        op, buffer, size, start, end = span
        if finding := self.makers.get(op):
            name = finding.subject
        else:
            name = name_of(buffer) if buffer else f"within {function_name(self.heap.callees[op])}"
        reason = self.run.reasons.get(op)
        shape, offset = _spell_shape(buffer) if buffer else "", reason.offset if reason else None
        return Holding(name, shape, Amount.of(size), start, end, op.location, finding, tuple(parts), offset)


def _line_or_previous(previous: int, line: int) -> int:
    """An op that the custom form leaves out takes the line of the op before it."""
    return line or previous


def _spell_shape(buffer: Value) -> str:
    type_ = buffer.type
    sizes = ["?" if size is None else str(size) for size in type_.shape] if type_.ranked else ["*"]
    return "x".join([*sizes, str(type_.element)])
