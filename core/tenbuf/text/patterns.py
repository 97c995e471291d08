"""Remembers how a piece of text parsed, and replays that where it recurs under other names.

Programs repeat themselves: a network is a few dozen distinct ops, each written hundreds of times. The parser
stays the only authority. A pattern is taken from what it built, and any doubt sends the text back to it.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

from tenbuf.errors import Location, Source
from tenbuf.ir.attributes import Attribute, StringAttr, SymbolRefAttr
from tenbuf.ir.definition import OpDef
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.text.cursor import BLANK, SUFFIX

MAX_LINES = 48
MAX_WIDTH = 1000
MAX_NAMES = 200
CREDIT = 64
MAX_LENGTHS = 6  # of the ops that begin with one and the same line

_split = re.compile(f"([%@]{SUFFIX})").split
_new_tuple = tuple.__new__  # several times faster than calling a named tuple's class

Spot = tuple[int, int, str | None]  # a piece of the split text, an offset in it, and the `loc(...)`
Names = Mapping[str, Sequence[Value]]


@cache
def _lines(count: int) -> Callable[[str, int], re.Match[str] | None]:
    """Matches so many lines. Its group is the token that follows, which may decide where an op ends."""
    return re.compile(rf"(?:[^\n]{{0,{MAX_WIDTH}}}+\n){{{count}}}{BLANK}(?=([\w.]+|.))").match


class Recipe(NamedTuple):
    """How to build an op. Values are numbered: those from outside first, then in order of definition."""

    kind: OpDef
    operands: list[int]
    types: list[Any]
    attrs: dict[str, Any]
    segments: tuple[int, ...] | None
    symbols: list[tuple[str, int, Callable[[str], Any]]]  # attributes that are made from a name
    spot: Spot
    regions: list[tuple[list[tuple[Any, Spot]], list[Recipe]] | None]


class Pattern(NamedTuple):
    """Names are given by the position of their first mention."""

    recipe: Recipe
    inputs: list[tuple[int, int, Any]]  # name, result number, type
    results: list[tuple[int, int, int]]  # name, and the range of results that it stands for
    fresh: list[int]  # names that must not be defined yet


class Sighting(NamedTuple):
    key: tuple[Any, ...]  # the text without its names first
    pieces: list[str]  # text and value names, by turns
    start: int
    end: int


class Patterns:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.text
        self.repeats: dict[Operation, list[Value]] = {}  # for the verifier
        self._patterns: dict[Hashable, Pattern | None] = {}  # None for what was seen only once
        self._credit: dict[str, int] = {}  # misses that a first line can afford before it is given up
        self._lengths: dict[str, list[int]] = {}  # by an op's first line, for those with several

    def _sight(self, start: int, lines: int, dialect: str) -> Sighting | None:
        found = _lines(lines)(self.text, start)
        if found is None:
            return None
        pieces = _split(found[0])
        names = pieces[1::2]
        if len(names) > MAX_NAMES:
            return None
        key = ("%".join(pieces[::2]), found[1], dialect, *map(names.index, names))
        if "@" in found[0]:
            key += tuple([name[0] for name in names])
        return _new_tuple(Sighting, (key, pieces, start, found.end()))

    def replay(self, start: int, dialect: str, known: Names) -> tuple[Operation, Pattern, Sighting] | None:
        """The op at `start`, if its text is known and its names are bound as they were."""
        seen = self._sight(start, 1, dialect)
        if seen is None:
            return None
        pattern = self._patterns.get(seen.key)
        head = seen.key[0]
        if pattern is None and head in self._lengths and self._credit[head] > 0:
            for lines in self._lengths[head]:
                seen = self._sight(start, lines, dialect)
                if seen is not None and (pattern := self._patterns.get(seen.key)) is not None:
                    break
            self._credit[head] += -1 if pattern is None else 2
        if pattern is None or seen is None:
            return None
        pieces, values = seen.pieces, []
        for name, number, type_ in pattern.inputs:
            group = known.get(pieces[name], ())
            if number >= len(group) or group[number].type is not type_:
                return None
            values.append(group[number])
        for name in pattern.fresh:
            if pieces[name] in known:
                return None
        starts = list(accumulate(map(len, pieces), initial=start))
        op = self._build(pattern.recipe, values, pieces, starts)
        if op.regions:
            self.repeats[op] = values[: len(pattern.inputs)]
        return op, pattern, seen

    def _build(self, recipe: Recipe, values: list[Value], pieces: list[str], starts: list[int]) -> Operation:
        kind, numbers, types, attrs, segments, symbols, (piece, offset, annotation), bodies = recipe
        source = self.source
        location = _new_tuple(Location, (source, starts[piece] + offset, annotation))
        operands = list(map(values.__getitem__, numbers))
        regions: Any = [] if bodies else ()
        for body in bodies:
            if body is None:
                regions.append(Region())
                continue
            block = Block()
            places = block.argument_locations = {}
            for type_, (piece, offset, annotation) in body[0]:
                argument = Value(type_, None, len(places), block)
                places[argument] = _new_tuple(Location, (source, starts[piece] + offset, annotation))
            block.args += places
            values += places
            for inner in body[1]:
                block.insert(self._build(inner, values, pieces, starts))
            regions.append(Region(block))
        op = Operation(kind, operands, types, attrs.copy(), location, segments, regions)
        for key, name, attribute in symbols:
            op.attrs[key] = attribute(pieces[name][1:])
        values += op.results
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
        elif self._patterns[seen.key] is None and all(map(_is_plain, op.walk())):
            self._patterns[seen.key] = _pattern(op, seen, known)
            if lines > 1 and (first := self._sight(start, 1, dialect)) is not None:
                self._credit.setdefault(first.key[0], CREDIT)
                lengths = self._lengths.setdefault(first.key[0], [])
                lengths += [lines] if lines not in lengths and len(lengths) < MAX_LENGTHS else []


def _symbol(key: str, attribute: Attribute) -> str | None:
    """The symbol that an attribute defines or refers to, as it is written."""
    if isinstance(attribute, SymbolRefAttr) and not attribute.nested:
        return f"@{attribute.root}"
    return f"@{attribute.value}" if key == "sym_name" and isinstance(attribute, StringAttr) else None


def _is_plain(op: Operation) -> bool:
    """Whether the op has no jumps, and no `%` or `@` in its text but those of plain names."""
    arguments = [value for region in op.regions for block in region.blocks for value in block.args]
    if op.successors or any(len(region.blocks) > 1 for region in op.regions):
        return False
    locations = [op.location, *(argument.location for argument in arguments)]
    texts = [op.name, *op.attrs, *(each.text for key, each in op.attrs.items() if not _symbol(key, each))]
    texts += (value.type.text for value in op.operands + op.results + arguments)
    text = "".join(texts + [each.annotation or "" for each in locations if each])
    return None not in locations and "%" not in text and "@" not in text


def _pattern(op: Operation, seen: Sighting, known: Names) -> Pattern | None:
    pieces = seen.pieces
    starts = list(accumulate(map(len, pieces), initial=seen.start))
    names = {pieces[at]: at for at in reversed(range(1, len(pieces), 2))}
    inner = op.walk()
    used = {value for each in inner for value in each.operands}
    numbers: dict[Value, int] = {}
    inputs, results, fresh = [], [], []
    mentions = [piece for piece in pieces[1::2] if piece[0] == "@"]
    if sorted(mentions) != sorted(
        filter(None, (_symbol(*item) for each in inner for item in each.attrs.items()))
    ):
        return None
    for name, at in names.items():
        group = known.get(name, ())
        if group and group[0].op is op:
            results.append((at, group[0].index, group[0].index + len(group)))
        if not group or group[0].op is op:
            fresh.append(at)
            continue
        for number, value in enumerate(group):
            if value in used:
                numbers[value] = len(numbers)
                inputs.append((at, number, value.type))

    def spot(location: Any) -> Spot:
        piece = min(bisect_right(starts, location.offset), len(pieces)) - 1
        return piece, location.offset - starts[piece], location.annotation

    def recipe(each: Operation) -> Recipe:
        operands, bodies = [numbers[value] for value in each.operands], []
        for region in each.regions:
            body = None
            for block in region.blocks:
                numbers.update((argument, len(numbers)) for argument in block.args)
                body = [(value.type, spot(value.location)) for value in block.args], list(map(recipe, block))
            bodies.append(body)
        numbers.update((result, len(numbers)) for result in each.results)
        types = [result.type for result in each.results]
        symbols: list[tuple[str, int, Callable[[str], Any]]] = [
            (key, names[name], type(attribute))
            for key, attribute in each.attrs.items()
            if (name := _symbol(key, attribute))
        ]
        return Recipe(
            each.kind, operands, types, each.attrs.copy(), each.segments, symbols, spot(each.location), bodies
        )

    try:
        return Pattern(recipe(op), inputs, results, fresh)
    except KeyError:  # It uses a value ahead of its definition, or spells a symbol in quotes.
        return None
