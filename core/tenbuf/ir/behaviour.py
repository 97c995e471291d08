"""What ops do besides giving results, how values flow through them, and the questions asked about both."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from enum import Enum, Flag, auto
from typing import Any, NamedTuple

from tenbuf.ir.graphs import blocks_in_cycles
from tenbuf.ir.nodes import Operation, Value

MANUAL_DEALLOCATION = "bufferization.manual_deallocation"  # marks an allocation that no pass may free


class Effect(Enum):
    """What an op does besides giving results; the ops in its regions answer for themselves."""

    NONE = auto()
    READ = auto()  # reads memref operands
    ALLOCATE = auto()  # its memref result is new heap memory, which someone must free
    STACK = auto()  # its memref result is new memory that lasts until the function returns
    ANY = auto()  # must not be removed or reordered


class Hazard(Enum):
    """What may keep control from getting past an op; the ops in its regions answer for themselves."""

    NONE = auto()  # nothing, whatever its operands are
    TRAP = auto()  # some operands are undefined behaviour, as for a division or a load
    EXIT = auto()  # it may end the program or never return, as an assertion or a `while` loop may
    BARRIER = auto()  # it may also start, or wait for, other threads and tasks


class Access(Flag):
    """What an op does to the memory behind one memref operand."""

    NONE = 0
    READ = auto()
    WRITE = auto()
    FREE = auto()


class Capture(Enum):
    """What an op does with the pointer that an operand is, besides accessing memory through it."""

    NONE = auto()
    ADDRESS = auto()  # its results point into that memory, even those that are integers
    STORE = auto()  # it stores the pointer in the memory behind the next operand
    KEEP = auto()  # the memory may be used at any later time, so it is never freed


class Synchronization(Enum):
    """An op's part in work that runs beside the program, such as a task, a kernel or a DMA."""

    NONE = auto()
    START = auto()  # it goes on using its operands, and what its regions use, until an op waits for it
    WAIT = auto()  # it waits for the tokens among its operands, or for the work that has its `tag`
    UNKNOWN = auto()  # it may do either


class Induction(NamedTuple):
    """`variable` takes lower, lower + step, ... while it is below upper."""

    variable: Value
    lower: int | Value
    upper: int | Value
    step: int | Value


def inits(op: Operation) -> range:
    """The positions of the operands that an op passes into its regions, such as those that a loop carries."""
    group = op.kind.flow.inits
    return op.span(group) if group else range(len(op.operands), len(op.operands))


def is_allocation(op: Operation) -> bool:
    """Whether the op's first result is new heap memory."""
    return bool(op.results) and op.result.type.is_memref and op.kind.effect_of(op) is Effect.ALLOCATE


def is_removable(op: Operation) -> bool:
    """Whether nothing is lost by erasing the op once its results are unused."""
    if op.kind.is_terminator or _has_effects(op):
        return False
    # An op with no result in a terminator publishes a part of a parallel loop's result.
    return bool(op.results) or (parent := op.parent) is None or not parent.kind.is_terminator


def _has_effects(op: Operation, *, reads_count: bool = False) -> bool:
    """A loop that may not end counts, since it may be what keeps later ops from running."""
    effect = op.kind.effect_of(op)
    if effect is Effect.ANY or (reads_count and effect is not Effect.NONE):
        return True
    hazard = op.kind.hazard_of(op) if op.regions else op.kind.hazard
    if hazard is Hazard.EXIT or hazard is Hazard.BARRIER:
        return True
    for region in op.regions:
        for block in region.blocks:
            for inner in block.ops():
                if _has_effects(inner, reads_count=reads_count):
                    return True
    return bool(op.regions) and has_cycle(op)


def has_cycle(op: Operation) -> bool:
    """Whether the blocks of one of the op's regions form a loop."""
    return any(blocks_in_cycles(region.blocks) for region in op.regions if len(region.blocks) > 1)


def is_pure(op: Operation) -> bool:
    """Whether the op's results depend on its operands alone, and it does nothing else. It may trap."""
    return not _has_effects(op, reads_count=True)


def constant_of(value: Value) -> Any:
    """The attribute of a constant value, else None."""
    return value.op.kind.constant_value(value.op) if value.op else None


def tag_of(values: Sequence[Value]) -> Hashable:
    """A key that is equal for the same values, and for equal constants."""
    return tuple([constant_of(value) or value for value in values])


def integer_of(value: int | Value) -> int | None:
    """The number that a constant integer or index holds, else None."""
    if isinstance(value, int):
        return value
    number = getattr(constant_of(value), "value", None)
    return number if isinstance(number, int) else None
