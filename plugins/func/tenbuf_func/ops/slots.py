"""A function's arguments and results: their attributes, and their syntax."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Final, final

from tenbuf.api import Argument, ArrayAttr, Attribute, DictAttr, Location, Operation, Parser, Printer

NO_ATTRIBUTES: Final = DictAttr(())


def slot_attrs(op: Operation, key: str, types: Sequence[Any]) -> list[Any]:
    return list(op.attrs[key].items) if key in op.attrs else [NO_ATTRIBUTES] * len(types)


def slot_attribute(op: Operation, key: str, at: int, name: str) -> Any:
    """An attribute of one argument or result; `key` is "arg_attrs" or "res_attrs"."""
    slots = op.attrs.get(key)
    return None if slots is None or slots.items[at] is NO_ATTRIBUTES else slots.items[at].get(name)


def set_slot_attrs(attrs: dict[str, Any], key: str, slots: list[Any]) -> None:
    """The key is left out if no slot has an attribute."""
    if slots.count(NO_ATTRIBUTES) < len(slots):
        attrs[key] = ArrayAttr(slots)
    else:
        attrs.pop(key, None)


def update_slot_attributes(
    op: Operation, key: str, name: str, values: Mapping[int, Attribute | None]
) -> None:
    """Set one attribute on some arguments or results; None removes it."""
    signature = op.attrs["function_type"]
    slots = slot_attrs(op, key, signature.inputs if key == "arg_attrs" else signature.results)
    for at, value in values.items():
        if slot_attribute(op, key, at, name) is not value:
            others = [entry for entry in slots[at].entries if entry[0] != name]
            slots[at] = DictAttr(others if value is None else [*others, (name, value)])
    set_slot_attrs(op.attrs, key, slots)


@final
class SlotParser:
    """Collects the arguments or the results of one signature."""

    def __init__(self, parser: Parser) -> None:
        self.parser = parser
        self.types: list[Any] = []
        self.attrs: list[Any] = []
        self.named: list[Argument] = []

    def argument(self) -> None:
        """`%name: type {attributes} loc(...)`, of which only the type is needed."""
        parser = self.parser
        ref = parser.operand() if parser.peek() == "%" else None
        if ref is not None:
            parser.expect(":")
        self.result()
        annotation = parser.annotation()
        if ref is not None:
            self.named.append(Argument(ref, self.types[-1], Location(parser.source, ref.offset, annotation)))

    def result(self) -> None:
        """`type {attributes}`."""
        self.types.append(self.parser.type())
        self.attrs.append(self.parser.attribute() if self.parser.peek() == "{" else NO_ATTRIBUTES)


def spell_slots(printer: Printer, types: Sequence[Any], dictionaries: Sequence[Any]) -> str:
    spelled = [printer.attribute(type_) for type_ in types]
    for at, attrs in enumerate(dictionaries):
        if attrs is not NO_ATTRIBUTES:
            spelled[at] += f" {printer.dictionary(attrs.entries)}"
    return ", ".join(spelled)
