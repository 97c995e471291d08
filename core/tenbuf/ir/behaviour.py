"""What ops do besides giving results, how values flow through them, and the questions asked about both."""

from __future__ import annotations

from enum import Enum, Flag, auto
from typing import Any, NamedTuple

from tenbuf.ir.graphs import blocks_in_cycles
from tenbuf.ir.nodes import Operation, Value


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


def is_removable(op: Operation) -> bool:
    """Whether nothing is lost by erasing the op once its results are unused."""
    if op.kind.is_terminator or op.kind.effect_of(op) is Effect.ANY:
        return False
    if not op.results and (parent := op.parent) is not None and parent.kind.is_terminator:
        return False  # It publishes a part of a parallel loop's result.
    return not op.regions or not _holds_effects(op)


def _holds_effects(parent: Operation) -> bool:
    blocks = [block for region in parent.regions for block in region.blocks]
    for op in [op for block in blocks for op in block.ops()]:
        if op.kind.effect_of(op) is Effect.ANY or (op.regions and _holds_effects(op)):
            return True
    return False


def has_cycle(op: Operation) -> bool:
    """Whether the blocks of one of the op's regions form a loop."""
    return any(len(region.blocks) > 1 and blocks_in_cycles(region.blocks) for region in op.regions)


def is_pure(op: Operation) -> bool:
    """Whether the op's results depend on its operands alone, and it does nothing else."""
    return all(inner.kind.effect_of(inner) is Effect.NONE for inner in op.walk())


def constant_of(value: Value) -> Any:
    """The attribute of a constant value, else None."""
    return value.op.kind.constant_value(value.op) if value.op else None


def integer_of(value: int | Value) -> int | None:
    """The number that a constant integer or index holds, else None."""
    if isinstance(value, int):
        return value
    number = getattr(constant_of(value), "value", None)
    return number if isinstance(number, int) else None
