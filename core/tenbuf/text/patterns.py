"""Remembers how a piece of text parsed, and replays that where it recurs under other names.

Programs repeat themselves: a network is a few dozen distinct ops, each written hundreds of times. The parser
stays the only authority. A pattern is taken from what it built, and any doubt sends the text back to it.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Hashable
from typing import Any

from tenbuf.errors import Location, Source
from tenbuf.ir.attributes import Attribute, StringAttr, SymbolRefAttr
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.text.cursor import BLANK, SUFFIX

MAX_LINES = 48
MAX_WIDTH = 1000
MAX_NAMES = 200
CREDIT = 64
MAX_LENGTHS = 6  # of the ops that begin with one and the same line

# Apart, since a pattern that opens with one fixed character is searched for several times faster.
_split_at_values = re.compile(f"(%{SUFFIX})").split
_split_at_symbols = re.compile(f"(@{SUFFIX})").split
_split_at_locations = re.compile(rf'(loc\((?<= loc\()(?:#{SUFFIX}|"[^"\\\n]*+":[0-9]++:[0-9]++)\))').split
# Its group is the token that follows, which may decide where an op ends.
_following = re.compile(rf"{BLANK}(?=([\w.]+|.))").match
_new_tuple = tuple.__new__  # several times faster than calling a named tuple's class

Names = dict[str, list[Value]]


def _split(text: str) -> list[str]:
    """Text and names, by turns. A plain `loc(...)` counts as a name, since each op may have its own."""
    pieces: list[str] = _split_at_values(text)
    if "@" in text:
        pieces = _split_further(pieces, "@", _split_at_symbols)
    return _split_further(pieces, " loc(", _split_at_locations) if " loc(" in text else pieces


def _split_further(pieces: list[str], mark: str, split: Callable[[str], list[str]]) -> list[str]:
    finer: list[str] = []
    for piece in pieces:
        if mark in piece:
            finer += split(piece)
        else:
            finer.append(piece)
    return finer


class Spot:
    """A piece of the split text, an offset in it, and the `loc(...)` or the piece that has it."""

    def __init__(self, location: Any, names: dict[str, int], starts: list[int]) -> None:
        self.piece = min(bisect_right(starts, location.offset), len(starts) - 1) - 1
        self.offset: int = location.offset - starts[self.piece]
        self.annotation: str | None = location.annotation
        self.name = names.get(location.annotation, 0)


class Recipe:
    """How to build an op. Values are numbered: those from outside first, then in order of definition."""

    def __init__(
        self, op: Operation, numbers: dict[Value, int], names: dict[str, int], starts: list[int]
    ) -> None:
        self.kind, self.attrs, self.segments = op.kind, op.attrs.copy(), op.segments
        self.operands = [numbers[value] for value in op.operands]
        self.types = [result.type for result in op.results]
        self.spot = Spot(op.location, names, starts)
        self.symbols: list[tuple[str, int, Callable[[str], Any]]] = []  # attributes that are made from a name
        for key, attribute in op.attrs.items():
            if name := _symbol(key, attribute):
                self.symbols.append((key, names[name], type(attribute)))
        self.bodies = [
            Body(each.blocks[0], numbers, names, starts) if each.blocks else None for each in op.regions
        ]
        for result in op.results:
            numbers[result] = len(numbers)


class Body:
    def __init__(
        self, block: Block, numbers: dict[Value, int], names: dict[str, int], starts: list[int]
    ) -> None:
        for argument in block.args:
            numbers[argument] = len(numbers)
        self.arguments = [(value.type, Spot(value.location, names, starts)) for value in block.args]
        self.recipes = [Recipe(op, numbers, names, starts) for op in block.ops()]


class Pattern:
    """Names are given by the position of their first mention. Raises `KeyError` if the op makes none."""

    def __init__(self, op: Operation, seen: Sighting, known: Names) -> None:
        self.inputs: list[tuple[int, int, Any]] = []  # name, result number, type
        self.results: list[tuple[int, int, int]] = []  # name, and the range of results that it stands for
        self.fresh: list[int] = []  # names that must not be defined yet
        names = {seen.pieces[at]: at for at in reversed(range(1, len(seen.pieces), 2))}
        used = {value for each in op.walk() for value in each.operands}
        numbers: dict[Value, int] = {}
        for name, at in names.items():
            if name[0] != "%":
                continue
            group = known.get(name, [])
            if group and group[0].op is op:
                self.results.append((at, group[0].index, group[0].index + len(group)))
            if not group or group[0].op is op:
                self.fresh.append(at)
                continue
            for number, value in enumerate(group):
                if value in used:
                    numbers[value] = len(numbers)
                    self.inputs.append((at, number, value.type))
        self.recipe = Recipe(op, numbers, names, seen.starts())


class Sighting:
    """`head` is the text without its names, and `key` also tells which of those are the same."""

    __slots__ = ("end", "head", "key", "pieces", "start")

    def __init__(self, pieces: list[str], following: str, dialect: str, start: int, end: int) -> None:
        self.pieces, self.start, self.end = pieces, start, end
        self.head = "%".join(pieces[::2])
        key: list[object] = [self.head, following, dialect]
        mentions: dict[str, int] = {}
        for at in range(1, len(pieces), 2):
            name = pieces[at]
            key.append(mentions.get(name, 0))
            mentions[name] = at
            if name[0] != "%":
                key.append(name[0])
        self.key: Hashable = tuple(key)

    def starts(self) -> list[int]:
        starts = [self.start]
        for piece in self.pieces:
            starts.append(starts[-1] + len(piece))
        return starts


class Patterns:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.text
        self._patterns: dict[Hashable, Pattern | None] = {}  # None for what was seen only once
        self._credit: dict[str, int] = {}  # misses that a first line can afford before it is given up
        self._lengths: dict[str, list[int]] = {}  # by an op's first line, for those with several

    def _sight(self, start: int, lines: int, dialect: str) -> Sighting | None:
        end = start
        for _ in range(lines):
            end = self.text.find("\n", end, end + MAX_WIDTH + 1) + 1
            if not end:
                return None
        found = _following(self.text, end)
        if found is None:
            return None
        end = found.end()
        pieces = _split(self.text[start:end])
        return Sighting(pieces, found[1], dialect, start, end) if len(pieces) // 2 <= MAX_NAMES else None

    def _recognize(self, start: int, dialect: str) -> tuple[Pattern, Sighting] | None:
        first = self._sight(start, 1, dialect)
        if first is None:
            return None
        if pattern := self._patterns.get(first.key):
            return pattern, first
        if self._credit.get(first.head, 0) > 0:
            for lines in self._lengths[first.head]:
                seen = self._sight(start, lines, dialect)
                if seen is not None and (longer := self._patterns.get(seen.key)):
                    self._credit[first.head] += 2
                    return longer, seen
            self._credit[first.head] -= 1
        return None

    def replay(
        self, start: int, dialect: str, known: Names, scope: list[str]
    ) -> tuple[Operation, int] | None:
        """The op at `start` and its end, if its text is known and its names are bound as they were.

        Its results enter `known`, and their names `scope`.
        """
        recognized = self._recognize(start, dialect)
        if recognized is None:
            return None
        pattern, seen = recognized
        pieces, values = seen.pieces, []
        for name, number, type_ in pattern.inputs:
            group = known.get(pieces[name])
            if group is None or number >= len(group) or group[number].type is not type_:
                return None
            values.append(group[number])
        for name in pattern.fresh:
            if pieces[name] in known:
                return None
        op = self._build(pattern.recipe, values, pieces, seen.starts())
        for name, first, last in pattern.results:
            known[pieces[name]] = op.results[first:last]
            scope.append(pieces[name])
        return op, seen.end

    def _locate(self, spot: Spot, pieces: list[str], starts: list[int]) -> Location:
        annotation = pieces[spot.name] if spot.name else spot.annotation
        return _new_tuple(Location, (self.source, starts[spot.piece] + spot.offset, annotation))

    def _build(self, recipe: Recipe, values: list[Value], pieces: list[str], starts: list[int]) -> Operation:
        operands = [values[number] for number in recipe.operands]
        regions: list[Region] = []
        for body in recipe.bodies:
            regions.append(Region())
            if body is not None:
                block = regions[-1].append(Block())
                for type_, spot in body.arguments:
                    values.append(block.add_argument(type_, self._locate(spot, pieces, starts)))
                for inner in body.recipes:
                    block.insert(self._build(inner, values, pieces, starts))
        location = self._locate(recipe.spot, pieces, starts)
        op = Operation(recipe.kind, operands, (), recipe.attrs.copy(), location, recipe.segments, regions)
        for type_ in recipe.types:
            values.append(op.add_result(type_))
        for key, name, attribute in recipe.symbols:
            op.attrs[key] = attribute(pieces[name][1:])
        return op

    def learn(self, op: Operation, start: int, end: int, dialect: str, known: Names) -> None:
        """Note what the parser made of the text from `start` to `end`; `known` has the op's results now."""
        if end - start > MAX_LINES * MAX_WIDTH:
            return
        lines = self.text.count("\n", start, end)
        seen = self._sight(start, lines, dialect) if 0 < lines <= MAX_LINES else None
        if seen is None or seen.end != end:
            return
        if seen.key not in self._patterns:
            self._patterns[seen.key] = None
        elif self._patterns[seen.key] is None:
            self._patterns[seen.key] = _pattern(op, seen, known)
            if lines > 1 and (first := self._sight(start, 1, dialect)) is not None:
                self._credit.setdefault(first.head, CREDIT)
                lengths = self._lengths.setdefault(first.head, [])
                lengths += [lines] if lines not in lengths and len(lengths) < MAX_LENGTHS else []


def _symbol(key: str, attribute: Attribute) -> str | None:
    """The symbol that an attribute defines or refers to, as it is written."""
    if isinstance(attribute, SymbolRefAttr) and not attribute.nested:
        return f"@{attribute.root}"
    return f"@{attribute.value}" if key == "sym_name" and isinstance(attribute, StringAttr) else None


def _locations(op: Operation) -> list[Location | None]:
    return [op.location, *[argument.location for argument in _arguments(op)]]


def _arguments(op: Operation) -> list[Value]:
    return [value for region in op.regions for block in region.blocks for value in block.args]


def _is_plain(op: Operation) -> bool:
    """Whether the op has no jumps, and nothing in its text that only looks like a name."""
    if op.successors or any(len(region.blocks) > 1 for region in op.regions):
        return False
    texts = [op.name, *op.attrs, *[each.text for key, each in op.attrs.items() if not _symbol(key, each)]]
    texts += [value.type.text for value in op.operands + op.results + _arguments(op)]
    if any("loc(" in text for text in texts) or None in _locations(op):
        return False
    text = "".join(texts + [each.annotation or "" for each in _locations(op) if each])
    return "%" not in text and "@" not in text


def _pattern(op: Operation, seen: Sighting, known: Names) -> Pattern | None:
    """None unless each symbol and location in the text is one that the ops hold."""
    ops, mentions = op.walk(), [piece for piece in seen.pieces[1::2] if piece[0] != "%"]
    symbols = [_symbol(key, attribute) for each in ops for key, attribute in each.attrs.items()]
    annotations = [place.annotation for each in ops for place in _locations(each) if place]
    held = [each for each in symbols if each] + [each for each in annotations if each and each in mentions]
    if sorted(mentions) != sorted(held) or not all(map(_is_plain, ops)):
        return None
    if any(annotations) and any("//" in piece for piece in seen.pieces[::2]):
        return None  # The location that is mentioned may be one in a comment.
    try:
        return Pattern(op, seen, known)
    except KeyError:  # It uses a value ahead of its definition, or spells a symbol in quotes.
        return None
