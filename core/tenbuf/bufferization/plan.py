"""What the analysis decides, and the questions that can be asked of it."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, Final, NamedTuple, final

from mypy_extensions import mypyc_attr

from tenbuf.bufferization.extents import Geometry
from tenbuf.bufferization.facts import Facts
from tenbuf.bufferization.places import FROM_NOWHERE, HEAP, Place, overlap
from tenbuf.bufferization.reasons import Cause, Reason
from tenbuf.bufferization.sites import EMPTY, Destination
from tenbuf.ir.nodes import Block, Operation, Value
from tenbuf.ir.sets import IntSet
from tenbuf.ir.types import MemRefType

Operand = tuple[Operation, int]
NEW: Final = frozenset([HEAP])  # the sources of a result that is always new memory
NOTHING: Final[frozenset[int]] = frozenset()


class Action(Enum):
    ALLOCATE = auto()  # a new buffer, whose contents do not matter
    COPY = auto()  # a new buffer with the value's contents
    REUSE_INPUT = auto()  # the buffer of operand `target` of the same op
    COPY_TO_ARGUMENT = auto()  # the value is copied into the function's argument `target`, unless it is there
    COPY_TO_CARRIED = auto()  # the value is copied into the loop's carried argument `target`


@final
class Move:
    """Gives operand `slot` of `op` another buffer, and so the `others` that hold the same value."""

    def __init__(
        self, action: Action, op: Operation, slot: int, type: MemRefType, reason: Reason, target: int = 0
    ) -> None:
        self.action, self.op, self.slot = action, op, slot
        self.type, self.reason, self.target = type, reason, target
        self.others: list[Operand] = EMPTY

    @property
    def copies(self) -> bool:
        return self.action is not Action.ALLOCATE and self.action is not Action.REUSE_INPUT


@final
class Spare:
    """A second buffer for a loop's slot, which swaps with the carried one."""

    def __init__(self, allocations: tuple[object, ...], old: Value, always_swaps: bool) -> None:
        self.allocations = allocations  # those that it replaces, of which an iteration runs at most one
        self.old = old  # the carried buffer
        self.always_swaps = always_swaps  # or else an iteration may yield `old` again


@final
class LoopPlan:
    """Slots count a loop's carried values from the end, as negative indices."""

    def __init__(self) -> None:
        self.pinned: list[int] = []  # slots that stay in their init's buffer, and so need not be carried
        self.spares: dict[int, Spare] = {}
        self.ends_in: dict[int, tuple[int, bool]] = {}  # slot: the slot in whose init, or spare, it ends


class Parameter(NamedTuple):
    """A tensor argument, as its function's convention has it."""

    type: MemRefType
    is_writable: bool
    is_scratch: bool = False
    reads: bool = True  # these two count only for a function with no body
    writes: bool = True


class Boundary(NamedTuple):
    """A function's convention. `results` gives the types that are fixed in advance."""

    parameters: dict[int, Parameter]
    results: dict[int, MemRefType]
    owns_results: bool  # every result is fresh, or else always in one writable argument
    # Whether callers gain if a result, which is new memory on some paths, is this argument on others.
    may_return: Callable[[int, int], bool] | None = None


@final
class Outcome:
    """Where a function's tensor result lives."""

    def __init__(
        self,
        type: MemRefType,
        sources: frozenset[int],
        group: int,
        argument: int | None = None,
        is_argument: bool = False,
    ) -> None:
        self.type = type
        self.sources = sources  # the memory that it may be in; empty if it has an `argument`
        self.group = group  # results of one group may share new memory
        self.argument = argument  # the argument at whose first element it always starts
        self.is_argument = is_argument  # it is all of that argument
        self.overlaps_itself = False  # its elements may share memory

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Outcome) and self._fields() == other._fields()

    def _fields(self) -> tuple[object, ...]:
        return self.type, self.sources, self.group, self.argument, self.is_argument, self.overlaps_itself

    @property
    def is_new(self) -> bool:
        return HEAP in self.sources

    @property
    def is_unshared(self) -> bool:
        """Whether it is always new memory that no other result has."""
        return self.sources == NEW and self.group >= 0


class Summary(NamedTuple):
    """What a function does with its tensor arguments, by position, and where its results live.

    The sets of arguments answer `has(position)` and `numbers()`.
    """

    boundary: Boundary
    reads: IntSet
    writes: IntSet
    escapes: IntSet
    outcomes: dict[int, Outcome]
    materializes: IntSet = FROM_NOWHERE  # arguments that must keep what the function leaves in them
    destinations: tuple[Destination, ...] = ()


@final
class Plan:
    """The decisions for one function."""

    def __init__(self, facts: Facts) -> None:
        self.root, self.spans, self.orders, self.cyclic = facts.root, facts.spans, facts.orders, facts.cyclic
        self.unused: dict[Operation, None] = {}  # the empty tensors that need no buffer
        self.types: dict[Value, MemRefType] = {}  # of each tensor's buffer
        self.places: dict[Value, Place] = {}  # where each is defined, if the run `keeps_places`
        self.moves: dict[Operation, list[Move]] = {}  # to be made just before the op
        self.loops: dict[Operation, LoopPlan] = {}
        self.inserts: dict[Operation, Place | None] = {}  # where the source is, unless in its window
        self.exclusive: list[Value] = []  # carried arguments, no two of which in one loop share an allocation


@mypyc_attr(allow_interpreted_subclasses=True)
class Analysis:
    """The decisions for a module."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.plans: list[Plan] = []
        self.summaries: dict[Operation, Summary] = {}
        self._cyclic: set[Block] = set()
        self.callees: dict[Operation, Operation] = {}
        self.places: dict[Value, Place] = {}
        self.types: dict[Value, MemRefType] = {}
        self.inserts: dict[Operation, Place | None] = {}
        self.all_moves: list[Move] = []
        self._moves: dict[Operand, Move] = {}
        self.exclusive: set[Value] = set()
        self.has_unranked = False  # whether any tensor was; known after the rewrite

    def add(self, plan: Plan) -> None:
        """Take over all that the plan holds but what the rewrite alone needs."""
        self.plans.append(plan)
        self.types, plan.types = _merged(self.types, plan.types), {}
        self.places, plan.places = _merged(self.places, plan.places), {}
        self.inserts, plan.inserts = _merged(self.inserts, plan.inserts), {}
        self.exclusive.update(plan.exclusive)
        self._cyclic.update(plan.cyclic)
        for moves in plan.moves.values():
            self.all_moves += moves

    def take_types(self) -> dict[Value, MemRefType]:
        """The memref type of each tensor, for the rewrite. All else that is known of tensors is let go."""
        types, self.types, self.places, self.inserts = self.types, {}, {}, {}
        self.geometry = Geometry(self.geometry.run)
        self.has_unranked = not all(type_.ranked for type_ in set(types.values()))
        return types

    def forget_moves(self) -> None:
        self.all_moves, self._moves = [], {}

    @property
    def moves(self) -> dict[Operand, Move]:
        """The last move of each operand that is the first of one."""
        if not self._moves:
            self._moves = {(move.op, move.slot): move for move in self.all_moves}
        return self._moves

    def is_in_place(self, op: Operation, index: int) -> bool:
        """Whether the op works on this operand's own buffer."""
        return (op, index) not in self.moves

    def why_not_in_place(self, op: Operation, index: int) -> Reason | None:
        move = self.moves.get((op, index))
        return move.reason if move else None

    def copy_reason(self, op: Operation, index: int) -> Reason | None:
        """Why the operand's contents are copied, if they are."""
        move = self.moves.get((op, index))
        return move.reason if move and move.copies and move.reason.cause is not Cause.NEW_VALUE else None

    def repeats(self, op: Operation) -> bool:
        """Whether the op is in a loop of its function."""
        while (parent := op.parent) is not None and not parent.kind.is_function:
            if not parent.kind.flow.is_branch or op.block in self._cyclic:
                return True
            op = parent
        return op.block in self._cyclic

    def may_alias(self, first: Value, second: Value) -> bool:
        return overlap(self.geometry, self.places[first], self.places[second])


def _merged(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    """One of the two, with the entries of both."""
    if not first:
        return second
    first.update(second)
    return first
