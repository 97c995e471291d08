"""Memory management: scheduling, deallocation, reuse and arenas. It defines no op."""

from collections.abc import Iterable, Mapping

from tenbuf.api import UNCHANGED, Pass, Phase, Run, Step, dialect_in_use, hookimpl
from tenbuf_memory.budget.steps import MEET, budget_trials, meet_memory_budget
from tenbuf_memory.deallocation.functions import donated_scratch, free_own_buffers
from tenbuf_memory.scheduling.scheduler import schedule_ops


def _plan_arenas(run: Run) -> object:
    if run.options.workspace:
        from tenbuf_memory.workspace.planner import plan_workspaces as plan
    elif run.options.arena and run.options.deallocate:
        from tenbuf_memory.arena.arenas import plan_arenas as plan
    else:
        return UNCHANGED
    plan(run, set(donated_scratch(run)))
    return None


@hookimpl
def tenbuf_steps() -> Iterable[Step]:
    return (
        Step(
            "schedule-ops",
            Phase.PLACE,
            schedule_ops,
            "Order tensor ops for a low peak and few copies.",
            before="place-values",
            optional=True,
        ),
        Step(
            MEET,
            Phase.PLACE,
            meet_memory_budget,
            "With --memory-budget, recompute values and run ops in loops over slices.",
            before="pass-destinations",
        ),
        Step(
            "note-programs-frees",
            Phase.POST_ANALYSIS,
            "tenbuf_memory.callbacks:note_programs_frees",
            "Note what the input frees itself.",
            when=lambda run: run.options.free,
        ),
        Step(
            "own-input-allocations",
            Phase.MEMORY,
            "tenbuf_memory.deallocation.inputs:own_input_allocations",
            "With --free-input-allocations, take those over.",
            when=lambda run: run.options.free_input_allocations and run.options.deallocate,
        ),
        Step(
            "promote-temporaries",
            Phase.MEMORY,
            "tenbuf_memory.promotion:promote_temporaries",
            "With --stack-limit, put small temporaries on the stack.",
            when=lambda run: run.options.stack_limit,
        ),
        Step(
            "pass-workspaces",
            Phase.MEMORY,
            "tenbuf_memory.workspace.signatures:pass_workspaces",
            "With --workspace, have callers give memory.",
            when=lambda run: run.options.workspace,
        ),
        Step("plan-arenas", Phase.MEMORY, _plan_arenas, "Lay out temporaries in an arena or a workspace."),
        Step("deallocate", Phase.MEMORY, free_own_buffers, "Free each buffer after its last use."),
        Step(
            "free-released-tensors",
            Phase.MEMORY,
            "tenbuf_memory.deallocation.released:free_released_tensors",
            "Under opt, carry out dealloc_tensor.",
            when=dialect_in_use("bufferization"),
        ),
        Step(
            "lend-scratch",
            Phase.MEMORY,
            "tenbuf_memory.reuse.scratch:lend_scratch",
            "Have callers allocate a private function's scratch.",
            optional=True,
            when=lambda run: run.owned and len(run.module.functions()) > 1,
        ),
        Step(
            "reuse-buffers",
            Phase.MEMORY,
            "tenbuf_memory.reuse.blocks:reuse_buffers",
            "Share buffers, and hoist them out of loops.",
            optional=True,
            when=lambda run: run.owned,
        ),
        Step(
            "outline-unranked-loop-bodies",
            Phase.CLEAN_UP,
            "tenbuf_memory.stack:outline_unranked_loop_bodies",
            "Outline loop bodies that would grow the stack.",
            when=lambda run: run.analysis.has_unranked,
        ),
        Step(
            "apply-callbacks",
            Phase.CLEAN_UP,
            "tenbuf_memory.callbacks:apply_callbacks",
            "Apply the allocate, copy and free callbacks.",
            before="rejoin-edges",
            when=lambda run: run.options.allocate or run.options.copy or run.options.free,
        ),
        Step(
            "expand-strided-copies",
            Phase.CLEAN_UP,
            "tenbuf_memory.workspace.copies:expand_strided_copies",
            "With --workspace, leave no copy that needs memrefCopy.",
            before="rejoin-edges",
            when=lambda run: run.options.workspace,
        ),
    )


@hookimpl
def tenbuf_services() -> Mapping[str, object]:
    return {"budget_trials": budget_trials}


@hookimpl
def tenbuf_passes() -> Iterable[Pass]:
    from tenbuf_memory.passes import PASSES

    return PASSES
