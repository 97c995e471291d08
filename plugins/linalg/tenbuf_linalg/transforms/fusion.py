"""Merges elementwise generics into the generic that reads them, where that lowers the peak.

    %a = linalg.generic ins(%x) { 0.5 * x }
    %b = linalg.generic ins(%x) { tanh(x) }         // %a and %b cannot both take the buffer of %x
    %y = linalg.generic ins(%a, %b) { a * b }       // becomes ins(%x) { 0.5 * x * tanh(x) }

Each element is still computed once, by the same scalar ops. A chain that runs in one buffer stays as it is.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Final

from tenbuf.api import (
    AffineExpr,
    AffineMap,
    Builder,
    Constant,
    Dim,
    Operation,
    Run,
    Shape,
    Value,
    fill_destination,
    is_pure,
    is_undefined,
)
from tenbuf.api.analysis import Motion, motion_for
from tenbuf_linalg import build
from tenbuf_linalg.ops.generic import Generic, LoopIndex
from tenbuf_linalg.ops.loop_nests import CACHE_SIZE, LoopNest, shape_of
from tenbuf_linalg.ops.operand_hooks import input_count
from tenbuf_linalg.transforms.buffers import MANY_USERS, viewed_tensor, views_up_to_buffer

MAX_SCAN: Final = 48  # ops ahead of a consumer that are searched for its producers
_EXACT = "#arith.fastmath<none>"
_ZERO = Constant(0)

Point = tuple[AffineExpr, ...]  # an op's loops, or an operand's indices, in terms of the consumer's loops


def fuse_elementwise(run: Run) -> None:
    motion = motion_for(run)
    settled: set[Operation] = set()  # producers in a group that gained nothing
    for op in reversed(run.ops(lambda kind: isinstance(kind, Generic))):
        if op.block is None or op in settled or not op.results or not _has_producer(op):
            continue
        group = _Group(run, motion, op)
        if group.lowers_peak() and group.can_fuse():
            group.fuse(run.builder().before(op))
        else:
            settled.update(group.producers)


def is_mergeable(op: Operation) -> bool:
    """Whether a generic's body may join another's. Flags would let LLVM contract across the seam."""
    if not is_pure(op) or op.attrs.keys() - {"indexing_maps", "iterator_types"}:
        return False
    return all(str(each.attrs.get("fastmath", _EXACT)) == _EXACT for each in op.walk()[1:])


def _has_producer(op: Operation) -> bool:
    return any(value.op is not None and value.op.kind is op.kind for value in op.operands)


@lru_cache(CACHE_SIZE)
def _loops_of(nest: LoopNest, types: tuple[Any, ...]) -> Point:
    """A consumer's own point: each of its loops, or 0 for one that runs once."""
    sizes = nest.sizes([shape_of(type_) for type_ in types])
    return tuple([_ZERO if 1 in along else Dim(loop) for loop, along in enumerate(sizes)])


@lru_cache(CACHE_SIZE)
def _indices_at(nest: LoopNest, point: Point) -> tuple[Point, ...]:
    """For each operand, the element that the op touches at a point."""
    is_own = point == tuple([Dim(loop) for loop in range(len(point))])
    found = [map_.results if is_own else map_.evaluate(point) for map_ in nest.maps]
    return tuple([tuple([Constant(at) if isinstance(at, int) else at for at in each]) for each in found])


@lru_cache(CACHE_SIZE)
def _point_for(nest: LoopNest, shape: Shape, indices: Point, loops: Point) -> Point | None:
    """The point at which a producer gives the element at `indices`, if `loops` pass each just once."""
    moving = [each for each in indices if each is not _ZERO]
    is_whole = all(isinstance(each, Dim) or size == 1 for each, size in zip(indices, shape, strict=True))
    if not is_whole or len(set(moving)) < len(moving) or set(moving) != set(loops) - {_ZERO}:
        return None
    return tuple([indices[nest.maps[-1].results.index(Dim(loop))] for loop in range(len(indices))])


def _bytes(tensors: list[Value]) -> int:
    total = 0
    for tensor in tensors:
        total += tensor.type.estimated_bytes
    return total


def _new_bytes(op: Operation, written: Point, inputs: list[tuple[Value, Point]], dying: list[Value]) -> int:
    """What the op allocates, which is nothing if it can write over an input that dies in it."""
    if len(op.results) == 1 and not op.body.args[-1].users:
        for value in dying:
            if value.type is op.result.type and {at for each, at in inputs if each is value} == {written}:
                return 0
    return _bytes(op.results)


class _Member:
    """An op of a group, at the point of its loops that belongs to one of the consumer's."""

    def __init__(self, op: Operation, nest: LoopNest, point: Point, indices: tuple[Point, ...]) -> None:
        self.nest = nest
        self.point = point
        self.written = indices[-1]
        self.inputs = [(op.operands[slot], indices[slot]) for slot in range(input_count(op))]


class _Group:
    """A consumer, and the producers that only it, or other such producers, read."""

    def __init__(self, run: Run, motion: Motion, consumer: Operation) -> None:
        assert isinstance(consumer.kind, Generic)
        self.run, self.motion, self.consumer, self.kind = run, motion, consumer, consumer.kind
        self.nest = nest = self.kind.nest(consumer)
        self.loops = _loops_of(nest, consumer.operand_types())
        self.members = {consumer: _Member(consumer, nest, self.loops, _indices_at(nest, self.loops))}
        self.steps = [consumer]  # the members, and the ops among them that make a tensor, latest first
        self._collect()

    @property
    def producers(self) -> list[Operation]:
        """In program order."""
        return list(self.members)[:0:-1]

    def _collect(self) -> None:
        """Go back from the consumer, as far as the first op that is neither elementwise nor cheap."""
        wanted = set(self._makers_of_inputs(self.consumer))
        op = self.consumer.prev
        for _ in range(MAX_SCAN):
            if op is None or not wanted:
                break
            if op in wanted and (member := self._as_member(op)) is not None:
                self.members[op] = member
                wanted.update(self._makers_of_inputs(op))
                self.steps.append(op)
            elif not self._is_cheap(op):
                if op.kind is not self.kind:
                    break
                self.steps.append(op)
            wanted.discard(op)
            op = op.prev
        while self.steps[-1] not in self.members:
            self.steps.pop()

    def _makers_of_inputs(self, op: Operation) -> list[Operation]:
        return [value.op for value, _ in self.members[op].inputs if value.op and value.op.kind is self.kind]

    def _is_cheap(self, op: Operation) -> bool:
        if not op.results or not op.result.is_tensor or not op.operands:
            return not op.regions and not op.kind.is_call
        run = self.run
        return bool(
            is_undefined(run, op.result) or viewed_tensor(run, op.result) or fill_destination(run, op)
        )

    def _as_member(self, op: Operation) -> _Member | None:
        """None unless the group alone reads the op's result, and each element of it just once."""
        if len(op.results) != 1 or op.body.args[-1].users or op.operands[-1].op is None:
            return None  # The last has an argument's buffer, which costs nothing.
        indices = self._only_read(op.result)
        if indices is None:
            return None
        nest = self.kind.nest(op)
        if not nest.maps[-1].is_permutation or build.REDUCTION in nest.iterators:
            return None
        point = _point_for(nest, op.result.type.shape, indices, self.loops)
        return None if point is None else _Member(op, nest, point, _indices_at(nest, point))

    def _only_read(self, value: Value) -> Point | None:
        """The indices at which the members read a value, if it is read nowhere else."""
        found: Point | None = None
        for user in value.users:
            member = self.members.get(user)
            if member is None:
                return None
            for slot in user.positions_of(value):
                if slot >= len(member.inputs):
                    if self.kind.reads(user, slot):
                        return None
                elif found is None:
                    found = member.inputs[slot][1]
                elif found != member.inputs[slot][1]:
                    return None
        return found

    def lowers_peak(self) -> bool:
        """Whether the most bytes that the group holds at once fall, and rise at none of the ops among it."""
        if len(self.members) == 1:
            return False
        leaves = self._leaves()
        ends: dict[Value, Operation] = {}  # the step at which a buffer is freed
        for value, _ in leaves:
            if value.is_tensor and value not in ends and (last := self._last_use(value)) is not None:
                ends[value] = last
        held = _bytes(list(ends))
        fused = held + _new_bytes(self.consumer, self.members[self.consumer].written, leaves, list(ends))
        for op in self.producers:
            ends[op.result] = self._last_member(op.result)
        live, peak = held, 0
        for op in reversed(self.steps):
            dying = [value for value in op.operands if ends.get(value) is op and ends.pop(value)]  # once each
            if (member := self.members.get(op)) is not None:
                peak = max(peak, live + _new_bytes(op, member.written, member.inputs, dying))
                live += op.result.type.estimated_bytes
            elif live < held:
                return False
            live -= _bytes(dying)
        return fused < peak

    def _leaves(self) -> list[tuple[Value, Point]]:
        """What the fused op reads."""
        members = list(self.members.values())[::-1]
        return [read for member in members for read in member.inputs if read[0].op not in self.members]

    def _last_member(self, value: Value) -> Operation:
        return next(op for op in self.steps if op in value.users)

    def _last_use(self, leaf: Value) -> Operation | None:
        """The step at which the leaf's buffer is freed; None if it outlasts the group, or may."""
        block, aliases = self.consumer.block, views_up_to_buffer(self.run, leaf)
        if (
            aliases[-1].block is not block
            or self.run.is_read_only(aliases[-1])
            or len(leaf.users) > MANY_USERS
        ):
            return None
        if any(len(alias.users) > 1 for alias in aliases[1:]):
            return None
        for user in leaf.users:
            sibling = user.ancestor_in(leaf.block)
            if user not in self.members and (sibling is None or self.motion.precedes(self.consumer, sibling)):
                return None
        return self._last_member(leaf)

    def can_fuse(self) -> bool:
        consumer, leaves = self.consumer, self._leaves()
        for op in self.members:
            if not is_mergeable(op) or self._changes_a_range(self.members[op]):
                return False
            inner = op.walk()[1:]  # A tensor that a body reads would live longer.
            if op is not consumer and (
                any(value.is_tensor for each in inner for value in each.operands)
                or not self.motion.may_move(op, consumer)
            ):
                return False
        outputs = self.kind.outputs(consumer)
        if any(
            value in outputs and consumer.body.args[outputs.index(value) - len(outputs)].users
            for value, _ in leaves
        ):
            return False
        ranged = {index for _, indices in leaves for index in indices}
        ranged.update(index for map_ in self.nest.maps[-len(outputs) :] for index in map_.results)
        ranged.update(index for map_ in self._own_maps().values() for index in map_.results)
        return all(Dim(loop) in ranged for loop in range(len(self.loops)))

    def _changes_a_range(self, member: _Member) -> bool:
        """Whether an index like `i + j` becomes `i`, which would make its axis give the loop's range."""
        return any(
            isinstance(new, Dim) and not isinstance(old, Dim)
            for (_, indices), map_ in zip(member.inputs, member.nest.maps, strict=False)
            for new, old in zip(indices, map_.results, strict=True)
        )

    def _own_maps(self) -> dict[tuple[Value, Point], AffineMap]:
        """The consumer's maps for its leaves, as they are written: with unit loops, not zeros."""
        pairs = zip(self.members[self.consumer].inputs, self.nest.maps, strict=False)
        return {read: map_ for read, map_ in pairs if read[0].op not in self.members}

    def fuse(self, b: Builder) -> None:
        consumer, producers, own = self.consumer, self.producers, self._own_maps()
        leaves = list(dict.fromkeys(self._leaves()))
        outputs = self.kind.outputs(consumer)
        for at, output in enumerate(outputs):
            while output.op is not None and output.op in self.members:
                outputs[at] = output = output.op.operands[-1]
        maps = [own.get(leaf) or AffineMap(len(self.loops), 0, leaf[1]) for leaf in leaves]

        def body(inner: Builder, arguments: list[Value]) -> list[Value]:
            scalars = dict(zip(leaves, arguments, strict=False))
            results: dict[Value, Value] = {}
            for op in (*producers, consumer):
                given = [results.get(read[0]) or scalars[read] for read in self.members[op].inputs]
                given += arguments[len(leaves) :] if op is consumer else []
                results.update(zip(op.results, self._inline(inner, op, given), strict=True))
            return [results[result] for result in consumer.results]

        inputs = [value for value, _ in leaves]
        maps += self.nest.maps[-len(outputs) :]
        consumer.replace(build.generic(b, inputs, outputs, maps, body, self.nest.iterators).results)
        for op in reversed(producers):
            op.erase()

    def _inline(self, b: Builder, op: Operation, arguments: list[Value]) -> list[Value]:
        """Build a copy of a member's body, and return what it yields."""
        mapping = dict(zip(op.body.args, arguments, strict=False))
        for inner in op.body.ops()[:-1]:
            if isinstance(inner.kind, LoopIndex):
                loop = self.members[op].point[inner.attrs["dim"].value]
                mapping[inner.result] = build.index(b, loop.position) if isinstance(loop, Dim) else b.index(0)
            else:
                b.insert(inner.clone(mapping))
        return [mapping.get(value, value) for value in op.body.terminator.operands]
