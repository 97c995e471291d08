"""The passes of MLIR's bufferization and memref dialects."""

from tenbuf.api import Pass

from tenbuf_memref.passes import allocations, freeing, lowering, one_shot, signatures

PASSES = (
    Pass(
        "one-shot-bufferize",
        "Turn tensors into buffers, and free none.",
        one_shot.one_shot_bufferize,
        one_shot.OneShot,
        needs_module=True,
    ),
    Pass(
        "drop-equivalent-buffer-results",
        "Drop the results of private functions that are always an argument.",
        signatures.drop_equivalent_results,
        needs_module=True,
    ),
    Pass(
        "buffer-results-to-out-params",
        "Let callers pass the buffers for results.",
        signatures.results_to_out_parameters,
        signatures.OutParameters,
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
        "expand-realloc",
        "Spell memref.realloc as an allocation and a copy.",
        lowering.expand_reallocs,
        lowering.Reallocation,
    ),
    Pass(
        "buffer-deallocation-pipeline",
        "Free every buffer: expand-realloc, then the next three.",
        freeing.deallocation_pipeline,
        freeing.Ownership,
    ),
    Pass(
        "ownership-based-buffer-deallocation",
        "Free each buffer after its last use.",
        freeing.deallocate,
        freeing.Ownership,
    ),
    Pass(
        "buffer-deallocation-simplification",
        "Drop the operands of bufferization.dealloc that cannot matter.",
        lowering.simplify_deallocs,
    ),
    Pass(
        "bufferization-lower-deallocations",
        "Turn bufferization.dealloc into memref.dealloc.",
        lowering.lower_deallocs,
    ),
    Pass(
        "convert-bufferization-to-memref",
        "Turn bufferization.clone and dealloc into memref ops.",
        lowering.convert_to_memref,
    ),
)
