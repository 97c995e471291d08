"""Runs a lark grammar's table over tokens that the caller has cut and given values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Final

from tenbuf.text.prebuilt import TABLES
from tenbuf.text.scanning import expected
from tenbuf.text.tables import Table, build_table

Lexeme = tuple[str, Any, int]  # the terminal's name, the value and the offset

PUNCTUATION: Final = {
    "(": "_LPAR", ")": "_RPAR", "[": "_LSQB", "]": "_RSQB", "{": "_LBRACE", "}": "_RBRACE",
    "<": "_LESS", ">": "_MORE", ",": "_COMMA", ":": "_COLON", "=": "_EQUAL", "->": "_ARROW",
}  # fmt: skip
END: Final = "$END"


class Token:
    __slots__ = ("offset", "terminal", "value")

    def __init__(self, terminal: str, value: Any, offset: int) -> None:
        self.terminal = terminal
        self.value = value
        self.offset = offset


class Grammar:
    """`actions` has a method for each rule, which gets the list of the rule's children.

    `terminals` tells what to call each terminal in an error. Where several could come next and the first
    of them in `terminals` begins a whole phrase ("a type"), that phrase speaks for all.
    """

    def __init__(self, rules: str, terminals: Mapping[str, str], actions: object) -> None:
        self._descriptions = {**terminals, **{name: f"'{mark}'" for mark, name in PUNCTUATION.items()}}
        self.text = f"{rules}\n%declare {' '.join(self._descriptions)}"
        self._actions = actions

    def table(self) -> Table:
        if self.text not in TABLES:
            TABLES[self.text] = build_table(self.text)
        table: Table = TABLES[self.text]
        return table

    def parse(self, lexemes: Iterable[Lexeme], text: str) -> Any:
        """The value of the start rule. The last lexeme is `END`."""
        states, rules, end = self.table()
        stack = [0]
        values: list[Any] = []
        for terminal, value, offset in lexemes:
            while stack[-1] != end or terminal != END:
                move = states[stack[-1]].get(terminal)
                if move is None:
                    raise expected(self._describe(stack), text, offset)
                if move >= 0:
                    stack.append(move)
                    values.append(Token(terminal, value, offset))
                    break
                symbol, action, length, kept, spliced, collapses = rules[~move]
                first = len(values) - length
                children: list[Any] = []
                for at in kept:
                    if at not in spliced:
                        children.append(values[first + at])
                    elif children:
                        children.extend(values[first + at])
                    else:
                        children = values[first + at]  # Not a copy, or a long list would be quadratic.
                for _ in range(length):
                    values.pop()
                    stack.pop()
                if collapses and len(children) == 1:
                    values.append(children[0])
                else:
                    values.append(children if symbol[0] == "_" else getattr(self._actions, action)(children))
                stack.append(states[stack[-1]][symbol])
        return values[-1]

    def _describe(self, stack: list[int]) -> str:
        choices = [words for name, words in self._descriptions.items() if self._accepts(stack, name)]
        if choices and choices[0].startswith(("a ", "an ")):
            return choices[0]
        return " or ".join(choices) or "nothing more"

    def _accepts(self, stack: list[int], terminal: str) -> bool:
        """A state may reduce on a terminal that turns out not to follow, so look until one shifts it."""
        states, rules, _ = self.table()
        while (move := states[stack[-1]].get(terminal)) is not None and move < 0:
            stack = stack[: len(stack) - rules[~move][2]]
            stack.append(states[stack[-1]][rules[~move][0]])
        return move is not None
