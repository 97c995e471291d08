"""The passes of `tenbuf opt` that save memory, and place allocations and frees."""

from tenbuf.api import Pass
from tenbuf_memory.passes import allocations, budget, deallocation, planning

PASSES = (
    Pass(
        "fit-memory-budget",
        "On tensors: slice and recompute until the peak fits.",
        budget.fit_memory_budget,
        budget.Budget,
        needs_module=True,
    ),
    Pass(
        "buffer-hoisting",
        "Move allocations ahead of the branches that yield them.",
        allocations.hoist_from_branches,
    ),
    Pass("buffer-loop-hoisting", "Move temporaries out of sequential loops.", allocations.hoist_from_loops),
    Pass(
        "promote-buffers-to-stack",
        "Put small temporaries on the stack.",
        allocations.promote_to_stack,
        allocations.Promotion,
    ),
    Pass(
        "optimize-allocation-liveness", "Move each free up to its buffer's last use.", allocations.free_early
    ),
    Pass(
        "buffer-deallocation-pipeline",
        "Free every buffer: expand-realloc, then the next three.",
        deallocation.deallocation_pipeline,
        deallocation.Ownership,
    ),
    Pass(
        "ownership-based-buffer-deallocation",
        "Free each buffer after its last use.",
        deallocation.deallocate,
        deallocation.Ownership,
    ),
    Pass("reuse-buffers", "After deallocation: let temporaries share memory.", planning.reuse),
    Pass("plan-arenas", "After deallocation: put temporaries in one buffer.", planning.arenas),
)
