"""The memref and bufferization dialects, and the buffers that bufferization makes."""

from collections.abc import Iterable, Mapping
from typing import Any

from tenbuf.api import OpDef, Pass, Phase, Step, hookimpl

from tenbuf_memref import allocation, bridges, elements, markers, ownership, queries, reshapes, views
from tenbuf_memref.arena import plan_arenas
from tenbuf_memref.callbacks import apply_callbacks, note_programs_frees
from tenbuf_memref.deallocation import free_own_buffers
from tenbuf_memref.handover import freeze_tensors_of_tasks, mark_consumed_buffers, take_over_frees
from tenbuf_memref.materialization import report_copied_destinations
from tenbuf_memref.reuse import reuse_buffers
from tenbuf_memref.self_overlap import drop_unsafe_writable
from tenbuf_memref.service import Buffers
from tenbuf_memref.snapshots import snapshot_changing_memrefs
from tenbuf_memref.stack import outline_unranked_loop_bodies


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef]]:
    return [
        op
        for part in (allocation, elements, queries, views, reshapes, bridges, ownership, markers)
        for op in part.OPS
    ]


@hookimpl
def tenbuf_steps() -> Iterable[Step]:
    return (
        Step("note-programs-frees", Phase.POST_ANALYSIS, note_programs_frees),
        Step("apply-callbacks", Phase.FINISH, apply_callbacks, 1000),
        Step("take-over-frees", Phase.NORMALIZE, take_over_frees),
        Step("freeze-tensors-of-tasks", Phase.PREPARE, freeze_tensors_of_tasks, 80),
        Step("mark-consumed-buffers", Phase.PREPARE, mark_consumed_buffers, 82),
        Step("snapshot-changing-memrefs", Phase.PREPARE, snapshot_changing_memrefs, 85),
        Step("report-copied-destinations", Phase.POST_ANALYSIS, report_copied_destinations),
        Step("outline-unranked-loop-bodies", Phase.FINISH, outline_unranked_loop_bodies, 90),
        Step("drop-unsafe-writable", Phase.NORMALIZE, drop_unsafe_writable),
        Step("deallocate", Phase.FINISH, free_own_buffers, 20),
        Step("plan-arenas", Phase.FINISH, plan_arenas, 30),
        Step("reuse-buffers", Phase.FINISH, reuse_buffers, 40, optional=True),
    )


@hookimpl
def tenbuf_services() -> Mapping[str, Any]:
    return {"buffers": Buffers()}


@hookimpl
def tenbuf_retired_ops() -> Mapping[str, str]:
    return {
        "bufferization.to_memref": "write 'bufferization.to_buffer'",
        "memref.tensor_store": "write 'bufferization.materialize_in_destination'",
    }


@hookimpl
def tenbuf_passes() -> Iterable[Pass]:
    from tenbuf_memref.passes import PASSES

    return PASSES
