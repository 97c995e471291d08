"""The attributes of a function's arguments and results."""

from collections.abc import Mapping, Sequence
from typing import Any, Final

from tenbuf.api import ArrayAttr, Attribute, DictAttr, Operation

NO_ATTRIBUTES: Final = DictAttr(())


def slot_attrs(op: Operation, key: str, types: Sequence[Any]) -> list[Any]:
    return list(op.attrs[key].items) if key in op.attrs else [NO_ATTRIBUTES] * len(types)


def slot_attribute(op: Operation, key: str, at: int, name: str) -> Any:
    """An attribute of one argument or result; `key` is "arg_attrs" or "res_attrs"."""
    slots = op.attrs.get(key)
    return None if slots is None or slots.items[at] is NO_ATTRIBUTES else slots.items[at].get(name)


def update_slot_attributes(
    op: Operation, key: str, name: str, values: Mapping[int, Attribute | None]
) -> None:
    """Set one attribute on some arguments or results; None removes it."""
    signature = op.attrs["function_type"]
    slots = slot_attrs(op, key, signature.inputs if key == "arg_attrs" else signature.results)
    updated: dict[tuple[Attribute, Attribute | None], Attribute] = {}  # Many slots are alike.
    for at, value in values.items():
        change = slots[at], value
        if change not in updated:
            entries = {**slots[at].as_dict(), name: value}
            updated[change] = DictAttr([(entry, each) for entry, each in entries.items() if each is not None])
        slots[at] = updated[change]
    op.attrs[key] = ArrayAttr(slots)
    if not any(slot.entries for slot in slots):
        del op.attrs[key]
