"""The buffer reuse and the arenas of `tenbuf bufferize`, as passes on deallocated memref programs."""

from __future__ import annotations

from tenbuf.api import Module, Operation, Options, Run, Value
from tenbuf.api.analysis import AliasAnalysis, Fate, Role, analyze_aliases
from tenbuf_memory.reuse.blocks import plain_free, reuse_buffers
from tenbuf_memref.build import MANUAL_DEALLOCATION


def reuse(module: Module, root: Operation, settings: None) -> None:
    reuse_buffers(_run_on_temporaries(module.scoped_to(root), Options()))


def arenas(module: Module, root: Operation, settings: None) -> None:
    from tenbuf_memory.arena.arenas import plan_arenas  # It would slow the start of every other pass.

    plan_arenas(_run_on_temporaries(module.scoped_to(root), Options(arena=True)), ())


def _run_on_temporaries(module: Module, options: Options) -> Run:
    """A run that owns the program's temporaries."""
    run = Run(module, options)
    aliases = analyze_aliases(run)
    for op in module.op.walk():
        if (
            run.buffers.allocates(op)
            and MANUAL_DEALLOCATION not in op.attrs
            and _is_temporary(aliases, op.result)
        ):
            run.own(op.result)
    return run


def _is_temporary(aliases: AliasAnalysis, buffer: Value) -> bool:
    """Whether a free in its own block ends the buffer, and no other op may free it or see its address."""
    free = plain_free(buffer)
    others = [(op, slot) for op, slot in buffer.uses() if op is not free]
    reach = aliases.reach_beyond(aliases.effect_of_uses(others, Role.POINTER))
    return free is not None and not reach.escapes and not reach.fate & ~Fate.WRITTEN
