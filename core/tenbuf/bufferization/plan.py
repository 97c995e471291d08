"""What the analysis decides, and the questions that can be asked of it."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from mypy_extensions import mypyc_attr

from tenbuf.bufferization.extents import Geometry
from tenbuf.bufferization.facts import Destination, Facts
from tenbuf.bufferization.places import HEAP, Place, overlap, same_memory
from tenbuf.bufferization.reasons import Cause, Reason
from tenbuf.ir.graphs import blocks_in_cycles
from tenbuf.ir.nodes import Block, Operation, Value
from tenbuf.ir.types import MemRefType

Operand = tuple[Operation, int]
NEW = frozenset([HEAP])  # the sources of a result that is always new memory


class Action(Enum):
    ALLOCATE = auto()  # a new buffer, whose contents do not matter
    COPY = auto()  # a new buffer with the value's contents
    REUSE_INPUT = auto()  # the buffer of operand `target` of the same op
    COPY_TO_ARGUMENT = auto()  # the value is copied into the function's argument `target`, unless it is there
    COPY_TO_CARRIED = auto()  # the value is copied into the loop's carried argument `target`


class Move:
    """Gives `operands`, which all hold one value, another buffer."""

    def __init__(
        self, action: Action, operands: list[Operand], type: MemRefType, reason: Reason, target: int = 0
    ) -> None:
        self.action = action
        self.operands = operands
        self.type = type
        self.reason = reason
        self.target = target
        self.copies = action not in (Action.ALLOCATE, Action.REUSE_INPUT)


class Spare(NamedTuple):
    """A second buffer for a loop's slot, which swaps with the carried one."""

    allocations: list[object]  # those that it replaces, of which an iteration runs at most one
    old: Value  # the carried buffer
    always_swaps: bool  # or else an iteration may yield `old` again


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


class Outcome(NamedTuple):
    """Where a function's tensor result lives."""

    type: MemRefType
    sources: frozenset[int]
    argument: int | None = None  # the argument at whose first element it always starts
    is_argument: bool = False  # it is all of that argument
    group: int = 0  # results of one group may share new memory
    overlaps_itself: bool = False  # its elements may share memory

    @property
    def is_new(self) -> bool:
        return HEAP in self.sources

    @property
    def is_unshared(self) -> bool:
        """Whether it is always new memory that no other result has."""
        return self.sources == NEW and self.group >= 0


class Summary(NamedTuple):
    """What a function does with its tensor arguments, by position, and where its results live."""

    boundary: Boundary
    reads: frozenset[int]
    writes: frozenset[int]
    escapes: frozenset[int]
    outcomes: dict[int, Outcome]
    materializes: frozenset[int] = frozenset()  # arguments that must keep what the function leaves in them
    destinations: tuple[Destination, ...] = ()


class Plan:
    """The decisions for one function."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.places: dict[Value, Place] = {}  # where each value is defined
        self.moves: dict[Operation, list[Move]] = {}  # to be made just before the op
        self.loops: dict[Operation, LoopPlan] = {}
        self.inserts: dict[Operation, tuple[Place, Place]] = {}  # the source, and the window written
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
        self.inserts: dict[Operation, tuple[Place, Place]] = {}
        self.moves: dict[Operand, Move] = {}
        self.exclusive: set[Value] = set()
        self.has_unranked = False  # whether any tensor was; known after the rewrite

    def add(self, plan: Plan) -> None:
        self.plans.append(plan)
        self.places.update(plan.places)
        self.inserts.update(plan.inserts)
        self.exclusive.update(plan.exclusive)
        for order in plan.facts.orders.values():
            self._cyclic.update(blocks_in_cycles(order))
        for moves in plan.moves.values():
            self.moves.update((move.operands[0], move) for move in moves)

    def forget_tensors(self, geometry: Geometry) -> None:
        """Let go of what is known about each tensor, once the rewrite has replaced them all."""
        self.has_unranked = not all(place.type.ranked for place in self.places.values())
        self.geometry, self.plans, self.places, self.inserts = geometry, [], {}, {}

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

    def source_lives_in_window(self, op: Operation) -> bool:
        """Whether an op of `inserts` would copy its source onto itself."""
        return same_memory(*self.inserts[op])
