"""The stages of a bufferization, in order."""

from __future__ import annotations

from tenbuf.bufferization.apply import apply_plans
from tenbuf.bufferization.extents import Geometry
from tenbuf.bufferization.facts import has_tensors
from tenbuf.bufferization.functions import analyze
from tenbuf.bufferization.options import Options
from tenbuf.bufferization.reasons import Cause, Reason
from tenbuf.bufferization.run import UNCHANGED, Phase, Run
from tenbuf.bufferization.tensor_types import check_tensor_types
from tenbuf.bufferization.threads import isolate_threads
from tenbuf.ir.behaviour import MANUAL_DEALLOCATION, is_allocation
from tenbuf.ir.builder import with_nested
from tenbuf.ir.edges import Splits, rejoin_edges, split_edges
from tenbuf.ir.graphs import reverse_postorder
from tenbuf.ir.nodes import Operation
from tenbuf.limits import bulk_work
from tenbuf.module import Module
from tenbuf.passes.simplify import fold, remove_dead_code, share_constants
from tenbuf.plugins.loading import blame


@bulk_work
def bufferize_in_place(module: Module, options: Options) -> Run:
    """After a failure, the module is in no useful state."""
    run = Run(module, options)
    programs = set(_allocations(run))
    splits = decide(run)
    apply_plans(run)
    run.forget_ops()
    for op in _allocations(run):
        if op not in programs and op.result not in run.owned and MANUAL_DEALLOCATION not in op.attrs:
            run.own(op.result)  # A hook has built it, and its effect states that it must be freed.
            run.reasons[op] = Reason(Cause.REQUESTED, None, op.location)
    _fold(run)
    share_constants(module.op, run.ops(lambda kind: not kind.signature.operands))
    run_steps(run, Phase.FINISH)
    rejoin_edges(splits)
    return run


@bulk_work
def decide(run: Run) -> Splits:
    """All that comes before the rewrite. Gives the edges that were split."""
    run_steps(run, Phase.NORMALIZE)
    _drop_unreachable_blocks(run)
    check_tensor_types(run)
    _expand(run)
    if run.options.optimize:
        _fold(run)
    if run.has_built:
        run.forget_ops()
    run_steps(run, Phase.PREPARE)
    if run.options.optimize and run.has_built:
        remove_dead_code(run.module.op)
    geometry = Geometry(run)
    for loop in run.ops(lambda kind: kind.flow.is_parallel):
        if run.interface(loop):
            isolate_threads(run, geometry, loop)
    splits = _split_tensor_edges(run)
    run.analysis = analyze(run, geometry)
    run_steps(run, Phase.POST_ANALYSIS)
    return splits


def run_steps(run: Run, phase: Phase) -> None:
    for step in sorted(run.context.steps.values(), key=lambda step: step.order):
        if step.phase is phase and (run.options.optimize or not step.optional):
            with blame(run.context.providers["step", step.name], f"in its step '{step.name}'"):
                outcome = step.run(run)
            if phase in (Phase.NORMALIZE, Phase.FINISH) and outcome is not UNCHANGED:
                run.forget_ops()


def _allocations(run: Run) -> list[Operation]:
    ops = run.ops(lambda kind: not (kind.is_view or kind.is_destination_style or kind.is_lanewise))
    return [op for op in ops if is_allocation(op)]


def _fold(run: Run) -> None:
    fold(run.builder(), run.ops(lambda kind: kind.has_fold))
    remove_dead_code(run.module.op)


def _drop_unreachable_blocks(run: Run) -> None:
    for parent in run.ops(lambda kind: bool(kind.regions) and not kind.terminator):
        for region in parent.regions:
            if len(region.blocks) > 1:
                reachable = set(reverse_postorder(region))
                for op in [op for block in region.blocks if block not in reachable for op in block]:
                    op.erase()
                region.blocks = [block for block in region.blocks if block in reachable]


def _expand(run: Run) -> None:
    expanding = run.overriding("expand")
    builder = run.builder()
    builder.created = []
    pending = run.ops(lambda kind: kind.name in expanding)[::-1]
    while pending:
        op = pending.pop()
        if op.block is None or not has_tensors(op.operands + op.results):
            continue
        interface = run.interface(op)
        values = interface.expand(op, builder.before(op)) if interface else None
        if values is not None:
            op.replace(values)
        pending += [new for new in reversed(with_nested(builder.created)) if new.name in expanding]
        if builder.created:
            builder.created.clear()
            run.forget_ops()


def _split_tensor_edges(run: Run) -> Splits:
    """A copy for one edge must not run on the others."""
    splits = {
        branch: [number for number, successor in enumerate(branch.successors) if has_tensors(successor.args)]
        for branch in run.ops(lambda kind: bool(kind.successors) and kind.is_registered)
        if len(branch.successors) > 1
    }
    split_edges(run.builder(), splits)
    return splits
