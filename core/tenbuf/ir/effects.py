"""The terms in which an op states what it does besides giving results."""

from enum import Enum, Flag, auto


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

    __hash__ = object.__hash__  # That of `Enum` runs as Python.


class Capture(Enum):
    """What an op does with the pointer that an operand is, besides accessing memory through it."""

    NONE = auto()
    ADDRESS = auto()  # its results point into that memory, even those that are integers
    STORE = auto()  # it stores the pointer in the memory behind the next operand
    KEEP = auto()  # the memory may be used at any later time, so it is never freed

    __hash__ = object.__hash__


class Synchronization(Enum):
    """An op's part in work that runs beside the program, such as a task, a kernel or a DMA."""

    NONE = auto()
    START = auto()  # it goes on using its operands, and what its regions use, until an op waits for it
    WAIT = auto()  # it waits for the tokens among its operands, or for the work that has its `tag`
    UNKNOWN = auto()  # it may do either
