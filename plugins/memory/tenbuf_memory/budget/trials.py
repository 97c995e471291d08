"""Meets a budget for certain: each setting is tried on a copy of the program, whose peak is then counted."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Final, NamedTuple

from tenbuf.api import BufferizeError, Module, Options, Run, run_steps, spell_bytes
from tenbuf.api.footprint import (
    BudgetOutcome,
    BudgetPoint,
    BudgetRewrite,
    Footprint,
    collect_garbage,
    footprint_of,
    notes_on_peak,
)
from tenbuf_memory.budget.planner import PRECISION
from tenbuf_memory.budget.rewriting import apply_setting
from tenbuf_memory.budget.search import Search, Setting
from tenbuf_memory.budget.slicing import ALLOWANCE
from tenbuf_memory.budget.steps import Pending

MAX_TRIALS: Final = 4  # in one search for a setting
CURVE_POINTS: Final = 8


class Trial(NamedTuple):
    setting: Setting | None
    peak: Footprint
    rewrites: list[BudgetRewrite]

    def extra_work(self) -> float:
        return sum([each.extra_work for each in self.rewrites])

    def fits(self, budget: int) -> bool:
        return not self.peak.no_bound and self.peak.bytes <= budget


def _whole_pipeline(run: Run) -> Run:
    run_steps(run)
    return run


class Trials:
    """`bufferize` takes a run through the step that slices, and gives a finished one."""

    def __init__(
        self, module: Module, options: Options, bufferize: Callable[[Run], Run] = _whole_pipeline
    ) -> None:
        self.module, self.bufferize = module, bufferize
        # The callbacks would hide the ops that are counted.
        self.options = options._replace(memory_budget=None, header=False, allocate=None, copy=None, free=None)
        self._staged: list[Module] = []
        self._tried: dict[Setting, Trial] = {}
        self._latest: dict[Setting | None, Run] = {}  # Earlier runs are dropped, since they are large.

    def _run(self, setting: Setting | None, rewrite: Callable[[Run], object]) -> Run:
        self._latest.clear()
        run = Run(self.module.clone(), self.options)
        run.state(Pending).rewrite = rewrite
        self._latest[setting] = self.bufferize(run)
        return self._latest[setting]

    @cached_property
    def plain(self) -> Trial:
        run = self._run(None, lambda run: self._staged.append(run.module.clone()))
        return Trial(None, footprint_of(run), [])

    @cached_property
    def search(self) -> Search:
        assert self.plain  # That trial stages the module.
        return Search(self._staged[0], self.options)

    def _try(self, setting: Setting | None) -> Trial:
        if setting is None or self.search.changes_nothing(setting):
            return self.plain
        if setting not in self._tried:
            rewrites: list[BudgetRewrite] = []

            def rewrite(run: Run) -> None:
                rewrites.extend(apply_setting(run, setting))
                collect_garbage()  # the last trial, and the ops that loops have replaced

            run = self._run(setting, rewrite)
            self._tried[setting] = Trial(setting, footprint_of(run), rewrites)
        return self._tried[setting]

    def _lowest(self, extra_work: float) -> Trial:
        trials = [each for each in (self.plain, *self._tried.values()) if each.extra_work() <= extra_work]
        return min(trials, key=lambda each: (bool(each.peak.no_bound), each.peak.bytes))

    def meet(self, budget: int | str, run: Run) -> Run | None:
        """Have `run` rewrite the program to fit. Returns a finished trial that may stand for it, if any."""
        chosen = self.within(budget) if isinstance(budget, int) else self.least()
        self._record(chosen, run.state(BudgetOutcome))
        if (setting := chosen.setting) is not None:
            run.state(Pending).rewrite = lambda later: apply_setting(later, setting)
        finished = self._latest.get(setting)
        if finished is None or finished.options != run.options._replace(memory_budget=None):
            return None
        finished.options = run.options
        self._record(chosen, finished.state(BudgetOutcome))
        return finished

    def _record(self, trial: Trial, outcome: BudgetOutcome) -> BudgetOutcome:
        outcome.peak_before, outcome.peak, outcome.rewrites = (
            self.plain.peak.bytes,
            trial.peak.bytes,
            trial.rewrites,
        )
        return outcome

    def least(self) -> Trial:
        """A plan that turns out far worse than its estimate is followed by one with a little more room."""
        search = self.search
        setting: Setting | None = search.least(search.frugal)
        for _ in range(MAX_TRIALS):
            if setting is None or search.changes_nothing(setting):
                break
            trial = self._try(setting)
            step = 4 if trial.extra_work() * ALLOWANCE <= 1 else 2
            room = setting.room + setting.room * step // PRECISION + 1
            if self._lowest(1 / ALLOWANCE).peak.bytes - self._unplanned() <= room + room // 8:
                break
            setting = search.cheapest(room, search.frugal)
        return self._lowest(1 / ALLOWANCE)

    def _unplanned(self) -> int:
        """Bytes that the planner does not see, such as those of the program's own memrefs."""
        return max(0, self.plain.peak.bytes - self.search.peak)

    def within(self, budget: int) -> Trial:
        """The planner's estimate may be off, so after a miss the next plan must be lower by as much."""
        if self.plain.peak.no_bound:
            peak = self.plain.peak
            message = (
                f"a memory budget in bytes needs a bound on the peak of {peak.function}, but {peak.no_bound}"
            )
            raise BufferizeError(message, peak.location)
        if self.plain.fits(budget):
            return self.plain
        search, room = self.search, min(budget, self.search.peak - 1)
        for _ in range(MAX_TRIALS):
            if (setting := self._cheapest(room)) is None:
                break
            if (trial := self._try(setting)).fits(budget):
                return trial
            room = search.peak_of(setting)
            room -= max(min(trial.peak.bytes - budget, room // 2), room // PRECISION, 1)
        if (trial := self.least()).fits(budget) or (trial := self._try(search.least(search.lavish))).fits(
            budget
        ):
            return trial
        raise self._too_small(budget)

    def _cheapest(self, room: int) -> Setting | None:
        return self.search.cheapest(room, self.search.frugal) or self.search.cheapest(
            room, self.search.lavish
        )

    def _too_small(self, budget: int) -> BufferizeError:
        setting, peak, _ = self._lowest(float("inf"))
        run = self._run(setting, lambda run: setting and apply_setting(run, setting))
        message = (
            f"cannot meet the memory budget of {budget} bytes; the least peak found for {peak.function} "
            f"is {peak.bytes} bytes ({spell_bytes(peak.bytes)})"
        )
        return BufferizeError(message, peak.location, *notes_on_peak(run, peak.function, self.module))

    def sample(self) -> BudgetOutcome:
        """What one cheap budget would give, for the advice of `explain`."""
        search = self.search
        if not self.plain.peak.no_bound:
            rooms = search.peak // 2, search.peak * 7 // 8
            self._try(next(filter(None, (search.cheapest(room, search.frugal) for room in rooms)), None))
        return self._record(self._lowest(1 / ALLOWANCE), BudgetOutcome())

    def curve(self) -> list[BudgetPoint]:
        """Peaks against extra arithmetic, the highest peak first, less those that another beats."""
        high, lowest = self.search.peak, self.search.least(self.search.lavish)
        ratio = (max(lowest.room, 1) / max(high, 1)) ** (1 / CURVE_POINTS)
        settings = [self._cheapest(int(high * ratio**count)) for count in range(1, CURVE_POINTS)]
        trials = [self.plain, self.least(), *map(self._try, [*settings, lowest])]
        found = [
            BudgetPoint(
                each.peak.bytes, each.extra_work(), sum([one.kind == "slice" for one in each.rewrites])
            )
            for each in trials
        ]
        points: list[BudgetPoint] = []
        for point in sorted(found):
            if not points or (point.extra_work <= points[-1].extra_work and point.peak > points[-1].peak):
                points.append(point)
        return points[::-1]
