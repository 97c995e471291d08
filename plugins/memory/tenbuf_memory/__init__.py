"""Memory management: scheduling, deallocation, reuse and arenas. It defines no op."""

from collections.abc import Iterable, Mapping

from tenbuf.api import UNCHANGED, Pass, Phase, Run, Step, hookimpl
from tenbuf_memory.budget.steps import MEET, budget_trials, meet_memory_budget, plan_memory_budget
from tenbuf_memory.callbacks import apply_callbacks, note_programs_frees
from tenbuf_memory.deallocation.functions import donated_scratch, free_own_buffers
from tenbuf_memory.deallocation.inputs import own_input_allocations
from tenbuf_memory.deallocation.released import free_released_tensors
from tenbuf_memory.reuse.blocks import reuse_buffers
from tenbuf_memory.reuse.scratch import lend_scratch
from tenbuf_memory.scheduling.scheduler import schedule_ops
from tenbuf_memory.stack import outline_unranked_loop_bodies


def _promote_temporaries(run: Run) -> object:
    if not run.options.stack_limit:
        return UNCHANGED
    from tenbuf_memory.promotion import promote_temporaries

    promote_temporaries(run)
    return None


def _pass_workspaces(run: Run) -> object:
    if not run.options.workspace:
        return UNCHANGED
    from tenbuf_memory.workspace.signatures import pass_workspaces

    pass_workspaces(run)
    return None


def _plan_arenas(run: Run) -> object:
    if run.options.workspace:
        from tenbuf_memory.workspace.planner import plan_workspaces as plan
    elif run.options.arena and run.options.deallocate:
        from tenbuf_memory.arena.arenas import plan_arenas as plan
    else:
        return UNCHANGED
    plan(run, set(donated_scratch(run)))
    return None


def _expand_strided_copies(run: Run) -> object:
    if not run.options.workspace:
        return UNCHANGED
    from tenbuf_memory.workspace.copies import expand_strided_copies

    expand_strided_copies(run)
    return None


@hookimpl
def tenbuf_steps() -> Iterable[Step]:
    return (
        Step(
            "plan-memory-budget",
            Phase.NORMALIZE,
            plan_memory_budget,
            "With --memory-budget, try out what to slice on copies of the program.",
            before="note-allocations",
        ),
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
            note_programs_frees,
            "Note what the input frees itself.",
        ),
        Step(
            "own-input-allocations",
            Phase.MEMORY,
            own_input_allocations,
            "With --free-input-allocations, take those over.",
        ),
        Step(
            "promote-temporaries",
            Phase.MEMORY,
            _promote_temporaries,
            "With --stack-limit, put small temporaries on the stack.",
        ),
        Step(
            "pass-workspaces", Phase.MEMORY, _pass_workspaces, "With --workspace, have callers give memory."
        ),
        Step("plan-arenas", Phase.MEMORY, _plan_arenas, "Lay out temporaries in an arena or a workspace."),
        Step("deallocate", Phase.MEMORY, free_own_buffers, "Free each buffer after its last use."),
        Step(
            "free-released-tensors",
            Phase.MEMORY,
            free_released_tensors,
            "Under opt, carry out dealloc_tensor.",
        ),
        Step(
            "lend-scratch",
            Phase.MEMORY,
            lend_scratch,
            "Have callers allocate a private function's scratch.",
            optional=True,
        ),
        Step(
            "reuse-buffers",
            Phase.MEMORY,
            reuse_buffers,
            "Share buffers, and hoist them out of loops.",
            optional=True,
        ),
        Step(
            "outline-unranked-loop-bodies",
            Phase.CLEAN_UP,
            outline_unranked_loop_bodies,
            "Outline loop bodies that would grow the stack.",
        ),
        Step(
            "apply-callbacks",
            Phase.CLEAN_UP,
            apply_callbacks,
            "Apply the allocate, copy and free callbacks.",
            before="rejoin-edges",
        ),
        Step(
            "expand-strided-copies",
            Phase.CLEAN_UP,
            _expand_strided_copies,
            "With --workspace, leave no copy that needs memrefCopy.",
            before="rejoin-edges",
        ),
    )


@hookimpl
def tenbuf_services() -> Mapping[str, object]:
    return {"budget_trials": budget_trials}


@hookimpl
def tenbuf_passes() -> Iterable[Pass]:
    from tenbuf_memory.passes import PASSES

    return PASSES
