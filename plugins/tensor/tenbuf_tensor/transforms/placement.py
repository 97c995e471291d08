"""Computes each value where it ends up: in the window that it is inserted into, or in a loop's own buffer.

    %v = linalg.negf ins(%a) outs(%empty)           // gets outs(tensor.extract_slice %t[%at])
    %r = tensor.insert_slice %v into %t[%at]        // then copies nothing

This is MLIR's empty tensor elimination. From each insert and each yield, this file walks back to the op that
first writes the value's buffer; `destinations.py` then gives that op its new destination. Only destinations
whose contents do not matter are replaced, so no value can change. Where the window turns out to be still in
use, the analysis falls back to a new buffer.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Final

from tenbuf.api import (
    Bufferizable,
    Builder,
    Geometry,
    Operation,
    Relation,
    Run,
    TensorType,
    Value,
    View,
    as_slice,
    inits,
    is_overwritten,
    is_undefined,
)
from tenbuf_tensor import build
from tenbuf_tensor.ops.markers import Claim
from tenbuf_tensor.transforms.destinations import Destinations, Reshape, Target

MAX_ELEMENTWISE_CHAIN: Final = 16  # elementwise ops in a row that get the same target
MAX_OPS_WEIGHED: Final = 96  # between the first and the last op of such a chain


def place_values(run: Run) -> None:
    placer, inserting = _Placer(run), run.overriding("inserted")
    for op in run.ops(lambda kind: kind.name in inserting):
        _claim_read_only_destination(run, op)
    for op in reversed(run.ops(lambda kind: kind.name in inserting or kind.flow.is_loop)):
        if op.kind.flow:
            placer.place_yields(op)
        elif (interface := run.interface(op)) and (source := interface.inserted(op)) is not None:
            placer.place_source(op, interface, source)


def _claim_read_only_destination(run: Run, op: Operation) -> None:
    """An insert into a read-only tensor copies it anyway. As an op of its own, that copy can move up.

    %copy = tenbuf.claim %constant
    %r = tensor.insert_slice %v into %copy[%at]     // was: into %constant[%at]
    """
    if not op.results or not any(value.is_tensor and run.is_read_only(value) for value in op.operands):
        return
    interface = run.interface(op)
    if interface is None or (source := interface.inserted(op)) is None:
        return
    slot = _written_slot(interface, op)
    part, dest = op.operands[source], op.operands[slot]
    is_part = not dest.type.is_static or part.type.element_count != dest.type.element_count
    if is_part and part.op is not None and run.is_read_only(dest) and interface.window(op, slot) is not None:
        op.set_operand(slot, run.builder().before(op).value(Claim.name, dest, type=dest.type))


class _Placer:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.destinations = Destinations(run)
        self.placed: set[Value] = set()

    def place_source(self, op: Operation, interface: Bufferizable, source: int) -> None:
        """Compute the source of an insert in its window. An insert with no result belongs to its parent."""
        value, user = op.operands[source], op if op.results else op.parent
        slot = _written_slot(interface, op)
        target = Target(op.operands[slot], user or op, interface.window(op, slot), value.type.shape)
        target.insert = op
        if user is None or value.block is not user.block:
            self.destinations.give_up(target, "it is defined outside the block that inserts it", value)
        elif not self.destinations.is_only_read_besides(value, op):
            self.destinations.give_up(target, "it is also overwritten, yielded or returned elsewhere", value)
        elif target.window is not None or value.type is target.tensor.type:
            self._place(value, target)

    def place_yields(self, loop: Operation) -> None:
        """Compute each yielded value in the buffer that the loop carries for it.

        scf.for ... iter_args(%t = %init) {
          %v = linalg.negf ins(%a) outs(%empty)     // gets outs(%t)
          scf.yield %v
        """
        body = loop.regions[-1].blocks[0]
        end = body.terminator
        for slot, value in enumerate(end.operands, -len(end.operands)):
            if not value.is_tensor or not value.type.ranked or value.block is not body:
                continue
            carried = loop.body.args[slot]
            if loop.kind.flow.is_while_like:  # The condition passes it on to the second region, or drops it.
                if loop.body.terminator not in carried.users:
                    continue
                carried = body.args[loop.body.terminator.positions_of(carried)[0] - 1]
            if value.op and value.op.name in self.run.overriding("inserted") and carried in value.op.operands:
                continue
            if not self._has_shape_of(value, carried):
                continue
            if end not in carried.users and self.destinations.is_only_read_besides(value, end):
                target = Target(carried, end)
                target.is_loop_carried = True
                self._place(value, target)

    def _has_shape_of(self, value: Value, other: Value) -> bool:
        if value.type is other.type and value.type.is_static:
            return True
        return self.destinations.geometry.shape(value) == self.destinations.geometry.shape(other)

    def _place(self, value: Value, target: Target, depth: int = 0) -> None:
        """Walk back to the op that first writes the value's buffer, and give it the target.

        %z = linalg.fill ins(%zero) outs(%empty)    // gets the target
        %v = linalg.matmul ins(%a, %b) outs(%z)     // reads its destination, so the walk goes on
        """
        destinations = self.destinations
        while (op := value.op) is not None and value not in self.placed:
            self.placed.add(value)
            if op.kind.flow.is_branch:
                self._place_in_branches(op, value.index, target)
                return
            found = self._aliased_operand(op, value, target)
            if found is None:
                destinations.give_up(target, "the op that it comes from takes no destination", value)
                return
            slot, target = found
            earlier = op.operands[slot]
            if is_overwritten(self.run, op, slot):
                if destinations.replace(op, slot, target) and depth < MAX_ELEMENTWISE_CHAIN:
                    self._place_input(op, slot, target, depth + 1)
                return
            if not target.has_dense_rows and not target.reshapes:
                why = "it is updated in place, which a strided window would slow"
                destinations.give_up(target, why, value)
                return
            if is_undefined(self.run, earlier):
                destinations.replace(op, slot, target, as_scratch=True)
                return
            if destinations.slice_the_claimed_copy(earlier, target):
                return
            if earlier.block is not op.block or not destinations.is_only_read_besides(earlier, op):
                why = "it updates a value that is shared, or from an outer block"
                destinations.give_up(target, why, earlier)
                return
            value = earlier
        destinations.give_up(target, "it is also needed in another window", value)

    def _place_in_branches(self, op: Operation, result: int, target: Target) -> None:
        for region in op.regions:
            if len(region.blocks) == 1:
                end = region.blocks[0].terminator
                if len(end.operands) != len(op.results):
                    return  # The op has results of its own.
                yielded = end.operands[result]
                if yielded.block is end.block and self.destinations.is_only_read_besides(yielded, end):
                    self._place(yielded, target)
                else:
                    self.destinations.give_up(target, "a branch yields a value that lives elsewhere", yielded)

    def _place_input(self, op: Operation, slot: int, target: Target, depth: int) -> None:
        """An input that dies in an elementwise op can be computed in the target too.

        %u = linalg.exp ins(%a) outs(%empty)        // gets the target as well
        %v = linalg.negf ins(%u) outs(%target)
        """
        if not target.has_dense_rows or (value := self._dying_input(op, slot, target)) is None:
            return
        inner = target.copy()
        inner.insert = None
        if target.may_allocate_early and depth == 1:
            inner.may_allocate_early = self._pays_to_allocate_early(op, value, target)
        self._place(value, inner, depth)

    def _dying_input(self, op: Operation, slot: int, target: Target) -> Value | None:
        """An input whose buffer the op could write instead of its destination."""
        interface = self.run.interface(op)
        for at, value in enumerate(op.operands):
            dies = len(value.users) == 1 and value.type is op.operands[slot].type and value.block is op.block
            if at == slot or not dies or interface is None or not interface.elementwise(op, at, slot):
                continue
            if as_slice(self.run, value.op) is None:
                return None if self._reads(op, slot, target.tensor) else value
        return None

    def _reads(self, op: Operation, slot: int, tensor: Value) -> bool:
        """Whether an operand other than the one at `slot` is the tensor, or a slice of it."""
        for at, value in enumerate(op.operands):
            part = as_slice(self.run, value.op) if at != slot and value.op in tensor.users else None
            if (at != slot and value is tensor) or (part is not None and part.source is tensor):
                return True
        return False

    def _pays_to_allocate_early(self, last: Operation, value: Value, target: Target) -> bool:
        """Whether the peak is no higher if the target exists from the first write to the value's buffer.

        It then lives beside the temporaries that die on the way to `last`, and no longer beside the value.

            %u = linalg.conv_2d ins(%x, %w) outs(%zeros)    // gets the target if %x is no larger than %u
            %v = linalg.negf ins(%u) outs(%target)
        """
        room, passed = value.type.estimated_bytes, set[Operation]()
        counted, op = set[Value](), last.prev
        link: Value | None = value
        while link is not None and link.op is not None and not is_undefined(self.run, link):
            if op is None or len(passed) >= MAX_OPS_WEIGHED:
                return False
            passed.add(op)
            if op is link.op:
                found = self._aliased_operand(op, link, target)
                link = None if found is None else op.operands[found[0]]
                if found is not None and is_overwritten(self.run, op, found[0]):
                    link = self._dying_input(op, found[0], target)
            for operand in op.operands:
                temporary = self._temporary_behind(operand) if operand is not link else None
                if temporary is None or temporary.block is not last.block:  # That one outlives the block.
                    continue
                if temporary not in counted and passed.issuperset(operand.users):
                    counted.add(temporary)
                    room -= temporary.type.estimated_bytes
            op = op.prev
        return bool(room >= 0)

    def _temporary_behind(self, value: Value) -> Value | None:
        """The computed tensor that the value is, or is a view of."""
        while value.op is not None and isinstance(self.run.interface(value.op), View):
            value = value.op.operands[0]
        if value.op is None or not value.is_tensor:
            return None
        return None if self.run.is_read_only(value) or is_undefined(self.run, value) else value

    def _aliased_operand(self, op: Operation, value: Value, target: Target) -> tuple[int, Target] | None:
        """The position of the operand whose buffer `value` takes over, and that operand's own target."""
        if op.kind.flow:
            if op.kind.flow.is_while_like or len(op.results) != len(inits(op)):
                return None
            slot = inits(op)[value.index]
            return (slot, target) if op.kind.flow.is_parallel or self._keeps_size(op, value) else None
        interface = self.run.interface(op)
        if interface is None:
            return None
        for slot in range(len(op.operands) - 1, -1, -1):  # Destinations tend to come last.
            alias = interface.aliasing(op, slot) if op.operands[slot].is_tensor else None
            if alias == (value.index, Relation.SAME) and interface.writes(op, slot):
                return slot, target
            if alias and (inverse := _inverse(interface, op)):
                reshaped = target.copy()
                reshaped.reshapes += (inverse,)
                return slot, reshaped
        return None

    def _keeps_size(self, loop: Operation, result: Value) -> bool:
        if result.type.is_static:
            return True
        geometry, init = Geometry(self.run), loop.operands[inits(loop)[result.index]]
        return bool(result.type.ranked) and geometry.shape(result) == geometry.shape(init)


def _written_slot(interface: Bufferizable, op: Operation) -> int:
    return next(at for at, value in enumerate(op.operands) if value.is_tensor and interface.writes(op, at))


def _inverse(interface: Bufferizable, op: Operation) -> Reshape | None:
    """What undoes a reshape. There is none for a collapse of dynamic sizes, which it would need."""
    groups, source = interface.reassociation(op), op.operands[0].type
    if groups is None or (source.rank > op.result.type.rank and not source.is_static):
        return None
    return partial(_reshape_to, source, groups)


def _reshape_to(type_: TensorType, groups: Sequence[Sequence[int]], b: Builder, tensor: Value) -> Value:
    if type_.rank > tensor.type.rank:
        return build.expand_shape(b, tensor, groups, [size or 0 for size in type_.shape])
    if type_.rank < tensor.type.rank:
        tensor = build.collapse_shape(b, tensor, groups)
    return build.cast(b, tensor, type_)
