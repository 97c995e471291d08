"""Runs a lark grammar over tokens that the caller has cut and given values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tenbuf.text.scanning import expected

if TYPE_CHECKING:
    from lark import Lark

Lexeme = tuple[str, Any, int]  # the terminal's name, the value and the offset

PUNCTUATION = {
    "(": "_LPAR", ")": "_RPAR", "[": "_LSQB", "]": "_RSQB", "{": "_LBRACE", "}": "_RBRACE",
    "<": "_LESS", ">": "_MORE", ",": "_COMMA", ":": "_COLON", "=": "_EQUAL", "->": "_ARROW",
}  # fmt: skip
END = "$END"


class Grammar:
    """`actions` has a method for each rule, which gets the list of the rule's children.

    `terminals` tells what to call each terminal in an error. Where several could come next and the first
    of them in `terminals` begins a whole phrase ("a type"), that phrase speaks for all.
    """

    def __init__(self, rules: str, terminals: Mapping[str, str], actions: object) -> None:
        self._rules = rules
        self._descriptions = {**terminals, **{name: f"'{mark}'" for mark, name in PUNCTUATION.items()}}
        self._actions = actions

    @cached_property
    def _lark(self) -> Lark:
        from lark import Lark

        grammar = f"{self._rules}\n%declare {' '.join(self._descriptions)}"
        return Lark(grammar, parser="lalr", lexer="basic", transformer=self._actions)

    def parse(self, lexemes: Iterable[Lexeme], text: str) -> Any:
        """The value of the start rule. The last lexeme is `END`."""
        from lark import Token, UnexpectedToken

        parser = self._lark.parse_interactive("")
        result = None
        for terminal, value, offset in lexemes:
            token = Token(terminal, "", offset)
            token.value = value
            try:
                result = parser.feed_token(token)
            except UnexpectedToken:
                acceptable = parser.accepts()  # type: ignore[no-untyped-call]
                raise expected(self._describe(acceptable), text, offset) from None
        return result

    def _describe(self, terminals: set[str]) -> str:
        choices = [words for name, words in self._descriptions.items() if name in terminals]
        if choices and choices[0].startswith(("a ", "an ")):
            return choices[0]
        return " or ".join(choices) or "nothing more"
