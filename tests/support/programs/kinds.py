"""The kinds of fault that a move may aim at, beyond those of pure tensor programs."""

from enum import IntEnum


class Kind(IntEnum):
    SNAPSHOTS = 1  # tensors that are made of the program's memrefs, or put into them
    ESCAPES = 2  # raw pointers, memrefs kept in memory, indirect calls, returned memrefs
    TASKS = 3  # work in flight
    FREES = 4  # the program's own frees, and buffers that it leaves to tenbuf
    TRAPS = 5  # work that must not move
    WRAPPING = 6  # index arithmetic that overflows
    ZERO_STRIDES = 7
    SIGNATURES = 8  # read-only arguments, and narrow elements
    NESTING = 9  # expanded ops within one another, and unranked copies in loops
