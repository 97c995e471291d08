"""What the alias analysis finds out about a buffer: who has it, and what may become of it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import Enum, Flag, auto
from typing import NamedTuple, final

from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.sets import IntSet


class Role(Enum):
    """How a value keeps a buffer in use."""

    POINTER = auto()  # it may point into the buffer: a memref, a tensor, a raw pointer or an address
    CONTAINER = auto()  # it points to memory that may hold such a pointer
    TOKEN = auto()  # it stands for a task that may be using the buffer

    __hash__ = object.__hash__  # Roles are in many keys, and the hash of `Enum` runs as Python.


class Fate(Flag):
    """What may become of a buffer."""

    NONE = 0
    WRITTEN = auto()
    FREED = auto()
    CAPTURED = auto()  # a raw pointer, a container or a task has it, so ops that do not name it may use it
    KEPT = auto()  # it gets to where it cannot be followed
    IN_FLIGHT = auto()  # a task uses it, and no op is known to wait for that task
    UNKNOWN_USE = auto()  # likewise for an unknown op, which may not be a task at all
    AWAITED = auto()  # of a token: an op waits for it


Node = tuple[Value, Role]


@final
class Positions:
    """Numbers of results or of arguments, each with a role. Many buffers may reach most of many results."""

    def __init__(self, codes: IntSet) -> None:
        self._codes = codes

    @staticmethod
    def of(pairs: Iterable[tuple[int, Role]]) -> Positions:
        return Positions(IntSet.of([number * len(_ROLES) + _ROLES.index(role) for number, role in pairs]))

    def union(self, other: Positions) -> Positions:
        codes = self._codes.union(other._codes)
        return self if codes is self._codes else other if codes is other._codes else Positions(codes)

    def __iter__(self) -> Iterator[tuple[int, Role]]:
        return iter([(code // len(_ROLES), _ROLES[code % len(_ROLES)]) for code in self._codes.numbers()])

    def __bool__(self) -> bool:
        return bool(self._codes.numbers(1))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Positions) and self._codes.equals(other._codes)


_ROLES = list(Role)
_NONE = Positions.of([])


class Reach(NamedTuple):
    """How far a buffer gets. `returned` has result numbers of its function, `stored_in` argument numbers."""

    fate: Fate = Fate.NONE
    returned: Positions = _NONE
    stored_in: Positions = _NONE

    @property
    def escapes(self) -> bool:
        """Whether it may be used after its function has returned."""
        return bool(Fate.KEPT in self.fate or self.returned or self.stored_in)


NOWHERE = Reach()


@final
class UseEffect:
    """What some uses do to a buffer, the values that they pass it to, and the ops at which they end."""

    __slots__ = ("ends", "onward", "reach")

    def __init__(self, reach: Reach, onward: list[Node], ends: list[Operation]) -> None:
        self.reach, self.onward, self.ends = reach, onward, ends


def join(reaches: list[Reach]) -> Reach:
    distinct: list[Reach] = []
    for each in reaches:
        if each != NOWHERE and (not distinct or each != distinct[-1]):
            distinct.append(each)
    if len(distinct) <= 1:
        return distinct[0] if distinct else NOWHERE
    fate, returned, stored_in = Fate.NONE, _NONE, _NONE
    for each in distinct:
        fate |= each.fate
        returned, stored_in = returned.union(each.returned), stored_in.union(each.stored_in)
    return Reach(fate, returned, stored_in)


def join_effects(effects: list[UseEffect]) -> UseEffect:
    if len(effects) == 1:
        return effects[0]
    onward = [node for effect in effects for node in effect.onward]
    return UseEffect(
        join([effect.reach for effect in effects]), onward, [op for effect in effects for op in effect.ends]
    )
