"""The grammar of affine maps, integer sets and lists of affine expressions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from tenbuf.ir.affine import (
    LARGEST_CONSTANT,
    AffineExpr,
    AffineMap,
    Constant,
    Dim,
    IntegerSet,
    Symbol,
    combine,
)
from tenbuf.ir.attributes import Attribute
from tenbuf.text.elements import integer_value
from tenbuf.text.lalr import END, PUNCTUATION, Grammar, Lexeme
from tenbuf.text.scanning import COMMENT, LiteralError

MAX_DEPTH = 300  # printing and evaluating recurse once for each level

_RULES = """
?start: _MAP _LESS space _ARROW _LPAR sums _RPAR _MORE -> map
      | _SET _LESS space _COLON _LPAR constraints _RPAR _MORE -> set
      | _LIST sums
space: _LPAR names _RPAR (_LSQB names _RSQB)?
names: (NAME (_COMMA NAME)*)?
sums: (sum (_COMMA sum)*)?
constraints: (constraint (_COMMA constraint)*)?
constraint: sum RELATION sum
?sum: product | sum (PLUS | MINUS) product -> binary
?product: operand | product TIMES operand -> binary
?operand: LEAF -> leaf | MINUS operand -> negation | _LPAR sum _RPAR
"""
_TERMINALS = {
    "LEAF": "an affine expression",
    "NAME": "a name",
    "RELATION": "'>=', '<=', '=='",
    "PLUS": "'+'",
    "MINUS": "'-'",
    "TIMES": "'*'",
    "_MAP": "'affine_map'",
    "_SET": "'affine_set'",
    "_LIST": "a list",
}
_TOKEN = re.compile(
    rf"\s*+(?>{COMMENT}\s*+)*+(?:(?P<number>0x[0-9a-fA-F]++|\d++)"
    r"|(?P<name>symbol\s*\(\s*%[\w$.#-]++\s*\)|[A-Za-z_][\w$.]*+|%(?:\d++|[\w$.-]++)(?:#\d++)?)"
    r"|(?P<mark>->|[<>=]\s*=|.|\Z))",
    re.ASCII | re.DOTALL,
)
_MARKS = {**PUNCTUATION, "+": "PLUS", "-": "MINUS", "*": "TIMES", "": END}
_MARKS |= dict.fromkeys((">=", "<=", "=="), "RELATION")


def _checked(expr: AffineExpr, offset: int) -> AffineExpr:
    if expr.depth > MAX_DEPTH:
        raise LiteralError(f"expected an affine expression at most {MAX_DEPTH} operations deep", offset)
    return expr


class _Actions:
    sums = constraints = tuple
    names = len

    def space(self, counts: list[int]) -> tuple[int, int]:
        return counts[0], sum(counts[1:])

    def leaf(self, children: list[Any]) -> Any:
        return children[0].value

    def negation(self, children: list[Any]) -> AffineExpr:
        minus, operand = children
        return _checked(-operand, minus.offset)

    def binary(self, children: list[Any]) -> AffineExpr:
        lhs, token, rhs = children
        operator, offset = token.value, token.offset
        if operator == "*" and lhs.dim_count and rhs.dim_count:
            raise LiteralError(
                "expected a constant or symbols on one side of '*': this is not affine", offset
            )
        if operator.isalpha() and rhs.dim_count:
            raise LiteralError(
                f"expected a constant or symbols after '{operator}': this is not affine", offset
            )
        return _checked(lhs - rhs if operator == "-" else combine(operator, lhs, rhs), offset)

    def constraint(self, children: list[Any]) -> tuple[AffineExpr, bool]:
        lhs, relation, rhs = children
        return rhs - lhs if relation.value == "<=" else lhs - rhs, relation.value == "=="

    def map(self, children: list[Any]) -> AffineMap:
        (dim_count, symbol_count), results = children
        return AffineMap(dim_count, symbol_count, results)

    def set(self, children: list[Any]) -> IntegerSet:
        (dim_count, symbol_count), constraints = children
        sides, equalities = zip(*constraints or [(Constant(0), True)], strict=True)
        return IntegerSet(dim_count, symbol_count, sides, equalities)


GRAMMAR = Grammar(_RULES, _TERMINALS, _Actions())


def _lex(text: str, pos: int, end: int, first: str, scope: dict[str, AffineExpr]) -> Iterator[Lexeme]:
    """Names before the `->` or `:` enter `scope`, and later ones are looked up in it."""
    yield first, None, pos
    declares: type[Dim | Symbol] | None = None if first == "_LIST" else Dim
    declared = 0
    terminal = first
    for token in _TOKEN.finditer(text, pos, end):
        kind = token.lastgroup or "mark"
        word, offset = "".join(token[kind].split()), token.start(kind)
        value: object = word
        if kind == "mark":
            terminal = _MARKS.get(word, "UNKNOWN")
            if declares and word in ("[", "->", ":"):
                declares, declared = Symbol if word == "[" else None, 0
        elif kind == "number":
            number = integer_value(word, offset)
            if number > LARGEST_CONSTANT:
                raise LiteralError("expected a constant that fits the index type", offset)
            terminal, value = "LEAF", Constant(number)
        elif terminal in ("LEAF", "_RPAR"):
            terminal = "TIMES" if word in ("floordiv", "ceildiv", "mod") else "UNKNOWN"
        elif declares:
            if word in scope or "%" in word:
                raise LiteralError(f"expected a new identifier, found '{word}'", offset)
            terminal, scope[word] = "NAME", declares(declared)
            declared += 1
        elif word in scope:
            terminal, value = "LEAF", scope[word]
        else:
            raise LiteralError(f"expected a declared dimension or symbol, found '{word}'", offset)
        yield terminal, value, offset
        if terminal == END:
            return


def parse_map_or_set(keyword: str, text: str, pos: int, end: int) -> Attribute:
    """`text[pos:end]` is the `<...>` that follows the keyword `affine_map` or `affine_set`."""
    first = "_MAP" if keyword == "affine_map" else "_SET"
    attribute: Attribute = GRAMMAR.parse(_lex(text, pos, end, first, {}), text)
    return attribute


def parse_expressions(
    text: str, dim_names: Sequence[str], symbol_names: Sequence[str]
) -> tuple[AffineExpr, ...]:
    """A name is an identifier or an SSA name. A symbol `%n` may also be written `symbol(%n)`."""
    scope: dict[str, AffineExpr] = {}
    for position, name in enumerate(symbol_names):
        scope[name] = scope[f"symbol({name})"] = Symbol(position)
    scope.update((name, Dim(position)) for position, name in enumerate(dim_names))
    expressions: tuple[AffineExpr, ...] = GRAMMAR.parse(_lex(text, 0, len(text), "_LIST", scope), text)
    return expressions
