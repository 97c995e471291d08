"""Reads a type or an attribute that a plugin defines."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tenbuf.errors import Location
from tenbuf.ir.dialects import Parametric
from tenbuf.plugins.loading import failure
from tenbuf.text.scanning import LiteralError

if TYPE_CHECKING:
    from tenbuf.text.parser import Parser


def read_parametric(parser: Parser, name: str, start: int, end: int) -> Parametric:
    """`start` and `end` enclose the name and its brackets. The parser stays where it is."""
    kind, resume = parser.context.literals[name], parser.pos
    try:
        parser.skip_to(end)
        following = parser.pos
        parser.skip_to(start + len(name))
        found = kind.parse(parser)
        if parser.pos != following:
            raise parser.error(f"'{name}' has other parameters than these", start)
        if not isinstance(found, kind):
            raise TypeError(f"it gives {found!r:.80} instead of an instance")
        str(found)  # A faulty `print` shows now, while there is a place to point at.
        return found
    except LiteralError:
        raise
    except ValueError as error:
        raise parser.error(f"'{name}' {error}", start) from None
    except Exception as error:
        culprit = parser.context.providers["type or attribute", name]
        raise failure(culprit, f"to read '{name}'", error, Location(parser.source, start))  # noqa: B904
    finally:
        parser.pos = resume
