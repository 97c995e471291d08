"""A memo of parsed ops. Text that repeats an op under other names gets a copy of that op.

    %3 = arith.addf %1, %2 : f32        // parsed, and kept as the template `%a = arith.addf %b, %c : f32`
    %9 = arith.addf %7, %8 : f32        // copied from the template

Networks repeat a few hundred such shapes, regions included. Whatever fits no template is left to the parser,
which alone reports errors.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from typing import Any, Final, final

from tenbuf.ir.attributes import DenseArrayAttr, StringAttr, SymbolRefAttr
from tenbuf.ir.nodes import Operation, Value
from tenbuf.locations import Location
from tenbuf.text.scanning import INDENT, character_at, skip_all, skip_name, skip_word

MAX_LENGTH: Final = 4096  # of an op's text
MAX_RECENT_LINES: Final = 512
MAX_VALUES: Final = 8  # under one name that the op uses
FREE_TEMPLATES: Final = 1024  # Past these, a file gets one more template for every few copies.
COPIES_PER_TEMPLATE: Final = 4

_LOCATION: Final = r'loc\((?:#loc[0-9]*|unknown|"[^"\\]*"(?::[0-9]+)*)\)'

Names = dict[str, list[Value]]  # the values in scope


@final
class _Line:
    """A line, cut at its holes: the names of values and symbols, and simple locations."""

    def __init__(self, shape: str, holes: list[str], columns: list[int]) -> None:
        self.shape = shape  # with a line break and the first character for each hole
        self.holes = holes
        self.columns = columns  # at which each hole starts, and each piece around one


@final
class _Cutter:
    """Cuts the lines of one file. Those of small bodies often repeat, names and all."""

    def __init__(self, text: str) -> None:
        self._location = re.compile(_LOCATION) if " loc(" in text else None
        self._recent: dict[str, _Line] = {}

    def cut(self, text: str) -> _Line:
        if (line := self._recent.get(text)) is None:
            if len(self._recent) >= MAX_RECENT_LINES:
                self._recent.clear()
            line = self._recent[text] = self._cut(text)
        return line

    def _cut(self, text: str) -> _Line:
        starts = _find_all(text, "%")
        if "@" in text or self._location:
            starts = sorted(starts + _find_all(text, "@") + _find_all(text, "loc("))
        pieces, holes, columns, done = [], [], [0], 0
        for start in starts:
            if start >= done and (end := self._end_of_hole(text, start)) > start + 1:
                pieces.append(text[done : start + 1])
                holes.append(text[start:end])
                columns.append(start)
                columns.append(end)
                done = end
        pieces.append(text[done:])
        return _Line("\n".join(pieces), holes, columns)

    def _end_of_hole(self, text: str, start: int) -> int:
        if text[start] == "%":
            return skip_name(text, start + 1)
        if text[start] == "@":
            return skip_word(text, start + 1)
        found = self._location.match(text, start) if self._location else None
        return found.end() if found else start


def _find_all(text: str, mark: str) -> list[int]:
    found, at = [], text.find(mark)
    while at >= 0:
        found.append(at)
        at = text.find(mark, at + 1)
    return found


@final
class _Outline:
    """Whole lines of text, and their holes."""

    def __init__(self, text: str, start: int, cutter: _Cutter) -> None:
        self.text, self.cutter = text, cutter
        self.limit = start + MAX_LENGTH
        self.end = start
        self.lines: list[_Line] = []
        self.offsets: list[int] = []  # of the lines
        self.holes: list[str] = []  # each once, as they first appear
        self.numbers: dict[str, int] = {}  # their positions in that list
        self.pattern: list[int] = []  # the number of each hole

    def next_line(self) -> str | None:
        """The shape of one more line; None if there is none within the limit."""
        offset, end = self.end, self.text.find("\n", self.end, self.limit)
        if end < 0:
            return None
        line = self.cutter.cut(self.text[offset:end])
        self.lines.append(line)
        self.offsets.append(offset)
        for hole in line.holes:
            number = self.numbers.setdefault(hole, len(self.holes))
            self.pattern.append(number)
            if number == len(self.holes):
                self.holes.append(hole)
        self.end = end + 1
        return line.shape

    def key(self) -> tuple[str, tuple[int, ...]]:
        """What tells apart ops of equal lines: the token that ended the op, and which holes are equal."""
        pos = skip_all(self.text, self.end, INDENT)
        return self.text[pos : skip_word(self.text, pos)] or character_at(self.text, pos), tuple(self.pattern)


@final
class _Spot:
    """A location in a template's text, told so that it holds for holes of any length."""

    def __init__(self, location: Location, outline: _Outline) -> None:
        self.source = location.source
        self.line = bisect_right(outline.offsets, location.offset) - 1
        column, columns = location.offset - outline.offsets[self.line], outline.lines[self.line].columns
        self.part = bisect_right(columns, column) - 1
        self.distance = column - columns[self.part]
        self.annotation = outline.numbers[location.annotation] if location.annotation else -1

    def within(self, outline: _Outline) -> Location:
        offset = outline.offsets[self.line] + outline.lines[self.line].columns[self.part] + self.distance
        return Location(self.source, offset, outline.holes[self.annotation] if self.annotation >= 0 else None)


@final
class _Template:
    """A copy of a parsed op that uses stand-ins for the values from outside."""

    def __init__(self, op: Operation, outline: _Outline, names: Names) -> None:
        self.uses: list[list[Value] | None] = []  # for each hole, the stand-ins of what it names outside
        self.results: list[tuple[int, int, int]] = []  # a hole, and the range of results that it names
        stand_ins: dict[Value, Value] = {}
        for number, name in enumerate(outline.holes):
            values = names.get(name)
            if values is not None and values[0].op is op:
                self.results.append((number, values[0].index, values[-1].index + 1))
                values = None
            for value in values or ():
                stand_ins[value] = Value(value.type, None, 0)
            self.uses.append([stand_ins[value] for value in values] if values else None)
        self.op = op.clone(stand_ins)
        # These name an op by its turn in a walk.
        self.spots: list[tuple[int, _Spot]] = []
        self.symbols: list[tuple[int, str, int]] = []  # with an attribute's name, and the hole that spells it
        self.argument_spots: list[tuple[Value, _Spot]] = []
        has_symbols = any(name.startswith("@") for name in outline.holes)
        for turn, each in enumerate(self.op.walk()):
            if each.location is not None:
                self.spots.append((turn, _Spot(each.location, outline)))
            for name, symbol in _symbols_of(each) if has_symbols else []:
                self.symbols.append((turn, name, outline.numbers[symbol]))
            for value in _arguments_of(each):
                if value.argument_location is not None:
                    self.argument_spots.append((value, _Spot(value.argument_location, outline)))

    def copy(self, outline: _Outline, names: Names) -> Copy | None:
        """None unless the outline uses values of the template's types, and defines only new names."""
        holes = outline.holes
        mapping: dict[Value, Value] = {}
        for number, stand_ins in enumerate(self.uses):
            values = names.get(holes[number])
            if values is None or stand_ins is None:
                if values is not stand_ins:
                    return None
                continue
            if len(values) != len(stand_ins):
                return None
            for at, value in enumerate(values):
                if value.type is not stand_ins[at].type:
                    return None
                mapping[stand_ins[at]] = value
        op = self.op.clone(mapping)
        ops = op.walk()
        for turn, spot in self.spots:
            ops[turn].location = spot.within(outline)
        for argument, spot in self.argument_spots:
            mapping[argument].argument_location = spot.within(outline)
        for turn, name, number in self.symbols:
            symbol = holes[number][1:]
            ops[turn].attrs[name] = StringAttr(symbol) if name == "sym_name" else SymbolRefAttr(symbol)
        results = [(holes[number], op.results[start:stop]) for number, start, stop in self.results]
        return Copy(op, results, outline.end)


@final
class Lines:
    """A node in a trie of lines. It has the templates of the ops that end with these lines."""

    def __init__(self) -> None:
        self.next: dict[str, Lines] = {}
        self.templates: dict[tuple[str, tuple[int, ...]], _Template] = {}


@final
class Copy:
    """An op from a template, the names of its results, and the offset at which its text ends."""

    def __init__(self, op: Operation, results: list[tuple[str, list[Value]]], end: int) -> None:
        self.op, self.results, self.end = op, results, end


@final
class Templates:
    """Those of one file. The parser gives one `root` for all regions in which text means the same."""

    def __init__(self, text: str) -> None:
        self._text, self._cutter = text, _Cutter(text)
        self._credit = FREE_TEMPLATES * COPIES_PER_TEMPLATE

    def copy(self, root: Lines, start: int, names: Names) -> Copy | None:
        """The op at `start`, if it fits a template."""
        outline = _Outline(self._text, start, self._cutter)
        lines = root
        while (line := outline.next_line()) is not None and (found := lines.next.get(line)):
            lines = found
            if lines.templates and (template := lines.templates.get(outline.key())):
                self._credit += 1
                return template.copy(outline, names)
        return None

    def keep(self, root: Lines, op: Operation, start: int, stop: int, names: Names) -> None:
        """Make a template of an op that was read from `start`, up to the next token at `stop`."""
        if self._credit <= 0 or stop - start > MAX_LENGTH or op.successors:
            return
        end = self._text.rfind("\n", start, stop) + 1
        if not end or self._text[end:stop].strip(" \t"):
            return  # Something follows it on its last line.
        self._credit -= COPIES_PER_TEMPLATE
        outline = _Outline(self._text, start, self._cutter)
        lines = root
        while outline.end < end and (line := outline.next_line()) is not None:
            lines = lines.next.get(line) or lines.next.setdefault(line, Lines())
        ops = op.walk()
        if (
            all(_allows_templates(each.kind) for each in ops)
            and all(len(names.get(name, ())) <= MAX_VALUES for name in outline.holes)
            and _has_plain_symbols(ops, outline, self._text[start:end])
            and not any(_keeps_a_hole(each, outline) for each in ops)
        ):
            lines.templates[outline.key()] = _Template(op, outline, names)


def _allows_templates(syntax: Any) -> bool:
    return bool(syntax.allows_templates)


def _symbols_of(op: Operation) -> list[tuple[str, str]]:
    """The attributes that are just a symbol's name, each with that name as a hole spells it."""
    found = []
    for name, attribute in op.attrs.items():
        if name == "sym_name":
            if isinstance(attribute, StringAttr) and attribute.type is None:
                found.append((name, f"@{attribute.value}"))
        elif isinstance(attribute, SymbolRefAttr) and not attribute.nested:
            found.append((name, f"@{attribute.root}"))
    return found


def _has_plain_symbols(ops: list[Operation], outline: _Outline, text: str) -> bool:
    """Whether each `@name` in the text gave one attribute that is just that name, and nothing else did."""
    if "@" not in text:
        return True
    holes = outline.holes
    written = [holes[number] for number in outline.pattern if holes[number].startswith("@")]
    found = [symbol for op in ops for _, symbol in _symbols_of(op)]
    # A name could also stand in a comment, or within a larger attribute or a type.
    spelled = sum([each.count("@") for op in ops for each in _texts_of(op)])
    references = sum([name != "sym_name" for op in ops for name, _ in _symbols_of(op)])
    return "//" not in text and spelled == references and sorted(written) == sorted(found)


def _keeps_a_hole(op: Operation, outline: _Outline) -> bool:
    """Whether the op may hold a name or a location that a copy would have to change."""
    for location in [op.location, *[value.location for value in _arguments_of(op)]]:
        if location is not None and location.annotation and location.annotation not in outline.numbers:
            return True
    return spells_holes(op)


def spells_holes(op: Operation) -> bool:
    """Whether a type or an attribute of the op has text that looks like a hole, as the string "%d" does."""
    return any("%" in text or "loc(" in text for text in _texts_of(op))


def _texts_of(op: Operation) -> list[str]:
    literals = [*[value.type for value in op.operands + op.results + _arguments_of(op)], *op.attrs.values()]
    return [op.name, *op.attrs, *[each.text for each in literals if not isinstance(each, DenseArrayAttr)]]


def _arguments_of(op: Operation) -> list[Value]:
    return [value for region in op.regions for block in region.blocks for value in block.args]
