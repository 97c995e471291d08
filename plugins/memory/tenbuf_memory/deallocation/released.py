"""Under mlir-opt's convention, where nothing else is freed: frees what a `dealloc_tensor` names."""

from __future__ import annotations

from tenbuf.api import Operation, Run, Value, enclosing_scope
from tenbuf.api.analysis import AliasAnalysis, LiveRanges, analyze_aliases, is_allocation, is_buffer
from tenbuf_bufferization.ops.tensors import Released
from tenbuf_memory.deallocation.functions import Deallocator
from tenbuf_memory.deallocation.results import Convention


def free_released_tensors(run: Run) -> None:
    """Other tensors may live in the same buffer, so each is freed only after the buffer's last use."""
    markers = [op for op in run.state(Released) if op.block is not None]
    if not markers:
        return
    aliases = analyze_aliases(run)
    origins = {op: aliases.origins(op.operands[0]) for op in markers}
    managed = {each for found in origins.values() for each in found if _is_new(run, each)}
    ranges = {scope: LiveRanges(aliases, scope) for scope in dict.fromkeys(map(enclosing_scope, markers))}
    last = {op for op in markers if _ends_argument(op, origins[op], aliases, ranges[enclosing_scope(op)])}
    Deallocator(run, managed.__contains__, lambda *_: Convention.BORROWED).functions(ranges)
    for marker in markers:
        if marker in last:
            run.buffers.free(run.builder().before(marker), marker.operands[0])
        marker.erase()


def _is_new(run: Run, origin: Value) -> bool:
    callee = run.analysis.callees.get(origin.op) if origin.op else None
    outcome = run.analysis.summaries[callee].outcomes.get(origin.index) if callee else None
    return outcome.is_unshared if outcome else origin.op is not None and is_allocation(origin.op)


def _ends_argument(
    marker: Operation, origins: tuple[Value, ...], aliases: AliasAnalysis, ranges: LiveRanges
) -> bool:
    """Whether it is the last use of an argument. A caller in the module may pass what it still needs."""
    if len(origins) != 1 or aliases.calls.calls_of(ranges.scope):
        return False
    (origin,) = origins
    argument = origin.op.operands[0] if origin.op and origin.op.operands else origin  # through a `to_buffer`
    is_argument = argument.argument_of is ranges.scope.body and is_buffer(argument)
    return is_argument and ranges.of(argument).stop == ranges.spans[marker].stop
