"""The memory budget as a pass from tensors to tensors."""

from __future__ import annotations

from dataclasses import dataclass

from tenbuf.api import Module, Operation, Options, Phase, Run, Step, bufferize_in_place, option, run_steps
from tenbuf.api.analysis import remove_dead_code
from tenbuf_memory.budget.steps import MEET, Pending


@dataclass(frozen=True)
class Budget:
    budget: str = option("least", "Bytes, as in 2MiB, or least.")
    max_size: tuple[str, ...] = option((), "Bounds on dynamic sizes, each as [@FUNC:]ARG:DIM=N.")


def fit_memory_budget(module: Module, root: Operation, settings: Budget) -> None:
    """The peak is that of `tenbuf bufferize` on the result."""
    from tenbuf.api.footprint import parse_sizes
    from tenbuf_memory.budget.trials import Trials

    scoped = module.scoped_to(root)
    given = {"memory_budget": settings.budget, "max_sizes": parse_sizes(settings.max_size, "max-size")}
    options = Options.of({**given, "allow_unknown_ops": True}, module.context)
    run = Run(scoped, options)
    assert options.memory_budget is not None
    Trials(scoped, options, _rewrite_and_bufferize).meet(options.memory_budget, run)
    if run.state(Pending).rewrite is not None:
        _rewrite(run)


def _is_on_tensors(step: Step) -> bool:
    return step.phase in (Phase.EXPAND, Phase.SIMPLIFY) or step.name in ("schedule-ops", MEET)


def _rewrite(run: Run) -> None:
    run_steps(run, _is_on_tensors)
    remove_dead_code(run.module.op)


def _rewrite_and_bufferize(run: Run) -> Run:
    _rewrite(run)
    return bufferize_in_place(run.module, run.options)
