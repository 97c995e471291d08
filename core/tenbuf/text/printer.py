"""Prints ops, blocks and regions. Every method returns text."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any

from tenbuf.errors import Location
from tenbuf.ir.attributes import UNIT, ArrayAttr, Attribute, DenseArrayAttr, DictAttr, quote, spell_name
from tenbuf.ir.definition import UnregisteredOp
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.ir.types import I32, FunctionType
from tenbuf.text.parser import SEGMENTS

if TYPE_CHECKING:
    from tenbuf.context import Context


HOLE = "\udbff"  # No decoded text holds this character.

# Fills in the names of values and then the regions; and how to print each of those.
Template = tuple[Callable[..., str], list[tuple[int, dict[str, bool]]]]


class _Names(dict[Value, str]):
    """Names a value when it is first asked for, so a use may be printed ahead of its definition."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: dict[str, int] = {}

    def __missing__(self, value: Value) -> str:
        op = value.op
        hint = "arg" if op is None else op.kind.name_hint(op)
        count = self.counts.get(hint, 0)
        self.counts[hint] = count + 1
        # No hint holds a dot, so these never collide.
        suffix = count if op is None or not hint else f".{count}" if count else ""
        name = f"%{hint}{suffix}"
        if op is None or len(op.results) == 1:
            self[value] = name
        else:
            self.update((result, f"{name}#{result.index}") for result in op.results)
        return self[value]


class Printer:
    """`locations` is "none", "written" for those that the input gave, or "all"."""

    def __init__(
        self,
        aliases: Mapping[str, Attribute] = {},
        generic: bool = False,
        locations: str = "written",
        context: Context | None = None,
    ) -> None:
        self.context = context  # without one, the generic form lacks implied regions
        self.generic = generic
        self.locations = locations
        self.indent = ""
        self.names = _Names()
        self._labels: dict[Block, str] = {}
        self._spellings = {attribute: name for name, attribute in aliases.items() if _worth_alias(attribute)}
        self._prefix = "builtin."
        self._templates: dict[Hashable, Template | None] = {}  # None for an outline that was met only once

    def value(self, value: Value) -> str:
        return self.names[value]

    def values(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self.names.__getitem__, values))

    def mixed(self, items: Iterable[int | Value]) -> str:
        """Numbers and values, with no brackets."""
        return ", ".join([str(item) if isinstance(item, int) else self.names[item] for item in items])

    def attribute(self, attribute: Attribute) -> str:
        """An attribute or a type, by its alias if it has one."""
        text = self._spellings.get(attribute)
        if text is None:
            if isinstance(attribute, ArrayAttr) and "affine_" in attribute.text:
                text = f"[{self.types(attribute.items)}]"
            else:
                text = attribute.text
            self._spellings[attribute] = text
        return text

    def types(self, types: Iterable[Attribute]) -> str:
        return ", ".join(map(self.attribute, types))

    def types_of(self, values: Iterable[Value]) -> str:
        return self.types([value.type for value in values])

    def typed_values(self, values: Sequence[Value]) -> str:
        """`%a, %b : type, type`, or nothing."""
        return f"{self.values(values)} : {self.types_of(values)}" if values else ""

    def result_types(self, types: Sequence[Attribute]) -> str:
        """What follows an arrow: one type bare, others in parentheses."""
        bare = len(types) == 1 and not isinstance(types[0], FunctionType)
        return self.types(types) if bare else f"({self.types(types)})"

    def function_type(self, inputs: Iterable[Attribute], results: Sequence[Attribute]) -> str:
        return f"({self.types(inputs)}) -> {self.result_types(results)}"

    def dictionary(self, entries: Iterable[tuple[str, Attribute]]) -> str:
        spelled = [
            spell_name(name) if attribute is UNIT else f"{spell_name(name)} = {self.attribute(attribute)}"
            for name, attribute in sorted(entries, key=lambda entry: entry[0])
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
        text = f"{self.names[argument]}: {self.attribute(argument.type)}"
        if attrs is not None and attrs.entries:
            text += f" {self.dictionary(attrs.entries)}"
        location = argument.location
        is_located = self.locations == "all" or (location is not None and location.annotation)
        return text + self.annotation(location) if is_located else text

    def successor(self, block: Block) -> str:
        return self._labels.get(block, "^bb0")

    def region(self, region: Region, *, entry_arguments: bool = True, terminator: bool = False) -> str:
        """`{ ... }`. The op's implied terminator is left out, unless `terminator` is set."""
        assert region.op is not None
        kind, outer, prefix = region.op.kind, self.indent, self._prefix
        self.indent, self._prefix = outer + "  ", f"{kind.default_dialect}."
        if len(region.blocks) > 1:
            self._labels.update((block, f"^bb{number}") for number, block in enumerate(region.blocks))
        lines = ["{"]
        for number, block in enumerate(region.blocks):
            if number or (entry_arguments and block.args):
                arguments = f"({', '.join(map(self.argument, block.args))})" if block.args else ""
                lines.append(f"{outer}^bb{number}{arguments}:")
            op = block.first
            while op is not None:
                if op.next is not None or terminator or not self._is_implied(op, kind.terminator):
                    lines.append(self.operation(op))
                op = op.next
        self.indent, self._prefix = outer, prefix
        lines.append(outer + "}")
        return "\n".join(lines)

    def _is_implied(self, op: Operation, terminator: str) -> bool:
        bare = op.kind.name == terminator and not op.operands and not op.attrs
        return bare and len(op.walk()) == 1

    def operation(self, op: Operation) -> str:
        kind, head, names = op.kind, self.indent, self.names
        if op.results:
            name = names[op.results[0]]
            head += f"{name} = " if len(op.results) == 1 else f"{name[:-2]}:{len(op.results)} = "
        if kind.is_isolated and not op.operands and not names:
            self.names = _Names()
        if self.generic or not kind.fits_custom_form(op):
            text = self._generic(op)
        elif kind.prints_alike and not op.successors:
            text = self._from_template(op)
        else:
            text = self._custom(op)
        self.names, location = names, op.location
        if self.locations == "all" or (location is not None and location.annotation):
            return head + text + self.annotation(location)
        return head + text

    def _custom(self, op: Operation) -> str:
        name = op.kind.name.removeprefix(self._prefix)
        return (op.kind.name if "." in name else name) + op.kind.print(self, op)

    def _from_template(self, op: Operation) -> str:
        key, values = (self._prefix, op.outline()), op.operands
        if op.regions:
            values = values + [value for region in op.regions for value in region.blocks[0].args]
        template = self._templates.get(key)
        if template is None:
            is_repeat, self._templates[key] = key in self._templates, None
            if not is_repeat:
                return self._custom(op)
            template = self._templates[key] = _Recorder(self).template(op)
        fill, regions = template
        if not regions:
            return fill(*map(self.names.__getitem__, values))
        names = [self.names[value] for value in values]
        return fill(*names, *[self.region(op.regions[at], **options) for at, options in regions])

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
        elif UnregisteredOp.PROPERTIES in others:
            parts.append(f" <{self.attribute(others.pop(UnregisteredOp.PROPERTIES))}>")
        regions = op.regions
        if not regions and self.context is not None:
            regions = kind.implied_regions(op, self.context)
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


class _Recorder(Printer):
    """Prints an op with numbered holes for its values and regions."""

    def __init__(self, printer: Printer) -> None:
        vars(self).update(vars(printer), names=_Names())
        self.regions: list[tuple[int, dict[str, bool]]] = []

    def region(self, region: Region, *, entry_arguments: bool = True, terminator: bool = False) -> str:
        assert region.op is not None
        options = {"entry_arguments": entry_arguments, "terminator": terminator}
        self.regions.append((region.op.regions.index(region), options))
        return f"{HOLE}{len(self.names) + len(self.regions) - 1}{HOLE}"

    def template(self, op: Operation) -> Template:
        model = copy(op)  # Its operands are all distinct, and no use list knows of it.
        model.operands = [Value(value.type, None, 0) for value in op.operands]
        values = model.operands + [value for region in op.regions for value in region.blocks[0].args]
        self.names.update((value, f"{HOLE}{at}{HOLE}") for at, value in enumerate(values))
        pieces = self._custom(model).replace("{", "{{").replace("}", "}}").split(HOLE)
        pieces[1::2] = [f"{{{hole}}}" for hole in pieces[1::2]]
        return "".join(pieces).format, self.regions


def _worth_alias(attribute: Attribute) -> bool:
    """Whether an alias should stand for every equal attribute, not just where it was written."""
    return "<" in attribute.text[:64]
