"""The bufferization dialect, whose ops tie tensors to the program's own memory."""

from collections.abc import Iterable, Mapping

from tenbuf.api import OpDef, Pass, Phase, Step, dialect_in_use, hookimpl
from tenbuf_bufferization.transforms.views import views_of_memrefs

ON_DEMAND = "bufferization tenbuf"
_IN_USE = dialect_in_use("bufferization")


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef]]:
    from tenbuf_bufferization.ops import buffers, markers, tensors

    return [op for family in (tensors, buffers, markers) for op in family.OPS]


@hookimpl
def tenbuf_steps() -> Iterable[Step]:
    return (
        Step(
            "take-over-frees",
            Phase.NORMALIZE,
            "tenbuf_bufferization.transforms.handover:take_over_frees",
            "Drop the program's frees of a tensor's buffer.",
            when=_IN_USE,
        ),
        Step(
            "report-constant-destinations",
            Phase.NORMALIZE,
            "tenbuf_bufferization.transforms.materialization:report_constant_destinations",
            "Report each materialization in a constant.",
            when=_IN_USE,
        ),
        Step(
            "drop-unsafe-writable",
            Phase.NORMALIZE,
            "tenbuf_bufferization.transforms.self_overlap:drop_unsafe_writable",
            "Make a memref whose elements overlap read-only.",
            when=_IN_USE,
        ),
        Step(
            "freeze-tensors-of-tasks",
            Phase.PRE_ANALYSIS,
            "tenbuf_bufferization.transforms.handover:freeze_tensors_of_tasks",
            "Keep writes off the tensors that a task reads.",
            when=lambda run: run.ops(lambda kind: kind.may_capture),
        ),
        Step(
            "mark-consumed-buffers",
            Phase.PRE_ANALYSIS,
            "tenbuf_bufferization.transforms.handover:mark_consumed_buffers",
            "Mark each to_buffer that needs memory of its own.",
            when=_IN_USE,
        ),
        Step(
            "snapshot-changing-memrefs",
            Phase.PRE_ANALYSIS,
            "tenbuf_bufferization.transforms.snapshots:snapshot_changing_memrefs",
            "Copy a to_tensor whose memref may change.",
            when=lambda run: _IN_USE(run) or views_of_memrefs(run),
        ),
        Step(
            "report-copied-destinations",
            Phase.POST_ANALYSIS,
            "tenbuf_bufferization.transforms.materialization:report_copied_destinations",
            "Report each materialization that is not in place.",
            when=_IN_USE,
        ),
        Step(
            "forward-destinations",
            Phase.REWRITE,
            "tenbuf_bufferization.transforms.forwarding:forward_destinations",
            "Compute a value in the memref that it is materialized in.",
            after="fold-buffers",
            optional=True,
            when=_IN_USE,
        ),
    )


@hookimpl
def tenbuf_retired_ops() -> Mapping[str, str]:
    return {"bufferization.to_memref": "write 'bufferization.to_buffer'"}


@hookimpl
def tenbuf_passes() -> Iterable[Pass]:
    from tenbuf_bufferization.transforms.passes import PASSES

    return PASSES
