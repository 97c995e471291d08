"""Deallocation by mlir-opt's rules: a function frees no argument, and its caller owns its results."""

from __future__ import annotations

from dataclasses import dataclass

from tenbuf.api import (
    Effect,
    Module,
    Operation,
    Options,
    Run,
    Value,
    address_taken,
    is_private,
    option,
    simplify,
)
from tenbuf.api.analysis import drop_unreachable_blocks
from tenbuf_bufferization.transforms.lowering import (
    Reallocation,
    expand_reallocs,
    lower_deallocs,
    simplify_deallocs,
)
from tenbuf_memory.deallocation.functions import Deallocator
from tenbuf_memory.deallocation.results import Convention
from tenbuf_memref.build import MANUAL_DEALLOCATION


@dataclass(frozen=True)
class Ownership:
    private_function_dynamic_ownership: bool = option(
        False, "Let a private function return an argument or a global without copying it."
    )


def deallocate(module: Module, root: Operation, settings: Ownership) -> None:
    drop_unreachable_blocks(root.walk())  # Their jumps would not get the flags that other blocks gain.
    run = Run(module.scoped_to(root), Options())
    flexible: set[Operation] = set()
    if settings.private_function_dynamic_ownership and not root.kind.is_function:
        defined = {function for function in run.module.functions() if function.regions[0].blocks}
        flexible = set(filter(is_private, defined)) - address_taken(run.module)

    def convention(function: Operation, at: int) -> Convention:
        return Convention.EITHER if function in flexible else Convention.OWNED

    Deallocator(run, _is_new_memory, convention).functions()


def _is_new_memory(result: Value) -> bool:
    op = result.op
    if op is None or MANUAL_DEALLOCATION in op.attrs:
        return False
    return op.kind.effect is Effect.ALLOCATE or op.kind.has_fresh_results or op.kind.is_indirect_call


def deallocation_pipeline(module: Module, root: Operation, settings: Ownership) -> None:
    expand_reallocs(module, root, Reallocation(emit_deallocs=False))
    deallocate(module, root, settings)
    simplify_deallocs(module, root, None)
    lower_deallocs(module, root, None)
    simplify(module.context, root)
