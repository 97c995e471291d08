"""Builds the planner's graph of a block, from what the ops' hooks answer."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import lru_cache

from tenbuf.api import (
    AffineExpr,
    AffineMap,
    Binary,
    Block,
    Bufferizable,
    Dim,
    Effect,
    Operation,
    Relation,
    Run,
    Symbols,
    Value,
    Window,
    as_slice,
    byte_size,
    inits,
    integer_of,
    is_overwritten,
    is_pure,
    is_undefined,
    kept_axes,
    static_part,
)
from tenbuf.api.analysis import Motion, has_body, reverse_postorder
from tenbuf_memory.budget.boxes import STATIC, Box, Range, is_dynamic, static_axis, volume
from tenbuf_memory.budget.graph import NO_SLOT, VIEW, Graph, Node, Role, Tensor
from tenbuf_memory.budget.indexing import (
    DROPPED,
    Indexing,
    Insert,
    Loops,
    Reshape,
    Slice,
    Sum,
    WindowAxis,
    interned,
)
from tenbuf_memory.budget.shapes import Shapes
from tenbuf_memory.scheduling.graph import captured_by
from tenbuf_memory.scheduling.scheduler import any_effect_on_tensors, has_effect_on_tensors

MAX_NESTING = 48  # of calls and regions that are looked into


class Describer:
    """Its graphs are of the program as it was when each was first asked for."""

    def __init__(self, run: Run, shapes: Shapes) -> None:
        self.run, self.shapes = run, shapes
        self.motion = Motion()
        self.has_effects_on_tensors = any_effect_on_tensors(run)
        self._symbols = Symbols()
        self._graphs: dict[Operation, list[Graph]] = {}

    def graphs_in(self, op: Operation) -> list[Graph]:
        """Of each block of a function, a loop or a branch. A block comes after those that dominate it."""
        if op not in self._graphs:
            self._graphs[op] = []  # for a recursive call
            blocks = [block for region in op.regions for block in reverse_postorder(region)]
            self._graphs[op] = [_BlockDescriber(self, block).graph for block in blocks]
        return self._graphs[op]

    def graphs_run_by(self, op: Operation) -> list[Graph]:
        callee = self._symbols.called_by(op)
        if callee is not None and has_body(callee):
            return self.graphs_in(callee)
        return self.graphs_in(op) if op.kind.flow else []


class _BlockDescriber:
    def __init__(self, describer: Describer, block: Block) -> None:
        self.describer, self.run, self.shapes, self.block = describer, describer.run, describer.shapes, block
        self.graph = Graph()
        self._tensors: dict[Value, Tensor | None] = {}  # None if it has no contents
        self._views: dict[Value, Indexing | None] = {}
        self._blockers: list[tuple[Node, Operation]] = []
        ops = block.ops()
        self._next_writes = _next_writes(ops) if describer.has_effects_on_tensors else {}
        numbers = {op: number for number, op in enumerate(ops)}
        starts: list[int] = []  # for each node, the number of the op that it was made for
        for op in ops:
            self._describe(op)
            starts += [numbers[op]] * (len(self.graph.nodes) - len(starts))
        for node, blocker in self._blockers:
            node.deadline = min(node.deadline, bisect_left(starts, numbers[blocker]))

    def _describe(self, op: Operation) -> None:
        captured = _tensors(captured_by(op)) if op.regions else []
        if op.next is None and op.successors:
            captured += [value for value in [*self._tensors, *self._views] if self._is_used_elsewhere(value)]
        inner = self.describer.graphs_run_by(op) if op.kind.flow or op.kind.is_call else []
        if not (inner or captured or _tensors(op.operands) or _tensors(op.results)):
            return
        interface = self.run.interface(op)
        is_plain = not (op.kind.flow or op.kind.is_call or op.kind.is_terminator or has_effect_on_tensors(op))
        if interface is None or not is_plain:
            node = self._add(op, self._control_role(op), None, range(len(op.operands)), captured, inner)
            node.is_fence, node.trips = True, self.shapes.trips(op)
        elif len(op.results) == 1 and is_undefined(self.run, op.result):
            self._tensors[op.result] = None
        elif not op.operands and len(op.results) == 1 and self.run.is_read_only(op.result):
            return
        elif is_view(self.run, op):
            self._views[op.result] = self._view_indexing(op, interface)
        else:
            needed = [
                slot
                for slot, value in enumerate(op.operands)
                if value.type.is_tensor and not is_overwritten(self.run, op, slot)
            ]
            written = _written_slots(op, interface)
            role = self._role(op, interface, written, needed)
            self._add(op, role, self._indexing(op, interface, written), needed, captured)

    def _is_used_elsewhere(self, value: Value) -> bool:
        return any(user.ancestor_in(self.block) is None for user in value.users)

    def _add(
        self,
        op: Operation,
        role: Role,
        indexing: Indexing | None,
        slots: Sequence[int],
        captured: Sequence[Value],
        inner: Sequence[Graph] = (),
    ) -> Node:
        operands: list[Tensor | None] = [None] * len(op.operands)
        for slot in slots:
            operands[slot] = self._use(op.operands[slot])
        used = [tensor for tensor in map(self._use, captured) if tensor is not None]
        node = Node(op, len(self.graph.nodes), role, indexing)
        node.operands, node.captured = operands, used
        node.inner = [each for each in inner if each.depth < MAX_NESTING]
        node.results = [self._tensor(value, node) for value in op.results if value.type.is_tensor]
        for tensor in node.results:
            self._tensors[tensor.value] = tensor
        self.graph.add(node)
        if indexing is not None:
            self._note_blocker(node)
        return node

    def _note_blocker(self, node: Node) -> None:
        """A view goes wherever its root's producer goes, so what stops it stops that too."""
        write = self._next_writes.get(node.op) if node.used and not node.is_view else None
        for blocker in filter(None, (self.describer.motion.next_blocker(node.op), write)):
            self._blockers.append((node, blocker))
            if (producer := node.results[0].root.producer) is not None:
                self._blockers.append((producer, blocker))

    def _use(self, value: Value) -> Tensor | None:
        if not value.type.is_tensor:
            return None
        views: list[Operation] = []
        source = value
        while source in self._views and source.op is not None:
            views.append(source.op)
            source = source.op.operands[0]
        if source not in self._tensors:
            self._tensors[source] = self._from_outside(source)
        tensor = self._tensors[source]
        for op in reversed(views if tensor is not None else []):
            node = Node(op, len(self.graph.nodes), VIEW, self._views[op.result])
            node.operands = [tensor, *[None] * (len(op.operands) - 1)]
            node.results = [self._tensor(op.result, node)]
            self.graph.add(node)
            self._note_blocker(node)
            tensor = node.results[0]
        return tensor

    def _tensor(self, value: Value, producer: Node | None) -> Tensor:
        return Tensor(self.shapes.of(value), byte_size(value.type.element) or 1, value, producer)

    def _from_outside(self, value: Value) -> Tensor | None:
        """A constant, an argument, or a value of another block. A loop writes only what it carries."""
        if is_undefined(self.run, value):
            return None
        tensor = self._tensor(value, None)
        is_invariant = value.block is not self.block and self.block.parent.kind.flow.is_loop
        tensor.is_writable = not (is_invariant or self.run.is_read_only(value))
        return tensor

    def _control_role(self, op: Operation) -> Role:
        """A loop updates the tensors that it carries."""
        carried = (
            [slot for slot in inits(op) if op.operands[slot].type.is_tensor] if op.kind.flow.is_loop else []
        )
        count = sum([value.type.is_tensor for value in op.results])
        updated = tuple((carried + [NO_SLOT] * count)[:count])
        role: Role = interned(Role, NO_SLOT, updated, ((),) * count, NO_SLOT)
        return role

    def _role(
        self, op: Operation, interface: Bufferizable, written: dict[int, int], needed: list[int]
    ) -> Role:
        """`needed` has the operands whose contents matter."""
        slots = [slot for slot, value in enumerate(op.operands) if value.type.is_tensor]
        updated, reusable = [], []
        for result in _tensors(op.results):
            slot = written.get(result.index, NO_SLOT)
            is_free = slot != NO_SLOT and slot not in needed
            alike = [at for at in slots if is_free and at != slot and op.operands[at].type is result.type]
            updated.append(NO_SLOT if is_free else slot)
            reusable.append(tuple([at for at in alike if interface.elementwise(op, at, slot)]))
        inserted = interface.inserted(op) if written else None
        role: Role = interned(
            Role, NO_SLOT, tuple(updated), tuple(reusable), NO_SLOT if inserted is None else inserted
        )
        return role

    def _can_slice(self, op: Operation) -> bool:
        if not op.results or len(_tensors(op.results)) < len(op.results):
            return False
        for value in op.operands + op.results:
            type_ = value.type
            if type_.is_memref or (
                type_.is_tensor and (not type_.ranked or type_.encoding or 0 in type_.shape)
            ):
                return False
            if type_.is_tensor and not type_.is_static and not volume(self.shapes.of(value)):
                return False
        return self.describer.motion.may_recompute(op, op)

    def _view_indexing(self, op: Operation, interface: Bufferizable) -> Indexing | None:
        if not self._can_slice(op):
            return None
        source, result = self.shapes.of(op.operands[0]), self.shapes.of(op.result)
        indexing: Indexing | None = None
        if (groups := interface.reassociation(op)) is not None:
            indexing = interned(Reshape, tuple(map(tuple, groups)), source, result)
        elif (found := as_slice(self.run, op)) is not None:
            indexing = interned(Slice, _window_axes(found.window, op.result), source, result)
        return indexing

    def _indexing(self, op: Operation, interface: Bufferizable, written: dict[int, int]) -> Indexing | None:
        if not self._can_slice(op):
            return None
        shapes = tuple([self.shapes.of(value) if value.type.is_tensor else None for value in op.operands])
        if len(written) != len(op.results):
            return None
        if (space := interface.iteration_space(op)) is not None:
            outputs = tuple([written[at] for at in range(len(written))])
            return _loops(tuple(space.maps), frozenset(space.sliceable), space.work, shapes, outputs)
        window = interface.window(op, 1) if written == {0: 1} and interface.inserted(op) == 0 else None
        if window is None or shapes[0] is None or any(shapes[2:]):
            return None
        axes = _window_axes(window, op.operands[0])
        return interned(Insert, axes, shapes[1], shapes[0]) if len(axes) == len(window.sizes) else None


def _tensors(values: Iterable[Value]) -> list[Value]:
    return [value for value in values if value.type.is_tensor]


def _next_writes(ops: list[Operation]) -> dict[Operation, Operation | None]:
    """For each op, the next that may write or free a buffer, which a tensor may live in.

    %t = bufferization.to_tensor %m
    %u = linalg.exp ins(%t) ...         // may not move past the next op
    memref.dealloc %m
    """
    found: dict[Operation, Operation | None] = {}
    write = None
    for op in reversed(ops):
        found[op] = write
        write = op if any(map(_may_write_buffer, op.walk())) else write
    return found


def _may_write_buffer(op: Operation) -> bool:
    has_buffer = any(value.type.is_memref for value in op.operands) or has_effect_on_tensors(op)
    return has_buffer and op.kind.effect_of(op) not in (Effect.NONE, Effect.READ)


def is_view(run: Run, op: Operation) -> bool:
    """Whether the op's one result lives in its one tensor operand, which it leaves as it is."""
    if len(op.results) != 1 or op.regions or not op.operands or _tensors(op.operands) != op.operands[:1]:
        return False
    if (interface := run.interface(op)) is None:
        return False
    return not interface.writes(op, 0) and interface.aliasing(op, 0) is not None and is_pure(op)


def _written_slots(op: Operation, interface: Bufferizable) -> dict[int, int]:
    """For each result that is an update of an operand, that operand's position."""
    found = {}
    for slot, value in enumerate(op.operands):
        if value.type.is_tensor and interface.writes(op, slot):
            alias = interface.aliasing(op, slot)
            if alias is not None and alias.relation is Relation.SAME:
                found[alias.result] = slot
    return found


def _window_axes(window: Window, part: Value) -> tuple[WindowAxis, ...]:
    """One for each axis of the window; none if the part's type does not show which axes it drops."""
    kept = kept_axes(static_part(window.sizes), part.type.shape)
    axes = []
    for axis in range(0 if kept is None else len(window.sizes)):
        offset, stride = integer_of(window.offsets[axis]), integer_of(window.strides[axis])
        own = kept.index(axis) if kept and axis in kept else DROPPED
        is_static = offset is not None and stride is not None and offset >= 0 and stride > 0
        axes.append(WindowAxis(offset or 0, stride or 0, own) if is_static else WindowAxis(0, 0, own))
    return tuple(axes)


@lru_cache(maxsize=4096)
def _loops(
    maps: tuple[AffineMap, ...],
    sliceable: frozenset[int],
    work: int,
    shapes: tuple[Box | None, ...],
    outputs: tuple[int, ...],
) -> Loops | None:
    """None unless each loop has an axis to give its length, and the same loops fill each output."""
    count = maps[outputs[0]].dim_count
    lengths: list[list[Range]] = [[] for _ in range(count)]  # for each loop, the axes that it alone indexes
    fixed = set(range(count)) - sliceable
    indices: list[tuple[Sum, ...] | None] = []
    for map_, shape in zip(maps, shapes, strict=True):
        sums = []
        for expr, axis in zip(map_.results if shape else (), shape or (), strict=True):
            if isinstance(expr, Dim):
                lengths[expr.position].append(axis)
            sums.append(_as_sum(expr) or Sum((), 0))
            fixed |= set() if _as_sum(expr) else _loops_in(expr)
        indices.append(None if shape is None else tuple(sums))
    filled = {_filled_loops(maps[at], shapes[at] or ()) for at in outputs}
    if not all(lengths) or None in filled or len(filled) > 1:
        return None
    domain = tuple([next((each for each in axes if each.whole == STATIC), axes[0]) for axes in lengths])
    for index in [index for each in indices for index in each or ()]:
        loops = {loop for loop, _ in index.terms}
        for loop in [loop for loop in loops if is_dynamic(domain[loop])]:
            fixed |= loops - {loop}  # Their window would have a dynamic size.
    found: Loops = interned(Loops, tuple(indices), shapes, outputs, domain, frozenset(fixed), work)
    return found


def _filled_loops(map_: AffineMap, shape: Box) -> frozenset[int] | None:
    """The loops along an output's axes, if those are distinct and reach all of it."""
    loops = [expr.position for expr in map_.results if isinstance(expr, Dim)]
    others = [axis for expr, axis in zip(map_.results, shape, strict=True) if not isinstance(expr, Dim)]
    is_plain = all(isinstance(expr, Dim) or not expr.dim_count for expr in map_.results)
    is_whole = is_plain and len(set(loops)) == len(loops) and set(others) <= {static_axis(1)}
    return frozenset(loops) if is_whole else None


@lru_cache(maxsize=4096)
def _as_sum(expr: AffineExpr) -> Sum | None:
    linear = AffineMap(expr.dim_count, expr.symbol_count, [expr]).as_strided()
    if linear is None or linear.offset is None or linear.offset < 0:
        return None
    if any(factor is None or factor < 0 for factor in linear.strides):
        return None
    return Sum(tuple([(loop, factor) for loop, factor in enumerate(linear.strides) if factor]), linear.offset)


def _loops_in(expr: AffineExpr) -> set[int]:
    if isinstance(expr, Binary):
        return _loops_in(expr.lhs) | _loops_in(expr.rhs)
    return {expr.position} if isinstance(expr, Dim) else set()
