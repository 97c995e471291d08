"""What the analysis keeps for each tensor, each op that touches one, and each tensor operand.

There are millions of these in a large program, so the small fields are narrow, and stand together.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Final, NamedTuple, TypeVar, final

from mypy_extensions import i32

from tenbuf.bufferization.aliasing import Relation
from tenbuf.bufferization.hooks import Hooks
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.types import MemRefType, Type
from tenbuf.ir.windows import Window

if TYPE_CHECKING:
    from tenbuf.bufferization.places import Place

Item = TypeVar("Item")
NO_SLOT: Final = -1
EMPTY: Final[list[Any]] = []  # stands for many lists that would stay empty; nothing is ever added to it


@final
class Tensor:
    """A tensor value. Its `uses` are sorted by position."""

    home: Place  # where it is defined
    place: Place  # where it is now, which is elsewhere once it has been copied out

    def __init__(self, value: Value) -> None:
        self.value = value
        self.uses: list[Use] = EMPTY
        self.live_end: i32 = 0  # no use can follow this position
        self.is_placed = False  # the sweep has passed its definition
        self.is_undefined = False  # its contents mean nothing
        self.is_read = False  # by one of its uses, or by way of a result that it lives on in


@final
class Use:
    """A tensor operand."""

    place: Place  # of the buffer that the op works on; known once the sweep has reached the op

    def __init__(self, site: Site, slot: int, tensor: Tensor) -> None:
        self.site, self.tensor = site, tensor
        self.window: Window | None = None
        self.result: Tensor | None = None  # the one that lives in its buffer,
        self.relation = Relation.SAME  # and how
        self.slot: i32 = slot
        self.reads, self.writes = True, False
        self.is_passed = False  # by control flow, to a block argument or a result
        self.lives_on = False  # its elements may be those of `result`: in a view, or around an insertion

    @property
    def leads_to_read(self) -> bool:
        """False for a use that only provides memory, such as a slice that is only filled."""
        return self.reads or (self.lives_on and self.result is not None and self.result.is_read)


class Destination(NamedTuple):
    """An argument that a function overwrites without reading it, and returns."""

    argument: int
    result: int
    type: MemRefType
    may_be: frozenset[int]  # the other arguments that may be the very same buffer


@final
class Site:
    """An op that touches tensors, itself or in its regions; it spans the positions `start` to `end`."""

    def __init__(self, op: Operation, start: int, hooks: Hooks) -> None:
        self.op, self.hooks = op, hooks
        self.uses: tuple[Use, ...] = ()  # by slot
        self.start: i32 = start
        self.end: i32 = start
        self.inserted: i32 = NO_SLOT  # the answer of that hook
        self.has_sites = False  # in its regions
        self.stays_on_tensors = False
        self.materializes = False  # itself, in its regions or in its callee
        self.has_several_writes = False
        self.receivers: list[Value | None] = EMPTY  # by slot: the first value that control flow makes of it
        self.operand_types: tuple[Type, ...] = ()  # if it stays on tensors
        self.destinations: dict[int, Destination] | None = None  # of a call, by operand

    @property
    def is_plain(self) -> bool:
        """Whether the rewrite needs to know nothing but the op."""
        return not (self.has_sites or self.stays_on_tensors or self.receivers)

    def use(self, slot: int) -> Use:
        """That of a tensor operand. The search is short where most operands are tensors."""
        uses = self.uses
        low, high = max(0, slot + len(uses) - len(self.op.operands)), min(slot, len(uses) - 1)
        while low < high:
            middle = (low + high) >> 1
            if uses[middle].slot < slot:
                low = middle + 1
            else:
                high = middle
        return uses[low]

    def elementwise(self, slot: int, written: int) -> bool:
        """Whether an operand and a written one may be the very same buffer."""
        if self.destinations is not None:
            return written in self.destinations and slot in self.destinations[written].may_be
        return bool(self.hooks.elementwise(self.op, slot, written))


@final
class Span:
    """A block's first and last position, and its sites. The sweep may replace a plain one by its op."""

    def __init__(self, start: int, end: int, sites: list[Site | Operation]) -> None:
        self.start, self.end, self.sites = start, end, sites


def appended(items: list[Item], item: Item) -> list[Item]:
    """The list with one more item. A short one is replaced: it may be `EMPTY`, and `append` wastes room."""
    if len(items) < 2:
        return [items[0], item] if items else [item]
    items.append(item)
    return items
