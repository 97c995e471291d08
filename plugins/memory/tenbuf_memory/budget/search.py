"""Finds what to recompute, and how much room to plan for, by the planner's estimates."""

from __future__ import annotations

from typing import Final, NamedTuple

from tenbuf.api import Module, Options, Run
from tenbuf.api.footprint import collect_garbage
from tenbuf_memory.budget.indexing import FOREVER
from tenbuf_memory.budget.planner import PRECISION, Cost, Planner
from tenbuf_memory.budget.recomputation import Recomputation, find_recomputations, recompute
from tenbuf_memory.budget.slicing import ALLOWANCE, Program

MAX_VARIANTS: Final = 6


class Setting(NamedTuple):
    """Recompute this many values, the cheapest first, and then slice to fit `room`."""

    recomputed: int
    room: int
    planner: Planner


def recomputations_in(program: Program) -> list[Recomputation]:
    """With the cost of all the times that each runs."""
    found = [
        each._replace(cost=each.cost * runs)
        for graph, runs in program.runs.items()
        for each in find_recomputations(graph)
    ]
    return sorted(found, key=Recomputation.price)


class Search:
    """`module` is a copy of the program at the step that slices."""

    def __init__(self, module: Module, options: Options) -> None:
        self.module, self.options = module, options
        self.plain = Program(Run(module, options))
        self.work = self.plain.total_work
        self.frugal, self.lavish = Planner(self.work // ALLOWANCE), Planner(FOREVER)
        self.peak = max([self.frugal.survey(graph).peak for graph in self.plain.entries], default=0)
        self._variants = {0: self.plain}
        self._recomputations = recomputations_in(self.plain)
        self._costs = [0]  # of the first so many of those
        for each in self._recomputations:
            self._costs.append(self._costs[-1] + each.cost)

    def changes_nothing(self, setting: Setting) -> bool:
        copies = any(self.frugal.survey(graph).heap.copying for graph in self.plain.entries)
        return not setting.recomputed and setting.room >= self.peak and not copies

    def _counts(self, allowance: int) -> list[int]:
        """How many recomputations to try: none, all that can be paid for, and halves of that."""
        most = sum([cost <= allowance for cost in self._costs]) - 1
        return sorted({0, *[-(-most >> halvings) for halvings in range(MAX_VARIANTS - 1)]})

    def _variant(self, count: int) -> Program:
        if count not in self._variants:
            run = Run(self.module.clone(), self.options)
            copies = dict(zip(self.module.op.walk(), run.module.op.walk(), strict=True))
            recompute(run, self._recomputations[:count], copies.__getitem__)
            self._variants[count] = Program(run)
        return self._variants[count]

    def _drop_variant(self, count: int, planner: Planner) -> None:
        """Each is as large as the program."""
        for graph in self._variants.pop(count).work:
            planner.forget(graph)

    def peak_of(self, setting: Setting) -> int:
        """By the planner's estimate. It may be well under the setting's room."""
        plan = setting.planner.fit_all(self._variant(setting.recomputed).entries, setting.room)
        return plan.peak if plan else setting.room

    def cheapest(self, room: int, planner: Planner) -> Setting | None:
        """The setting with the least extra work that fits, if any does."""
        best: tuple[Cost, Setting] | None = None
        for count in self._counts(min(planner.allowance, self.work)):
            if best is not None and best[0].work <= self._costs[count]:
                break
            plan = planner.fit_all(self._variant(count).entries, room)
            if plan is not None and (best is None or plan.cost.work + self._costs[count] < best[0].work):
                best = plan.cost.plus(Cost(self._costs[count])), Setting(count, room, planner)
        return best[1] if best else None

    def least(self, planner: Planner) -> Setting:
        """The setting with the lowest peak within the planner's allowance."""
        allowance = planner.allowance
        best = Setting(0, planner.least(self.plain.entries, allowance), planner)
        for count in self._counts(min(allowance, self.work))[1:]:
            collect_garbage(only_new=True)
            left = allowance - self._costs[count]
            lower = self.peak_of(best) * (PRECISION - 1) // PRECISION
            plan = planner.fit_all(self._variant(count).entries, lower)
            if plan is not None and plan.cost.work <= left:
                best = Setting(count, planner.least(self._variant(count).entries, left, high=lower), planner)
            else:
                self._drop_variant(count, planner)
        return best
