"""Reads generic form that MLIR printed with debug info, so that diagnostics point where its locations do."""

from __future__ import annotations

import re
from collections.abc import Callable

from tenbuf.errors import TenbufError
from tenbuf.ir.registry import Registry
from tenbuf.locations import Location, Source
from tenbuf.module import Module, parse_module
from tenbuf.text.literals import LiteralReader
from tenbuf.text.scanning import STRING

_alias_definitions = re.compile(r"^(#loc[0-9]*) = (.*)$", re.M).findall
_parts = re.compile(rf"({STRING})(?::([0-9]+)(?::([0-9]+))?)?|#loc[0-9]*").finditer
_trailing_location = re.compile(r".* (loc\(.*\))$", re.M).match

# Gives the place at a line and column of the named file, or None if the file's text is not at hand.
Finder = Callable[[str, int, int], Location | None]


def parse_located(
    generic: Source, context: Registry, find: Finder = lambda *_: None, *, annotate: bool = True
) -> Module:
    """The module, with each op and argument at the first file position in its `loc(...)`.

    With `annotate`, a `loc(...)` is kept for printing, unless it is a position that `find` knows.
    """
    locator = _Locator(generic, find, annotate)
    try:
        module = parse_module(generic, context)
    except TenbufError as error:
        error.location = locator.of_error(error.location)
        error.notes = tuple(note._replace(location=locator.of_error(note.location)) for note in error.notes)
        raise
    for op in module.op.walk():
        op.location = locator.moved(op.location)
        for argument in [value for region in op.regions for block in region.blocks for value in block.args]:
            argument.argument_location = locator.moved(argument.argument_location)
    return module


class _Locator:
    def __init__(self, generic: Source, find: Finder, annotate: bool) -> None:
        self.find, self.annotate = find, annotate
        self.aliases = dict(_alias_definitions(generic.text))
        self.positions: dict[str, tuple[str, int, int] | None] = {}

    def position(self, text: str) -> tuple[str, int, int] | None:
        """The first file, line and column in a location, such as the callee's in a `callsite`."""
        if text not in self.positions:
            self.positions[text] = next(filter(None, map(self._position_of_part, _parts(text))), None)
        return self.positions[text]

    def _position_of_part(self, part: re.Match[str]) -> tuple[str, int, int] | None:
        if part[2] is None:
            return self.position(self.aliases[part[0]]) if part[0] in self.aliases else None
        name = part[1][1:-1]
        if "\\" in name:
            name = LiteralReader().read_attribute(part[1], 0)[0].value  # type: ignore[attr-defined]
        return name, int(part[2]), int(part[3] or 1)

    def moved(self, location: Location | None) -> Location | None:
        if location is None or location.annotation is None:
            return location
        if position := self.position(location.annotation):
            if found := self.find(*position):
                return found
            name, line, column = position
            location = Location(Source(name, "", line), max(column - 1, 0), location.annotation)
        return location if self.annotate else location.annotated(None)

    def of_error(self, location: Location | None) -> Location | None:
        """An error within an op's text counts as being at the `loc(...)` that ends its line."""
        if location is None or location.annotation:
            return self.moved(location)
        found = _trailing_location(location.source.text, location.offset)
        return self.moved(location.annotated(found and found[1]))
