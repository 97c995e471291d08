"""An explanation for the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from tenbuf.explanation.amounts import Amount
from tenbuf.explanation.model import Finding, Group, Holding, Note, Profile, Report
from tenbuf.explanation.names import word_at

MAX_LISTED = 8
MAX_ALIKE = 4
BOLD, RED, GREEN, YELLOW, BLUE = "1", "1;31", "1;32", "1;33", "1;34"


def as_text(explanation: Report, colour: bool) -> str:
    writer = _Writer(colour)
    paragraphs = [*map(writer.group, explanation.groups), writer.totals(explanation)]
    if explanation.profiles and explanation.profiles[0].live_at_peak:
        paragraphs.append(writer.peak(explanation.profiles[0], explanation.origins))
    return "\n\n".join("\n".join(lines) for lines in paragraphs) + "\n"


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


def _exactly(amount: Amount) -> str:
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

    def totals(self, explanation: Report) -> Iterator[str]:
        copies = _count(len(explanation.copies), "copy", "copies")
        allocations = _count(len(explanation.allocations), "allocation", "allocations")
        yield f"{self.paint(BOLD, 'copied:')}    {_exactly(explanation.copied)}, by {copies}"
        yield f"{self.paint(BOLD, 'allocated:')} {_exactly(explanation.allocated)}, by {allocations}"
        yield f"{self.paint(BOLD, 'peak:')}      {_exactly(explanation.peak)}"
        yield from (f"note: {caveat}" for caveat in explanation.caveats)

    def peak(self, profile: Profile, origins: Sequence[int]) -> Iterator[str]:
        line = origins[profile.lines[profile.peak_step] - 1]
        yield self.paint(BOLD, f"live at the peak, in {profile.function}{f' at line {line}' * bool(line)}:")
        yield from self._holdings(profile.live_at_peak, "  ")

    def _holdings(self, holdings: Sequence[Holding], indent: str) -> Iterator[str]:
        shown = holdings[:MAX_LISTED]
        width = max(len(each.size.as_bytes) for each in shown)
        for each in shown:
            facts = [each.type, f"line {each.location.line}" if each.location else ""]
            facts += [] if each.offset is None else [f"offset {each.offset}"]
            yield f"{indent}{each.size.as_bytes:>{width}}  {each.name} ({', '.join(filter(None, facts))})"
            if each.parts:
                yield f"{indent}  temporaries in it: {len(each.parts)}; when it is fullest:"
                yield from self._holdings(_fullest(each.parts), indent + "    ")
        if len(holdings) > MAX_LISTED:
            yield f"{indent}and {len(holdings) - MAX_LISTED} more, none larger"


def _fullest(parts: Sequence[Holding]) -> list[Holding]:
    changes = [(each.start, each.size.estimate) for each in parts]
    changes += [(each.end, -each.size.estimate) for each in parts]
    held, most, fullest = 0, -1, 0
    for step, change in sorted(changes):
        held += change
        if held > most:
            most, fullest = held, step
    live = [each for each in parts if each.start <= fullest < each.end] or parts
    return sorted(live, key=lambda each: -each.size.estimate)
