"""Runs the steps of a bufferization, and defines those of the core."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from tenbuf.bufferization.apply import apply_plans
from tenbuf.bufferization.expansion import expand
from tenbuf.bufferization.extents import Geometry
from tenbuf.bufferization.facts import has_tensors
from tenbuf.bufferization.functions import analyze
from tenbuf.bufferization.options import Options
from tenbuf.bufferization.reasons import Cause, Reason
from tenbuf.bufferization.run import Run
from tenbuf.bufferization.steps import UNCHANGED, Phase, Step, order_steps
from tenbuf.bufferization.tensor_types import check_tensor_types
from tenbuf.errors import PluginError, blame
from tenbuf.ir.behaviour import is_allocation
from tenbuf.ir.edges import Splits, rejoin_edges, split_edges
from tenbuf.ir.nodes import Operation
from tenbuf.ir.registry import Registry
from tenbuf.limits import bulk_work
from tenbuf.module import Module
from tenbuf.passes.simplify import drop_unreachable_blocks, fold, remove_dead_code, share_constants

if TYPE_CHECKING:
    from tenbuf.bufferization.budget import BudgetTrials

AfterStep = Callable[[str, Module], object]


def bufferize_in_place(module: Module, options: Options, after_step: AfterStep | None = None) -> Run:
    """Run the whole pipeline. After a failure, the module is in no useful state."""
    run = Run(module, options)
    trial = _plan_memory_budget(run)
    if trial is None or after_step is not None:
        run_steps(run, after_step=after_step)
        return run
    done, trial.module = trial.module, module
    module.op, module.aliases, module.resources = done.op, done.aliases, done.resources
    module.warnings += done.warnings
    return trial


def decide(run: Run) -> None:
    """Run all stages that come before the rewrite."""
    _plan_memory_budget(run)
    run.keeps_places = True
    run_steps(run, lambda step: step.phase < Phase.REWRITE)


@bulk_work
def _plan_memory_budget(run: Run) -> Run | None:
    """The finished trial that meets the budget, if there is one that is just what `run` would become."""
    if (budget := run.options.memory_budget) is None:
        return None
    trials: BudgetTrials = run.context.service("budget_trials")(run.module, run.options)
    with blame(run.context.providers["service", "budget_trials"], "in planning the memory budget"):
        return trials.meet(budget, run)


@bulk_work
def run_steps(
    run: Run, wanted: Callable[[Step], object] | None = None, after_step: AfterStep | None = None
) -> None:
    """Run the wanted steps of the pipeline, or all of them."""
    for step in filter(wanted, pipeline(run.context)):
        _run_step(run, step)
        run.free_erased_ops()
        if after_step:
            after_step(step.name, run.module)


def pipeline(context: Registry) -> list[Step]:
    """The steps of the core and of the loaded plugins, in the order in which they run."""
    for name in sorted(CORE_STEPS.keys() & context.steps.keys()):
        provider = context.providers["step", name]
        raise PluginError(f"{provider} registers the step '{name}', as the core already does")
    return order_steps([list(CORE_STEPS.values()), *context.built_in_steps], context.third_party_steps)


def _run_step(run: Run, step: Step) -> None:
    run.update_interfaces()
    if step.name in CORE_STEPS:
        step.apply(run)  # It calls `forget_ops` itself.
        return
    run.checks_builders = any(step is each for steps in run.context.third_party_steps for each in steps)
    with blame(run.context.providers["step", step.name], f"in its step '{step.name}'"):
        outcome = step.apply(run)
    run.checks_builders = False
    if outcome is not UNCHANGED and not Phase.SIMPLIFY <= step.phase <= Phase.POST_ANALYSIS:
        run.forget_ops()


class _InputAllocations(set[Operation]):
    """The allocations that the input program makes itself, and so must free itself."""


class _SplitEdges(Splits):
    """The edges that got a block of their own."""


def _check_max_sizes(run: Run) -> None:
    if run.options.max_sizes:
        from tenbuf.bufferization.argument_sizes import resolve_sizes

        run.max_sizes = resolve_sizes(run.module, run.options.max_sizes, "bound")


def _note_allocations(run: Run) -> None:
    run.state(_InputAllocations).update(_allocations(run))


def _analyze(run: Run) -> None:
    run.forget_ops()
    run.free_erased_ops()  # The analysis needs the most memory.
    run.analysis = analyze(run, Geometry(run))


def _rewrite(run: Run) -> None:
    apply_plans(run)
    run.forget_ops()
    given = run.state(_InputAllocations)
    for op in _allocations(run):
        if op not in given and not run.buffers.is_freed_manually(op):
            run.own(op.result)  # A hook has built it, and its effect states that it must be freed.
            run.reasons[op] = Reason(Cause.REQUESTED, None, op.location)


def _allocations(run: Run) -> list[Operation]:
    """Those that tenbuf does not own yet."""
    ops = run.ops(lambda kind: not (kind.is_view or kind.is_destination_style or kind.is_lanewise))
    return [op for op in ops if op.results and op.result not in run.owned and is_allocation(op)]


def _fold(run: Run) -> None:
    fold(run.builder(), run.ops(lambda kind: kind.has_fold))
    remove_dead_code(run.module.op)


def _fold_tensors(run: Run) -> None:
    _fold(run)
    if run.has_built:
        run.forget_ops()


def _fold_buffers(run: Run) -> None:
    _fold(run)
    share_constants(run.module.op, run.ops(lambda kind: not kind.signature.operands))


def _remove_dead_code(run: Run) -> None:
    if run.has_built:
        remove_dead_code(run.module.op)


def _drop_unreachable_blocks(run: Run) -> None:
    drop_unreachable_blocks(run.ops(lambda kind: bool(kind.regions) and not kind.terminator))


def _split_edges(run: Run) -> None:
    """A copy for one edge must not run on the others."""
    splits = {
        branch: [number for number, successor in enumerate(branch.successors) if has_tensors(successor.args)]
        for branch in run.ops(lambda kind: bool(kind.successors) and kind.is_registered)
        if len(branch.successors) > 1
    }
    split_edges(run.builder(), splits)
    run.state(_SplitEdges).update(splits)


def _rejoin_edges(run: Run) -> None:
    rejoin_edges(run.state(_SplitEdges))


_STEPS = (
    Step("check-max-sizes", Phase.NORMALIZE, _check_max_sizes, "Check that each bounded size exists."),
    Step("note-allocations", Phase.NORMALIZE, _note_allocations, "Note what the input allocates itself."),
    Step("drop-unreachable-blocks", Phase.EXPAND, _drop_unreachable_blocks, "Erase blocks that never run."),
    Step("check-tensor-types", Phase.EXPAND, check_tensor_types, "Refuse tensors that no memref can hold."),
    Step("expand", Phase.EXPAND, expand, "Call the `expand` hooks."),
    Step("fold-tensors", Phase.EXPAND, _fold_tensors, "Fold ops, and erase dead ones.", optional=True),
    Step("remove-dead-code", Phase.ANALYSIS, _remove_dead_code, "Erase ops left unused.", optional=True),
    Step("split-edges", Phase.ANALYSIS, _split_edges, "Give each edge that passes tensors a block."),
    Step("analyze", Phase.ANALYSIS, _analyze, "Decide for each write: in place, or on a copy."),
    Step("rewrite", Phase.REWRITE, _rewrite, "Make the copies, and call the `bufferize` hooks."),
    Step("fold-buffers", Phase.REWRITE, _fold_buffers, "Fold ops, erase dead ones, and share constants."),
    Step("rejoin-edges", Phase.CLEAN_UP, _rejoin_edges, "Remove the blocks of edges that stayed empty."),
)
CORE_STEPS = {step.name: step for step in _STEPS}
