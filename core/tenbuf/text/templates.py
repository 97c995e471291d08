"""A memo of parsed ops. Text that repeats an op under other names gets a copy of that op.

    %3 = arith.addf %1, %2 : f32        // parsed, and kept as the template `%a = arith.addf %b, %c : f32`
    %9 = arith.addf %7, %8 : f32        // copied from the template

Networks repeat a few hundred such shapes, regions included. Whatever fits no template is left to the parser,
which alone reports errors.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from typing import Any, Final

from tenbuf.errors import Location
from tenbuf.ir.attributes import StringAttr, SymbolRefAttr
from tenbuf.ir.interning import constructor_of
from tenbuf.ir.nodes import Operation, Value
from tenbuf.text.cursor import BARE, SUFFIX
from tenbuf.text.scanning import character_at

MAX_LENGTH = 4096  # of an op's text
MAX_RECENT_LINES: Final = 512
MAX_VALUES: Final = 8  # under one name that the op uses
FREE_TEMPLATES: Final = 1024  # Past these, a file gets one more template for every few copies.
COPIES_PER_TEMPLATE: Final = 4

_LOCATION = r'loc\((?:#loc[0-9]*|unknown|"[^"\\]*"(?::[0-9]+)*)\)'
_location: Final = constructor_of(Location)
_word: Final = re.compile(BARE).match

Names = dict[str, list[Value]]  # the values in scope


class _Line:
    """A line, cut at its holes: the names of values and symbols, and simple locations."""

    def __init__(self, parts: list[str]) -> None:
        self.holes: list[str] = []
        self.starts: list[int] = []  # the column of each hole, and of each piece around one
        column = 0
        for at, part in enumerate(parts):
            self.starts.append(column)
            column += len(part)
            if at & 1:
                self.holes.append(part)
                parts[at] = part[0]
        self.shape = "\n".join(parts)  # with the first character for each hole


class _Cutter:
    """Cuts the lines of one file. Those of small bodies often repeat, names and all."""

    def __init__(self, text: str) -> None:
        holes = f"%{SUFFIX}|@{BARE}"
        self._split = re.compile(f"({holes}|{_LOCATION})" if " loc(" in text else f"({holes})").split
        self._recent: dict[str, _Line] = {}

    def cut(self, text: str) -> _Line:
        if (line := self._recent.get(text)) is None:
            if len(self._recent) >= MAX_RECENT_LINES:
                self._recent.clear()
            line = self._recent[text] = _Line(self._split(text))
        return line


class _Outline:
    """Whole lines of text, and their holes."""

    def __init__(self, text: str, start: int, cutter: _Cutter) -> None:
        self.text, self.cutter = text, cutter
        self.limit = start + MAX_LENGTH
        self.end = start
        self.starts: list[int] = []  # the offset of each hole, and of each piece around one
        self.holes: dict[str, int] = {}  # numbered as they first appear
        self.pattern: list[int] = []  # the number of each hole

    def next_line(self) -> str | None:
        """The shape of one more line; None if there is none within the limit."""
        offset, end = self.end, self.text.find("\n", self.end, self.limit)
        if end < 0:
            return None
        line = self.cutter.cut(self.text[offset:end])
        for column in line.starts:
            self.starts.append(offset + column)
        for hole in line.holes:
            self.pattern.append(self.holes.setdefault(hole, len(self.holes)))
        self.end = end + 1
        return line.shape

    def key(self) -> tuple[str, tuple[int, ...]]:
        """What tells apart ops of equal lines: the token that ended the op, and which holes are equal."""
        pos = self.end
        while (token := character_at(self.text, pos)) in (" ", "\t"):
            pos += 1
        if token not in "%}" and (found := _word(self.text, pos)):
            token = found[0]
        return token, tuple(self.pattern)


class _Template:
    """A copy of a parsed op that uses stand-ins for the values from outside."""

    def __init__(self, op: Operation, outline: _Outline, names: Names) -> None:
        self.starts, self.holes = outline.starts, outline.holes
        self.has_symbols = any(name.startswith("@") for name in outline.holes)
        self.uses: list[list[Value] | None] = []  # for each hole, the stand-ins of what it names outside
        self.results: list[tuple[int, int, int]] = []  # a hole, and the range of results that it names
        stand_ins: dict[Value, Value] = {}
        for name, number in outline.holes.items():
            values = names.get(name)
            if values is not None and values[0].op is op:
                self.results.append((number, values[0].index, values[-1].index + 1))
                values = None
            for value in values or ():
                stand_ins[value] = Value(value.type, None, 0)
            self.uses.append([stand_ins[value] for value in values] if values else None)
        self.op = op.clone(stand_ins)

    def copy(self, outline: _Outline, names: Names) -> Copy | None:
        """None unless the outline uses values of the template's types, and defines only new names."""
        holes = list(outline.holes)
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
        for each in op.walk():
            each.location = self._moved(each.location, outline.starts, holes)
            for name, symbol in _symbols_of(each) if self.has_symbols else []:
                new = holes[self.holes[symbol]][1:]
                each.attrs[name] = StringAttr(new) if name == "sym_name" else SymbolRefAttr(new)
            for region in each.regions:
                for block in region.blocks:
                    for value in block.args:
                        value.argument_location = self._moved(value.argument_location, outline.starts, holes)
        results = [(holes[number], op.results[start:stop]) for number, start, stop in self.results]
        return Copy(op, results, outline.end)

    def _moved(self, location: Location | None, starts: list[int], holes: list[str]) -> Location | None:
        """The place in the repeated text that matches one in the template's."""
        if location is None:
            return None
        offset, annotation = location.offset, location.annotation
        part = bisect_right(self.starts, offset) - 1
        offset += starts[part] - self.starts[part]
        return _location((location.source, offset, holes[self.holes[annotation]] if annotation else None))


class Lines:
    """A node in a trie of lines. It has the templates of the ops that end with these lines."""

    def __init__(self) -> None:
        self.next: dict[str, Lines] = {}
        self.templates: dict[tuple[str, tuple[int, ...]], _Template] = {}


class Copy:
    """An op from a template, the names of its results, and the offset at which its text ends."""

    def __init__(self, op: Operation, results: list[tuple[str, list[Value]]], end: int) -> None:
        self.op, self.results, self.end = op, results, end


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
    holes = list(outline.holes)
    written = [holes[number] for number in outline.pattern if holes[number].startswith("@")]
    found = [symbol for op in ops for _, symbol in _symbols_of(op)]
    # A name could also stand in a comment, or within a larger attribute or a type.
    spelled = sum([each.count("@") for op in ops for each in _texts_of(op)])
    references = sum([name != "sym_name" for op in ops for name, _ in _symbols_of(op)])
    return "//" not in text and spelled == references and sorted(written) == sorted(found)


def _keeps_a_hole(op: Operation, outline: _Outline) -> bool:
    """Whether the op may hold a name or a location that a copy would have to change."""
    for location in [op.location, *[value.location for value in _arguments_of(op)]]:
        if location is not None and location.annotation and location.annotation not in outline.holes:
            return True
    return spells_holes(op)


def spells_holes(op: Operation) -> bool:
    """Whether a type or an attribute of the op has text that looks like a hole, as the string "%d" does."""
    return any("%" in text or "loc(" in text for text in _texts_of(op))


def _texts_of(op: Operation) -> list[str]:
    literals = [*[value.type for value in op.operands + op.results + _arguments_of(op)], *op.attrs.values()]
    return [op.name, *op.attrs, *[literal.text for literal in literals]]


def _arguments_of(op: Operation) -> list[Value]:
    return [value for region in op.regions for block in region.blocks for value in block.args]
