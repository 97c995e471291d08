"""Source locations, and the exceptions that carry them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

EXCERPT_WIDTH = 160


class Source:
    """A named text. `first_line` numbers a part that was cut from a larger file.

    The text is empty for a file that is only known by name, from a `loc(...)`.
    """

    def __init__(self, name: str, text: str, first_line: int = 1) -> None:
        self.name = name
        self.text = text
        self.first_line = first_line

    @cached_property
    def line_starts(self) -> list[int]:
        ending = "\n" if "\n" in self.text else "\r"
        return [0, *accumulate(len(line) + 1 for line in self.text.split(ending))]


class Location(NamedTuple):
    """A place in a source, and the `loc(...)` written there, if any."""

    source: Source
    offset: int
    annotation: str | None = None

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


class Diagnostic(NamedTuple):
    severity: str
    message: str
    location: Location | None = None
    notes: tuple[Diagnostic, ...] = ()

    def __str__(self) -> str:
        head = f"{self.severity}: {self.message}"
        lines = [f"{self.location}: {head}" if self.location else head]
        if self.location and self.location.source.text:
            lines += self.location.excerpt()
        return "\n".join([*lines, *map(str, self.notes)])


class TenbufError(Exception):
    """The base of all that tenbuf raises. `str()` gives the text of a compiler's error."""

    def __init__(self, message: str, location: Location | None = None, *notes: Diagnostic) -> None:
        super().__init__(message)
        self.message = message
        self.location = location
        self.notes = notes

    @property
    def diagnostic(self) -> Diagnostic:
        return Diagnostic("error", self.message, self.location, self.notes)

    def __str__(self) -> str:
        return str(self.diagnostic)


class ParseError(TenbufError):
    """The text is not MLIR 22."""


class VerifyError(TenbufError):
    """The program breaks a rule of the IR or of one of its ops."""


class BufferizeError(TenbufError):
    """A valid program could not be bufferized or transformed."""


class OptionError(TenbufError):
    """An option, a pass name or an input that the caller gave makes no sense."""


class PluginError(TenbufError):
    """A plugin failed to load, clashed with another, or raised in a hook."""


class RunError(TenbufError):
    """The interpreter could not go on."""


class MemoryFault(RunError):
    """The interpreted program misused memory."""


class Trap(RunError):
    """The interpreted program aborts, as its native code would. Traps of one `cause` count as the same."""

    def __init__(self, message: str, location: Location | None = None, cause: str | None = None) -> None:
        super().__init__(message, location)
        self.cause = cause or message


class BoundsTrap(Trap, MemoryFault):
    """An index or a window is out of bounds, which is as wrong on a tensor as on a memref."""


def spell_bytes(count: int) -> str:
    """For people: rounded to a unit, as in 1.5 MiB."""
    units = ("B", "KiB", "MiB", "GiB", "TiB")
    power = min(max(count.bit_length() - 1, 0) // 10, len(units) - 1)
    tenths = (count * 20 // 1024**power + 1) // 2
    return f"{tenths // 10}.{tenths % 10}".removesuffix(".0") + f" {units[power]}"


def failure(culprit: str, doing: str, error: Exception, location: Location | None = None) -> Exception:
    """What to raise for an error in a plugin's code. A diagnostic about the user's program stays as it is."""
    if isinstance(error, TenbufError) and (error.location or not isinstance(error, PluginError)):
        return error
    cause = error.message if isinstance(error, TenbufError) else f"{type(error).__name__}: {error}"
    blamed = PluginError(f"{culprit} failed {doing}: {cause}", location)
    blamed.__cause__ = error
    return blamed


@contextmanager
def blame(culprit: str, doing: str, location: Location | None = None) -> Iterator[None]:
    """Report whatever goes wrong in a plugin's code as that plugin's failure."""
    try:
        yield
    except Exception as error:
        raise failure(culprit, doing, error, location)  # noqa: B904 (`failure` sets the cause)
