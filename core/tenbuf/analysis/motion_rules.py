"""What one op does, and what it therefore may not pass.

| An op that       | Does not pass                                                                       |
|------------------|-------------------------------------------------------------------------------------|
| can trap         | a write, an op that may not return, or the bounds of a region that may not run      |
| allocates        | going up: those bounds; with a dynamic or huge size, an op that may not return      |
| reads memory     | a write                                                                             |
| writes memory    | an op that uses memory, can trap or may not return; the bounds of any region        |
| may not return   | the same, or an allocation                                                          |

Only a speculatable op passes a barrier, and no op enters or leaves an opaque region. Tensors are values, so
using one is no use of memory; making one counts as an allocation. Dominance is the caller's concern.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Final

from tenbuf.ir.behaviour import has_cycle, integer_of
from tenbuf.ir.definition import Induction
from tenbuf.ir.effects import Effect, Hazard
from tenbuf.ir.nodes import Block, Operation
from tenbuf.ir.types import byte_size

SMALL = 64 * 1024  # bytes that may be allocated in vain: no more than a stack frame may take
HUGE = 2**30  # bytes; an assertion may be there to keep such an allocation from being tried

# What an op does, as bits.
READ: Final = 1
WRITE: Final = 2
EXIT: Final = 4
BARRIER: Final = 8
TRAP: Final = 16
ALLOCATE: Final = 32
EXHAUST: Final = 64  # an allocation of dynamic or huge size
MEMORY: Final = READ | WRITE
# What else may lie on an op's way.
REGION: Final = 128  # the bounds of a region
CONDITION: Final = 256  # those of a region that may not run, from the inside
OPAQUE: Final = 512  # those of an opaque region
UPWARDS: Final = 1024
SCALAR_TRAP: Final = 2048  # a trap that is no access out of bounds, such as a division by zero

FENCES: Final = (READ, WRITE, EXIT, BARRIER)
ANY_FENCE: Final = MEMORY | EXIT | BARRIER


def is_speculatable(op: Operation) -> bool:
    """Whether the op may run where it did not before: it has no effect, cannot trap and allocates nothing."""
    return not any(own_effects(inner) for inner in op.walk())


def has_opaque_regions(op: Operation) -> bool:
    """Whether the op's regions may run at another time or place, as those of a task or a kernel do."""
    kind = op.kind
    return kind.is_isolated or not kind.is_registered or kind.hazard_of(op) is Hazard.BARRIER


def has_constant_trip(induction: Induction) -> bool:
    lower, upper = integer_of(induction.lower), integer_of(induction.upper)
    return lower is not None and upper is not None and lower < upper


def certainly_runs(block: Block, has_trip: Callable[[Induction], bool] = has_constant_trip) -> bool:
    """Whether the block runs whenever its op does. `has_trip` may prove more than constant bounds show."""
    op = block.parent
    if not op.regions[0].blocks or block is not op.body:
        return False
    if inductions := op.kind.inductions(op):
        return all(has_trip(each) for each in inductions)
    flow = op.kind.flow
    return flow.is_while_like or (flow.is_branch and len(op.regions) == 1 and not op.operands)


def own_effects(op: Operation) -> int:
    """What the op does, apart from the ops in its regions."""
    kind, effect, hazard = op.kind, Effect.NONE, Hazard.NONE
    if not kind.is_always_pure:
        effect, hazard = kind.effect_of(op), kind.hazard_of(op)
    if hazard is Hazard.BARRIER:
        return ANY_FENCE | TRAP | ALLOCATE | EXHAUST
    found = 0 if hazard is Hazard.NONE else TRAP if hazard is Hazard.TRAP else EXIT
    if hazard is Hazard.TRAP and not any(v.is_tensor or v.is_memref for v in op.operands + op.results):
        found |= SCALAR_TRAP
    if op.regions and has_cycle(op):
        found |= EXIT
    if effect is Effect.ANY:
        is_on_tensors = bool(op.operands) and all(value.is_tensor for value in op.operands)
        found |= TRAP if is_on_tensors and hazard is not Hazard.EXIT else MEMORY
    elif effect is not Effect.NONE and any(value.is_memref for value in op.operands):
        found |= READ if effect is Effect.READ else MEMORY
    allocates = effect is Effect.ALLOCATE or effect is Effect.STACK
    for result in op.results:
        if (allocates and result.is_memref) or (result.is_tensor and kind.constant_value(op) is None):
            found |= ALLOCATE | (EXHAUST if _may_be_huge(result.type) else 0)
    return found | (ALLOCATE if allocates else 0)


@lru_cache(4096)
def _may_be_huge(type_: Any) -> bool:
    size = byte_size(type_) if type_.is_static else None
    return size is None or size >= HUGE


def blockers_of(effects: int, is_upwards: bool) -> int:
    """What an op with these effects does not pass: the table at the top of this file."""
    blockers = OPAQUE | (BARRIER if effects else 0)
    if effects & TRAP:
        blockers |= WRITE | EXIT | CONDITION
    if effects & ALLOCATE and is_upwards:
        blockers |= CONDITION | (EXIT if effects & EXHAUST else 0)
    if effects & READ:
        blockers |= WRITE
    if effects & (WRITE | EXIT):
        blockers |= MEMORY | EXIT | TRAP | REGION
    if effects & EXIT:
        blockers |= ALLOCATE
    return blockers
