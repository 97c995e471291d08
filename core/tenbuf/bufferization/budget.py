"""What was done to meet a memory budget. The memory plugin records it, and `explain` reads it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from tenbuf.locations import Location

if TYPE_CHECKING:
    from tenbuf.bufferization.run import Run


class BudgetRewrite(NamedTuple):
    """`locations` are those of its ops. `extra_work` is a part of the whole program's arithmetic."""

    kind: Literal["slice", "recompute"]
    function: str
    locations: tuple[Location, ...]
    text: str
    extra_work: float


class BudgetPoint(NamedTuple):
    """A peak that can be reached, and what it takes."""

    peak: int
    extra_work: float
    loops: int


class BudgetOutcome:
    """Dialect state. In the peaks, a size counts as its bound, or else as a typical one."""

    def __init__(self) -> None:
        self.peak_before = self.peak = 0
        self.rewrites: list[BudgetRewrite] = []


class BudgetTrials(Protocol):
    """What the "budget_trials" service gives for a module and options. The module stays as it is."""

    def meet(self, budget: int | str, run: Run) -> Run | None:
        """Have `run` rewrite the program to fit. Returns a finished trial that may stand for it, if any."""

    def curve(self) -> list[BudgetPoint]:
        """Peaks from the program's own down to the least found, none for more work than a lower one takes."""

    def sample(self) -> BudgetOutcome:
        """One budget well under the peak, if a short search finds any."""
