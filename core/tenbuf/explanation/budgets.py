"""The parts of an explanation that are about `--memory-budget`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tenbuf.bufferization.budget import BudgetOutcome, BudgetTrials
from tenbuf.bufferization.run import Run
from tenbuf.errors import spell_bytes
from tenbuf.explanation.amounts import Amount
from tenbuf.explanation.model import Advice, Budget, CurvePoint, Profile, Rewrite
from tenbuf.explanation.names import listed


def budget_of(run: Run) -> Budget | None:
    if (limit := run.options.memory_budget) is None:
        return None
    outcome = run.state(BudgetOutcome)
    rewrites = []
    for kind, function, locations, text, extra_work in outcome.rewrites:
        lines = tuple(sorted({each.line for each in locations}))
        rewrites.append(
            Rewrite(kind, function, locations[-1].line if lines else None, lines, text, extra_work)
        )
    extra_work = sum(each.extra_work for each in rewrites)
    return Budget(
        limit if isinstance(limit, int) else None,
        outcome.peak_before,
        outcome.peak,
        extra_work,
        tuple(rewrites),
    )


def curve_of(trials: BudgetTrials) -> tuple[CurvePoint, ...]:
    return tuple(CurvePoint(*each) for each in trials.curve())


def advise_budget(trials: BudgetTrials, profiles: Sequence[Profile]) -> Iterator[Advice]:
    """One budget that is quick to find and is met, for a peak that is a number."""
    highest = next((each for each in profiles if each.is_entry), None)
    if highest is None or not (outcome := trials.sample()).rewrites:
        return
    ends = [each.locations[-1] for each in outcome.rewrites if each.locations]
    lines = listed([str(line) for line in sorted({each.line for each in ends})])
    flags = f"--memory-budget {outcome.peak}"
    extra_work = sum(each.extra_work for each in outcome.rewrites)
    message = (
        f"{flags} lowers the peak to {spell_bytes(outcome.peak)}, for {extra_work:.1%} more arithmetic, "
        f"by slicing or repeating the ops up to line{'s' * (len(ends) > 1)} {lines}; "
        "--memory-budget least may go lower"
    )
    yield Advice(
        "memory-budget", message, highest.function, (), flags, Amount.of(outcome.peak), next(iter(ends), None)
    )
