"""Why a copy or an allocation exists, recorded when it is decided."""

from enum import Enum
from typing import NamedTuple

from tenbuf.ir.nodes import Value
from tenbuf.locations import Location


class Cause(Enum):
    NEW_VALUE = "a new value needs a buffer"
    STILL_READ = "the value is overwritten, but still read afterwards"
    OVERLAP = "the op reads elements that it would have overwritten"
    ARGUMENT = "the value lives in an argument that was not donated"
    READ_ONLY = "the value lives in memory that is read-only"
    SELF_OVERLAP = "elements of the value may share memory, as with a stride of 0"
    REPEATED = "the value comes from outside a region that repeats, and every round needs it intact"
    UNPUBLISHED = "a thread may write only the part of a shared output that it publishes"
    LAYOUT = "the op needs another layout than the value has"
    INSERTED = "the value was not computed where it is inserted"
    TANGLED = "the value may live in too many other buffers to keep track of"
    CARRIED = "the value is not in a buffer that the loop can carry on"
    RETURNED = "a result must be a buffer of its own, for the caller to free"
    SPARE = "a loop swaps this buffer with the one that it carries, instead of allocating in every round"
    POOL = "temporaries take turns at offsets in this buffer"
    ARENA = "the function's temporaries lie in this buffer"
    CONSUMED = "the program frees or keeps the buffer, so it must be an allocation of its own"
    MATERIALIZED = "the value lives in memory that must keep what was materialized there"
    CONSTANT = "a constant tensor needs a global to live in"
    REQUESTED = "the program or an option asks for it"


class Obstacle(NamedTuple):
    """What kept a value from being computed where it ends up. `why` is a clause about "it"."""

    why: str
    location: Location | None = None


class Reason(NamedTuple):
    """`value` is the tensor concerned; `defined`, `written` and `read` are the ops of its conflict."""

    cause: Cause
    value: Value | None = None
    defined: Location | None = None
    written: Location | None = None
    read: Location | None = None
    argument: int | None = None  # the function argument that the value lives in
    callee: str | None = None  # the declaration that is assumed to write it
    operand: int | None = None  # the value's position in the op at `written`
    needed: Value | None = None  # what is used at `read`; it may be another value in the same memory
    obstacle: Obstacle | None = None
    guests: tuple["Reason", ...] = ()  # the later values that take turns in this buffer
    offset: int | None = None  # of a view in a pool or an arena, in bytes
