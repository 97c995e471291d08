"""What running and checking give back. Nothing here loads NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tenbuf.errors import Diagnostic, TenbufError, Trap

# Called with a few words on each run as it starts.
Progress = Callable[[str], object]


class Mismatch(TenbufError):
    """Two programs that should agree do not."""


@dataclass(frozen=True)
class Execution:
    """One run of a function. The counts are bytes of heap memory."""

    results: tuple[Any, ...]
    arguments: tuple[Any, ...]  # as they are afterwards
    allocated: int
    peak: int
    copied: int
    leaks: tuple[Diagnostic, ...]  # a warning for each op whose memory was not freed
    undefined: tuple[Any, ...] = ()  # with `allow_undefined`: for each result, a mask of such elements
    stack_peak: int = 0  # the most bytes that were on the stack at once
    trap: Trap | None = None  # in an `Agreement`: what aborted the run, which then has no results
    workspace: int | None = None  # the bytes that the caller supplied, if the function takes a workspace
    result_buffers: int = 0  # likewise
    moved: int = 0  # `copied`, and what fills, transposes and broadcasts of memrefs write

    @property
    def byte_counts(self) -> str:
        counts = (
            f"bytes allocated {self.allocated}, peak {self.peak}, copied {self.copied}, moved {self.moved}"
        )
        if self.workspace is None:
            return counts
        return f"{counts}, workspace {self.workspace}, result buffers {self.result_buffers}"


@dataclass(frozen=True)
class Agreement:
    """A check that passed. `compared` and `ignored` count elements."""

    function: str
    before: Execution
    after: Execution
    compared: int
    ignored: int
    warnings: tuple[Diagnostic, ...]
