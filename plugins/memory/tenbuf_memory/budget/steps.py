"""The ways into the memory budget. Without one, nothing more is loaded."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from tenbuf.api import UNCHANGED, Module, Options, Run

if TYPE_CHECKING:
    from tenbuf_memory.budget.trials import Trials

MEET = "meet-memory-budget"


class Pending:
    """Dialect state: what the second step does, once the first has chosen it."""

    rewrite: Callable[[Run], object] | None = None


def budget_trials(module: Module, options: Options) -> Trials:
    from tenbuf_memory.budget.trials import Trials

    return Trials(module, options)


def plan_memory_budget(run: Run) -> object:
    if run.options.memory_budget is not None:
        budget_trials(run.module, run.options).meet(run.options.memory_budget, run)
    return UNCHANGED


def meet_memory_budget(run: Run) -> object:
    rewrite = run.state(Pending).rewrite
    return UNCHANGED if rewrite is None else rewrite(run)
