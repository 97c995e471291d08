"""Gives an op the destination that `placement.py` has chosen for it, and moves ops so that this is legal.

The window is then written sooner than before, which no op in between may guard or see:

    %v = linalg.negf ins(%a) outs(%empty)       // moves below the assertion, to write the window there
    cf.assert %fits
    %r = tensor.insert_slice %v into %t[%at]
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from tenbuf.api import (
    Builder,
    Effect,
    Geometry,
    Obstacle,
    Operation,
    Origin,
    Run,
    Shape,
    Value,
    View,
    Window,
    as_slice,
    fill_destination,
    is_undefined,
    updated_window,
)
from tenbuf.api.analysis import motion_for
from tenbuf_tensor import build
from tenbuf_tensor.ops.markers import Claim, Scratch
from tenbuf_tensor.ops.slices import InsertSlice
from tenbuf_tensor.state import InPlaceInserts
from tenbuf_tensor.transforms.named_memory import NamedMemory

MAX_INSERTS_WALKED: Final = 8  # one by one, before the start of their chain is taken
MAX_OPS_PASSED: Final = 256  # past which a trap is assumed
MANY_USERS: Final = 64  # past which a value's users are looked at only once
_INSERT_SLICE: Final[type] = InsertSlice
Reshape = Callable[[Builder, Value], Value]


@final
class Target:
    """Where a value is to be computed: `window` of `tensor`, as a tensor of `shape`, and then reshaped."""

    def __init__(
        self, tensor: Value, writer: Operation, window: Window | None = None, shape: Shape = ()
    ) -> None:
        self.tensor = tensor
        self.writer = writer  # the insert or yield that writes there in the program as it stands
        self.window = window
        self.shape = shape
        self.reshapes: tuple[Reshape, ...] = ()
        self.is_loop_carried = False
        self.may_allocate_early = True  # the op that makes `tensor` may move up
        self.insert: Operation | None = None  # the op that copies if the value is computed elsewhere

    def copy(self) -> Target:
        other = Target(self.tensor, self.writer, self.window, self.shape)
        other.reshapes, other.is_loop_carried = self.reshapes, self.is_loop_carried
        other.may_allocate_early, other.insert = self.may_allocate_early, self.insert
        return other

    @property
    def has_dense_rows(self) -> bool:
        """Whether neighbours along the innermost axis are neighbours in memory."""
        if self.window is None or not self.window.sizes:
            return True
        return self.window.strides[-1] == 1 and (
            self.window.sizes[-1] != 1 or self.tensor.type.shape[-1] == 1
        )


class Destinations:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.builder = run.builder()
        self.motion = motion_for(run)
        self.named = NamedMemory(run)
        self.geometry = Geometry(run)
        self.consumers: dict[Value, list[Operation]] = {}  # may go stale, which at worst costs a copy
        self.chain_starts: dict[Value, Value] = {}  # for a result of inserts, the first one's destination
        self.updated_slots: dict[Value, int] = {}  # for a result of an insert, where its destination is

    def replace(self, op: Operation, slot: int, target: Target, *, as_scratch: bool = False) -> bool:
        """Whether the target is now the op's destination. As scratch, its old contents count as undefined."""
        old = op.operands[slot]
        is_done = self._is_target(old, target, target.tensor) or self._replace(op, slot, target, as_scratch)
        if is_done and as_scratch:
            self.chain_starts.clear()
        return is_done

    def _replace(self, op: Operation, slot: int, target: Target, as_scratch: bool) -> bool:
        old = op.operands[slot]
        if self._names_its_memory(old):
            self.give_up(target, "its destination names a memory space", old)
            return False
        if (
            target.is_loop_carried
            and not is_undefined(self.run, old)
            and old.block.parent.is_within(target.tensor.block.parent)
        ):
            return False  # The program has chosen a buffer of this loop, perhaps to swap.
        tensor = self._visible_version(target.tensor, op)
        if tensor is not target.tensor and self._is_target(old, target, tensor):
            return True
        if not (target.may_allocate_early or self.motion.is_visible(tensor, op)):
            return False
        why = self._hoist_target(op, tensor, target)
        if why and self._sink(op, target):
            tensor = self._visible_version(target.tensor, op)
            why = self._hoist_target(op, tensor, target)
        if why:
            self.give_up(target, why, op.results[0])
            return False
        b = self.builder.before(op)
        if target.window is not None:
            tensor = build.extract_slice(b, tensor, target.window, target.shape)
        if as_scratch or target.reshapes:
            tensor = b.value(Scratch.name, tensor, type=tensor.type)
        for reshape in target.reshapes:
            tensor = reshape(b, tensor)
        op.set_operand(slot, build.cast(b, tensor, old.type))
        self.named.extend(target.tensor, op.operands[slot])
        return True

    def give_up(self, target: Target, why: str, value: Value) -> None:
        """Record, for `explain`, why the value is not computed in the target."""
        if target.insert is None or self._is_target(value, target, target.tensor):
            return
        if value.op is None:
            why = "it lives in an argument"
        elif isinstance(self.run.interface(value.op), View):
            why = "it lives in a view of other memory"
        self.run.state(InPlaceInserts).obstacles[target.insert] = Obstacle(why, value.location)

    def slice_the_claimed_copy(self, value: Value, target: Target) -> bool:
        """Whether the value is the target's window of a read-only tensor; it is then taken from the copy.

        %copy = tenbuf.claim %constant
        %value = tensor.extract_slice %copy[%at]        // was: %constant[%at]
        %v = linalg.matmul ins(%a, %b) outs(%value)
        %r = tensor.insert_slice %v into %copy[%at]
        """
        claim, view = target.tensor.op, value.op
        if claim is None or view is None or not isinstance(claim.kind, Claim) or target.window is None:
            return False
        if not self._is_target(value, target, claim.operands[0]):
            return False
        if view.block is claim.block and self.motion.make_visible(claim.results, view, self._is_cheap):
            view.set_operand(0, claim.result)
        return True

    def is_only_read_besides(self, value: Value, consumer: Operation) -> bool:
        """Whether no op but `consumer` writes, yields, returns or frees the value."""
        if len(value.users) <= 1:
            return True
        if len(value.users) <= MANY_USERS and value not in self.consumers:
            return all(op is consumer or self._only_reads(op, value) for op in value.users)
        if value not in self.consumers:
            self.consumers[value] = [op for op in value.users if not self._only_reads(op, value)]
        return all(op is consumer for op in self.consumers[value])

    def _only_reads(self, op: Operation, value: Value) -> bool:
        interface = self.run.interface(op)
        if interface is None or op.kind.is_terminator or op.kind.flow:
            return False
        may_free = op.kind.effect_of(op) is Effect.ANY  # what it does not read
        return not any(
            interface.writes(op, slot) or (may_free and not interface.reads(op, slot))
            for slot in op.positions_of(value)
        )

    def _is_target(self, value: Value, target: Target, tensor: Value) -> bool:
        """Whether the value is the target's part of `tensor`."""
        if target.reshapes or target.window is None:
            return not target.reshapes and value is tensor
        part = as_slice(self.run, value.op) if value.op is not None and value.op in tensor.users else None
        if part is None or part.source is not tensor:
            return False
        if part.window == target.window:
            return True
        drops_axes = len(part.sizes) < len(part.window.sizes)
        return drops_axes and _without_unit_strides(part.window) == _without_unit_strides(target.window)

    def _names_its_memory(self, tensor: Value) -> bool:
        """Whether it is a new tensor whose attributes may choose its buffer, as an `alloc_tensor`'s do."""
        op = tensor.op
        if op is None or not op.attrs or (interface := self.run.interface(op)) is None:
            return False
        is_new = interface.origin(op, tensor.index) in (Origin.FRESH, Origin.UNDEFINED)
        return is_new and interface.overrides("origin") and interface.overrides("buffer_type")

    def _hoist_target(self, op: Operation, tensor: Value, target: Target) -> str | None:
        """Why `op` cannot write the target; or None, once `tensor` and the window's values precede it."""
        if not self._may_write_early(op, target):
            return "an op on the way to its window may guard that window, or see it"
        needed = [tensor, *(target.window.values() if target.window else ())]
        is_there = self.motion.make_visible(needed, op, self._is_cheap)
        return None if is_there else "it is computed before its window exists"

    def _may_write_early(self, op: Operation, target: Target) -> bool:
        if self._may_move_any_write(op, target):
            return True
        named, tensor = self.named, target.tensor
        return not self._passes_trap(op, target) and self.motion.may_write_early(
            target.writer,
            op,
            can_trap=not self._is_in_bounds(target),
            is_visible=named.holds(tensor),
            outlasts_exit=named.donated.holds(tensor),
        )

    def _may_move_any_write(self, op: Operation, target: Target) -> bool:
        """Whether even a write that may trap, and that memrefs show, could move up to `op`."""
        is_free = self.motion.may_write_early(target.writer, op, can_trap=True, is_visible=True)
        return is_free and not self._passes_trap(op, target)

    def _passes_trap(self, op: Operation, target: Target) -> bool:
        """Whether `op` would write the program's memref ahead of arithmetic that may trap."""
        if not self.named.memrefs.holds(target.tensor) or target.writer.block is None:
            return False
        each = op.ancestor_in(target.writer.block)
        for _ in range(MAX_OPS_PASSED):
            if each is None or each is target.writer:
                return False
            if self.motion.may_stop(each):
                return True
            each = each.next
        return True

    def _is_in_bounds(self, target: Target) -> bool:
        """Whether the value surely lies within the target's tensor, whatever an assertion may check."""
        if target.window is None:
            return bool(target.tensor.type.is_static)
        geometry = self.geometry
        for limit, *parts in zip(geometry.shape(target.tensor), *target.window, strict=True):
            offset, size, stride = [geometry.form(part) for part in parts]
            if not (isinstance(stride, int) and stride > 0 and geometry.at_most(0, offset)):
                return False
            if not geometry.at_most(offset + (size - 1) * stride + 1, limit):
                return False
        return True

    def _sink(self, op: Operation, target: Target) -> bool:
        """Whether `op` has moved down, past the effects that kept it from the target."""
        if op.block is not target.writer.block or self._may_move_any_write(op, target):
            return False
        size = op.results[0].type.element_count if op.results[0].is_tensor else None
        return self.motion.sink(op, target.writer, lambda each: self._may_sink(each, size))

    def _may_sink(self, op: Operation, size: int | None) -> bool:
        """Whether the op's inputs do not change meanwhile, and keep no more than `size` elements alive."""
        for inner in op.walk():
            for value in inner.operands:
                if not value.is_tensor or is_undefined(self.run, value) or value.block.parent.is_within(op):
                    continue
                if self.named.holds(value) or not self.is_only_read_besides(value, inner):
                    return False
                is_temporary = value.op is not None and not self.run.is_read_only(value)
                if is_temporary and size is not None and (value.type.element_count or 0) > size:
                    return False
        return True

    def _visible_version(self, tensor: Value, op: Operation) -> Value:
        """The latest version of `tensor` that `op` can see. Inserts keep all versions in one buffer.

        %v = linalg.negf ins(%a) outs(%empty)           // cannot see %t1, so it gets a window of %t0
        %t1 = tensor.insert_slice %u into %t0[0]
        %t2 = tensor.insert_slice %v into %t1[4]
        """
        for _ in range(MAX_INSERTS_WALKED):
            if self.motion.is_visible(tensor, op) or (earlier := self._earlier_version(tensor)) is None:
                return tensor
            tensor = earlier
        passed = []
        while tensor not in self.chain_starts and (earlier := self._earlier_version(tensor)) is not None:
            passed.append(tensor)
            tensor = earlier
        start = self.chain_starts.get(tensor, tensor)
        for each in passed:
            self.chain_starts[each] = start
        return start

    def _earlier_version(self, tensor: Value) -> Value | None:
        """The tensor that an insert has updated to give this one."""
        if (insert := tensor.op) is None:
            return None
        if type(insert.kind) is _INSERT_SLICE:  # The hooks would take ten times as long to say so.
            return insert.operands[1]
        if (slot := self.updated_slots.get(tensor)) is None:
            if (update := updated_window(self.run, tensor)) is None:
                return None
            slot = self.updated_slots[tensor] = insert.positions_of(update[0])[-1]
        return insert.operands[slot]

    def _is_cheap(self, op: Operation) -> bool:
        """Whether the op costs little to run sooner: it gives a new tensor, a view, a size or one element."""
        effect = op.kind.effect_of(op)
        if op.regions or effect is Effect.ANY:
            return False
        if effect is not Effect.NONE:
            return len(op.results) == 1 and is_undefined(self.run, op.result)
        if (dest := fill_destination(self.run, op)) is not None:
            return is_undefined(self.run, dest)
        tensors = [at for at, value in enumerate(op.operands) if value.is_tensor]
        interface = self.run.interface(op)
        if not tensors or isinstance(interface, View) or isinstance(op.kind, Claim):
            return True
        if interface is None or len(tensors) > 1 or len(op.results) != 1 or op.result.is_tensor:
            return False
        window = interface.window(op, tensors[0])
        is_element = op.result.type is op.operands[tensors[0]].type.element
        return not interface.reads(op, tensors[0]) or (
            is_element and window is not None and all(size == 1 for size in window.sizes)
        )


def _without_unit_strides(window: Window) -> list[tuple[object, ...]]:
    """Each axis as offset, size and stride. A slice that drops axes may leave out the stride of a size 1."""
    return [(offset, size, 1 if size == 1 else stride) for offset, size, stride in zip(*window, strict=True)]
