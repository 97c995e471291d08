"""Hoists one pad as far as asked, or every pad as far as pays."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from tenbuf.api import Module, Operation, Options, Run, is_removable
from tenbuf_linalg.transforms.pad_hoisting.accumulators import Accumulation, carried_source
from tenbuf_linalg.transforms.pad_hoisting.loops import CannotHoist, LoopNest, ProgramInfo, loops_around
from tenbuf_linalg.transforms.pad_hoisting.packing import Packing
from tenbuf_linalg.transforms.pad_hoisting.pads import PAD, Hoisted
from tenbuf_tensor.build import padding_of

__all__ = ["CannotHoist", "Hoisted", "hoist_all", "hoist_padding"]


def hoist_padding(
    module: Module, pad: Operation, num_loops: int, transpose: Sequence[int] | None = None
) -> Hoisted:
    """Do the work of a `tensor.pad` ahead of its `num_loops` innermost loops.

    The caller must then give the pad's uses to the replacement, and may erase it. With `transpose`, axis
    `i` of a stored tile is axis `transpose[i]` of the pad. Raises `CannotHoist`, having changed nothing.
    """
    if pad.name != PAD:
        raise CannotHoist(f"cannot hoist '{pad.name}': it is not a '{PAD}'", pad.location)
    return _plan(ProgramInfo(Run(module, Options())), pad, num_loops, transpose).apply()


def hoist_all(run: Run, root: Operation, num_loops: int | None = None) -> None:
    """Each pad leaves as many loops as it can up to `num_loops`; by default, as many as saves work."""
    info = ProgramInfo(run)
    pending = [op for op in reversed(root.walk()) if op.name == PAD]
    while pending:
        pad = pending.pop()
        plan = _outermost_plan(info, pad, num_loops) if pad.block is not None else None
        if plan is not None:
            hoisted = plan.apply()
            pad.result.replace_uses(hoisted.replacement)
            _erase_with_inputs(pad)
            if num_loops is None and isinstance(plan, Accumulation):
                pending.append(hoisted.pad)  # It may now be the accumulator of a loop further out.


def _plan(
    info: ProgramInfo, pad: Operation, count: int, transpose: Sequence[int] | None = None
) -> Packing | Accumulation:
    loops, carried = LoopNest(info, pad, count), carried_source(pad)
    if carried is None:
        return Packing(loops, transpose)
    if transpose is not None and list(transpose) != list(range(pad.result.type.rank)):
        raise loops.error("an accumulator cannot be transposed")
    return Accumulation(loops, carried)


def _outermost_plan(info: ProgramInfo, pad: Operation, limit: int | None) -> Packing | Accumulation | None:
    """The plan that leaves the most loops, up to `limit`. With no limit, it must save work."""
    depth = len(loops_around(pad))
    if limit is None and not (depth and _is_worth_hoisting(info, pad)):
        return None
    for count in range(depth if limit is None else min(depth, limit), 0, -1):
        with suppress(CannotHoist):
            plan = _plan(info, pad, count)
            if limit is None and isinstance(plan, Packing) and plan.may_go_unused:
                continue
            # Leaving a loop pays if its iterations would all have done the same.
            outermost = plan.loops.ops[0].body
            if limit is not None or any(
                each.variable.block is outermost and info.trips(each) != 1 for each in plan.shared
            ):
                return plan
    return None


def _is_worth_hoisting(info: ProgramInfo, pad: Operation) -> bool:
    """Whether the pad copies, and its users would not have to copy a hoisted tile in its place."""
    if "nofold" not in pad.attrs and all(info.form(each) == 0 for side in padding_of(pad) for each in side):
        return False
    if carried_source(pad) is not None:
        return True
    for user, slot in pad.result.uses():
        interface = info.run.interface(user)
        if user.kind.flow or user.kind.is_terminator:
            return False
        if interface and (interface.writes(user, slot) or interface.inserted(user) == slot):
            return False
    return bool(pad.result.users)


def _erase_with_inputs(pad: Operation) -> None:
    pending = [pad]
    while pending:
        op = pending.pop()
        if op.block is not None and not any(result.users for result in op.results) and is_removable(op):
            pending += (value.op for inner in op.walk() for value in inner.operands if value.op)
            op.erase()
