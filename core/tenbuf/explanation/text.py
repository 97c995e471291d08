"""An explanation for the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from textwrap import wrap

from tenbuf.errors import spell_bytes
from tenbuf.explanation.amounts import Amount
from tenbuf.explanation.model import (
    Advice,
    Budget,
    Constant,
    CurvePoint,
    Finding,
    Group,
    Holding,
    Note,
    Profile,
    Report,
    fullest,
)
from tenbuf.explanation.names import listed, word_at
from tenbuf.ir.indices import TYPICAL_SIZE
from tenbuf.locations import Location

MAX_LISTED = 8
MAX_ALIKE = 4
MAX_NESTED = 3  # calls that the list at the peak looks into
MAX_LINES = 16
MAX_WIDTH = 100  # of a formula on one line
BOLD, RED, GREEN, YELLOW, BLUE = "1", "1;31", "1;32", "1;33", "1;34"


def as_text(explanation: Report, colour: bool) -> str:
    writer = _Writer(colour)
    paragraphs = [
        *map(writer.group, explanation.groups),
        writer.moves(explanation.moves),
        writer.constants(explanation.constants),
        writer.budget(explanation.budget),
        writer.curve(explanation.budget_curve),
        writer.totals(explanation),
        *(writer.peak(each, explanation) for each in _highest(explanation.profiles)),
        writer.advice(explanation.advice),
    ]
    return "\n\n".join(filter(None, map("\n".join, paragraphs))) + "\n"


def _highest(profiles: Sequence[Profile]) -> list[Profile]:
    """The entry functions that may have the highest peak: those where it is a formula, and one other."""
    entries = [each for each in profiles if each.is_entry and each.live_at_peak]
    dynamic = [each for each in entries if each.peak.value is None]
    return dynamic[:MAX_NESTED] + entries[len(dynamic) :][:1]


def spell_cost(finding: Finding) -> str:
    text = f"{finding.size.as_bytes} ({finding.type})"
    if finding.runs.value != 1:
        text = f"{finding.cost.as_bytes}, as {finding.runs} times {text}"
    if finding.runs.value is None:
        text += "; the count is known only at run time"
    return f"at most {text}; it lies in a branch" if finding.is_conditional else text


def _count(number: int, one: str, many: str) -> str:
    return f"{number} {one if number == 1 else many}"


def _briefly(finding: Finding) -> str:
    where = f", line {finding.notes[0].location.line}" if finding.notes else ""
    return f"{finding.cost.as_bytes} for {finding.subject}{where}"


def _wrapped(formula: str) -> str:
    """A long formula, on several lines. Each outermost argument, as of a `max`, starts one."""
    depths = list(accumulate((each == "(") - (each == ")") for each in formula))
    is_one_call = formula.startswith("max(") and 0 not in depths[len("max(") : -1]
    cuts = [at + 1 for at, each in enumerate(formula) if each == "," and is_one_call and depths[at] == 1]
    parts = [formula[start:end].strip() for start, end in pairwise([0, *cuts, len(formula)])]
    # A line breaks only between terms.
    words = [part.replace(" ", "\xa0").replace("\xa0+", " +") for part in parts]
    lines = [
        line.replace("\xa0", " ") for each in words for line in wrap(each, MAX_WIDTH, break_long_words=False)
    ]
    shown = lines if len(lines) <= MAX_LINES else [*lines[:MAX_LINES], "... (--json has all)"]
    return f"\n{' ' * 15}".join(shown) + " bytes"


def _exactly(amount: Amount) -> str:
    if len(amount.formula) > MAX_WIDTH:
        return _wrapped(amount.formula)
    is_rounded = amount.value is not None and amount.value >= 1024
    return f"{amount.as_bytes} ({amount.value} bytes)" if is_rounded else amount.as_bytes


class _Writer:
    def __init__(self, colour: bool) -> None:
        self.colour = colour

    def paint(self, style: str, text: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.colour else text

    def group(self, group: Group) -> Iterator[str]:
        first, *others = group.findings
        style = RED if first.kind == "copy" else YELLOW
        yield self.paint(style, f"{first.kind}[{first.cause}]") + self.paint(BOLD, f": {first.message}")
        margin = " " * max((len(str(note.location.line)) for note in first.notes), default=1)
        if first.notes:
            yield f"{margin}{self.paint(BLUE, '-->')} {first.notes[0].location}, in {first.function}"
            yield from self._excerpts(first.notes, margin, style)
        aside = f"{margin} {self.paint(BLUE, '=')}"
        yield f"{aside} cost: {spell_cost(first)}"
        if others:
            yield f"{aside} with {len(others)} more like it, {group.cost.as_bytes} in all:"
            yield from (f"{margin}     {_briefly(each)}" for each in others[:MAX_ALIKE])
            yield from [f"{margin}     ..."] if len(others) > MAX_ALIKE else []
        mends = list(dict.fromkeys(mend.message for each in group.findings for mend in each.mends))
        yield from (f"{aside} {self.paint(GREEN, 'mend')}: {mend}" for mend in mends[:MAX_LISTED])
        if len(mends) > MAX_LISTED:
            yield f"{aside} and {len(mends) - MAX_LISTED} more mends, which --json lists"

    def _excerpts(self, notes: Sequence[Note], margin: str, style: str) -> Iterator[str]:
        bar, previous = self.paint(BLUE, f"{margin} |"), None
        ordered = sorted(notes, key=lambda note: note.location.offset)
        for (number, line), together in groupby(
            ordered, lambda n: (n.location.line, n.location.excerpt()[0])
        ):
            if previous is not None and number > previous + 1:
                yield self.paint(BLUE, "...")
            previous = number
            yield f"{self.paint(BLUE, f'{number:>{len(margin)}} |')} {line}"
            for note in together:
                is_main, width = note is notes[0], len(word_at(note.location)) or 1
                marks = f"{('^' if is_main else '-') * width} {note.label}"
                indent = note.location.excerpt()[1][:-1]
                yield f"{bar} {indent}{self.paint(style if is_main else BLUE, marks)}"

    def moves(self, moves: Sequence[Finding]) -> Iterator[str]:
        if moves:
            yield self.paint(BOLD, "moved by ops that compute nothing:")
            costliest = sorted(moves, key=lambda each: -each.cost.estimate)
            yield from _table([(each.cost, _move(each)) for each in costliest], "  ")

    def constants(self, constants: Sequence[Constant]) -> Iterator[str]:
        if constants:
            yield self.paint(BOLD, "constants that become globals:")
            rows = [(each.size, _described(each.subject, each.type, each.location)) for each in constants]
            yield from _table(rows, "  ")

    def budget(self, budget: Budget | None) -> Iterator[str]:
        if budget is None:
            return
        title = self.paint(
            BOLD, f"memory budget ({'least' if budget.limit is None else spell_bytes(budget.limit)}):"
        )
        if not budget.rewrites:
            yield f"{title} nothing is sliced or recomputed"
            return
        change = f"from {spell_bytes(budget.peak_before)} to {spell_bytes(budget.peak)}"
        yield f"{title} the peak falls {change}, for {budget.extra_work:.1%} more arithmetic"
        for each in budget.rewrites:
            where = f"{each.function}, line {each.line}" if each.line else each.function
            yield f"  {where}: {each.text} ({each.extra_work:+.1%})"

    def curve(self, points: Sequence[CurvePoint]) -> Iterator[str]:
        if points:
            yield self.paint(BOLD, f"{'--memory-budget':>15}  {'peak':>10}  more arithmetic  loops")
        for each in points:
            yield f"{each.peak:>15}  {spell_bytes(each.peak):>10}  {each.extra_work:>15.1%}  {each.loops:>5}"

    def totals(self, explanation: Report) -> Iterator[str]:
        copies = _count(len(explanation.copies), "copy", "copies")
        allocations = _count(len(explanation.allocations), "allocation", "allocations")
        others = _count(len(explanation.moves), "other op", "other ops")
        given = [f"{each.name} = {each.value}" for each in explanation.parameters if each.value is not None]
        if given:
            yield self._total("sizes", listed(given))
        if explanation.constants:
            count = _count(len(explanation.constants), "global", "globals")
            yield self._total("constants", f"{_exactly(explanation.constant_data)}, in {count}")
        yield self._total("moved", f"{_exactly(explanation.moved)}, by {copies} and {others}")
        yield self._total("copied", f"{_exactly(explanation.copied)}, by {copies}")
        yield self._total("allocated", f"{_exactly(explanation.allocated)}, by {allocations}")
        yield self._total("peak", _exactly(explanation.peak))
        if explanation.peak.value is None and explanation.peak_bound is not None:
            yield f"  at most {_exactly(Amount.of(explanation.peak_bound))}"
        entries = [each for each in explanation.profiles if each.is_entry]
        if len(entries) > 1:
            yield from (f"  in {each.function}: {_exactly(each.peak)}" for each in entries[:MAX_LISTED])
            yield from [f"  and {len(entries) - MAX_LISTED} more functions"] * (len(entries) > MAX_LISTED)
        for each in entries[:MAX_LISTED]:
            if each.workspace is not None and each.result_buffers is not None:
                supplied = f"{_exactly(each.workspace)}, and {_exactly(each.result_buffers)} for results"
                yield self._total("workspace", f"{supplied}, in {each.function}")
        if missing := [f"--size {each.key}=N" for each in explanation.parameters if each.value is None]:
            yield f"note: for numbers, give {listed(missing)}"
        yield from (f"note: {caveat}" for caveat in explanation.caveats)

    def _total(self, name: str, text: str) -> str:
        return f"{self.paint(BOLD, f'{name}:')}{' ' * (10 - len(name))}{text}"

    def peak(self, profile: Profile, explanation: Report) -> Iterator[str]:
        """What is live, and then the same for the call that runs there."""
        by_name, lead = {each.function: each for each in explanation.profiles}, "live at the peak"
        for _ in range(MAX_NESTED + 1):
            line = explanation.origins[profile.lines[profile.peak_step] - 1]
            where = f"in {profile.function}{f' at line {line}' * bool(line and profile.peak.estimate)}"
            remark = f", if each unknown is {TYPICAL_SIZE}" if profile.peak.value is None else ""
            yield self.paint(BOLD, f"{lead}, {where}{remark}:")
            yield from self._holdings(profile.live_at_peak, profile.peak_step, "  ")
            calls = [each.callee for each in profile.live_at_peak if each.callee and not each.type]
            if not calls or calls[0] == profile.function or not by_name[calls[0]].live_at_peak:
                break
            profile, lead = by_name[calls[0]], "within that call"

    def _holdings(self, holdings: Sequence[Holding], step: int, indent: str) -> Iterator[str]:
        rows = _table([(each.size, _held(each, step)) for each in holdings], indent)
        for each, row in zip([*holdings[:MAX_LISTED], None], rows, strict=False):
            yield row
            if each is not None and each.parts:
                at, live = fullest(each.parts)
                yield f"{indent}  temporaries in it: {len(each.parts)}; when it is fullest:"
                yield from self._holdings(live, at, indent + "    ")

    def advice(self, advice: Sequence[Advice]) -> Iterator[str]:
        yield from (f"{self.paint(GREEN, 'advice')}: {each.message}" for each in advice[:MAX_LISTED])
        if len(advice) > MAX_LISTED:
            yield f"and {len(advice) - MAX_LISTED} more, which --json lists"


def _table(rows: Sequence[tuple[Amount, str]], indent: str) -> Iterator[str]:
    """The first rows of a list that has the largest first."""
    shown = [(amount.as_bytes, text) for amount, text in rows[:MAX_LISTED]]
    width = min(max(len(size) for size, _ in shown), 40)
    yield from (f"{indent}{size:>{width}}  {text}" for size, text in shown)
    if len(rows) > MAX_LISTED:
        yield f"{indent}and {len(rows) - MAX_LISTED} more, none larger"


def _described(name: str, type: str, location: Location | None, *facts: str) -> str:
    known = ", ".join(filter(None, [type, f"line {location.line}" if location else "", *facts]))
    return f"{name} ({known})" if known else name


def _move(move: Finding) -> str:
    location = move.notes[0].location if move.notes else None
    runs = "" if move.runs.value == 1 else f"{move.runs} times"
    return _described(f"{move.subject}, a {move.cause}", move.type, location, runs)


def _held(holding: Holding, step: int) -> str:
    """The value in the buffer at that step, and the others that use it before or after."""
    value = holding.value_at(step)
    text = _described(
        value.name, value.type, value.location, "" if holding.offset is None else f"offset {holding.offset}"
    )
    if not holding.is_heap:
        return f"{holding.name}, which is not on the heap"
    if value.part_of:
        text = f"a {value.part_of}, with {text} in it"
    for word, others in (
        ("after", [each for each in holding.values if each.start < value.start][::-1]),
        ("before", [each for each in holding.values if each.start > value.start]),
    ):
        if others:
            more = f" and {len(others) - 1} more" if others[1:] else ""
            text += f"; {word} {_described(others[0].name, '', others[0].location)}{more}"
    return text
