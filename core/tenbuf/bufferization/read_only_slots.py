"""Finds the tensors that a loop carries but never writes, which need no buffer of their own."""

from __future__ import annotations

from typing import Final, final

from tenbuf.analysis.control_flow import ValueFlow
from tenbuf.bufferization.aliasing import Relation
from tenbuf.bufferization.extents import Geometry
from tenbuf.bufferization.hooks import HookTable
from tenbuf.ir.behaviour import inits
from tenbuf.ir.nodes import Operation, Value

MAX_TRACE: Final = 64


@final
class ReadOnlySlots:
    def __init__(self) -> None:
        self.slots: dict[int, bool] = {}  # counted from the end; True if it is always one of its `origins`
        self.origins: dict[int, list[Value]] = {}  # the loop's arguments and outer values that each may hold


def read_only_slots(geometry: Geometry, hooks: HookTable, loop: Operation) -> ReadOnlySlots | None:
    """The carried tensors that can alias whatever is yielded to them, with no copy of their init, if any.

    scf.for ... iter_args(%best = %a, %last = %a) {
      %pick = arith.select %c, %best, %b        // %best is only ever %a or %b
      %new = linalg.exp ins(%last) outs(%e)     // %last is left out: it swaps buffers with %new
      scf.yield %pick, %new
    }
    """
    found, flows, arguments = ReadOnlySlots(), ValueFlow(), loop.body.args
    for slot in range(-len(inits(loop)), 0):
        argument = arguments[slot]
        if not argument.is_tensor or _may_be_written(hooks, flows, loop, argument):
            continue
        origins = _origins(hooks, flows, loop, argument)
        is_resized = origins is None and geometry.shape(argument) != geometry.shape(loop.operands[slot])
        if origins is not None or is_resized:
            found.slots[slot], found.origins[slot] = origins is not None, origins or []
    for held in found.origins.values():
        for value in held:
            if value.argument_of is loop.body and not found.slots.get(value.index - len(arguments)):
                return None  # A value from a slot that is written would change in the next iteration.
    return found if found.slots else None


def _origins(hooks: HookTable, flows: ValueFlow, loop: Operation, argument: Value) -> list[Value] | None:
    """The loop's arguments and the outer values that a slot may hold, if it never holds anything else."""
    seen, origins = [argument], []
    for value in seen:
        is_outer = not value.block.parent.is_within(loop)
        if is_outer or value.argument_of is loop.body:
            origins.append(value)
        if not is_outer:
            if _is_carried_within(loop, value):
                return None
            choices = _selected(hooks, value) or flows.incoming(value)
            if choices is None:
                return None
            for choice in choices:
                if choice not in seen:
                    seen.append(choice)
                if len(seen) > MAX_TRACE:
                    return None
    return origins


def _is_carried_within(loop: Operation, value: Value) -> bool:
    """Whether an inner loop, of regions or of blocks, carries the value, which may so be a copy."""
    if value.op is None:
        return value.block.parent is not loop
    return value.op.kind.flow.is_loop or value.op.kind.flow.is_parallel


def _selected(hooks: HookTable, value: Value) -> list[Value]:
    """The operands that the value is chosen from, if its op is like `arith.select`."""
    op = value.op
    if op is None or op.regions:
        return []
    aliasing, chosen = hooks.of(op).aliasing, (value.index, Relation.MAYBE)
    return [each for at, each in enumerate(op.operands) if each.is_tensor and aliasing(op, at) == chosen]


def _may_be_written(hooks: HookTable, flows: ValueFlow, loop: Operation, argument: Value) -> bool:
    """Whether an op in the loop may write the argument, or a value that aliases it."""
    seen = [argument]
    for value in seen:
        for op, slot in value.uses():
            own, parent = hooks.of(op), op.parent
            if own.has_flow or own.is_call or op.successors or len(seen) > MAX_TRACE:
                return True
            if own.is_terminator and parent is not None:
                if parent is not loop and not hooks.of(parent).is_branch:
                    return True
                if parent is not loop or hooks.of(loop).is_while_like:
                    onward = flows.outgoing(op, slot)
                    seen += [to for to in onward if to.op is not loop and to.argument_of is not loop.body]
            elif own.writes(op, slot):
                return True
            elif (alias := own.aliasing(op, slot)) is not None:
                seen.append(op.results[alias.result])
    return False
