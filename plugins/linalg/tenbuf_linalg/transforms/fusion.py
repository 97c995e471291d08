"""Merges elementwise generics into the generic that reads them, where that lowers the peak.

    %a = linalg.generic ins(%x) { 0.5 * x }
    %b = linalg.generic ins(%x) { tanh(x) }         // %a and %b cannot both take the buffer of %x
    %y = linalg.generic ins(%a, %b) { a * b }       // becomes ins(%x) { 0.5 * x * tanh(x) }

Each element is still computed once, by the same scalar ops. A chain that runs in one buffer stays as it is.
"""

from __future__ import annotations

from collections.abc import Iterator

from tenbuf.api import (
    AffineExpr,
    AffineMap,
    Builder,
    Constant,
    Dim,
    Operation,
    Run,
    Value,
    fill_destination,
    is_pure,
    is_undefined,
)
from tenbuf.api.analysis import Motion, motion_for
from tenbuf_linalg import build
from tenbuf_linalg.ops.generic import Generic, LoopIndex
from tenbuf_linalg.ops.loop_nests import shape_of
from tenbuf_linalg.transforms.buffers import MANY_USERS, viewed_tensor, views_up_to_buffer

MAX_SCAN = 48  # ops ahead of a consumer that are searched for its producers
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


class _Group:
    """A consumer, and the producers that only it, or other such producers, read."""

    def __init__(self, run: Run, motion: Motion, consumer: Operation) -> None:
        assert isinstance(consumer.kind, Generic)
        self.run, self.motion, self.consumer, self.kind = run, motion, consumer, consumer.kind
        self.nest = self.kind.nest(consumer)
        sizes = self.nest.sizes([shape_of(type_) for type_ in consumer.operand_types()])
        self.loops = tuple(_ZERO if 1 in along else Dim(loop) for loop, along in enumerate(sizes))
        self.points: dict[Operation, Point] = {consumer: self.loops}
        self.inputs: dict[Operation, list[tuple[Value, Point]]] = {consumer: self._inputs(consumer)}
        self.steps = [consumer]  # the members, and the ops among them that make a tensor, latest first
        self._collect()

    @property
    def producers(self) -> list[Operation]:
        """In program order."""
        return list(self.points)[:0:-1]

    def _inputs(self, op: Operation) -> list[tuple[Value, Point]]:
        pairs = zip(op.operands[: self.kind.input_count(op)], self.kind.nest(op).maps, strict=False)
        return [(value, self._indices(map_, op)) for value, map_ in pairs]

    def _indices(self, map_: AffineMap, op: Operation) -> Point:
        if op is self.consumer and _ZERO not in self.loops:
            return map_.results
        found = map_.evaluate(self.points[op])
        return tuple([Constant(each) if isinstance(each, int) else each for each in found])

    def _collect(self) -> None:
        """Go back from the consumer, as far as the first op that is neither elementwise nor cheap."""
        wanted = {
            value.op for value, _ in self.inputs[self.consumer] if value.op and value.op.kind is self.kind
        }
        op = self.consumer.prev
        for _ in range(MAX_SCAN):
            if op is None or not wanted:
                break
            if op in wanted and (point := self._point_of(op)) is not None:
                self.points[op] = point
                self.inputs[op] = self._inputs(op)
                wanted.update(
                    value.op for value, _ in self.inputs[op] if value.op and value.op.kind is self.kind
                )
                self.steps.append(op)
            elif not self._is_cheap(op):
                if op.kind is not self.kind:
                    break
                self.steps.append(op)
            wanted.discard(op)
            op = op.prev
        while self.steps[-1] not in self.points:
            self.steps.pop()

    def _is_cheap(self, op: Operation) -> bool:
        if not op.results or not op.result.type.is_tensor or not op.operands:
            return not op.regions and not op.kind.is_call
        run = self.run
        return bool(
            is_undefined(run, op.result) or viewed_tensor(run, op.result) or fill_destination(run, op)
        )

    def _point_of(self, op: Operation) -> Point | None:
        """The producer's loops, if the group alone reads its result, and each element of it just once."""
        output = self.kind.nest(op).maps[-1]
        if len(op.results) != 1 or not output.is_permutation or op.body.args[-1].users:
            return None
        if op.operands[-1].op is None or build.REDUCTION in self.kind.nest(op).iterators:
            return None  # The first has an argument's buffer, which costs nothing.
        reads: set[Point] = set()
        for user, slot in op.result.uses():
            if user not in self.points:
                return None
            if slot < len(self.inputs[user]):
                reads.add(self.inputs[user][slot][1])
            elif self.kind.reads(user, slot):
                return None
        if len(reads) != 1:
            return None
        (indices,) = reads
        moving = [each for each in indices if each is not _ZERO]
        is_whole = all(
            isinstance(each, Dim) or size == 1
            for each, size in zip(indices, op.result.type.shape, strict=True)
        )
        if not is_whole or len(set(moving)) < len(moving) or set(moving) != set(self.loops) - {_ZERO}:
            return None
        return tuple(indices[output.results.index(Dim(loop))] for loop in range(len(indices)))

    def lowers_peak(self) -> bool:
        """Whether the most bytes that the group holds at once fall, and rise at none of the ops among it."""
        if len(self.points) == 1:
            return False
        leaves = {value for value, _ in self._leaves() if value.type.is_tensor}
        deaths = {value: last for value in leaves if (last := self._last_use(value)) is not None}
        made = {op.result: self._last_member(op.result) for op in self.producers}
        held = sum(value.type.estimated_bytes for value in deaths)
        live, peak, ends = held, 0, deaths | made
        for op in reversed(self.steps):
            dying = {value for value in op.operands if ends.get(value) is op}
            if op in self.points:
                added = self._new_bytes(op, self.inputs[op], dying)
                peak = max(peak, live + added)
                live += op.result.type.estimated_bytes
            elif live < held:
                return False
            live -= sum(value.type.estimated_bytes for value in dying)
        return held + self._new_bytes(self.consumer, list(self._leaves()), set(deaths)) < peak

    def _leaves(self) -> Iterator[tuple[Value, Point]]:
        """What the fused op reads."""
        for op in reversed(self.points):
            yield from [read for read in self.inputs[op] if read[0].op not in self.points]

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
            if user not in self.points and (sibling is None or self.motion.precedes(self.consumer, sibling)):
                return None
        return self._last_member(leaf)

    def _new_bytes(self, op: Operation, inputs: list[tuple[Value, Point]], dying: set[Value]) -> int:
        """What the op allocates, which is nothing if it can write over an input that dies in it."""
        if len(op.results) == 1 and not op.body.args[-1].users:
            written = self._indices(self.kind.nest(op).maps[-1], op)
            for value in dying:
                if value.type is op.result.type and {at for each, at in inputs if each is value} == {written}:
                    return 0
        return sum(result.type.estimated_bytes for result in op.results)

    def can_fuse(self) -> bool:
        consumer, leaves = self.consumer, list(self._leaves())
        for op in self.points:
            if not is_mergeable(op) or self._changes_a_range(op):
                return False
            inner = op.walk()[1:]  # A tensor that a body reads would live longer.
            if op is not consumer and (
                any(value.type.is_tensor for each in inner for value in each.operands)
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

    def _changes_a_range(self, op: Operation) -> bool:
        """Whether an index like `i + j` becomes `i`, which would make its axis give the loop's range."""
        return any(
            isinstance(new, Dim) and not isinstance(old, Dim)
            for (_, indices), map_ in zip(self.inputs[op], self.kind.nest(op).maps, strict=False)
            for new, old in zip(indices, map_.results, strict=True)
        )

    def _own_maps(self) -> dict[tuple[Value, Point], AffineMap]:
        """The consumer's maps for its leaves, as they are written: with unit loops, not zeros."""
        pairs = zip(self.inputs[self.consumer], self.nest.maps, strict=False)
        return {read: map_ for read, map_ in pairs if read[0].op not in self.points}

    def fuse(self, b: Builder) -> None:
        consumer, producers, own = self.consumer, self.producers, self._own_maps()
        leaves = list(dict.fromkeys(self._leaves()))
        outputs = self.kind.outputs(consumer)
        for at, output in enumerate(outputs):
            while output.op is not None and output.op in self.points:
                outputs[at] = output = output.op.operands[-1]
        maps = [own.get(leaf) or AffineMap(len(self.loops), 0, leaf[1]) for leaf in leaves]

        def body(inner: Builder, arguments: list[Value]) -> list[Value]:
            scalars = dict(zip(leaves, arguments, strict=False))
            results: dict[Value, Value] = {}
            for op in (*producers, consumer):
                given = [results.get(read[0]) or scalars[read] for read in self.inputs[op]]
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
                loop = self.points[op][inner.attrs["dim"].value]
                mapping[inner.result] = build.index(b, loop.position) if isinstance(loop, Dim) else b.index(0)
            else:
                b.insert(inner.clone(mapping))
        return [mapping.get(value, value) for value in op.body.terminator.operands]
