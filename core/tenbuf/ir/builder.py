"""Creates ops at a chosen place."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

from mypy_extensions import mypyc_attr

from tenbuf.errors import Location
from tenbuf.ir.attributes import Attribute, IntegerAttr
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.ir.registry import Registry
from tenbuf.ir.types import INDEX

OperandGroup = Value | Sequence[Value] | None


def with_nested(created: list[Operation]) -> list[Operation]:
    """Each of the ops and of those in their regions, once: a clone brings ops that no builder has seen."""
    found: dict[Operation, None] = {}
    for op in created:
        if op not in found:
            found[op] = None
            if op.regions:
                found.update(dict.fromkeys(op.walk()))
    return list(found)


@mypyc_attr(allow_interpreted_subclasses=True)
class Builder:
    """New ops go ahead of `anchor`, or at the end of `block` if it is None, and carry `location`."""

    def __init__(self, context: Registry, block: Block | None = None) -> None:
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
        inner = Builder(self.context, block)
        inner.location, inner.created = self.location, self.created
        return inner

    def insert(self, op: Operation) -> Operation:
        assert self.block is not None
        if self.created is not None:
            self.created.append(op)
        return self.block.insert(op, self.anchor)

    def create(
        self,
        name: str,
        *groups: OperandGroup,
        types: Sequence[Any] = (),
        attrs: Mapping[str, Attribute] | None = None,
        regions: Sequence[Region] = (),
        successors: Sequence[Block] = (),
    ) -> Operation:
        """Insert an op. Give its operand groups in order; empty ones at the end may be left out."""
        kind = self.context.definitions.get(name) or self.context.definition(name)
        operands: list[Value] = []
        lengths = []
        for group in groups:
            start = len(operands)
            if isinstance(group, Value):
                operands.append(group)
            elif group:
                operands += group
            lengths.append(len(operands) - start)
        signature = kind.signature
        segments = (*lengths, *[0] * (len(signature.operands) - len(groups))) if signature.segmented else None
        return self.insert(
            Operation(
                kind,
                operands,
                types,
                dict(attrs) if attrs else {},
                self.location,
                segments,
                regions,
                successors,
            )
        )

    def value(self, name: str, *groups: OperandGroup, type: Any, **attrs: Attribute) -> Value:
        """Insert an op with one result, and return that."""
        return self.create(name, *groups, types=(type,), attrs=attrs).results[0]

    def constant(self, attribute: Attribute) -> Value:
        return self.context.service("constant")(self, attribute)  # type: ignore[no-any-return]

    def index(self, number: int | Value) -> Value:
        """An index constant for a number; a value is returned as it is."""
        return self.constant(IntegerAttr(number, INDEX)) if isinstance(number, int) else number
