"""Reads types and attributes out of a file's text, parsing each distinct spelling once.

Leaves (numbers, strings, elements, opaque text) are read here, and whatever is made of other types and
attributes goes to a lark grammar. Without the memo of spellings, `tenbuf bufferize` takes over 20% longer
on the models.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Final, final

from tenbuf.ir.affine import AffineExpr
from tenbuf.ir.attributes import (
    FALSE,
    TRUE,
    UNIT,
    Attribute,
    DictAttr,
    OpaqueAttr,
    ResourceAttr,
    StringAttr,
    SymbolRefAttr,
)
from tenbuf.ir.types import (
    F64,
    FLOAT_FORMATS,
    I64,
    INDEX,
    FloatType,
    IntegerType,
    NoneType,
    OpaqueType,
    ShapedType,
    Type,
)
from tenbuf.text import affine_grammar, composites, elements
from tenbuf.text.lalr import END, PUNCTUATION, Lexeme
from tenbuf.text.scanning import (
    DIGITS,
    IN_NAME,
    MAX_NESTING,
    LiteralError,
    character_at,
    expected,
    is_at,
    read_name,
    skip_all,
    skip_blanks,
    skip_brackets,
    skip_string,
    skip_word,
    starts_with,
    too_deep,
    unquote,
)

MAX_MEMO_LENGTH: Final = 4096  # longer spellings hold weights, which are not worth a second copy
SHORT_TYPE: Final = 64  # characters
MAX_INTEGER_WIDTH = 2**24 - 1

_NUMBER = re.compile(elements.NUMBER, re.ASCII)
_SIZES = re.compile(r"\s*+<(\s*+\*\s*+x|(?>\s*+(?:\d++|\?|\[\s*+\d++\s*+\])\s*+x)*+)", re.ASCII)
_INTEGER_TYPE = re.compile(r"([su]?)i(\d+)")
_WORDS: dict[str, Attribute] = {
    "true": TRUE,
    "false": FALSE,
    "unit": UNIT,
    "index": INDEX,
    "none": NoneType(),
}
_SHAPED = ("tensor", "memref", "vector")
_ELEMENTS = ("dense", "dense_resource", "sparse")
_COMPOSITES: Final = frozenset((*_SHAPED, "complex", "tuple", "strided", "(", "[", "{"))


@final
class _Head:
    """The token at an offset. Its `kind` is "word", "number", "dialect" for `#name` or `!name`, or "mark"."""

    def __init__(self, text: str, pos: int) -> None:
        kind, end = "word", skip_word(text, pos)
        if end == pos:
            kind, end = _other_token(text, pos)
        self.kind, self.word, self.start, self.end = kind, text[pos:end], pos, end


def _other_token(text: str, pos: int) -> tuple[str, int]:
    first = character_at(text, pos)
    if first in ("#", "!") and is_at(text, pos + 1, IN_NAME):
        return "dialect", skip_all(text, pos + 1, IN_NAME)
    if starts_with(text, pos, "->"):
        return "mark", pos + 2
    if (first == "-" or is_at(text, pos, DIGITS)) and (number := _NUMBER.match(text, pos)):
        return "number", number.end()
    return "mark", pos + len(first)


class LiteralReader:
    """Reads the literals of one file. Each method takes the offset of the first character, returns the
    offset after the last, and raises nothing but `LiteralError`."""

    def __init__(self) -> None:
        self.aliases: dict[str, Attribute] = {}  # keyed "#name" or "!name"
        self.read_defined: Callable[[str, int, int], Any] | None = None  # a plugin's, between two offsets
        self._attributes: dict[str, Attribute] = {}
        self._expressions: dict[tuple[object, ...], tuple[AffineExpr, ...]] = {}
        self._depths: dict[Attribute, int] = {}
        self._nesting = 0

    def read_type(self, text: str, pos: int) -> tuple[Type, int]:
        end = text.find(">", pos, pos + SHORT_TYPE) + 1
        known = self._attributes.get(text[pos:end])
        if isinstance(known, ShapedType):  # It ends at that bracket, whatever follows.
            return known, end
        type, end = self._read(text, pos, "a type")
        if not isinstance(type, Type):
            raise expected("a type", text, pos)
        return type, end

    def read_attribute(self, text: str, pos: int) -> tuple[Attribute, int]:
        return self._read(text, pos, "an attribute")

    def read_dictionary(self, text: str, pos: int) -> tuple[DictAttr, int]:
        if starts_with(text, pos, "{"):
            dictionary, end = self._read(text, pos, "'{'")
            if isinstance(dictionary, DictAttr):
                return dictionary, end
        raise expected("'{'", text, pos)

    def read_elements(self, text: str, pos: int, type: Type) -> tuple[Attribute, int]:
        """As `read_attribute`, where the op supplies the type of `dense<...>` and its kin."""
        head = _Head(text, pos)
        if head.word in _ELEMENTS:
            return self._elements(text, head.word, pos, type)
        return self.read_attribute(text, pos)

    def read_affine_expressions(
        self, spelling: str, dim_names: Sequence[str], symbol_names: Sequence[str]
    ) -> tuple[AffineExpr, ...]:
        """A bare list of expressions in the given names. An error's offset is within `spelling`."""
        key = (spelling, tuple(dim_names), tuple(symbol_names))
        if key not in self._expressions:
            self._expressions[key] = affine_grammar.parse_expressions(spelling, dim_names, symbol_names)
        return self._expressions[key]

    def _read(self, text: str, pos: int, wanted: str) -> tuple[Attribute, int]:
        head = _Head(text, pos)
        if self._nesting > MAX_NESTING:
            raise too_deep(pos)
        word = head.word
        if head.kind == "word" and word in self._attributes:  # all of a literal, such as `f32`
            return self._attributes[word], pos + len(word)
        found: tuple[Attribute, int] | None
        self._nesting += 1
        try:
            if word in _COMPOSITES:
                end = self._skip_composite(text, head)
                if end - pos <= MAX_MEMO_LENGTH and (known := self._attributes.get(text[pos:end])):
                    return known, end
                found = composites.GRAMMAR.parse(self._lex(text, pos, end), text), end
            else:
                found = self._leaf(text, head)
            may_nest = word in _COMPOSITES or head.kind == "dialect"
            if found and may_nest and self._depth(found[0]) > MAX_NESTING:  # aliases nest without brackets
                raise too_deep(pos)
        except RecursionError:  # the caller may be deep in regions already
            raise too_deep(pos) from None
        finally:
            self._nesting -= 1
        if found is None:
            raise expected(wanted, text, pos)
        attribute, end = found
        if end - pos <= MAX_MEMO_LENGTH:
            self._attributes[text[pos:end]] = attribute
        return found

    def _depth(self, part: object) -> int:
        if isinstance(part, tuple):
            return max([self._depth(each) for each in part if isinstance(each, tuple | Attribute)], default=0)
        if not isinstance(part, Attribute):
            return 0
        if part not in self._depths:
            self._depths[part] = 1 + self._depth(part.fields)
        return self._depths[part]

    def _skip_composite(self, text: str, head: _Head) -> int:
        if head.kind == "word":
            return skip_brackets(text, _find("<", text, head.end))
        end = skip_brackets(text, head.start)
        if head.word != "(":
            return end
        results = skip_blanks(text, _find("->", text, end) + 2)
        return (
            skip_brackets(text, results)
            if starts_with(text, results, "(")
            else self.read_type(text, results)[1]
        )

    def _lex(self, text: str, pos: int, end: int) -> Iterator[Lexeme]:
        brackets = [""]
        previous = ""
        while pos < end:
            head = _Head(text, pos)
            word, after = head.word, head.end
            if brackets[-1] == "{" and previous in ("{", ",") and (head.kind == "word" or word == '"'):
                key, after = _read_name(text, pos, "a name")
                yield "KEY", key, pos
                word = "key"
            elif word in PUNCTUATION:
                yield PUNCTUATION[word], None, pos
                if word in "([{<":
                    brackets.append(word)
                elif word in ")]}>":
                    brackets.pop()
            elif word in _SHAPED and brackets[-1] == "(":  # Long lists of types repeat a few spellings.
                type, after = self.read_type(text, pos)
                yield "TYPE", type, pos
            elif word in _SHAPED:
                sizes = _SIZES.match(text, _find("<", text, after))
                assert sizes is not None
                yield word.upper(), sizes[1], pos
                brackets.append("<")
                after = sizes.end()
            elif word in composites.KEYWORDS:
                yield composites.KEYWORDS[word], None, pos
            elif leaf := self._leaf(text, head):
                yield "TYPE" if isinstance(leaf[0], Type) else "ATTRIBUTE", leaf[0], pos
                after = leaf[1]
            else:
                yield "DYNAMIC" if word == "?" else "UNKNOWN", None, pos
            previous, pos = word, skip_blanks(text, after)
        yield END, None, end

    def _leaf(self, text: str, head: _Head) -> tuple[Attribute, int] | None:
        word, pos, end = head.word, head.start, head.end
        if head.kind == "word":
            return self._keyword(text, word, pos, end)
        if head.kind == "dialect":
            return self._dialect(text, word, pos, end)
        if head.kind == "number":
            type, end = self._trailing_type(text, end)
            return elements.scalar(word, type or (F64 if "." in word else I64), pos), end
        if word == '"':
            end = skip_string(text, pos)
            value = unquote(text[pos:end], pos)
            type, end = self._trailing_type(text, end)
            return StringAttr(value, None if isinstance(type, NoneType) else type), end
        return _symbol(text, pos) if word == "@" else None

    def _trailing_type(self, text: str, end: int) -> tuple[Type | None, int]:
        colon = skip_blanks(text, end)
        if not starts_with(text, colon, ":"):
            return None, end
        return self.read_type(text, skip_blanks(text, colon + 1))

    def _dialect(self, text: str, name: str, pos: int, end: int) -> tuple[Attribute, int]:
        if starts_with(text, end, "<"):
            end = skip_brackets(text, end, in_dialect=True)
        elif "." not in name:
            if name not in self.aliases:
                raise LiteralError(f"undefined alias '{name}': expected its definition before this use", pos)
            return self.aliases[name], end
        defined = self.read_defined(name, pos, end) if self.read_defined else None
        if name[0] == "!":
            return defined or OpaqueType(text[pos:end]), end
        type, after = self._trailing_type(text, end)
        return defined.with_type(type) if defined else OpaqueAttr(text[pos:end], type), after

    def _keyword(self, text: str, word: str, pos: int, end: int) -> tuple[Attribute, int] | None:
        if word in _WORDS:
            return _WORDS[word], end
        if word in FLOAT_FORMATS:
            return FloatType(word), end
        if word[-1].isdigit() and (integer := _INTEGER_TYPE.fullmatch(word)):
            width = elements.integer_value(integer[2], pos)
            if width > MAX_INTEGER_WIDTH:
                raise LiteralError(f"expected an integer type of at most {MAX_INTEGER_WIDTH} bits", pos)
            return IntegerType(width, integer[1]), end
        if word in ("loc", "distinct"):
            for opener in "(" if word == "loc" else "[<":
                end = skip_brackets(text, _find(opener, text, end))
            return OpaqueAttr(text[pos:end]), end
        if word in _ELEMENTS:
            return self._elements(text, word, pos)
        if word not in ("affine_map", "affine_set", "array"):
            return None
        opening = _find("<", text, end)
        end = skip_brackets(text, opening)
        spelling = text[pos:end]
        if spelling not in self._attributes:
            self._attributes[spelling] = (
                self._array(text, opening + 1, end - 1)
                if word == "array"
                else affine_grammar.parse_map_or_set(word, text, opening, end)
            )
        return self._attributes[spelling], end

    def _array(self, text: str, start: int, stop: int) -> Attribute:
        start = skip_blanks(text, start)
        element, end = self.read_type(text, start)
        literal = None if skip_blanks(text, end) == stop else text[_find(":", text, end) + 1 : stop]
        return elements.dense_array(element, literal, start)

    def _elements(self, text: str, word: str, pos: int, type: Type | None = None) -> tuple[Attribute, int]:
        opening = _find("<", text, pos + len(word))
        end = _skip_elements(text, opening)
        start, stop = skip_blanks(text, opening + 1), end - 1
        if type is None:
            type, end = self._trailing_type(text, end)
        if word != "dense_resource":
            build = elements.dense if word == "dense" else elements.sparse
            return build(text[start:stop], elements.shaped(type, pos), pos), end
        key, after = _read_name(text, start, "the name of a resource")
        _find(">", text, after)
        if not isinstance(type, ShapedType):
            raise LiteralError("expected ':' and a shaped type after this resource", pos)
        return ResourceAttr(key, type), end


def _read_name(text: str, pos: int, what: str) -> tuple[str, int]:
    """A bare or quoted name, and where it ends."""
    end = skip_string(text, pos) if starts_with(text, pos, '"') else skip_word(text, pos)
    if end == pos:
        raise expected(what, text, pos)
    return read_name(text[pos:end], pos), end


def _find(mark: str, text: str, pos: int) -> int:
    """The offset of `mark`, which must come next."""
    pos = skip_blanks(text, pos)
    if not starts_with(text, pos, mark):
        raise expected(f"'{mark}'", text, pos)
    return pos


def _skip_elements(text: str, opening: int) -> int:
    """As `skip_brackets`, but without a look at each bracket of a long list of numbers."""
    closing = text.find(">", opening)
    if closing < 0 or text.find('"', opening, closing) >= 0 or text.find("/", opening, closing) >= 0:
        return skip_brackets(text, opening)
    return closing + 1


def _symbol(text: str, pos: int) -> tuple[Attribute, int]:
    names = []
    while True:
        name, end = _read_name(text, pos + 1, "a symbol's name after '@'")
        names.append(name)
        pos = skip_blanks(text, end)
        if not starts_with(text, pos, "::"):
            return SymbolRefAttr(names[0], names[1:]), end
        pos = _find("@", text, pos + 2)
