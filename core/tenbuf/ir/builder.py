"""Creates ops at a chosen place."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Self, SupportsIndex

from mypy_extensions import mypyc_attr

from tenbuf.errors import PluginError
from tenbuf.ir.attributes import Attribute, IntegerAttr
from tenbuf.ir.misuse import check_arguments, check_built, misuse, require_one
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.ir.registry import Registry
from tenbuf.ir.types import INDEX, Type
from tenbuf.locations import Location

OperandGroup = Value | Sequence[Value] | None


def with_nested(created: list[Operation]) -> list[Operation]:
    """Each of the ops and of those in their regions, once: a clone brings ops that no builder has seen."""
    found: dict[Operation, None] = {}
    for op in created:
        if op not in found:
            found[op] = None
            if op.regions:
                for inner in op.walk():
                    found[inner] = None
    return list(found)


@lru_cache(1024)
def _segments(lengths: tuple[int, ...], count: int) -> tuple[int, ...]:
    """The lengths of `count` operand groups, of which the last may be left out. Ops share the result."""
    return lengths + (0,) * (count - len(lengths))


@mypyc_attr(allow_interpreted_subclasses=True)
class Builder:
    """New ops go ahead of `anchor`, or at the end of `block` if it is None, and carry `location`.

    If it `is_checked`, a wrong argument raises a `PluginError` that names it.
    """

    def __init__(self, context: Registry, block: Block | None = None, is_checked: bool = True) -> None:
        self.is_checked = is_checked
        self.context = context
        self.block = block
        self.anchor: Operation | None = None
        self.location: Location | None = None
        self.created: list[Operation] | None = None  # set it to a list to be told of new ops

    def before(self, op: Operation) -> Self:
        self.block, self.anchor, self.location = op.block, op, op.location
        return self

    def after(self, op: Operation) -> Self:
        self.block, self.anchor, self.location = op.block, op.next, op.location
        return self

    def at_start(self, block: Block) -> Self:
        self.block, self.anchor = block, block.first
        return self

    def at_end(self, block: Block) -> Self:
        self.block, self.anchor = block, None
        return self

    def inside(self, block: Block) -> Builder:
        """Another builder, at the end of `block`; this one stays where it is."""
        inner = Builder(self.context, block, self.is_checked)
        inner.location, inner.created = self.location, self.created
        return inner

    def insert(self, op: Operation) -> Operation:
        if self.block is None:
            raise PluginError("the builder has no `block`; give it one, or call `before` or `at_end` first")
        if self.created is not None:
            self.created.append(op)
        return self.block.insert(op, self.anchor)

    def create(
        self,
        name: Any,  # a `str`; compiled code would refuse another before the check could name it
        *groups: OperandGroup,
        types: Sequence[Any] = (),
        attrs: Mapping[str, Attribute] | None = None,
        regions: Sequence[Region] = (),
        successors: Sequence[Block] = (),
    ) -> Operation:
        """Insert an op. Give its operand groups in order; empty ones at the end may be left out."""
        return self._create(name, groups, types, attrs, regions, successors)

    def value(self, name: Any, *groups: OperandGroup, type: Any, **attrs: Attribute) -> Value:
        """Insert an op with one result, and return that."""
        if self.is_checked:
            require_one(f"building '{name}'", "`type`", type, Type)
        return self._create(name, groups, (type,), attrs, (), ()).results[0]

    def _create(
        self,
        name: Any,
        groups: tuple[OperandGroup, ...],
        types: Sequence[Any],
        attrs: Mapping[str, Attribute] | None,
        regions: Sequence[Region],
        successors: Sequence[Block],
    ) -> Operation:
        if self.is_checked:
            check_arguments(name, groups, types, attrs, regions, successors)
        kind = self.context.definitions.get(name) or self.context.definition(name)
        operands: list[Value] = []
        lengths = [0] * len(groups)
        for at, group in enumerate(groups):
            start = len(operands)
            if isinstance(group, Value):
                operands.append(group)
            elif group:
                operands += group
            lengths[at] = len(operands) - start
        signature = kind.signature
        segments = _segments(tuple(lengths), len(signature.operands)) if signature.segmented else None
        attributes = dict(attrs) if attrs else {}
        operands = operands.copy()  # A copy has no spare room.
        op = Operation(kind, operands, types, attributes, self.location, segments, regions, successors)
        if self.is_checked:
            check_built(op)
        return self.insert(op)

    def constant(self, attribute: Attribute) -> Value:
        if self.is_checked:
            require_one("constant", "`attribute`", attribute, Attribute)
        return self.context.service("constant")(self, attribute)  # type: ignore[no-any-return]

    def index(self, number: SupportsIndex | Value) -> Value:
        """An index constant for a number; a value is returned as it is."""
        if isinstance(number, Value):
            return number
        if self.is_checked and not isinstance(number, SupportsIndex):
            raise misuse("index", "`number`", "an integer or a Value", number)
        return self.constant(IntegerAttr(int(number), INDEX))
