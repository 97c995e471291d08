"""Memory management: deallocation, reuse and arenas. It defines no op."""

from collections.abc import Iterable

from tenbuf.api import Pass, Phase, Step, hookimpl
from tenbuf_memory.arena.planner import plan_arenas
from tenbuf_memory.callbacks import apply_callbacks, note_programs_frees
from tenbuf_memory.deallocation.functions import free_own_buffers
from tenbuf_memory.reuse.blocks import reuse_buffers
from tenbuf_memory.stack import outline_unranked_loop_bodies


@hookimpl
def tenbuf_steps() -> Iterable[Step]:
    return (
        Step("note-programs-frees", Phase.POST_ANALYSIS, note_programs_frees),
        Step("deallocate", Phase.FINISH, free_own_buffers, 20),
        Step("plan-arenas", Phase.FINISH, plan_arenas, 30),
        Step("reuse-buffers", Phase.FINISH, reuse_buffers, 40, optional=True),
        Step("outline-unranked-loop-bodies", Phase.FINISH, outline_unranked_loop_bodies, 90),
        Step("apply-callbacks", Phase.FINISH, apply_callbacks, 1000),
    )


@hookimpl
def tenbuf_passes() -> Iterable[Pass]:
    from tenbuf_memory.passes import PASSES

    return PASSES
