"""Reads tokens. Between calls the cursor rests on a token, past all blanks and comments."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, Final, TypeVar

from mypy_extensions import mypyc_attr

from tenbuf.errors import ParseError
from tenbuf.ir.affine import AffineExpr
from tenbuf.ir.attributes import Attribute, DictAttr
from tenbuf.ir.types import FunctionType
from tenbuf.locations import Location, Source
from tenbuf.text.literals import LiteralReader
from tenbuf.text.scanning import (
    DIGITS,
    HEX_DIGITS,
    IN_WORD,
    SPACES,
    LiteralError,
    character_at,
    is_at,
    skip_all,
    skip_blanks,
    skip_brackets,
    skip_name,
    skip_string,
    skip_word,
    starts_with,
    unquote,
)

Item = TypeVar("Item")

END: Final = "\0"
MAX_DIGITS: Final = 20  # of a 64-bit integer


@mypyc_attr(allow_interpreted_subclasses=True)
class Cursor:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.text
        self.literals = LiteralReader()
        self.pos = 0
        self.skip_to(0)

    def skip_to(self, pos: int) -> None:
        self.pos = skip_blanks(self.text, pos, SPACES)

    def take(self, end: int) -> str:
        """Consume the text up to `end`, and the blanks after it."""
        token = self.text[self.pos : end]
        self.skip_to(end)
        return token

    def error(self, message: str, offset: int | None = None) -> ParseError:
        return ParseError(message, Location(self.source, self.pos if offset is None else offset))

    def expected(self, what: str) -> ParseError:
        token = re.compile(r"[%#!@^]?[\w$.]{1,40}|->|.", re.S).match(self.text, self.pos)
        if token is None:
            return self.error(f"expected {what}, but the file ends", len(self.text.rstrip()))
        return self.error(f"expected {what}, but found {token[0]!r}")

    def peek(self) -> str:
        """The next character, or `END`."""
        return character_at(self.text, self.pos) or END

    def peek_word(self) -> str:
        return self.text[self.pos : skip_word(self.text, self.pos)]

    def match(self, pattern: Callable[[str, int], re.Match[str] | None], what: str) -> re.Match[str]:
        """Consume a pattern, and the blanks after it."""
        found = pattern(self.text, self.pos)
        if found is None:
            raise self.expected(what)
        self.skip_to(found.end())
        return found

    def accept(self, token: str) -> bool:
        """Consume a keyword or punctuation, if it is next."""
        if not starts_with(self.text, self.pos, token):
            return False
        end = self.pos + len(token)
        if is_at(self.text, end, IN_WORD) and token[0].isalpha():
            return False
        self.skip_to(end)
        return True

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if not self.accept(token):
                raise self.expected(f"'{token}'")

    def word(self, what: str = "a keyword") -> str:
        end = skip_word(self.text, self.pos)
        if end == self.pos:
            raise self.expected(what)
        return self.take(end)

    def name(self, sigils: str, what: str) -> str:
        """A name such as `%0` or `^exit`, with its sigil."""
        end = skip_name(self.text, self.pos + 1)
        if self.peek() not in sigils or end == self.pos + 1:
            raise self.expected(what)
        return self.take(end)

    def choice(self, words: Sequence[str]) -> str:
        """One of `words`, bare or quoted."""
        start = self.pos
        word = self.string() if self.peek() == '"' else self.word()
        if word not in words:
            raise self.error(f"expected one of {', '.join(words)}, but found {word!r}", start)
        return word

    def integer(self) -> int:
        text, is_negative = self.text, self.peek() == "-"
        start = skip_blanks(text, self.pos + 1, SPACES) if is_negative else self.pos
        is_hex = starts_with(text, start, "0x") and is_at(text, start + 2, HEX_DIGITS)
        end = skip_all(text, start + 2, HEX_DIGITS) if is_hex else skip_all(text, start, DIGITS)
        if not 0 < end - start <= MAX_DIGITS or starts_with(text, end, "."):
            raise self.expected("an integer")
        number = int(text[start:end], 16) if is_hex else int(text[start:end])
        if number >= 2**63 + is_negative:
            raise self.error("this integer does not fit in 64 bits")
        self.skip_to(end)
        return -number if is_negative else number

    def string(self) -> str:
        if self.peek() != '"':
            raise self.expected("a string")
        return unquote(self.spelling())

    def spelling(self) -> str:
        """A keyword or a string literal, as written."""
        if self.peek() == '"':
            return self.take(skip_string(self.text, self.pos))
        return self.word("a keyword or a string")

    def symbol(self) -> str:
        if starts_with(self.text, self.pos, '@"'):
            return unquote(self.take(skip_string(self.text, self.pos + 1))[1:])
        return self.name("@", "a symbol such as @name")[1:]

    def bracketed(self) -> str:
        """The text of a balanced group, with its brackets."""
        if self.peek() not in "([{<":
            raise self.expected("an opening bracket")
        return self.take(skip_brackets(self.text, self.pos))

    def separated(self, item: Callable[[], Item]) -> list[Item]:
        """One or more items, with commas between."""
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def delimited(self, brackets: str, item: Callable[[], Item]) -> list[Item]:
        """Zero or more items between a pair of brackets, such as "()"."""
        self.expect(brackets[0])
        if self.accept(brackets[1]):
            return []
        items = self.separated(item)
        self.expect(brackets[1])
        return items

    def type(self) -> Any:
        type_, end = self.literals.read_type(self.text, self.pos)
        self.skip_to(end)
        return type_

    def types(self) -> list[Any]:
        return self.separated(self.type)

    def function_type(self) -> FunctionType:
        if self.peek() == "(":  # An op may have very many operands, and the grammar is slower.
            inputs = self.delimited("()", self.type)
            if not starts_with(self.text, self.pos, "->"):
                raise self.expected("'->'")
            return FunctionType(inputs, self.arrow_types())
        start, type_ = self.pos, self.type()
        if not isinstance(type_, FunctionType):
            raise self.error(f"expected a function type, but found '{type_}'", start)
        return type_

    def arrow_types(self) -> list[Any]:
        """`-> type`, `-> (types)` or nothing."""
        if not self.accept("->"):
            return []
        return self.delimited("()", self.type) if self.peek() == "(" else [self.type()]

    def attribute(self) -> Any:
        attribute, end = self.literals.read_attribute(self.text, self.pos)
        self.skip_to(end)
        return attribute

    def elements(self, type: Any) -> Attribute:
        """`dense<...>` or the like, where the type is not written."""
        attribute, end = self.literals.read_elements(self.text, self.pos, type)
        self.skip_to(end)
        return attribute

    def affine_expressions(
        self, spelling: str, dims: Sequence[str], symbols: Sequence[str], offset: int
    ) -> tuple[AffineExpr, ...]:
        """The expressions in a text that the op has put together; an error points at `offset`."""
        try:
            return self.literals.read_affine_expressions(spelling, dims, symbols)
        except LiteralError as error:
            raise self.error(error.message, offset) from None

    def dictionary(self, keyword: bool = False) -> dict[str, Attribute]:
        """`{name = attribute, ...}` if one is next; with `keyword`, after the word `attributes`."""
        if not (self.accept("attributes") if keyword else self.peek() == "{"):
            return {}
        found: DictAttr
        found, end = self.literals.read_dictionary(self.text, self.pos)
        self.skip_to(end)
        return dict(found.entries)

    def annotation(self) -> str | None:
        """A trailing `loc(...)`, verbatim."""
        return "loc" + self.bracketed() if self.accept("loc") else None
