"""Checks the values that a caller gives for options."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from numbers import Integral
from typing import TYPE_CHECKING, Any

from tenbuf.bufferization.options import LEAST
from tenbuf.errors import OptionError, ParseError
from tenbuf.ir.attributes import Attribute, DictAttr, IntegerAttr, OpaqueAttr, StringAttr
from tenbuf.locations import Source
from tenbuf.text.cursor import END, Cursor
from tenbuf.text.parser import Parser
from tenbuf.text.scanning import LiteralError

if TYPE_CHECKING:
    from tenbuf.ir.registry import Registry


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and 0 <= int(value) < 2**63


_UNITS = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("b", 1000), ("ib", 1024))
}


def byte_count(name: str, value: Any) -> int:
    """The bytes that the option `name` is given as a number, or as text such as 4096, 4KiB, 1.5MiB or 2MB."""
    count = value
    if isinstance(value, str) and (match := re.fullmatch(r"([0-9]{1,19})(?:\.([0-9]{1,19}))? ?(\w*)", value)):
        whole, fraction, unit = match.groups("")
        if unit.lower() in _UNITS and not (fraction and _UNITS[unit.lower()] == 1):
            count = int(whole + fraction) * _UNITS[unit.lower()] // 10 ** len(fraction)
    if not _is_count(count):
        raise OptionError(
            f"the option '{name}' takes a number of bytes, such as 4096, 4KiB, 2MiB or 2MB, not {value!r:.80}"
        )
    return int(count)


def _all_or(is_item: Callable[[Any], bool]) -> Callable[[Any], bool]:
    def accepts(value: Any) -> bool:
        is_collection = isinstance(value, Collection) and not isinstance(value, str | bytes)
        return isinstance(value, bool) or (is_collection and all(map(is_item, value)))

    return accepts


_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "donate": (_all_or(_is_count), '"all", True, or a list of argument numbers'),
    "copy_before_write": (_all_or(lambda name: isinstance(name, str)), "True, or a list of function names"),
    "alignment": (
        lambda value: _is_count(value) and not value & (value - 1),
        "a power of two, or 0 for none",
    ),
    "memory_space": (
        lambda value: isinstance(value, IntegerAttr | StringAttr | DictAttr | OpaqueAttr | None),
        "a number, or an integer, string, dictionary or dialect attribute or its text",
    ),
    **dict.fromkeys(
        ("allocate", "copy", "free", "op_filter"),
        (lambda value: value is None or callable(value), "a function"),
    ),
}


def checked_value(name: str, value: Any, default: Any, context: Registry | None) -> Any:
    """An option with no rule of its own takes values of the type of its default."""
    if name == "stack_limit":
        return byte_count(name, value)
    if name == "max_sizes" and value is not None:
        from tenbuf.bufferization.argument_sizes import checked_sizes

        return checked_sizes(value, name)
    if name == "memory_budget":
        return (
            value if value is None or (isinstance(value, str) and value == LEAST) else byte_count(name, value)
        )
    if name == "donate" and isinstance(value, str) and value == "all":
        value = True
    if name == "memory_space" and (_is_count(value) or isinstance(value, str)):
        value = _attribute(value, context) if isinstance(value, str) else IntegerAttr(int(value))
    is_valid, wanted = _RULES.get(name) or (
        lambda given: default is None or isinstance(given, type(default)),
        f"a {type(default).__name__}",
    )
    if not is_valid(value):
        raise OptionError(f"the option '{name}' takes {wanted}, not {value!r:.80}")
    if name == "donate" and not isinstance(value, bool):
        return tuple(map(int, value))
    return int(value) if name == "alignment" else value


def _attribute(text: str, context: Registry | None) -> Attribute:
    source = Source("memory_space", text)
    parser = Parser(source, context) if context else Cursor(source)
    try:
        attribute: Attribute = parser.attribute()
        if parser.peek() != END:
            raise parser.expected("nothing more")
    except (LiteralError, ParseError) as error:
        raise OptionError(f"the option 'memory_space' is no attribute: {error.message}") from None
    return attribute
