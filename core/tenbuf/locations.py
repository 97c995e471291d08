"""Source texts, and places in them."""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate
from typing import Final, final

EXCERPT_WIDTH: Final = 160


@final
class Source:
    """A named text. `first_line` numbers a part that was cut from a larger file.

    The text is empty for a file that is only known by name, from a `loc(...)`.
    """

    def __init__(self, name: str, text: str, first_line: int = 1) -> None:
        self.name = name
        self.text = text
        self.first_line = first_line
        self._line_starts: list[int] = []

    @property
    def line_starts(self) -> list[int]:
        if not self._line_starts:
            ending = "\n" if "\n" in self.text else "\r"
            self._line_starts = [0, *accumulate([len(line) + 1 for line in self.text.split(ending)])]
        return self._line_starts

    def __reduce__(self) -> tuple[object, ...]:
        return Source, (self.name, self.text, self.first_line)


@final
class Location:
    """A place in a source, and the `loc(...)` written there, if any."""

    __slots__ = ("annotation", "offset", "source")

    def __init__(self, source: Source, offset: int, annotation: str | None = None) -> None:
        self.source: Final = source
        self.offset: Final = offset
        self.annotation: Final = annotation

    def annotated(self, annotation: str | None) -> Location:
        """The same place, with another `loc(...)`."""
        return Location(self.source, self.offset, annotation)

    @property
    def _row(self) -> int:
        return bisect_right(self.source.line_starts, self.offset) - 1 if self.source.text else 0

    @property
    def line(self) -> int:
        return self._row + self.source.first_line

    @property
    def column(self) -> int:
        return self.offset - self.source.line_starts[self._row] + 1

    def excerpt(self) -> tuple[str, str]:
        """The source line, cut to a readable width, and a line with a caret under this place."""
        starts, row = self.source.line_starts, self._row
        start = max(starts[row], self.offset - EXCERPT_WIDTH // 2)
        line = self.source.text[start : min(starts[row + 1] - 1, start + EXCERPT_WIDTH)].rstrip()
        line = "".join(char if char.isprintable() else " " for char in line)
        return line, " " * (self.offset - start) + "^"

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def __repr__(self) -> str:
        return f"<Location {self}>"

    def __reduce__(self) -> tuple[object, ...]:
        return Location, (self.source, self.offset, self.annotation)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Location):
            return False
        return (
            self.source is other.source
            and self.offset == other.offset
            and self.annotation == other.annotation
        )

    def __hash__(self) -> int:
        return hash((self.source, self.offset))
