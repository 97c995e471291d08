"""Where tokens, strings and bracket groups end, and the error that a malformed literal raises.

The common tokens are scanned by character, which is several times faster than a regex once compiled. A regex
for something rare is compiled where it is used, since each would slow the start.
"""

from __future__ import annotations

import re
from contextlib import suppress
from string import ascii_letters, digits, hexdigits
from typing import Final

MAX_NESTING: Final = 100
# A group under a possessive repeat must be atomic: `(?>ab?c)*+`. Before 3.11.5, Python keeps what a failed
# repeat of any other group has consumed, so that `(?:ab?c)*+` takes all of "aca".
STRING = r'"[^"\\\n]*+(?>\\.[^"\\\n]*+)*+"'
COMMENT = r"//[^\r\n]*+"


def _table(members: str) -> bytes:
    """For each ASCII code, whether its character is one of these."""
    return bytes([chr(code) in members for code in range(128)])


DIGITS: Final = _table(digits)
HEX_DIGITS: Final = _table(hexdigits)
SPACES: Final = _table(" \t\r\n")
INDENT: Final = _table(" \t")
IN_WORD: Final = _table(ascii_letters + digits + "_$.")
IN_NAME: Final = _table(ascii_letters + digits + "_$.-")  # after `%`, `^`, `@`, `#` or `!`
_STARTS_WORD: Final = _table(ascii_letters + "_")
_ANY_SPACES: Final = _table(" \t\r\n\f\v")
_MARKS: Final = _table('()[]{}<>"/#!-')

_ESCAPED: Final = {b"n": b"\n", b"t": b"\t", b'"': b'"', b"\\": b"\\"}
_CLOSERS: Final = {"(": ")", "[": "]", "{": "}", "<": ">"}


class LiteralError(Exception):
    """A malformed type, attribute or affine expression, at `offset` in the text that was given."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message, offset)
        self.message = message
        self.offset = offset

    def __str__(self) -> str:
        return self.message


def expected(what: str, text: str, pos: int) -> LiteralError:
    found = re.compile(r"[\w$.#!%@^]{1,30}|->|.", re.DOTALL).match(text, pos)
    return LiteralError(f"expected {what}, found {repr(found[0]) if found else 'the end of the input'}", pos)


def too_deep(pos: int) -> LiteralError:
    return LiteralError(f"expected at most {MAX_NESTING} levels of nesting", pos)


def character_at(text: str, pos: int) -> str:
    """The character, or "" at the end. Compiled, this is several times faster than a slice."""
    return text[pos] if pos < len(text) else ""


def is_at(text: str, pos: int, table: bytes) -> bool:
    """Whether the character at `pos` is in the table."""
    return pos < len(text) and (code := ord(text[pos])) < 128 and table[code] != 0


def starts_with(text: str, pos: int, token: str) -> bool:
    """As `text.startswith(token, pos)`, which compiled code would call through Python."""
    if pos >= len(text) or ord(text[pos]) != ord(token[0]):
        return False
    return len(token) == 1 or text.find(token, pos, pos + len(token)) == pos


def skip_all(text: str, pos: int, table: bytes) -> int:
    """The offset of the first character that is not in the table."""
    end = len(text)
    while pos < end and (code := ord(text[pos])) < 128 and table[code]:
        pos += 1
    return pos


def skip_word(text: str, pos: int) -> int:
    """The end of the keyword or identifier at `pos`, or `pos` if there is none."""
    return skip_all(text, pos, IN_WORD) if is_at(text, pos, _STARTS_WORD) else pos


def skip_name(text: str, pos: int) -> int:
    """As `skip_word`, for what follows a sigil such as `%`: a number, or a word that may hold `-`."""
    return skip_all(text, pos, DIGITS if is_at(text, pos, DIGITS) else IN_NAME)


def skip_blanks(text: str, pos: int, spaces: bytes = _ANY_SPACES) -> int:
    """The offset past all spaces and comments."""
    pos = skip_all(text, pos, spaces)
    while starts_with(text, pos, "//"):
        comment = re.compile(COMMENT).match(text, pos)
        assert comment is not None
        pos = skip_all(text, comment.end(), spaces)
    return pos


def skip_string(text: str, pos: int) -> int:
    """The end of the string literal at `pos`."""
    end = text.find('"', pos + 1)
    if end > 0 and text[end - 1] != "\\" and text.find("\n", pos, end) < 0:
        return end + 1  # `find` is many times faster than a regex on a blob of weights
    if string := re.compile(STRING).match(text, pos):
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
    return re.sub(rb"\\([0-9A-Fa-f]{2}|.)", unescape, encoded).decode(errors="surrogateescape")


def read_name(spelling: str, pos: int) -> str:
    """The value of a name that may be bare or quoted."""
    return unquote(spelling, pos) if spelling.startswith('"') else spelling


def references_in(text: str) -> tuple[list[str], list[str]]:
    """The symbols, without `@`, and the possible aliases in the text of a dialect's attribute or type."""
    found = re.findall(rf"@([\w$.-]++|{STRING})|([#!][\w$.-]++)|{STRING}", text, re.ASCII)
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
    return _skip_group(text, pos, in_dialect, 1)


def _skip_group(text: str, opening: int, in_dialect: bool, depth: int) -> int:
    if depth > MAX_NESTING:
        raise too_deep(opening)
    closer, pos, end = _CLOSERS[text[opening]], opening + 1, len(text)
    while pos < end:
        if (code := ord(text[pos])) >= 128 or not _MARKS[code]:
            pos += 1
            continue
        mark = text[pos]
        if mark == closer:
            return pos + 1
        if mark == "-":
            pos += 2 if starts_with(text, pos, "->") else 1
        elif mark == '"':
            pos = skip_string(text, pos)
        elif mark == "/":
            pos = pos + 1 if in_dialect else max(pos + 1, skip_blanks(text, pos))
        elif mark in ("#", "!"):
            pos = skip_all(text, pos + 1, IN_NAME)
            if starts_with(text, pos, "<"):
                pos = _skip_group(text, pos, True, depth + 1)
        elif mark in ("<", ">") and closer == ")" and starts_with(text, skip_blanks(text, pos + 1), "="):
            pos += 1  # a comparison in an integer set
        elif mark in _CLOSERS:
            pos = _skip_group(text, pos, in_dialect, depth + 1)
        else:
            raise expected(f"'{closer}'", text, pos)
    raise LiteralError(f"expected '{closer}' to close this '{text[opening]}'", opening)
