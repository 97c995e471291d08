"""What an explanation consists of. Nothing here refers to the IR."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from tenbuf.errors import Diagnostic, Location
from tenbuf.explanation.amounts import Amount

# A placement is a temporary at an offset in a pool or an arena, which allocates nothing itself.
Kind = Literal["copy", "allocation", "placement"]


@dataclass(frozen=True)
class Note:
    """A place in the input, and what happens there."""

    label: str
    location: Location


@dataclass(frozen=True)
class Mend:
    """A change to the input that was tried, and made the copy go.

    `argument` counts the arguments of `function`; for "slice-carried", the values that the loop carries.
    """

    kind: Literal["donate", "declare-read-only", "slice-carried"]
    message: str
    function: str
    argument: int
    location: Location | None


@dataclass(frozen=True, eq=False)
class Finding:
    """One op of the output. The first of `notes` is the op of the input that led to it."""

    kind: Kind
    cause: str
    subject: str  # the value that is copied, or that the buffer holds
    message: str
    notes: tuple[Note, ...]
    function: str
    type: str
    size: Amount  # bytes, each time that it runs
    runs: Amount
    cost: Amount  # bytes, over all runs
    is_conditional: bool  # it lies in a branch, so `runs` and `cost` are upper bounds
    output_line: int
    mends: tuple[Mend, ...] = ()


@dataclass(frozen=True)
class Group:
    """Findings that differ only in their values and places, costliest first."""

    findings: tuple[Finding, ...]
    cost: Amount


@dataclass(frozen=True)
class Holding:
    """Memory that a function holds from step `start` until just before step `end`."""

    name: str
    type: str
    size: Amount
    start: int
    end: int
    location: Location | None
    finding: Finding | None  # None for what a call holds or returns
    parts: tuple[Holding, ...] = ()  # the placements in a pool or an arena
    offset: int | None = None  # of a placement, unless it depends on the thread


@dataclass(frozen=True)
class Profile:
    """One function's heap over time. A step is an op, and `lines` gives each one's line in the output."""

    function: str
    holdings: tuple[Holding, ...]
    peak: Amount
    peak_step: int
    lines: tuple[int, ...] = field(repr=False)

    @property
    def live_at_peak(self) -> list[Holding]:
        live = [each for each in self.holdings if each.start <= self.peak_step < each.end]
        return sorted(live, key=lambda each: -each.size.estimate)


@dataclass(frozen=True)
class Report:
    """The totals are bytes of heap, for one call of each function that is public or has no caller."""

    findings: tuple[Finding, ...]  # in the order of the output
    groups: tuple[Group, ...]  # of the copies and allocations, costliest first
    profiles: tuple[Profile, ...]  # highest peak first
    allocated: Amount
    copied: Amount
    peak: Amount
    caveats: tuple[str, ...]  # with none, the totals are exact
    warnings: tuple[Diagnostic, ...]
    filename: str
    source: str = field(repr=False)
    output: str = field(repr=False)
    origins: tuple[int, ...] = field(repr=False)  # for each line of the output, its line in the input, or 0

    @property
    def copies(self) -> list[Finding]:
        return [each for each in self.findings if each.kind == "copy"]

    @property
    def allocations(self) -> list[Finding]:
        return [each for each in self.findings if each.kind == "allocation"]
