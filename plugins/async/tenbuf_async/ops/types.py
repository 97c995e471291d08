"""The types. Only `!async.value` has a parameter; the others are kept as text."""

from collections.abc import Iterable
from typing import Any

from tenbuf.api import DialectType, Type

TOKEN, VALUE, GROUP = "!async.token", "!async.value", "!async.group"
FUTURE = f"{TOKEN}|{VALUE}"


class AsyncValue(DialectType):
    name = "async.value"
    parameters = {"payload": Type}
    is_memref_element = False


def payloads(types: Iterable[Any]) -> list[Any]:
    """The types that the async values among `types` hold."""
    return [each.fields[0] for each in types if each.text.startswith(f"{VALUE}<")]
