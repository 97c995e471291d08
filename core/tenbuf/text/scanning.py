"""Where strings and bracket groups end, and the error that a malformed literal raises."""

from __future__ import annotations

import re
from contextlib import suppress

MAX_NESTING = 100
# A group under a possessive repeat must be atomic: `(?>ab?c)*+`. Before 3.11.5, Python keeps what a failed
# repeat of any other group has consumed, so that `(?:ab?c)*+` takes all of "aca".
STRING = r'"[^"\\\n]*+(?>\\.[^"\\\n]*+)*+"'
BLANKS = r"\s*+(?>//[^\r\n]*+\s*+)*+"
IDENTIFIER = r"[A-Za-z_][\w$.]*+"
DIALECT_NAME = r"[#!][\w$.-]++"

_BLANKS = re.compile(BLANKS, re.ASCII)
_STRING = re.compile(STRING)
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_ESCAPED = {b"n": b"\n", b"t": b"\t", b'"': b'"', b"\\": b"\\"}
_NEXT_WORD = re.compile(r"[\w$.#!%@^]{1,30}|->|.", re.DOTALL)
# Passes over plain text and the simplest groups in one step, up to the next mark that matters.
_MARK = re.compile(
    r"(?>[^][(){}<>\"/#!-]++|->?|/(?!/)|\[[\w\s,.?+-]*+\]|\([\w\s,.%+*-]*+\)|<[\w?]++>|[#!][\w$.-]*+(?!<))*+"
    r"([#!][\w$.-]*+<|//|.)",
    re.DOTALL,
)
_REFERENCE = re.compile(rf"@([\w$.-]++|{STRING})|({DIALECT_NAME})|{STRING}", re.ASCII)
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}


class LiteralError(Exception):
    """A malformed type, attribute or affine expression, at `offset` in the text that was given."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message, offset)
        self.message = message
        self.offset = offset

    def __str__(self) -> str:
        return self.message


def expected(what: str, text: str, pos: int) -> LiteralError:
    found = _NEXT_WORD.match(text, pos)
    return LiteralError(f"expected {what}, found {repr(found[0]) if found else 'the end of the input'}", pos)


def too_deep(pos: int) -> LiteralError:
    return LiteralError(f"expected at most {MAX_NESTING} levels of nesting", pos)


def character_at(text: str, pos: int) -> str:
    """The character, or "" at the end. Compiled, this is several times faster than a slice."""
    return text[pos] if pos < len(text) else ""


def skip_blanks(text: str, pos: int) -> int:
    if character_at(text, pos) not in " \t\r\n\f\v/":
        return pos
    blanks = _BLANKS.match(text, pos)
    return blanks.end() if blanks else pos


def skip_string(text: str, pos: int) -> int:
    """The end of the string literal at `pos`."""
    end = text.find('"', pos + 1)
    if end > 0 and text[end - 1] != "\\" and text.find("\n", pos, end) < 0:
        return end + 1  # `find` is many times faster than a regex on a blob of weights
    if string := _STRING.match(text, pos):
        return string.end()
    raise LiteralError("expected '\"' to end this string on its line", pos)


def unquote(literal: str, pos: int = 0) -> str:
    """The value of a string literal, which stands at `pos`."""
    if "\\" not in literal:
        return literal[1:-1]

    def unescape(escape: re.Match[bytes]) -> bytes:
        if len(escape[1]) == 2:
            return bytes([int(escape[1], 16)])
        if escape[1] not in _ESCAPED:
            raise LiteralError("expected n, t, '\"', '\\' or two hex digits after '\\' in this string", pos)
        return _ESCAPED[escape[1]]

    encoded = literal[1:-1].encode(errors="surrogateescape")
    return _ESCAPE.sub(unescape, encoded).decode(errors="surrogateescape")


def read_name(spelling: str, pos: int) -> str:
    """The value of a name that may be bare or quoted."""
    return unquote(spelling, pos) if spelling.startswith('"') else spelling


def references_in(text: str) -> tuple[list[str], list[str]]:
    """The symbols, without `@`, and the possible aliases in the text of a dialect's attribute or type."""
    found = _REFERENCE.findall(text)
    symbols = []
    for symbol, _ in found:
        with suppress(LiteralError):  # With a bad escape, it names nothing.
            symbols += [read_name(symbol, 0)] if symbol else []
    return symbols, [alias for _, alias in found if alias]


def skip_brackets(text: str, pos: int, *, in_dialect: bool = False) -> int:
    """The end of the balanced (), [], {} or <> group that opens at `pos`.

    The body of a dialect's type or attribute has no comments: there `//` is plain text.
    """
    if character_at(text, pos) not in _CLOSERS:
        raise expected("an opening bracket", text, pos)
    groups = [(pos, in_dialect)]
    pos += 1
    while groups:
        opening, in_dialect = groups[-1]
        closer = _CLOSERS[text[opening]]
        found = _MARK.match(text, pos)
        if found is None:
            raise LiteralError(f"expected '{closer}' to close this '{text[opening]}'", opening)
        mark, pos = found[1], found.end()
        if mark == closer:
            groups.pop()
        elif mark == '"':
            pos = skip_string(text, pos - 1)
        elif mark == "//":
            pos = pos if in_dialect else skip_blanks(text, pos - 2)
        elif mark in "<>" and closer == ")" and text.startswith("=", skip_blanks(text, pos)):
            continue  # a comparison in an integer set
        elif mark[-1] in _CLOSERS:
            groups.append((pos - 1, in_dialect or len(mark) > 1))
            if len(groups) > MAX_NESTING:
                raise too_deep(pos - 1)
        else:
            raise expected(f"'{closer}'", text, pos - 1)
    return pos
