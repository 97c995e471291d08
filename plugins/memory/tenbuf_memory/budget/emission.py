"""Builds the loop for a group of ops, and gives the later ops its results.

    %h = linalg.matmul ins(%x, %w1) ...             scf.for %i = 0 to 256 step 32 iter_args(%acc) {
    %y = linalg.matmul ins(%h, %w2) ...      =>       %h = linalg.matmul ins(%x[%i : 32], %w1) ...
                                                      %y = linalg.matmul ins(%h, %w2) ...
                                                      scf.yield %acc with %y at [%i : 32]
                                                    }

Iterations whose tiles have another form, as at a padded border, get a loop of their own. So each tile of a
static tensor has a static shape.
"""

from __future__ import annotations

from collections.abc import Sequence

from tenbuf.api import Builder, Mixed, Operation, Run, Value, Window, is_overwritten, static_part
from tenbuf.api.analysis import Motion
from tenbuf_affine import build as affine
from tenbuf_memory.budget.boxes import Box, Range, contains, is_dynamic
from tenbuf_memory.budget.describe import is_view
from tenbuf_memory.budget.graph import Node, Tensor
from tenbuf_memory.budget.groups import Group, reads_of
from tenbuf_memory.budget.indexing import DROPPED, Insert, Reshape, Slice, Tile
from tenbuf_memory.budget.iteration import Iteration
from tenbuf_scf import build as scf
from tenbuf_tensor import build as tensor


def runs_of(group: Group) -> list[tuple[Iteration, int]]:
    """The first iteration of each run of like iterations, and the run's length."""
    count = group.slicing.trips()
    if is_dynamic(group.slicing.axis):
        return [(group.iteration(0), count)]
    is_even = all(each.indexing.domain[each.axis].size == count * each.step for each in group.outputs)
    runs: list[tuple[Iteration, int]] = []
    number = 0
    while number < count:
        iteration = group.iteration(number)
        left = count - number if is_even else max(1, count - 1 - number)
        runs.append((iteration, min(iteration.lasting, left)))
        number += runs[-1][1]
    return runs


def emit_loops(run: Run, group: Group, runs: list[tuple[Iteration, int]], motion: Motion) -> list[Operation]:
    """One loop for each run, in place of the group's last op. The group's own ops are left dead."""
    emitter = _Emitter(run, group, [iteration for iteration, _ in runs])
    carried = emitter.inits()
    loops = []
    for iteration, length in runs:
        carried = emitter.loop(iteration, length, carried)
        assert carried[0].op is not None
        loops.append(carried[0].op)
    replacements = dict(zip(emitter.results, carried, strict=True))
    for node in [node for node in group.members if not node.is_view]:
        for result in node.results:
            redirect(run, result.value, replacements.get(result), loops[-1], motion)
    return loops


def redirect(run: Run, old: Value, new: Value | None, point: Operation, motion: Motion) -> None:
    """Have the ops after `point` use `new`, through views of their own, and none `old` as a shape."""
    assert point.block is not None
    after = run.builder().after(point)
    pending = [(old, new)]
    for old, new in pending:
        for user, slot in old.uses():
            sibling = user.ancestor_in(point.block)
            if new is not None and (sibling is None or motion.precedes(point, sibling)):
                user.set_operand(slot, new)
            elif is_overwritten(run, user, slot):
                user.set_operand(slot, tensor.empty_like(run.builder().before(user), old))
            elif is_view(run, user):
                pending.append((user.result, new and after.insert(user.clone({old: new})).result))


def keep_copy(run: Run, insert: Node) -> None:
    """Keep an insert's source out of its window: `place-values` does not look through a whole slice."""
    b, source = run.builder().before(insert.op), insert.op.operands[insert.role.inserted]
    if source.type.ranked and insert.op.results:
        whole = Window.at([0] * source.type.rank, tensor.sizes(b, source))
        insert.op.set_operand(insert.role.inserted, tensor.extract_slice(b, source, whole))


class _Emitter:
    def __init__(self, run: Run, group: Group, iterations: list[Iteration]) -> None:
        self.run, self.group = run, group
        self.ahead = run.builder().before(group.members[0].op)
        self.results = [result for output in group.outputs for result in output.node.results]
        self.overwritten = {
            result: init
            for result, init in group.inits.items()
            if self._is_in_place(result, init, iterations)
        }
        self._sizes: dict[Value, list[int | Value]] = {}

    def _is_in_place(self, result: Tensor, init: Tensor, iterations: list[Iteration]) -> bool:
        """Whether every iteration reads only its own share of the input, which no earlier one has written."""
        output = next(each for each in self.group.outputs if each.node is result.producer)
        members, at = set(self.group.members), output.node.results.index(result)
        return not output.accumulates() and all(
            each.stays_in_share(output, at, reads_of(each.instances, members).get(init, []))
            for each in iterations
        )

    def sizes(self, value: Value) -> list[int | Value]:
        if value not in self._sizes:
            self._sizes[value] = tensor.sizes(self.ahead, value)
        return self._sizes[value]

    def inits(self) -> list[Value]:
        """What the first loop starts from, for each of `results`."""
        found = []
        for output in self.group.outputs:
            for result, slot in zip(output.node.results, output.node.role.updated, strict=True):
                if output.accumulates():
                    found.append(output.node.op.operands[slot])
                elif result in self.overwritten:
                    found.append(self.overwritten[result].value)
                else:
                    found.append(
                        tensor.empty(self.ahead, self.sizes(result.value), result.value.type.element)
                    )
        return found

    def loop(self, iteration: Iteration, length: int, inits: list[Value]) -> list[Value]:
        """Its variable is the position along the cut axis if that is dynamic, and else counts from 0."""
        axis, size = self.group.slicing
        if not is_dynamic(axis):
            bounds: tuple[int | Value, int] = length, 1
        else:
            bounds = self._length_of_cut_axis(), size

        def body(b: Builder, variable: Value, carried: list[Value]) -> list[Value]:
            if not is_dynamic(axis):
                return _Body(self, b, iteration, variable if length > 1 else 0, 0).emit(carried)
            left = affine.apply(b, lambda end, at: end - at, bounds[0], variable)
            current = 1 if size == 1 else affine.minimum(b, left, size)
            return _Body(self, b, iteration, variable, current).emit(carried)

        results = scf.loop(self.ahead, 0, *bounds, inits, body)
        loop = results[0].op
        assert loop is not None and self.ahead.anchor is not None
        loop.move_before(self.ahead.anchor)  # behind the sizes that its body has asked for
        return results

    def _length_of_cut_axis(self) -> int | Value:
        """It may be that of an operand which gives only its shape, as a pooling's window does."""
        node, axis = self.group.members[0], self.group.slicing.axis
        assert node.indexing is not None
        shapes = zip(node.op.operands, node.indexing.tile(node.indexing.domain).operands, strict=False)
        values = [*shapes, *[(each.value, each.shape) for each in node.results]]
        return next(self.sizes(value)[box.index(axis)] for value, box in values if box and axis in box)


class _Body:
    """`current` is the size of the slice, along a dynamic axis; along a static one it is 0."""

    def __init__(
        self, emitter: _Emitter, b: Builder, iteration: Iteration, variable: int | Value, current: int | Value
    ) -> None:
        self.emitter, self.b, self.iteration, self.variable, self.current = (
            emitter,
            b,
            iteration,
            variable,
            current,
        )
        self._unit = iteration.slicing.size if current else 1  # what the variable advances by
        self._made: dict[Tensor, list[tuple[Box, Value]]] = {}
        self._linear: dict[tuple[int, int, int | Value], int | Value] = {}

    def emit(self, carried: list[Value]) -> list[Value]:
        emitter, outputs = self.emitter, {each.node: each for each in self.emitter.group.outputs}
        values = dict(zip(emitter.results, carried, strict=True))
        for result, init in emitter.overwritten.items():
            self._made[init] = [(init.shape, values[result])]
        for node, tile in reversed(self.iteration.instances):
            self.b.location = node.op.location
            accumulates = node in outputs and outputs[node].accumulates()
            inits = (
                dict(zip(node.role.updated, [values[each] for each in node.results], strict=True))
                if accumulates
                else {}
            )
            for result, box, value in zip(
                node.results, tile.results, self._tile(node, tile, inits), strict=True
            ):
                type_ = result.value.type.with_shape(static_part(self._sizes(result.value, box)))
                self._made.setdefault(result, []).append((box, tensor.cast(self.b, value, type_)))
        for output in outputs.values():
            self.b.location = output.node.op.location
            shares = output.indexing.tile(self.iteration.share(output)).results
            for result, box in zip(output.node.results, shares, strict=True):
                part = self._read(result, result.value, box)
                if not output.accumulates():
                    part = tensor.insert_slice(
                        self.b, part, values[result], self._window(result.value, result.shape, box)
                    )
                values[result] = part
        return list(values.values())

    def _tile(self, node: Node, tile: Tile, inits: dict[int, Value]) -> Sequence[Value]:
        b, op, indexing = self.b, node.op, tile.indexing
        operands = op.operands.copy()
        for slot, box in enumerate(tile.operands):
            if box is not None:
                operands[slot] = inits.get(slot) or self._read(node.operands[slot], op.operands[slot], box)
        sizes = self._sizes(op.results[0], tile.results[0])
        if isinstance(indexing, Reshape):
            if len(sizes) == len(indexing.source):
                return operands[:1]
            if indexing.collapses:
                return [tensor.collapse_shape(b, operands[0], indexing.groups)]
            return [tensor.expand_shape(b, operands[0], indexing.groups, sizes)]
        interface = self.emitter.run.interface(op)
        assert interface is not None
        if isinstance(indexing, Slice):
            window = _merged(indexing, interface.window(op, 0), sizes)
            return [tensor.extract_slice(b, operands[0], window, static_part(sizes))]
        if isinstance(indexing, Insert):
            if (part := tile.operands[0]) is None:
                return operands[1:2]
            window = _merged(indexing, interface.window(op, 1), self._sizes(op.operands[0], part))
            return [tensor.insert_slice(b, operands[0], operands[1], window)]
        return interface.build_tile(
            op, operands, [self._offset(each.start, each.step) for each in tile.domain], b
        )

    def _read(self, source: Tensor | None, value: Value, box: Box) -> Value:
        """A part of an operand: of a tile that holds it, or else of the whole tensor."""
        if source is None:
            return tensor.empty(self.b, self._sizes(value, box), value.type.element)
        holders = [*self._made.get(source, []), (source.shape, value)]
        outer, holder = next(each for each in holders if contains(each[0], box))
        if outer == box:
            return holder
        return tensor.extract_slice(self.b, holder, self._window(value, outer, box))

    def _window(self, value: Value, outer: Box, box: Box) -> Window:
        pairs = zip(outer, box, strict=True)
        offsets = [self._offset(small.start - big.start, small.step - big.step) for big, small in pairs]
        return Window.at(offsets, self._sizes(value, box))

    def _offset(self, start: int, step: int) -> int | Value:
        return self._scaled(start, step // self._unit, self.variable)

    def _sizes(self, value: Value, box: Box) -> list[int | Value]:
        return [self._size(value, axis, each) for axis, each in enumerate(box)]

    def _size(self, value: Value, axis: int, along: Range) -> int | Value:
        """A range that moves with a dynamic axis shrinks with the last slice, but for its halo."""
        if along.whole:
            static = value.type.shape[axis]
            return self.emitter.sizes(value)[axis] if static is None else static
        if not (along.step and self.current):
            return along.size
        return self._scaled(along.size - along.step, along.step // self._unit, self.current)

    def _scaled(self, constant: int, factor: int, value: int | Value) -> int | Value:
        """`constant + factor * value`, built once in each body."""
        key = constant, factor, value
        if key not in self._linear:
            self._linear[key] = (
                affine.apply(self.b, lambda each: each * factor + constant, value) if factor else constant
            )
        return self._linear[key]


def _merged(indexing: Slice | Insert, original: Window | None, sizes: Mixed) -> Window:
    """A tile's window: the tile's own numbers where the original's are static, and those elsewhere."""
    assert original is not None
    axes = list(enumerate(indexing.axes))
    return Window(
        [each.offset if each.stride else original.offsets[axis] for axis, each in axes],
        [1 if each.kept == DROPPED else sizes[each.kept] for _, each in axes],
        [each.stride or original.strides[axis] for axis, each in axes],
    )
