"""Computes each value where it ends up: in the window that it is inserted into, or in a loop's own buffer.

This only renames destinations whose contents do not matter, so no value can change. Where the window turns
out to be still in use, the analysis falls back to a new buffer. The window is written sooner than before, so
`Motion` has a say:

    %v = linalg.negf ins(%a) outs(%empty)       // moves below the assertion, to write the window there
    cf.assert %fits
    %r = tensor.insert_slice %v into %t[%at]
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from tenbuf.api import (
    Bufferizable,
    Builder,
    Effect,
    Geometry,
    Motion,
    Obstacle,
    Operation,
    Origin,
    Relation,
    Run,
    Value,
    View,
    Window,
    inits,
    is_overwritten,
)
from tenbuf_tensor import build
from tenbuf_tensor.ops.markers import Claim, Scratch
from tenbuf_tensor.state import InPlaceInserts
from tenbuf_tensor.transforms.named_memory import NamedMemory
from tenbuf_tensor.transforms.updates import updated_window

MAX_LINKS = 8  # inserts walked back one by one, before the start of their chain is taken
MANY_USERS = 64  # past which a value's users are looked at only once
MAX_FEEDERS = 16  # elementwise ops in a row that are sent to one place
Reshape = Callable[[Builder, Value], Value]


class Target(NamedTuple):
    """`window` of `tensor`, as a tensor of `shape`, and then reshaped."""

    tensor: Value
    due: Operation  # where the program as it stands writes there
    window: Window | None = None
    shape: tuple[int | None, ...] = ()
    reshapes: tuple[Reshape, ...] = ()
    is_carried: bool = False
    may_allocate_early: bool = True
    insert: Operation | None = None  # the op that copies if the value is computed elsewhere

    @property
    def has_dense_rows(self) -> bool:
        if self.window is None or not self.window.sizes:
            return True
        return self.window.strides[-1] == 1 and (
            self.window.sizes[-1] != 1 or self.tensor.type.shape[-1] == 1
        )


def place_values(run: Run) -> None:
    placer = _Placer(run)
    for op in run.ops(lambda kind: kind.name == "tensor.insert_slice"):
        part, dest = op.operands[:2]
        is_part = not dest.type.is_static or part.type.element_count != dest.type.element_count
        if is_part and part.op is not None and run.is_read_only(dest):
            op.set_operand(1, placer.builder.before(op).value(Claim.name, dest, type=dest.type))
    inserting = run.overriding("inserted")
    for op in reversed(run.ops(lambda kind: kind.name in inserting or kind.flow.is_loop)):
        if op.kind.flow:
            placer.aim_yields(op)
        elif (interface := run.interface(op)) and (source := interface.inserted(op)) is not None:
            placer.aim_source(op, interface, source)


class _Placer:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.builder = run.builder()
        self.motion = Motion()
        self.named = NamedMemory(run)
        self.geometry = Geometry(run)
        self.aimed: set[Value] = set()
        self.takers: dict[Value, list[Operation]] = {}  # may go stale, which at worst costs a copy
        self.updated_slots: dict[Value, int | None] = {}
        self.chain_starts: dict[Value, Value] = {}
        self.obstacles = run.state(InPlaceInserts).obstacles

    def aim_source(self, op: Operation, interface: Bufferizable, source: int) -> None:
        value, user = op.operands[source], op if op.results else op.parent
        slot = _written(interface, op)
        target = Target(
            op.operands[slot], user or op, interface.window(op, slot), value.type.shape, insert=op
        )
        if user is None or value.block is not user.block:
            self._miss(target, "it is defined outside the block that inserts it", value)
        elif not self._is_only_read_besides(value, op):
            self._miss(target, "it is also overwritten, yielded or returned elsewhere", value)
        elif target.window is not None or value.type is target.tensor.type:
            self._aim(value, target)

    def _miss(self, target: Target, why: str, value: Value) -> None:
        if target.insert is None or _is_target(value, target):
            return
        if value.op is None:
            why = "it lives in an argument"
        elif isinstance(self.run.interface(value.op), View):
            why = "it lives in a view of other memory"
        self.obstacles[target.insert] = Obstacle(why, value.location)

    def aim_yields(self, loop: Operation) -> None:
        body = loop.regions[-1].blocks[0]
        for slot, value in enumerate(body.terminator.operands, -len(body.terminator.operands)):
            if not value.type.is_tensor or not value.type.is_static or value.block is not body:
                continue
            carried = loop.body.args[slot]
            if loop.kind.flow.is_while_like:
                if loop.body.terminator not in carried.users:
                    continue
                carried = body.args[loop.body.terminator.positions_of(carried)[0] - 1]
            if value.op and value.op.name in self.run.overriding("inserted") and carried in value.op.operands:
                continue
            if body.terminator not in carried.users and self._is_only_read_besides(value, body.terminator):
                self._aim(value, Target(carried, body.terminator, is_carried=True))

    def _is_only_read_besides(self, value: Value, consumer: Operation) -> bool:
        if len(value.users) <= 1:
            return True
        takers = self.takers.get(value)
        if takers is None:
            takers = [op for op, slot in value.uses() if not self._only_reads(op, slot)]
            if len(value.users) > MANY_USERS:
                self.takers[value] = takers
        return all(op is consumer for op in takers)

    def _only_reads(self, op: Operation, slot: int) -> bool:
        interface = self.run.interface(op)
        if interface is None or op.kind.is_terminator or op.kind.flow or interface.writes(op, slot):
            return False
        return interface.reads(op, slot) or op.kind.effect_of(op) is not Effect.ANY  # Else it may free it.

    def _aim(self, value: Value, target: Target, feeders: int = MAX_FEEDERS) -> None:
        """Walk back to the op that first writes the value's buffer, and give it the target."""
        while (op := value.op) is not None and value not in self.aimed:
            self.aimed.add(value)
            if op.kind.flow.is_branch:
                self._aim_branches(op, value.index, target)
                return
            found = self._predecessor(op, value, target)
            if found is None:
                self._miss(target, "the op that it comes from takes no destination", value)
                return
            slot, target = found
            earlier = op.operands[slot]
            if is_overwritten(self.run, op, slot):
                if self._redirect(op, slot, target) and feeders:
                    self._aim_feeder(op, slot, target, feeders - 1)
                return
            if not target.has_dense_rows and not target.reshapes:
                self._miss(target, "it is updated in place, which a strided window would slow", value)
                return
            if self._is_undefined(earlier):
                if self._redirect(op, slot, target, as_scratch=True):
                    self.chain_starts.clear()
                return
            if self._take_from_claimed(earlier, target):
                return
            if earlier.block is not op.block or not self._is_only_read_besides(earlier, op):
                self._miss(target, "it updates a value that is shared, or from an outer block", earlier)
                return
            value = earlier
        self._miss(target, "it is also needed in another window", value)

    def _take_from_claimed(self, value: Value, target: Target) -> bool:
        """A window of a read-only tensor that goes back into a copy of it is better taken from that copy."""
        claim, view = target.tensor.op, value.op
        if claim is None or view is None or claim.name != Claim.name:
            return False
        if not _is_target(value, target._replace(tensor=claim.operands[0])) or target.window is None:
            return False
        if view.block is claim.block and self.motion.make_visible(claim.results, view, self._is_cheap):
            view.set_operand(0, claim.result)
        return True

    def _aim_branches(self, op: Operation, result: int, target: Target) -> None:
        for region in op.regions:
            if len(region.blocks) == 1:
                terminator = region.blocks[0].terminator
                yielded = terminator.operands[result]
                if yielded.block is terminator.block and self._is_only_read_besides(yielded, terminator):
                    self._aim(yielded, target)
                else:
                    self._miss(target, "a branch yields a value that lives elsewhere", yielded)

    def _aim_feeder(self, op: Operation, slot: int, target: Target, feeders: int) -> None:
        """An input that dies in an elementwise op can be computed there too, if the place exists by then."""
        inputs = [value for at, value in enumerate(op.operands) if at != slot]
        if target.tensor in inputs or any(_sliced(value) is target.tensor for value in inputs):
            return  # The op still reads what is there.
        interface = self.run.interface(op)
        for at, value in enumerate(op.operands) if interface and target.has_dense_rows else ():
            is_dying = (
                len(value.users) == 1 and value.type is op.operands[slot].type and value.block is op.block
            )
            if (
                at != slot
                and is_dying
                and not _sliced(value)
                and interface
                and interface.elementwise(op, at, slot)
            ):
                self._aim(value, target._replace(may_allocate_early=False, insert=None), feeders)
                return

    def _predecessor(self, op: Operation, value: Value, target: Target) -> tuple[int, Target] | None:
        """The operand whose buffer `value` takes over, and where that operand should then be."""
        if op.kind.flow.is_for_like or op.kind.flow.is_parallel:
            slot = inits(op)[value.index]
            return (slot, target) if op.kind.flow.is_parallel or self._keeps_size(op, value) else None
        interface = self.run.interface(op)
        for slot, operand in enumerate(op.operands) if interface else ():
            alias = interface.aliasing(op, slot) if interface and operand.type.is_tensor else None
            if alias == (value.index, Relation.SAME) and interface and interface.writes(op, slot):
                return slot, target
            if alias and (inverse := _inverse(op)):
                return slot, target._replace(reshapes=(*target.reshapes, inverse))
        return None

    def _keeps_size(self, loop: Operation, result: Value) -> bool:
        if result.type.is_static:
            return True
        geometry, init = Geometry(self.run), loop.operands[inits(loop)[result.index]]
        return bool(result.type.ranked) and geometry.shape(result) == geometry.shape(init)

    def _is_undefined(self, value: Value) -> bool:
        interface = value.op and self.run.interface(value.op)
        return bool(value.op and interface and interface.origin(value.op, value.index) is Origin.UNDEFINED)

    def _redirect(self, op: Operation, slot: int, target: Target, *, as_scratch: bool = False) -> bool:
        old = op.operands[slot]
        if _is_target(old, target):
            return True
        if old.op is not None and old.op.name == "bufferization.alloc_tensor" and old.op.attrs:
            self._miss(target, "its destination names a memory space", old)
            return False
        if (
            target.is_carried
            and not self._is_undefined(old)
            and old.block.parent.is_within(target.tensor.block.parent)
        ):
            return False  # The program has chosen a buffer of this loop, perhaps to swap.
        tensor = self._handle(target.tensor, op)
        if _is_target(old, target._replace(tensor=tensor)):
            return True
        if not (target.may_allocate_early or self.motion.is_visible(tensor, op)):
            return False
        why = self._bring_window(op, tensor, target)
        if why and self._sink(op, target):
            tensor = self._handle(target.tensor, op)
            why = self._bring_window(op, tensor, target)
        if why:
            self._miss(target, why, op.results[0])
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

    def _bring_window(self, op: Operation, tensor: Value, target: Target) -> str | None:
        """Why `op` cannot write the target; or None, once all that names the target stands ahead of it."""
        if not self._has_free_way(op, target) and not self.motion.may_write_early(
            target.due, op, can_trap=not self._fits(target), is_visible=self.named.holds(target.tensor)
        ):
            return "an op on the way to its window may guard that window, or see it"
        needed = [tensor, *(target.window.values() if target.window else ())]
        is_there = self.motion.make_visible(needed, op, self._is_cheap)
        return None if is_there else "it is computed before its window exists"

    def _has_free_way(self, op: Operation, target: Target) -> bool:
        return self.motion.may_write_early(target.due, op, can_trap=True, is_visible=True)

    def _fits(self, target: Target) -> bool:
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
        if op.block is not target.due.block or self._has_free_way(op, target):
            return False
        size = op.results[0].type.element_count if op.results[0].type.is_tensor else None
        return self.motion.sink(op, target.due, lambda each: self._can_wait(each, size))

    def _can_wait(self, op: Operation, size: int | None) -> bool:
        """Whether the op's inputs do not change meanwhile, and keep no more than `size` elements alive."""
        for inner in op.walk():
            for value in inner.operands:
                if not value.type.is_tensor or self._is_undefined(value) or value.block.parent.is_within(op):
                    continue
                if self.named.holds(value) or not self._is_only_read_besides(value, inner):
                    return False
                is_temporary = value.op is not None and not self.run.is_read_only(value)
                if is_temporary and size is not None and (value.type.element_count or 0) > size:
                    return False
        return True

    def _handle(self, tensor: Value, op: Operation) -> Value:
        """The latest version of `tensor` that `op` can see; inserts keep it in one buffer."""
        for _ in range(MAX_LINKS):
            if self.motion.is_visible(tensor, op) or (earlier := self._before_insert(tensor)) is None:
                return tensor
            tensor = earlier
        passed = []
        while tensor not in self.chain_starts and (earlier := self._before_insert(tensor)) is not None:
            passed.append(tensor)
            tensor = earlier
        start = self.chain_starts.get(tensor, tensor)
        self.chain_starts.update(dict.fromkeys(passed, start))
        return start

    def _before_insert(self, tensor: Value) -> Value | None:
        if tensor not in self.updated_slots:
            update = updated_window(self.run, tensor)
            self.updated_slots[tensor] = update[0] if update else None
        slot = self.updated_slots[tensor]
        return None if slot is None or tensor.op is None else tensor.op.operands[slot]

    def _is_cheap(self, op: Operation) -> bool:
        """Whether running the op sooner costs little."""
        if op.regions or op.kind.effect_of(op) is not Effect.NONE:
            return op.name == "bufferization.alloc_tensor" and not op.span("copy")
        interface = self.run.interface(op)
        tensors = [at for at, value in enumerate(op.operands) if value.type.is_tensor]
        if op.name == "linalg.fill":
            return self._is_undefined(op.operands[1])
        return (
            not tensors
            or op.name == "tensor.extract"
            or isinstance(interface, View)
            or op.name in ("tensor.dim", Claim.name)
        )


def _written(interface: Bufferizable, op: Operation) -> int:
    return next(
        at for at, value in enumerate(op.operands) if value.type.is_tensor and interface.writes(op, at)
    )


def _sliced(value: Value) -> Value | None:
    """The tensor that this one is a slice of."""
    op = value.op
    return op.operands[0] if op is not None and op.kind.name == "tensor.extract_slice" else None


def _is_target(value: Value, target: Target) -> bool:
    op = value.op
    if target.reshapes or target.window is None:
        return not target.reshapes and value is target.tensor
    return op is not None and _sliced(value) is target.tensor and Window.of(op) == target.window


def _inverse(op: Operation) -> Reshape | None:
    """Turns a tensor like the result of a reshape into one like its source."""
    source = op.operands[0].type
    if op.name == "tensor.cast" and source.ranked and op.result.type.ranked:
        return lambda b, tensor: build.cast(b, tensor, source)
    if "reassociation" not in op.attrs:
        return None
    groups = [[axis.value for axis in group.items] for group in op.attrs["reassociation"].items]
    if op.name == "tensor.expand_shape":
        return lambda b, tensor: build.cast(b, build.collapse_shape(b, tensor, groups), source)
    if op.name == "tensor.collapse_shape" and source.is_static:
        return lambda b, tensor: build.expand_shape(b, tensor, groups, source.shape)
    return None
