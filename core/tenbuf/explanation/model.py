"""What an explanation consists of. Nothing here refers to the IR."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from tenbuf.errors import Diagnostic
from tenbuf.explanation.amounts import Amount
from tenbuf.explanation.heap_usage import Kind
from tenbuf.locations import Location

MendKind = Literal["donate", "declare-read-only", "slice-carried"]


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

    kind: MendKind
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
class Content:
    """A value that a buffer holds from step `start` until just before `end`. It is computed at `location`."""

    name: str
    type: str
    start: int
    end: int
    location: Location | None
    part_of: str | None = None  # if it is computed in a window of a larger value: the type of that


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
    values: tuple[Content, ...] = ()  # those that use it in turn
    callee: str | None = None  # for what a call holds or returns
    is_heap: bool = True  # false for a workspace or a stack frame, which the peak does not count

    def value_at(self, step: int) -> Content:
        """The value that it holds at a step, or is about to get."""
        if not self.values:
            return Content(self.name, self.type, self.start, self.end, self.location)
        return self.values[max(bisect_right(self.values, step, key=lambda each: each.start) - 1, 0)]


def fullest(parts: Sequence[Holding]) -> tuple[int, list[Holding]]:
    """The step at which the most of them is live, and those."""
    changes = [(each.start, each.size.estimate) for each in parts]
    changes += [(each.end, -each.size.estimate) for each in parts]
    held, most, at = 0, -1, 0
    for step, change in sorted(changes):
        held += change
        if held > most:
            most, at = held, step
    live = [each for each in parts if each.start <= at < each.end] or parts
    return at, sorted(live, key=lambda each: -each.size.estimate)


@dataclass(frozen=True)
class Profile:
    """One function's heap over time. A step is an op, and `lines` gives each one's line in the output."""

    function: str
    holdings: tuple[Holding, ...]
    peak: Amount
    peak_step: int
    lines: tuple[int, ...] = field(repr=False)
    is_entry: bool = True  # it is public or has no caller; any other is shown for its costliest call
    workspace: Amount | None = None  # under `--workspace`: what the caller supplies for temporaries
    result_buffers: Amount | None = None  # and for results

    @property
    def live_at_peak(self) -> list[Holding]:
        live = [each for each in self.holdings if each.start <= self.peak_step < each.end]
        return sorted(live, key=lambda each: -each.size.estimate)


@dataclass(frozen=True)
class Parameter:
    """A dynamic size or an integer argument that figures depend on. `key` is its spelling for `--size`."""

    key: str
    name: str
    function: str
    argument: int
    axis: int | None
    value: int | None  # from `--size`
    limit: int | None  # from `--max-size`
    location: Location | None


@dataclass(frozen=True)
class Constant:
    """A global that holds the constant tensor `subject`."""

    name: str
    subject: str
    type: str
    size: Amount
    location: Location | None
    output_line: int


@dataclass(frozen=True)
class Advice:
    """A change of options that was tried, and lowered the peak of `function` to `peak`."""

    kind: Literal["donate", "memory-budget"]
    message: str
    function: str
    arguments: tuple[int, ...]
    flags: str
    peak: Amount
    location: Location | None


@dataclass(frozen=True)
class Rewrite:
    """What a memory budget did to the ops on `lines`, the last of which is on `line`.

    `extra_work` is the arithmetic that it adds, as a part of the program's: 0.04 is 4% more.
    """

    kind: Literal["slice", "recompute"]
    function: str
    line: int | None
    lines: tuple[int, ...]
    text: str
    extra_work: float


@dataclass(frozen=True)
class Budget:
    """`limit` is None for `least`. In the peaks, a size counts as its bound, or else as a typical one."""

    limit: int | None
    peak_before: int
    peak: int
    extra_work: float
    rewrites: tuple[Rewrite, ...]


@dataclass(frozen=True)
class CurvePoint:
    """A peak that a budget has reached in a trial, and what that took."""

    peak: int
    extra_work: float
    loops: int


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
    moves: tuple[Finding, ...]  # fills, transposes and the like, in the order of the output
    moved: Amount  # by `moves` and by the copies
    constants: tuple[Constant, ...]  # largest first
    constant_data: Amount
    parameters: tuple[Parameter, ...]
    peak_bound: int | None  # the most that the peak can be under `max_sizes`
    advice: tuple[Advice, ...]  # the greatest gain first
    budget: Budget | None  # under `memory_budget`
    budget_curve: tuple[CurvePoint, ...]  # with `budgets`; the highest peak first

    @property
    def copies(self) -> list[Finding]:
        return [each for each in self.findings if each.kind == "copy"]

    @property
    def allocations(self) -> list[Finding]:
        return [each for each in self.findings if each.kind == "allocation"]
