"""Remembers how a piece of text parsed, and replays that where it recurs under other value names.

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
from tenbuf.ir.definition import OpDef
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.text.cursor import BLANK, SUFFIX

MAX_LINES = 48
MAX_WIDTH = 1000
MAX_NAMES = 200
MAX_LENGTHS = 6  # of the ops that begin with one and the same line

_split = re.compile(f"(%{SUFFIX})").split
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
        self._patterns: dict[Hashable, Pattern | None] = {}  # None for what was seen only once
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
        return _new_tuple(Sighting, (key, pieces, start, found.end()))

    def replay(self, start: int, dialect: str, known: Names) -> tuple[Operation, Pattern, Sighting] | None:
        """The op at `start`, if its text is known and its names are bound as they were."""
        seen = self._sight(start, 1, dialect)
        if seen is None:
            return None
        pattern = self._patterns.get(seen.key)
        for lines in self._lengths.get(seen.key[0], ()) if pattern is None else ():
            seen = self._sight(start, lines, dialect)
            if seen is not None and (pattern := self._patterns.get(seen.key)) is not None:
                break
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
        return self._build(pattern.recipe, values, starts), pattern, seen

    def _build(self, recipe: Recipe, values: list[Value], starts: list[int]) -> Operation:
        kind, numbers, types, attrs, segments, (piece, offset, annotation), bodies = recipe
        source = self.source
        location = _new_tuple(Location, (source, starts[piece] + offset, annotation))
        operands = [values[number] for number in numbers]
        regions: Any = [] if bodies else ()
        for body in bodies:
            if body is None:
                regions.append(Region())
                continue
            block = Block()
            for type_, (piece, offset, annotation) in body[0]:
                place = _new_tuple(Location, (source, starts[piece] + offset, annotation))
                values.append(block.add_argument(type_, place))
            for inner in body[1]:
                block.insert(self._build(inner, values, starts))
            regions.append(Region(block))
        op = Operation(kind, operands, types, attrs.copy(), location, segments, regions)
        values += op.results
        return op

    def learn(self, op: Operation, start: int, end: int, dialect: str, known: Names) -> None:
        """Note what the parser made of the text from `start` to `end`; `known` has the op's results now."""
        if end - start > MAX_LINES * MAX_WIDTH or op.kind.is_isolated:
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
                lengths = self._lengths.setdefault(first.key[0], [])
                lengths += [lines] if lines not in lengths and len(lengths) < MAX_LENGTHS else []


def _is_plain(op: Operation) -> bool:
    """Whether the op has no jumps, and no `%` in its text that is not a value's name."""
    arguments = [value for region in op.regions for block in region.blocks for value in block.args]
    if op.successors or op.kind.is_isolated or any(len(region.blocks) > 1 for region in op.regions):
        return False
    locations = [op.location, *(argument.location for argument in arguments)]
    texts = [op.name, *op.attrs, *(attribute.text for attribute in op.attrs.values())]
    texts += (value.type.text for value in op.operands + op.results + arguments)
    return None not in locations and "%" not in "".join(
        texts + [each.annotation or "" for each in locations if each]
    )


def _pattern(op: Operation, seen: Sighting, known: Names) -> Pattern | None:
    pieces = seen.pieces
    starts = list(accumulate(map(len, pieces), initial=seen.start))
    names = {pieces[at]: at for at in reversed(range(1, len(pieces), 2))}
    inner = op.walk()
    used = {value for each in inner for value in each.operands}
    numbers: dict[Value, int] = {}
    inputs, results, fresh = [], [], []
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
        return Recipe(
            each.kind, operands, types, each.attrs.copy(), each.segments, spot(each.location), bodies
        )

    try:
        return Pattern(recipe(op), inputs, results, fresh)
    except KeyError:  # It uses a value ahead of its definition.
        return None
