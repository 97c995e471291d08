"""The passes of `tenbuf opt` that bufferize, change signatures or lower this dialect."""

from tenbuf.api import Pass
from tenbuf_bufferization.transforms import copy_insertion, lowering, one_shot, signatures

PASSES = (
    Pass(
        "one-shot-bufferize",
        "Turn tensors into buffers, and free none.",
        one_shot.one_shot_bufferize,
        one_shot.OneShot,
        needs_module=True,
    ),
    Pass(
        "test-tensor-copy-insertion",
        "Show each copy that bufferization needs as an alloc_tensor.",
        copy_insertion.insert_copies,
        copy_insertion.CopyInsertion,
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
        "expand-realloc",
        "Spell memref.realloc as an allocation and a copy.",
        lowering.expand_reallocs,
        lowering.Reallocation,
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
