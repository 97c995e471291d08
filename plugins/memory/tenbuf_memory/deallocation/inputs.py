"""Takes over the allocations that the input program makes and never frees."""

from tenbuf.api import UNCHANGED, Cause, Reason, Run
from tenbuf.api.analysis import analyze_aliases, is_allocation
from tenbuf_bufferization.transforms.handover import is_consumed
from tenbuf_memref.build import MANUAL_DEALLOCATION


def own_input_allocations(run: Run) -> object:
    """One that the program may free, on any path, or may keep in a global, stays its own."""
    aliases = analyze_aliases(run)
    for op in run.module.op.walk():
        if MANUAL_DEALLOCATION in op.attrs or not (op.kind.has_fresh_results or is_allocation(op)):
            continue
        for buffer in op.results:
            if buffer.is_memref and buffer not in run.owned and not is_consumed(aliases, buffer):
                run.own(buffer)
                run.reasons[op] = Reason(Cause.REQUESTED, None, op.location)
    return UNCHANGED
