"""The two ways to spell a map with its operands: `#map(%i)[%n]`, and inline as `%i + symbol(%n)`."""

import re
from collections.abc import Sequence
from typing import Any

from tenbuf.api import AffineMap, Draft, Operation, Parser, Printer, Ref, Value

_NAME = r"(%(?:[0-9]+|[A-Za-z_$.\-][\w$.\-]*))(?:\s*#([0-9]{1,9}))?"
_tokens = re.compile(rf"//[^\r\n]*|\bsymbol\s*\(\s*{_NAME}\s*\)|{_NAME}|\b[ds][0-9]+\b|[(),]")
_DEPTH_CHANGE = {"(": 1, ")": -1, ",": 0}
_marks = re.compile(r"[(),]").finditer


def require_inputs(op: Operation, relation: Any, count: int) -> None:
    """`relation` is a map or a set, which is given `count` operands."""
    wanted = relation.dim_count + relation.symbol_count
    if count != wanted:
        raise op.error(f"has {count} operands for {relation}, which takes {wanted}")


def parse_applied(parser: Parser, kind: type[Any]) -> tuple[Any, list[Ref]]:
    """A map or a set, by `kind`, and its operands."""
    start, relation = parser.pos, parser.attribute()
    if not isinstance(relation, kind):
        raise parser.error(f"expected an affine {'map' if kind is AffineMap else 'set'}", start)
    dims = parser.delimited("()", parser.operand)
    symbols = parser.delimited("[]", parser.operand) if parser.peek() == "[" else []
    if (len(dims), len(symbols)) != (relation.dim_count, relation.symbol_count):
        raise parser.error(f"expected {relation.dim_count} dims and {relation.symbol_count} symbols", start)
    return relation, dims + symbols


def spell_applied(printer: Printer, relation: Any, operands: Sequence[Value]) -> str:
    dims, symbols = operands[: relation.dim_count], operands[relation.dim_count :]
    text = f"{printer.attribute(relation)}({printer.values(dims)})"
    return f"{text}[{printer.values(symbols)}]" if symbols else text


class Inline:
    """A bracketed list of expressions over values. `text` has it in terms of d0, s0 and so on.

    A value's first use makes it a dim or a symbol: throughout `[...]`, but only for one item of `(...)`.
    """

    def __init__(self, parser: Parser, opening: str) -> None:
        if parser.peek() != opening:
            raise parser.expected(f"'{opening}'")
        self._parser, self._start = parser, parser.pos + 1
        self._depth = 0 if opening == "(" else 1
        self._kinds: dict[tuple[str, int], str] = {}
        self._names: dict[tuple[str, str, int], str] = {}
        self._refs: dict[str, list[Ref]] = {"d": [], "s": []}
        self.text = _tokens.sub(self._rename, parser.bracketed()[1:-1])
        self.operands = self._refs["d"] + self._refs["s"]

    def _rename(self, token: re.Match[str]) -> str:
        if token[0].startswith("//"):
            return ""
        if token[0] in _DEPTH_CHANGE:
            self._depth += _DEPTH_CHANGE[token[0]]
            if token[0] == "," and not self._depth:
                self._kinds.clear()
            return token[0]
        offset = self._start + token.start()
        if token.lastindex is None:
            raise self._parser.error(f"expected a value such as %name, but found '{token[0]}'", offset)
        value = token[1] or token[3], int(token[2] or token[4] or 0)
        kind = self._kinds.setdefault(value, "s" if token[1] else "d")
        key, refs = (kind, *value), self._refs[kind]
        if key not in self._names:
            self._names[key] = f"{kind}{len(refs)}"
            refs.append(Ref(*value, offset))
        return f" {self._names[key]} "

    def map(self, text: str) -> AffineMap:
        dims, symbols = ([f"{kind}{at}" for at in range(len(refs))] for kind, refs in self._refs.items())
        results = self._parser.affine_expressions(text, dims, symbols, self._start) if text.strip() else ()
        return AffineMap(len(dims), len(symbols), results)


def parse_subscripts(parser: Parser, draft: Draft, name: str) -> list[Ref]:
    """`[%i + 1, %j]`, whose map becomes the attribute `name`."""
    inline = Inline(parser, "[")
    draft.attrs[name] = inline.map(inline.text)
    return inline.operands


def split_list(text: str) -> list[str]:
    """The items between the commas that are outside all parentheses."""
    items, depth, start = [], 0, 0
    for mark in _marks(text):
        depth += _DEPTH_CHANGE[mark[0]]
        if mark[0] == "," and not depth:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*items, text[start:].strip()] if text.strip() else []


def spell_inline(printer: Printer, map: AffineMap, operands: Sequence[Value]) -> list[str]:
    names = [printer.value(operand) for operand in operands]
    symbols = [f"symbol({name})" for name in names[map.dim_count :]]
    return [result.spell(names, symbols) for result in map.results]


def can_inline(map: AffineMap, operands: Sequence[Value]) -> bool:
    """MLIR 22 cannot read a list that has `%name#1` after another use of `%name`.

    Nor can a list say that one value is both a dim and a symbol.
    """
    if map.symbol_count and set(operands[: map.dim_count]) & set(operands[map.dim_count :]):
        return False
    owners = [value.op if value.op and len(value.op.results) > 1 else None for value in operands]
    if not any(owners):
        return True
    names = [f"<{owners.index(owner)}>" if owner else "" for owner in owners]
    spelled = "".join([result.spell(names, names[map.dim_count :]) for result in map.results])
    return all(spelled.count(name) < 2 for name in names if name)
