"""Prints ops, blocks and regions. Nearly every method returns text."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, Final, final

from mypy_extensions import mypyc_attr

from tenbuf.ir.attributes import (
    UNIT,
    ArrayAttr,
    Attribute,
    DenseArrayAttr,
    DenseAttr,
    DictAttr,
    quote,
    spell_name,
)
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.ir.registry import Registry
from tenbuf.ir.types import I32, FunctionType
from tenbuf.locations import Location
from tenbuf.text import templates
from tenbuf.text.parser import RAW_PROPERTIES, SEGMENTS

MAX_TEMPLATES: Final = 16_384
_NAME: Final = itemgetter(0)
_spell_key: Final = lru_cache(1024)(spell_name)
_split_at_names: Final = re.compile(r"(%[\w$.#-]+)").split


@final
class _Style:
    """What the printer asks of a `Syntax`, a class that is built on it, in a form that is fast to read."""

    def __init__(self, syntax: Any, op: Operation) -> None:
        self.syntax = syntax
        self.is_fixed = bool(syntax.has_fixed_style)
        self._fits = self.is_fixed and bool(syntax.fits_custom_form(op))
        self._hint: str = syntax.name_hint(op) if self.is_fixed else ""
        self.is_isolated = bool(syntax.is_isolated)
        self.allows_templates = bool(syntax.allows_templates)
        self.prefix = f"{syntax.default_dialect}."
        self.terminator: str = syntax.terminator

    def fits_custom_form(self, op: Operation) -> bool:
        return self._fits if self.is_fixed else bool(self.syntax.fits_custom_form(op))

    def name_hint(self, op: Operation) -> str:
        return self._hint if self.is_fixed else self.syntax.name_hint(op)


@mypyc_attr(allow_interpreted_subclasses=True)
class Printer:
    """`locations` is "none", "written" for those that the input gave, or "all".

    With `portable`, an op whose generic form depends on MLIR's version keeps its custom form.
    """

    def __init__(
        self,
        aliases: Mapping[str, Attribute] = {},
        generic: bool = False,
        locations: str = "written",
        context: Registry | None = None,
        portable: bool = False,
    ) -> None:
        self.context = context  # without one, the generic form lacks implied regions
        self.generic = generic
        self.portable = portable
        self.locations = locations
        self.indent = ""
        self.names: dict[Value, str] = {}
        self._counts: dict[str, int] = {}  # of the names with each hint
        self._labels: dict[Block, str] = {}
        self._spellings = {attribute: name for name, attribute in aliases.items() if _worth_alias(attribute)}
        self._dictionaries: dict[DictAttr, str] = {}  # those of arguments
        self._prefix = "builtin."
        self._last_region: tuple[Region, bool] | None = None  # what `end_with` was given
        self._styles: dict[object, _Style] = {}
        self._templates: dict[object, list[str | int]] = {}

    def _style(self, op: Operation) -> _Style:
        if (style := self._styles.get(op.kind)) is None:
            style = self._styles[op.kind] = _Style(op.kind, op)
        return style

    def value(self, value: Value) -> str:
        """A value is named when it is first asked for, so a use may be printed ahead of its definition."""
        name = self.names.get(value)
        if name is not None:
            return name
        op = value.op
        hint = "arg" if op is None else self._style(op).name_hint(op)
        count = self._counts.get(hint, 0)
        self._counts[hint] = count + 1
        # No hint holds a dot, so these never collide.
        name = f"%{hint}{count}" if op is None or not hint else f"%{hint}.{count}" if count else f"%{hint}"
        if op is None or len(op.results) == 1:
            self.names[value] = name
            return name
        for result in op.results:
            self.names[result] = f"{name}#{result.index}"
        return self.names[value]

    def values(self, values: Iterable[Value]) -> str:
        return ", ".join([self.value(value) for value in values])

    def mixed(self, items: Iterable[int | Value]) -> str:
        """Numbers and values, with no brackets."""
        return ", ".join([str(item) if isinstance(item, int) else self.value(item) for item in items])

    def attribute(self, attribute: Attribute) -> str:
        """An attribute or a type, by its alias if it has one."""
        text = self._spellings.get(attribute)
        if text is None:
            if isinstance(attribute, ArrayAttr) and "affine_" in attribute.text:
                text = f"[{self.types(attribute.items)}]"
            elif self.generic and isinstance(attribute, DenseAttr):
                text = attribute.unpacked().text
            else:
                text = attribute.text
            self._spellings[attribute] = text
        return text

    def types(self, types: Iterable[Attribute]) -> str:
        return ", ".join([self.attribute(each) for each in types])

    def types_of(self, values: Iterable[Value]) -> str:
        return ", ".join([self.attribute(value.type) for value in values])

    def typed_values(self, values: Sequence[Value]) -> str:
        """`%a, %b : type, type`, or nothing."""
        if len(values) == 1:  # Joining takes longer than the rest.
            return f"{self.value(values[0])} : {self.attribute(values[0].type)}"
        return f"{self.values(values)} : {self.types_of(values)}" if values else ""

    def result_types(self, types: Sequence[Attribute]) -> str:
        """What follows an arrow: one type bare, others in parentheses."""
        bare = len(types) == 1 and not isinstance(types[0], FunctionType)
        return self.types(types) if bare else f"({self.types(types)})"

    def arrow_types(self, values: Sequence[Value], *, parens: bool = False) -> str:
        """` -> type`, ` -> (types)` or nothing. With `parens`, a single type has them too."""
        types = [value.type for value in values]
        return f" -> {f'({self.types(types)})' if parens else self.result_types(types)}" if types else ""

    def function_type(self, inputs: Iterable[Attribute], results: Sequence[Attribute]) -> str:
        return f"({self.types(inputs)}) -> {self.result_types(results)}"

    def dictionary(self, entries: Iterable[tuple[str, Attribute]]) -> str:
        spelled = [
            _spell_key(name) if attribute is UNIT else f"{_spell_key(name)} = {self.attribute(attribute)}"
            for name, attribute in sorted(entries, key=_NAME)
        ]
        return f"{{{', '.join(spelled)}}}"

    def attr_dict(self, op: Operation, elide: Collection[str] = (), keyword: bool = False) -> str:
        """` {name = attribute}` for all but `elide` and properties at their default, or nothing."""
        if not op.attrs:
            return ""
        declared = op.kind.properties
        entries = [
            (name, attribute)
            for name, attribute in op.attrs.items()
            if name not in elide and not (name in declared and declared[name].default is attribute)
        ]
        return f"{' attributes' if keyword else ''} {self.dictionary(entries)}" if entries else ""

    def annotation(self, location: Location | None) -> str:
        """` loc(...)`, or nothing."""
        if location is not None and location.annotation and self.locations != "none":
            return f" {location.annotation}"
        if self.locations != "all":
            return ""
        if location is None:
            return " loc(unknown)"
        return f" loc({quote(location.source.name)}:{location.line}:{location.column})"

    def argument(self, argument: Value, attrs: DictAttr | None = None) -> str:
        text = f"{self.value(argument)}: {self.attribute(argument.type)}"
        if attrs is not None and attrs.entries:
            if attrs not in self._dictionaries:
                self._dictionaries[attrs] = self.dictionary(attrs.entries)
            text += f" {self._dictionaries[attrs]}"
        return text + self.annotation(argument.location)

    def assignments(self, arguments: Iterable[Value], values: Iterable[Value]) -> str:
        """`(%argument = %value, ...)`."""
        pairs = zip(map(self.value, arguments), map(self.value, values), strict=True)
        return f"({', '.join(map(' = '.join, pairs))})"

    def successor(self, block: Block) -> str:
        return self._labels.get(block, "^bb0")

    def region(self, region: Region, *, entry_arguments: bool = True, terminator: bool = False) -> str:
        """`{ ... }`. The op's implied terminator is left out, unless `terminator` is set."""
        lines = ["{"]
        self._append_blocks(region, lines, entry_arguments, terminator)
        return "\n".join(lines)

    def end_with(self, region: Region, *, entry_arguments: bool = True) -> str:
        """As `region`, where that ends the op's text. It gives only `{`, and the printer adds the rest.

        The text of a whole function or module is then not copied by each op around it.
        """
        self._last_region = region, entry_arguments
        return "{"

    def _append_blocks(
        self, region: Region, lines: list[str], entry_arguments: bool, terminator: bool
    ) -> None:
        """Append all that follows a region's `{`."""
        assert region.op is not None
        style, outer, prefix = self._style(region.op), self.indent, self._prefix
        self.indent, self._prefix = outer + "  ", style.prefix
        if len(region.blocks) > 1:
            self._labels.update((block, f"^bb{number}") for number, block in enumerate(region.blocks))
        for number, block in enumerate(region.blocks):
            if number or (entry_arguments and block.args):
                arguments = (
                    f"({', '.join([self.argument(each) for each in block.args])})" if block.args else ""
                )
                lines.append(f"{outer}^bb{number}{arguments}:")
            op = block.first
            while op is not None:
                if op.next is not None or terminator or not self._is_implied(op, style.terminator):
                    self.append_operation(op, lines)
                op = op.next
        self.indent, self._prefix = outer, prefix
        lines.append(outer + "}")

    def _is_implied(self, op: Operation, terminator: str) -> bool:
        bare = not op.operands and not op.attrs and op.kind.name == terminator
        return bare and len(op.walk()) == 1

    def operation(self, op: Operation) -> str:
        lines: list[str] = []
        self.append_operation(op, lines)
        return "\n".join(lines)

    def append_operation(self, op: Operation, lines: list[str]) -> None:
        """Append the op's text, in one or more pieces that line breaks will join."""
        style, head, names, counts = self._style(op), self.indent, self.names, self._counts
        if op.results:
            name = self.value(op.results[0])
            head = f"{head}{name} = " if len(op.results) == 1 else f"{head}{name[:-2]}:{len(op.results)} = "
        if style.is_isolated and not op.operands and not names:
            self.names, self._counts = {}, {}
        is_custom: bool = not self.generic or (self.portable and not style.syntax.has_portable_generic_form)
        is_custom = is_custom and style.fits_custom_form(op)
        if op.regions or op.successors or not style.allows_templates:
            lines.append(head + self._spell(op, is_custom))
        else:
            lines.append(head + self._from_template(op, is_custom))
        if (last := self._last_region) is not None:
            self._last_region = None
            self._append_blocks(last[0], lines, last[1], terminator=False)
        self.names, self._counts = names, counts
        if annotation := self.annotation(op.location):
            lines[-1] += annotation

    def _spell(self, op: Operation, is_custom: bool) -> str:
        return self._custom(op) if is_custom else self._generic(op)

    def _from_template(self, op: Operation, is_custom: bool) -> str:
        """The op's text. Equal ops differ only in their operands' names, so one serves for all."""
        key: object = (self._prefix, is_custom, op.fingerprint())  # Compiled, a tuple is boxed for each use.
        names, template = [self.value(value) for value in op.operands], self._templates.get(key)
        if not template and len(set(names)) < len(names):  # `%a, %a` is no model for `%a, %b`.
            positions = _positions(names)
            key = (key, tuple([positions[name] for name in names]))
            template = self._templates.get(key)
        if template:
            return "".join([part if isinstance(part, str) else names[part] for part in template])
        text = self._spell(op, is_custom)
        if "\n" in text:  # It has an implied region, whose lines have names and an indent of their own.
            return text
        if template is not None:  # Many ops are never repeated, so only the second makes a template.
            self._templates[key] = _template(text, names, op)
        elif len(self._templates) < MAX_TEMPLATES:
            self._templates[key] = []
        return text

    def _custom(self, op: Operation) -> str:
        name = op.kind.name if self.generic else op.kind.name.removeprefix(self._prefix)
        rest: str = self._style(op).syntax.print(self, op)
        return (op.kind.name if "." in name else name) + rest

    def _generic(self, op: Operation) -> str:
        kind = op.kind
        parts = [f"{quote(kind.name)}({self.values(op.operands)})"]
        if op.successors:
            parts.append(f"[{', '.join(map(self.successor, op.successors))}]")
        others = dict(op.attrs)
        properties: list[tuple[str, Any]] = [(n, others.pop(n)) for n in kind.properties if n in others]
        if op.segments is not None:
            properties.append((SEGMENTS, DenseArrayAttr(I32, op.segments)))
        if properties:
            parts.append(f" <{self.dictionary(properties)}>")
        elif RAW_PROPERTIES in others:
            parts.append(f" <{self.attribute(others.pop(RAW_PROPERTIES))}>")
        regions = op.regions
        if not regions and self.context is not None:
            regions = tuple(kind.implied_regions(op, self.context))
            for region in regions:
                region.op = op
        if regions:
            parts.append(f" ({', '.join([self._generic_region(region) for region in regions])})")
        if others:
            parts.append(f" {self.dictionary(others.items())}")
        types = self.function_type([v.type for v in op.operands], [v.type for v in op.results])
        return f"{''.join(parts)} : {types}"

    def _generic_region(self, region: Region) -> str:
        if len(region.blocks) == 1 and region.blocks[0].first is None and not region.blocks[0].args:
            return f"{{\n{self.indent}^bb0:\n{self.indent}}}"
        return self.region(region, terminator=True)


def _positions(names: list[str]) -> dict[str, int]:
    return {name: at for at, name in enumerate(names)}


def _template(text: str, names: list[str], op: Operation) -> list[str | int]:
    """The text, with the position of each operand in place of its name; empty if that is ambiguous."""
    if len(text) > templates.MAX_LENGTH or templates.spells_holes(op):
        return []
    parts, positions = _split_at_names(text), _positions(names)
    if set(parts[1::2]) != positions.keys():
        return []
    return [positions[part] if at % 2 else part for at, part in enumerate(parts)]


def _worth_alias(attribute: Attribute) -> bool:
    """Whether an alias should stand for every equal attribute, not just where it was written."""
    return "<" in attribute.text[:64]
