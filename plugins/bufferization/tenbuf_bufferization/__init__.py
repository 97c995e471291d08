"""The bufferization dialect, whose ops tie tensors to the program's own memory."""

from collections.abc import Iterable, Mapping

from tenbuf.api import OpDef, Pass, Phase, Step, hookimpl
from tenbuf_bufferization.ops import buffers, markers, tensors
from tenbuf_bufferization.transforms import forwarding, handover, materialization, self_overlap, snapshots


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef]]:
    return [op for family in (tensors, buffers, markers) for op in family.OPS]


@hookimpl
def tenbuf_steps() -> Iterable[Step]:
    return (
        Step(
            "take-over-frees",
            Phase.NORMALIZE,
            handover.take_over_frees,
            "Drop the program's frees of a tensor's buffer.",
        ),
        Step(
            "report-constant-destinations",
            Phase.NORMALIZE,
            materialization.report_constant_destinations,
            "Report each materialization in a constant.",
        ),
        Step(
            "drop-unsafe-writable",
            Phase.NORMALIZE,
            self_overlap.drop_unsafe_writable,
            "Make a memref whose elements overlap read-only.",
        ),
        Step(
            "freeze-tensors-of-tasks",
            Phase.PRE_ANALYSIS,
            handover.freeze_tensors_of_tasks,
            "Keep writes off the tensors that a task reads.",
        ),
        Step(
            "mark-consumed-buffers",
            Phase.PRE_ANALYSIS,
            handover.mark_consumed_buffers,
            "Mark each to_buffer that needs memory of its own.",
        ),
        Step(
            "snapshot-changing-memrefs",
            Phase.PRE_ANALYSIS,
            snapshots.snapshot_changing_memrefs,
            "Copy a to_tensor whose memref may change.",
        ),
        Step(
            "report-copied-destinations",
            Phase.POST_ANALYSIS,
            materialization.report_copied_destinations,
            "Report each materialization that is not in place.",
        ),
        Step(
            "forward-destinations",
            Phase.REWRITE,
            forwarding.forward_destinations,
            "Compute a value in the memref that it is materialized in.",
            after="fold-buffers",
            optional=True,
        ),
    )


@hookimpl
def tenbuf_retired_ops() -> Mapping[str, str]:
    return {"bufferization.to_memref": "write 'bufferization.to_buffer'"}


@hookimpl
def tenbuf_passes() -> Iterable[Pass]:
    from tenbuf_bufferization.transforms.passes import PASSES

    return PASSES
