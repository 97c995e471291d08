"""Finds the tensors that a loop carries but never writes, which need no buffer of their own."""

from __future__ import annotations

from typing import NamedTuple

from tenbuf.analysis.control_flow import ValueFlow
from tenbuf.bufferization.extents import Geometry
from tenbuf.bufferization.interface import Relation
from tenbuf.ir.behaviour import inits
from tenbuf.ir.nodes import Operation, Value

MAX_TRACE = 64


class ReadOnlySlots(NamedTuple):
    slots: dict[int, bool]  # counted from the end; True if it is always one of its `origins`
    origins: dict[int, list[Value]]  # the loop's arguments and the outer values that each may hold


def read_only_slots(geometry: Geometry, loop: Operation) -> ReadOnlySlots:
    """The carried tensors that can alias whatever is yielded to them, with no copy of their init.

    scf.for ... iter_args(%best = %a, %last = %a) {
      %pick = arith.select %c, %best, %b        // %best is only ever %a or %b
      %new = linalg.exp ins(%last) outs(%e)     // %last is left out: it swaps buffers with %new
      scf.yield %pick, %new
    }
    """
    found, flows, arguments = ReadOnlySlots({}, {}), ValueFlow(), loop.body.args
    for slot in range(-len(inits(loop)), 0):
        argument = arguments[slot]
        if not argument.type.is_tensor or _may_be_written(geometry, flows, loop, argument):
            continue
        origins = _origins(geometry, flows, loop, argument)
        is_resized = origins is None and geometry.shape(argument) != geometry.shape(loop.operands[slot])
        if origins is not None or is_resized:
            found.slots[slot], found.origins[slot] = origins is not None, origins or []
    # A value from a slot that is written would change in the next iteration.
    is_closed = all(
        found.slots.get(value.index - len(arguments))
        for origins in found.origins.values()
        for value in origins
        if value.argument_of is loop.body
    )
    return found if is_closed else ReadOnlySlots({}, {})


def _origins(geometry: Geometry, flows: ValueFlow, loop: Operation, argument: Value) -> list[Value] | None:
    """The loop's arguments and the outer values that a slot may hold, if it never holds anything else."""
    seen, origins = [argument], []
    for value in seen:
        is_outer = not value.block.parent.is_within(loop)
        if is_outer or value.argument_of is loop.body:
            origins.append(value)
        if not is_outer and _is_carried_within(loop, value):
            return None
        choices = [] if is_outer else _selected(geometry, value) or flows.incoming(value)
        if choices is None or len(seen) > MAX_TRACE:
            return None
        seen += [choice for choice in choices if choice not in seen]
    return origins


def _is_carried_within(loop: Operation, value: Value) -> bool:
    """Whether an inner loop, of regions or of blocks, carries the value, which may so be a copy."""
    if value.op is None:
        return value.block.parent is not loop
    return value.op.kind.flow.is_loop or value.op.kind.flow.is_parallel


def _selected(geometry: Geometry, value: Value) -> list[Value]:
    """The operands that the value is chosen from, if its op is like `arith.select`."""
    op = value.op
    interface = geometry.run.interface(op) if op and not op.regions else None
    if op is None or interface is None:
        return []
    tensors = [(at, operand) for at, operand in enumerate(op.operands) if operand.type.is_tensor]
    return [operand for at, operand in tensors if interface.aliasing(op, at) == (value.index, Relation.MAYBE)]


def _may_be_written(geometry: Geometry, flows: ValueFlow, loop: Operation, argument: Value) -> bool:
    """Whether an op in the loop may write the argument, or a value that aliases it."""
    seen = [argument]
    for value in seen:
        for op, slot in value.uses():
            interface, parent = geometry.run.interface(op), op.parent
            if op.kind.flow or op.kind.is_call or op.successors or len(seen) > MAX_TRACE:
                return True
            if op.kind.is_terminator and parent is not None:
                if parent is not loop and not parent.kind.flow.is_branch:
                    return True
                onward = flows.outgoing(op, slot)
                seen += [each for each in onward if each.op is not loop and each.argument_of is not loop.body]
            elif interface is not None and interface.writes(op, slot):
                return True
            elif interface is not None and (alias := interface.aliasing(op, slot)):
                seen.append(op.results[alias.result])
    return False
