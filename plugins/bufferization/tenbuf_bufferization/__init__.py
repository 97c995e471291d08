"""The bufferization dialect, whose ops tie tensors to the program's own memory."""

from collections.abc import Iterable, Mapping

from tenbuf.api import OpDef, Pass, Phase, Step, hookimpl
from tenbuf_bufferization.ops import buffers, markers, tensors
from tenbuf_bufferization.transforms import handover, materialization, self_overlap, snapshots


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef]]:
    return [op for family in (tensors, buffers, markers) for op in family.OPS]


@hookimpl
def tenbuf_steps() -> Iterable[Step]:
    return (
        Step("take-over-frees", Phase.NORMALIZE, handover.take_over_frees),
        Step("drop-unsafe-writable", Phase.NORMALIZE, self_overlap.drop_unsafe_writable),
        Step("freeze-tensors-of-tasks", Phase.PREPARE, handover.freeze_tensors_of_tasks, 80),
        Step("mark-consumed-buffers", Phase.PREPARE, handover.mark_consumed_buffers, 82),
        Step("snapshot-changing-memrefs", Phase.PREPARE, snapshots.snapshot_changing_memrefs, 85),
        Step("report-copied-destinations", Phase.POST_ANALYSIS, materialization.report_copied_destinations),
    )


@hookimpl
def tenbuf_retired_ops() -> Mapping[str, str]:
    return {"bufferization.to_memref": "write 'bufferization.to_buffer'"}


@hookimpl
def tenbuf_passes() -> Iterable[Pass]:
    from tenbuf_bufferization.transforms.passes import PASSES

    return PASSES
