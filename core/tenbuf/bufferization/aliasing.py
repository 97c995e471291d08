"""Where an op's result lives: the answers of the hooks `aliasing` and `origin`."""

from enum import Enum, auto
from typing import NamedTuple


class Relation(Enum):
    """How a result's buffer relates to an operand's."""

    SAME = auto()  # the very same buffer
    SLICE = auto()  # the operand's `window`
    RESHAPE = auto()  # all its elements, in row-major order, under another shape or type
    MAYBE = auto()  # this operand's buffer or another such, chosen at run time


class Alias(NamedTuple):
    """The position of the result that lives in an operand's buffer, and how the two relate."""

    result: int
    relation: Relation = Relation.SAME


class Origin(Enum):
    """Where a result that aliases no operand lives."""

    FRESH = auto()  # in a buffer from `rewriter.allocate`
    UNDEFINED = auto()  # likewise, but its contents mean nothing
    READ_ONLY = auto()  # in memory that is not ours to write or free, such as a constant
    EXTERNAL = auto()  # in memory that may be written where the program says so, but not freed
