"""Finds the argument at fault when a builder is misused. tenbuf's own builders skip these checks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tenbuf.errors import PluginError, VerifyError
from tenbuf.ir.attributes import Attribute
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.ir.types import MemRefType, Type

_HINTS: Mapping[tuple[type, type], str] = {
    (Operation, Value): "; use its `result`",
    (int, Value): "; use `index` or `constant`",
    (int, Attribute): "; use IntegerAttr",
    (str, Attribute): "; use StringAttr",
    (Block, Region): "; use Region(block)",
}


def misuse(call: str, argument: str, wanted: str, given: object, hint: str = "") -> PluginError:
    return PluginError(f"{call}: {argument} must be {wanted}, not {given!r:.80}{hint}")


def require_one(call: str, argument: str, given: object, kind: type) -> None:
    if not isinstance(given, kind):
        article = "an" if kind is Attribute else "a"
        raise misuse(call, argument, f"{article} {kind.__name__}", given, _HINTS.get((type(given), kind), ""))


def require_each(call: str, argument: str, given: object, kind: type) -> list[Any]:
    """The items of an argument that must be a list of one kind."""
    if not isinstance(given, Iterable) or isinstance(given, str):
        raise misuse(call, argument, f"a list of {kind.__name__}s", given)
    items = list(given)
    for at, item in enumerate(items):
        require_one(call, f"item {at} of {argument}", item, kind)
    return items


def check_arguments(
    name: object, groups: Sequence[object], types: object, attrs: object, regions: object, successors: object
) -> None:
    """Those of `Builder.create`."""
    require_one("create", "`name`", name, str)
    call = f"building '{name}'"
    for at, group in enumerate(groups):
        if isinstance(group, Sequence) and not isinstance(group, str):
            require_each(call, f"operand group {at}", group, Value)
        elif isinstance(group, str) or not isinstance(group, Iterable | None):
            require_one(call, f"operand group {at}", group, Value)
    for argument, given, kind in (
        ("types", types, Type),
        ("regions", regions, Region),
        ("successors", successors, Block),
    ):
        if isinstance(given, Sequence) or not isinstance(
            given, Iterable
        ):  # An iterator can be read only once.
            require_each(call, f"`{argument}`", given, kind)
    if not isinstance(attrs, Mapping | None):
        raise misuse(call, "`attrs`", "a dictionary", attrs)
    for key, attribute in (attrs or {}).items():
        require_one(call, "a key of `attrs`", key, str)
        require_one(call, f"the attribute `{key}`", attribute, Attribute)


def check_built(op: Operation) -> None:
    """Hold a new op to the counts and kinds that its definition declares. On failure, it is erased."""
    try:
        op.kind.signature.check(op)
        for name, declared in op.kind.properties.items():
            if name in op.attrs and not declared.accepts(op.attrs[name]):
                raise op.error(f"cannot take {op.attrs[name].text[:80]} as its attribute '{name}'")
    except VerifyError as error:
        op.erase()
        raise PluginError(f"cannot build an invalid op: {error.message}") from None


def check_allocation(buffer: MemRefType | None, result: Value, sizes: object) -> None:
    """The arguments of `Rewriter.allocate`, where `buffer` is the type that the result is to get."""
    if buffer is None:
        raise misuse("allocate", "`result`", "a tensor result of the op", result)
    count = buffer.shape.count(None)
    if len(require_each("allocate", "`sizes`", sizes, Value)) != count:
        raise misuse("allocate", "`sizes`", f"the {count} dynamic sizes of '{buffer}'", sizes)
