"""Diagnostics, and the exceptions that carry them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tenbuf.locations import Location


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
