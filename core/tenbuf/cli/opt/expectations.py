"""`--verify-diagnostics`: holds diagnostics to comments such as `// expected-error @+1 {{text}}`."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tenbuf.errors import Diagnostic, ParseError
from tenbuf.locations import Location, Source

_expectation = re.compile(
    r"expected-(error|warning|note|remark)(-re)? *"
    r"(?:@([+-][0-9]{1,9}|above|below|unknown))? *\{\{(.*)\}\}\s*$"
).search


class Expectation(NamedTuple):
    severity: str
    line: int | None
    text: str
    pattern: re.Pattern[str]
    location: Location

    def matches(self, diagnostic: Diagnostic) -> bool:
        line = diagnostic.location.line if diagnostic.location else None
        is_there = (diagnostic.severity, line) == (self.severity, self.line)
        return is_there and self.pattern.search(diagnostic.message) is not None


def discrepancies(source: Source, emitted: Iterable[Diagnostic], *, only_expected: bool) -> list[Diagnostic]:
    """What is left to report. Only an error must be expected, since our warnings are not mlir-opt's."""
    expected = list(_expectations(source))
    unmet, found = dict.fromkeys(expected), []
    for diagnostic in emitted:
        for part in (diagnostic, *diagnostic.notes):
            met = [each for each in expected if each.matches(part)]
            for each in met:
                unmet.pop(each, None)
            if not met and part is diagnostic and not only_expected:
                found.append(part._replace(message=f"unexpected {part.severity}: {part.message}"))
    return found + [
        Diagnostic("error", f'expected {each.severity} "{each.text}" was not produced', each.location)
        for each in unmet
    ]


def _expectations(source: Source) -> Iterator[Expectation]:
    matches = list(map(_expectation, source.text.split("\n")))
    for row, match in enumerate(matches):
        if match is None:
            continue
        severity, is_regex, where, text = match.groups()
        location = Location(source, source.line_starts[row] + match.start())
        target = row
        if where in ("above", "below"):
            while 0 <= target < len(matches) and matches[target]:
                target += 1 if where == "below" else -1
        elif where not in (None, "unknown"):
            target += int(where)
        line = None if where == "unknown" else target + source.first_line
        yield Expectation(severity, line, text, _pattern(text, bool(is_regex), location), location)


def _pattern(text: str, is_regex: bool, location: Location) -> re.Pattern[str]:
    """In an `expected-*-re`, the parts within `{{` and `}}` are regular expressions."""
    parts = re.split(r"\{\{(.*?)\}\}", text) if is_regex else [text]
    try:
        return re.compile(
            "".join(f"(?:{part})" if at % 2 else re.escape(part) for at, part in enumerate(parts))
        )
    except re.error as error:
        raise ParseError(f"invalid regular expression: {error.msg}", location) from None
