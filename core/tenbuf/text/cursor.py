"""Reads tokens. Between calls the cursor rests on a token, past all blanks and comments."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, Final, TypeVar

from mypy_extensions import mypyc_attr

from tenbuf.errors import Location, ParseError, Source
from tenbuf.ir.affine import AffineExpr
from tenbuf.ir.attributes import Attribute, DictAttr
from tenbuf.ir.types import FunctionType
from tenbuf.text.literals import LiteralReader
from tenbuf.text.scanning import STRING, LiteralError, character_at, read_name, skip_brackets, unquote

Item = TypeVar("Item")

BLANK = r"[ \t\r\n]*+(?>//[^\r\n]*+[ \t\r\n]*+)*+"
SUFFIX = r"(?:[0-9]++|[A-Za-z_$.\-][A-Za-z0-9_$.\-]*+)"
BARE = r"[A-Za-z_][A-Za-z0-9_$.]*+"
END: Final = "\0"
BLANK_STARTS: Final = frozenset(" \t\r\n/")
WORD_CHARACTERS: Final = frozenset([*filter(str.isalnum, map(chr, range(128))), *"_$."])

_skip: Final = re.compile(BLANK).match
_word: Final = re.compile(rf"({BARE})").match
_integer: Final = re.compile(rf"(-?){BLANK}(0x[0-9a-fA-F]{{1,16}}+|[0-9]{{1,20}}+)(?![0-9.])").match
_string = re.compile(rf"({STRING})").match
_symbol = re.compile(rf"@({SUFFIX}|{STRING})").match
_token = re.compile(r"[%#!@^]?[\w$.]{1,40}|->|.", re.S).match


@mypyc_attr(allow_interpreted_subclasses=True)
class Cursor:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.text
        self.literals = LiteralReader()
        self.pos = 0
        self.skip_to(0)

    def skip_to(self, pos: int) -> None:
        if character_at(self.text, pos) == " ":
            pos += 1
        if character_at(self.text, pos) in BLANK_STARTS:  # A regex is slow, and most gaps are one space.
            pos = _skip(self.text, pos).end()  # type: ignore[union-attr]
        self.pos = pos

    def error(self, message: str, offset: int | None = None) -> ParseError:
        return ParseError(message, Location(self.source, self.pos if offset is None else offset))

    def expected(self, what: str) -> ParseError:
        token = _token(self.text, self.pos)
        if token is None:
            return self.error(f"expected {what}, but the file ends", len(self.text.rstrip()))
        return self.error(f"expected {what}, but found {token[0]!r}")

    def peek(self) -> str:
        """The next character, or `END`."""
        return character_at(self.text, self.pos) or END

    def peek_word(self) -> str:
        found = _word(self.text, self.pos)
        return found[1] if found else ""

    def match(self, pattern: Callable[[str, int], re.Match[str] | None], what: str) -> re.Match[str]:
        """Consume a pattern, and the blanks after it."""
        found = pattern(self.text, self.pos)
        if found is None:
            raise self.expected(what)
        self.skip_to(found.end())
        return found

    def accept(self, token: str) -> bool:
        """Consume a keyword or punctuation, if it is next."""
        end = self.pos + len(token)
        if self.text[self.pos : end] != token:
            return False
        if character_at(self.text, end) in WORD_CHARACTERS and token[0].isalpha():
            return False
        self.skip_to(end)
        return True

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if not self.accept(token):
                raise self.expected(f"'{token}'")

    def word(self, what: str = "a keyword") -> str:
        return self.match(_word, what)[1]

    def choice(self, words: Sequence[str]) -> str:
        """One of `words`, bare or quoted."""
        start = self.pos
        word = self.string() if self.peek() == '"' else self.word()
        if word not in words:
            raise self.error(f"expected one of {', '.join(words)}, but found {word!r}", start)
        return word

    def integer(self) -> int:
        start = self.pos
        found = self.match(_integer, "an integer")
        spelling: str = found[1] + found[2]
        number = int(spelling, 16) if "x" in spelling else int(spelling)
        if not -(2**63) <= number < 2**63:
            raise self.error("this integer does not fit in 64 bits", start)
        return number

    def string(self) -> str:
        return unquote(self.match(_string, "a string")[1])

    def spelling(self) -> str:
        """A keyword or a string literal, as written."""
        return self.match(_string if self.peek() == '"' else _word, "a keyword or a string")[1]

    def symbol(self) -> str:
        return read_name(self.match(_symbol, "a symbol such as @name")[1], 0)

    def bracketed(self) -> str:
        """The text of a balanced group, with its brackets."""
        if self.peek() not in "([{<":
            raise self.expected("an opening bracket")
        start, end = self.pos, skip_brackets(self.text, self.pos)
        self.skip_to(end)
        return self.text[start:end]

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
