"""The grammar of format strings; `formats` says what they mean."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tenbuf.text.lalr import END, Grammar, Lexeme, Token
from tenbuf.text.scanning import LiteralError

_RULES = """
start: _element*
_element: literal | variable | call | optional | anchor
literal: LITERAL
variable: VARIABLE
call: NAME (_LPAR (VARIABLE | NAME) (_COMMA (VARIABLE | NAME))* _RPAR)?
anchor: (variable | call) _CARET
optional: _OPEN _element+ _CLOSE
"""
_TERMINALS = {
    "LITERAL": "a `literal`, a $name or a directive",
    "VARIABLE": "a $name",
    "NAME": "a name",
    "_CARET": "'^'",
    "_OPEN": "'('",
    "_CLOSE": "')?'",
}
_TOKEN = re.compile(
    r"\s*(?:`(?P<LITERAL>[^`]*)`|\$(?P<VARIABLE>\w+)|(?P<NAME>[a-zA-Z][\w-]*)|(?P<_LPAR>(?<=\w)\()"
    r"|(?P<_OPEN>\()|(?P<_CLOSE>\)\?)|(?P<_RPAR>\))|(?P<_COMMA>,)|(?P<_CARET>\^)|(?P<UNKNOWN>\S))"
)


class Element(NamedTuple):
    """`rule` is the grammar's name for it. Its parts are names or other elements."""

    rule: str
    parts: list[Any]


class _Actions:
    def __getattr__(self, rule: str) -> Any:
        return lambda children: Element(rule, [c.value if isinstance(c, Token) else c for c in children])


GRAMMAR = Grammar(_RULES, _TERMINALS, _Actions())


def _lex(text: str) -> Iterator[Lexeme]:
    for token in _TOKEN.finditer(text):
        terminal = token.lastgroup or ""
        yield terminal, token[terminal], token.end() - len(token[0].lstrip())
    yield END, None, len(text)


def parse_format(text: str) -> list[Element]:
    try:
        whole: Element = GRAMMAR.parse(_lex(text), text)
    except LiteralError as error:
        raise ValueError(f"at column {error.offset + 1} of the format, {error}") from None
    return whole.parts
