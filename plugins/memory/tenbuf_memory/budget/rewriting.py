"""Applies a setting to a program, and says what was done."""

from __future__ import annotations

from tenbuf.api import Operation, Run, spell_bytes, spell_name, symbol_name
from tenbuf.api.footprint import BudgetRewrite
from tenbuf_memory.budget.boxes import is_dynamic
from tenbuf_memory.budget.graph import cost_of, work_of
from tenbuf_memory.budget.recomputation import Recomputation, recompute
from tenbuf_memory.budget.search import Setting, recomputations_in
from tenbuf_memory.budget.slicing import Program, Sliced, slice_program


def apply_setting(run: Run, setting: Setting) -> list[BudgetRewrite]:
    program = Program(run)
    work = max(program.total_work, 1)
    rewrites: list[BudgetRewrite] = []
    if setting.recomputed:
        chosen = recomputations_in(program)[: setting.recomputed]
        rewrites += [_recomputed(each, work) for each in chosen]
        recompute(run, chosen)
        program = Program(run)
    rewrites += [_sliced(each, work) for each in slice_program(program, setting.planner, setting.room)]
    run.forget_ops()
    return sorted(rewrites, key=lambda each: each.locations[-1].offset if each.locations else 0)


def _function_name(op: Operation) -> str:
    while not op.kind.is_function and op.parent is not None:
        op = op.parent
    return f"@{spell_name(symbol_name(op) or '')}"


def _recomputed(each: Recomputation, work: int) -> BudgetRewrite:
    nodes = [node for node in each.cone if node.indexing and not node.is_view]
    arithmetic = work_of(nodes) / max(1, cost_of(nodes))
    place = f" at line {each.user.op.location.line}" if each.user.op.location else ""
    text = (
        f"a {each.tensor.value.type} is made again for its use{place}, "
        f"so that {spell_bytes(each.tensor.size)} are not kept until then"
    )
    locations = tuple([node.op.location for node in nodes if node.op.location])
    return BudgetRewrite(
        "recompute", _function_name(each.user.op), locations, text, each.cost * arithmetic / work
    )


def _sliced(each: Sliced, work: int) -> BudgetRewrite:
    axis, size = each.group.slicing
    last = each.group.outputs[-1]
    ops = sum([not node.is_view for node in each.group.members])
    length = "a dynamic size" if is_dynamic(axis) else axis.size
    kind = "reduction" if last.accumulates() else "axis"
    text = (
        f"{'within each slice, ' * each.is_nested}{ops} op{'s' * (ops != 1)} up to a '{last.node.op.name}' "
        f"run{'s' * (ops == 1)} in slices of {size} along its {kind} of {length}, "
        f"so that about {spell_bytes(each.after)} are held instead of {spell_bytes(each.before)}"
    )
    return BudgetRewrite(
        "slice", _function_name(each.function), tuple(each.locations), text, each.extra_work / work
    )
