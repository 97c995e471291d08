"""The ways into the memory budget. Without one, nothing more is loaded."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from tenbuf.api import UNCHANGED, Module, Options, Run

if TYPE_CHECKING:
    from tenbuf_memory.budget.trials import Trials

MEET = "meet-memory-budget"


class Pending:
    """Dialect state: what the step does, once trials have chosen it."""

    rewrite: Callable[[Run], object] | None = None


def budget_trials(module: Module, options: Options) -> Trials:
    from tenbuf_memory.budget.trials import Trials

    return Trials(module, options)


def meet_memory_budget(run: Run) -> object:
    rewrite = run.state(Pending).rewrite
    return UNCHANGED if rewrite is None else rewrite(run)
