"""What the input calls things. The IR keeps no names, so they are read from the text at a location."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from tenbuf.ir.attributes import spell_name
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.symbols import symbol_name
from tenbuf.locations import Location

MAX_NAMES = 5
LOOK_BACK = 400  # characters ahead of an op that are searched for the names of its results
_each_result = re.compile(r"(%[\w$.-]+)(?:\s*:\s*([0-9]+))?").findall
# `%a, %b:2 = `, for text that is read backwards from the op's name.
_backwards = r"(?:[0-9]+\s*:\s*)?[\w$.-]+%"
_results = re.compile(rf"\s*=\s*{_backwards}(?:\s*,\s*{_backwards})*", re.ASCII).match
_word = re.compile(r'%[\w$.-]+|"?[\w.$]+"?', re.ASCII).match


def word_at(location: Location | None) -> str:
    """The name of the op or of the block argument that stands there."""
    found = location and _word(location.source.text, location.offset)
    return found[0] if found else ""


def name_at(location: Location | None, result: int = 0) -> str | None:
    """The name of the argument that stands there, or of a result of the op that does."""
    if location is None:
        return None
    if (word := word_at(location)).startswith("%"):
        return word
    found = _results(location.source.text[max(0, location.offset - LOOK_BACK) : location.offset][::-1])
    last = None
    for name, count in _each_result(found[0][::-1]) if found else ():
        size = int(count or 1)
        last = f"{name}#{min(result, size - 1)}" if count else name
        if (result := result - size) < 0:
            break
    return last


def name_of(value: Value) -> str:
    location = value.location
    return name_at(location, value.index) or (f"a value of line {location.line}" if location else "a value")


def op_name(location: Location | None) -> str:
    word = word_at(location).strip('"')
    return f"'{word}'" if word else "an op"


def spell_symbol(name: str) -> str:
    """With anything that a terminal could act on escaped."""
    return f"@{spell_name(name)}"


def function_name(scope: Operation) -> str:
    return spell_symbol(symbol_name(scope) or "") if scope.kind.is_function else "the module"


def spell_shape(buffer: Value) -> str:
    return _spell_shape(buffer.type)


@lru_cache(maxsize=1024)
def _spell_shape(type_: Any) -> str:
    sizes = ["?" if size is None else str(size) for size in type_.shape] if type_.ranked else ["*"]
    return "x".join([*sizes, str(type_.element)])


def listed(names: Sequence[str]) -> str:
    """As in "%a, %b and %c"; a long list is cut short."""
    shown = (
        [*names[: MAX_NAMES - 1], f"{len(names) - MAX_NAMES + 1} more"] if len(names) > MAX_NAMES else names
    )
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
