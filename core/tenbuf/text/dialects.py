"""Bases for a plugin's own types and attributes. Those of no plugin stay opaque text."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, Self

from tenbuf.errors import failure
from tenbuf.ir.attributes import OpaqueAttr, spell_name
from tenbuf.ir.interning import Attribute, Interned
from tenbuf.ir.registry import Registry
from tenbuf.ir.types import OpaqueType, Type
from tenbuf.locations import Location
from tenbuf.text.cursor import Cursor
from tenbuf.text.scanning import LiteralError, skip_brackets


class Parametric(Interned):
    """`parameters` gives each field's class; calling the class with their values gives the one instance.

    By default they are spelled `<a, b>`, which serves `int`, `str` (a keyword), types and attributes.
    Any other hashable value needs `parse` and `print`.
    """

    name: ClassVar[str] = ""
    sigil: ClassVar[str]
    parameters: ClassVar[Mapping[str, type]] = {}

    @classmethod
    def _checked(cls, values: tuple[Any, ...], *extras: Any) -> Self:
        classes = cls.parameters.values()
        if len(values) != len(classes) or not all(map(isinstance, values, classes)):
            wanted = ", ".join(f"{name}: {kind.__name__}" for name, kind in cls.parameters.items())
            raise ValueError(f"takes the parameters ({wanted})")
        instance = cls._intern(*values, *extras)
        instance.verify()
        return instance

    @property
    def fields(self) -> tuple[object, ...]:
        return tuple([getattr(self, name) for name in self._field_names])

    @classmethod
    def parse(cls, parser: Cursor) -> Self:
        """Read what follows the name."""
        values: list[Any] = []
        for kind in cls.parameters.values():
            parser.expect("," if values else "<")
            if kind is str:
                values.append(parser.string() if parser.peek() == '"' else parser.word())
            else:
                values.append(parser.integer() if kind is int else parser.attribute())
        if values:
            parser.expect(">")
        return cls(*values)

    def print(self) -> str:
        """What follows the name."""
        values = [getattr(self, name) for name in self.parameters]
        spelled = [spell_name(value) if isinstance(value, str) else str(value) for value in values]
        return f"<{', '.join(spelled)}>" if values else ""

    def verify(self) -> None:
        """Raise `ValueError` if the parameters make no sense."""


class DialectType(Parametric, OpaqueType):
    """`!name<...>`. With a `storage`, the builtin type that holds its values, it has a size and can run."""

    sigil = "!"
    is_memref_element: ClassVar[bool] = True  # whether a memref may hold it

    def __init_subclass__(cls) -> None:
        cls._field_names = tuple(cls.parameters)

    def __new__(cls, *values: Any) -> Self:
        return cls._checked(values)

    def _spell(self) -> str:
        return f"!{self.name}{self.print()}"


class _Verbatim(DialectType):
    parameters = {"body": str}
    body: str

    @classmethod
    def parse(cls, parser: Cursor) -> Self:
        start = end = parser.pos
        if parser.peek() == "<":
            end = skip_brackets(parser.text, start, in_dialect=True)
            parser.skip_to(end)
        return cls(parser.text[start:end])

    def print(self) -> str:
        return self.body


@cache
def memref_element(name: str) -> type[DialectType]:
    """A definition of the type `!name<...>` which keeps its text, and says only that a memref may hold it."""
    return type("MemRefElement", (_Verbatim,), {"name": name.removeprefix("!")})


class DialectAttr(Parametric, OpaqueAttr):
    """`#name<...>`. One value more than there are parameters is the type after its colon."""

    sigil = "#"

    def __init_subclass__(cls) -> None:
        cls._field_names = (*cls.parameters, "type")

    def __new__(cls, *values: Any) -> Self:
        count = len(cls.parameters)
        if len(values) == count + 1 and isinstance(values[-1], Type | None):
            return cls._checked(values[:count], values[-1])
        return cls._checked(values, None)

    @property
    def spelling(self) -> str:  # type: ignore[override]
        return f"#{self.name}{self.print()}"

    def with_type(self, type: Type | None) -> Attribute:
        return self.__class__(*self.fields[:-1], type)


def read_parametric(parser: Cursor, context: Registry, name: str, start: int, end: int) -> Any:
    """`start` and `end` enclose the name and its brackets. The parser stays where it is."""
    kind, resume = context.literals[name], parser.pos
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
        culprit = context.providers["type or attribute", name]
        raise failure(culprit, f"to read '{name}'", error, Location(parser.source, start))  # noqa: B904
    finally:
        parser.pos = resume
