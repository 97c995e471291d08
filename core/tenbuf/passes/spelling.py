"""Reads pass names, pass options and nested pipelines, as mlir-opt spells them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import MISSING, fields
from difflib import get_close_matches
from enum import Enum
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from tenbuf.errors import OptionError
from tenbuf.ir.registry import Registry
from tenbuf.limits import MAX_NESTING
from tenbuf.passes.manager import ANY_OP, Nest, Pass, Pipeline, Stage

MODULE = "builtin.module"
BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
CLOSERS = {"(": ")", "{": "}", '"': '"', "'": "'"}
_element = re.compile(r"([^\s(){}]+)\s*(?:\((.*)\)|(\{.*\}))?", re.S).fullmatch


def unknown(what: str, name: str, known: Iterable[str], prefix: str = "") -> OptionError:
    nearest = get_close_matches(name[:100], list(known), n=1, cutoff=0)
    hint = f"; the nearest is '{prefix}{nearest[0]}'" if nearest else "; it takes none"
    return OptionError(f"unknown {what} '{prefix}{name}'{hint}")


def unknown_pass(name: str, known: Iterable[str], prefix: str = "") -> OptionError:
    """With a `prefix`, the name was given as a flag."""
    error = unknown("pass or flag" if prefix else "pass", name, known, prefix)
    advice = "tenbuf has only the passes around bufferization; run any other in mlir-opt, as in "
    return OptionError(f"{error.message}\n{advice}`tenbuf opt ... | mlir-opt --{name}`")


def parse_pipeline(text: str, context: Registry) -> Pipeline:
    """`builtin.module(a{x=1},func.func(b))`. The outer `builtin.module(...)` may be left out."""
    items = _parse_list(text, context, MODULE)
    if len(items) == 1 and isinstance(items[0], Nest) and items[0].anchor in (MODULE, ANY_OP):
        return items[0].pipeline
    return items


def _parse_list(text: str, context: Registry, anchor: str) -> Pipeline:
    items: list[Stage | Nest] = []
    for part in _split(text, ","):
        if (match := _element(part)) is None:
            raise OptionError(f"expected 'pass', 'pass{{options}}' or 'op(passes)', but found '{part}'")
        name, nested, options = match.groups()
        if nested is not None:
            context.load_dialect(name)
            kinds = list(context.definitions.values())  # Another thread may be loading more.
            anchors = [ANY_OP, *(kind.name for kind in kinds if kind.is_isolated)]
            if name not in anchors:
                raise unknown("op to nest passes in", name, anchors)
            items.append(Nest(name, _parse_list(nested, context, name)))
            continue
        items.append(stage := parse_stage(name, options or "", context))
        if (
            stage.definition.needs_module
            and anchor != ANY_OP
            and not context.definition(anchor).is_symbol_table
        ):
            raise OptionError(
                f"the pass '{name}' works on whole modules, so it cannot be nested in '{anchor}'"
            )
    return items


def parse_stage(name: str, text: str, context: Registry) -> Stage:
    """`text` holds the options: `a b=c`, with or without braces."""
    if name not in context.passes:
        raise unknown_pass(name, context.passes)
    definition, values = context.passes[name], dict[str, Any]()
    types = option_types(definition)
    for word in _split(_unwrapped(text.strip()), " \t\r\n"):
        key, equals, value = word.partition("=")
        if key not in types:
            raise unknown(f"option of {name}:", key, types)
        try:
            parsed = parse_value(types[key], _unwrapped(value) if equals else None)
        except ValueError:
            raise OptionError(f"'{word}': this option of {name} takes {describe(types[key])}") from None
        member = key.replace("-", "_")
        values[member] = (
            values.get(member, ()) + parsed if isinstance(parsed, tuple) else parsed
        )  # Lists add up.
    for field in fields(definition.options) if definition.options else ():
        if field.default is field.default_factory is MISSING and field.name not in values:
            raise OptionError(f"the pass '{name}' needs its option '{field.name.replace('_', '-')}'")
    return Stage(definition, definition.options(**values) if definition.options else None)


def spell_pipeline(pipeline: Pipeline, anchor: str = MODULE) -> str:
    """The text that `parse_pipeline` reads, with the value of every option."""
    parts = [
        spell_pipeline(each.pipeline, each.anchor) if isinstance(each, Nest) else _spell_stage(each)
        for each in pipeline
    ]
    return f"{anchor}({','.join(parts)})"


def _spell_stage(stage: Stage) -> str:
    values = {name: getattr(stage.options, name.replace("-", "_")) for name in option_types(stage.definition)}
    words = [f"{name}={_spell_value(value)}" for name, value in sorted(values.items()) if value is not None]
    return stage.definition.name + (f"{{{' '.join(words)}}}" if words else "")


def _spell_value(value: Any) -> str:
    if isinstance(value, tuple):
        return f"{{{','.join(map(_spell_value, value))}}}"
    text = str(value).lower() if isinstance(value, bool) else str(getattr(value, "value", value))
    return text if re.fullmatch(r"[\w.+-]+", text) else f'"{text}"'


def option_types(definition: Pass) -> dict[str, Any]:
    if definition.options is None:
        return {}
    hints = get_type_hints(definition.options)
    return {
        field.name.replace("_", "-"): _required(hints[field.name]) for field in fields(definition.options)
    }


def _required(type_: Any) -> Any:
    return (
        next(each for each in get_args(type_) if each is not NoneType) if type(type_) is UnionType else type_
    )


def parse_value(type_: Any, text: str | None) -> Any:
    """`text` is None for an option with no `=`. Raises `ValueError`."""
    if type_ is bool and (text is None or text.lower() in BOOLEANS):
        return text is None or BOOLEANS[text.lower()]
    if type_ is bool or text is None:
        raise ValueError(text)
    if get_origin(type_) is tuple:
        return tuple(parse_value(get_args(type_)[0], _unwrapped(item)) for item in _split(text, ","))
    return type_(text)


def describe(type_: Any) -> str:
    if get_origin(type_) is tuple:
        return f"{describe(get_args(type_)[0])},..."
    if issubclass(type_, Enum):
        return "|".join(str(member.value) for member in type_)
    return {bool: "true|false", int: "N", float: "NUMBER"}.get(type_, "NAME")


def _unwrapped(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] != "(" and CLOSERS.get(text[0]) == text[-1] else text


def _split(text: str, separators: str) -> Iterator[str]:
    """The parts that are not blank. Brackets and quotes hide separators."""
    start, awaited = 0, list[str]()
    for at, char in enumerate(text + separators[0]):
        if awaited and char == awaited[-1]:
            awaited.pop()
        elif awaited and awaited[-1] in "\"'":
            continue
        elif char in CLOSERS:
            awaited.append(CLOSERS[char])
            if len(awaited) > MAX_NESTING:
                raise OptionError(f"a pipeline may nest at most {MAX_NESTING} deep")
        elif char in ")}":
            raise OptionError(f"unbalanced '{char}' in '{text}'")
        elif char in separators and not awaited:
            if part := text[start:at].strip():
                yield part
            start = at + 1
    if awaited:
        raise OptionError(f"missing {awaited[-1]} in '{text}'")
