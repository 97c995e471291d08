"""Decides which moves are folded. One of a tensor is folded into all of its readers, or into none."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Final, final

from tenbuf.api import (
    AffineMap,
    Builder,
    Constant,
    DenseAttr,
    Dim,
    Operation,
    Relation,
    Run,
    Value,
    as_slice,
    constant_of,
    is_overwritten,
    is_undefined,
)
from tenbuf.api.analysis import Motion
from tenbuf_linalg import build
from tenbuf_linalg.ops.operand_hooks import input_count
from tenbuf_linalg.ops.structured import Structured
from tenbuf_linalg.transforms.buffers import (
    MANY_USERS,
    MAX_VIEWS,
    destination_of,
    viewed_tensor,
    views_up_to_buffer,
)
from tenbuf_linalg.transforms.move_folding import rearranged
from tenbuf_linalg.transforms.move_folding.forms import fits_cache
from tenbuf_linalg.transforms.move_folding.readers import Reader
from tenbuf_linalg.transforms.move_folding.rearranged import Rearranged
from tenbuf_linalg.transforms.refills import splat_element
from tenbuf_tensor import build as tensor

MAX_SCAN: Final = 32  # ops between a move and its last reader that are looked at


def fold_moves(run: Run) -> None:
    order, b, movers = Motion(), run.builder(), run.overriding("rearranges")
    constants = run.overriding("origin")
    pending = run.ops(lambda kind: kind.name in movers or kind.name in constants)[::-1]
    while pending:
        op = pending.pop()
        if op.block is None or len(op.results) != 1 or not op.result.is_tensor:
            continue
        if (interface := run.interface(op)) is None:
            continue
        found = interface.rearranges(op)
        aliases = views_up_to_buffer(run, found[0]) if found else []
        if found:
            result = _describe_move(run, op, aliases, found[1])
        else:
            result = None if op.operands else _describe_splat(b, op)
        if result is not None:
            pending += _Move(run, order, b, op, aliases, result).fold()


def _describe_move(run: Run, op: Operation, aliases: list[Value], map_: AffineMap) -> Rearranged | None:
    type_, source = op.result.type, aliases[0]
    if not type_.ranked or type_.encoding or 0 in type_.shape or (source.is_tensor and source.type.encoding):
        return None
    shape = source.type.shape if source.is_tensor else ()
    is_sliced = any(as_slice(run, view.op) for view in aliases[:-1])
    return Rearranged(source, shape, rearranged.moved_axes(shape, map_, type_.shape), not is_sliced)


def _describe_splat(b: Builder, op: Operation) -> Rearranged | None:
    type_, element = op.result.type, splat_element(op.result)
    if element is None or not type_.is_static or type_.element_count < 2 or type_.encoding:
        return None
    axes = rearranged.moved_axes((), AffineMap(type_.rank, 0, ()), type_.shape)
    return Rearranged(lambda: b.before(op).constant(element), (), axes, True)


@final
class _Move:
    def __init__(
        self, run: Run, order: Motion, b: Builder, op: Operation, aliases: list[Value], result: Rearranged
    ) -> None:
        """`aliases` are the source and what it is a view of. A splat constant has none."""
        self.run, self.order, self.builder = run, order, b
        self.op, self.aliases, self.result = op, aliases, result
        self.source = aliases[0] if aliases else None
        self.dest = destination_of(run, op.result)
        self.views: list[Operation] = []  # of the result, each after the one that it views
        self.readers: dict[Operation, dict[int, Rearranged]] = {}
        self.shape_uses: list[tuple[Operation, int]] = []

    def fold(self) -> list[Operation]:
        """Fold the move if that saves bytes. Returns the readers that were replaced, which may be moves."""
        is_scalar = self.source is None or not self.source.is_tensor
        if not self._find_readers(self.op.result, self.result, 0) and not is_scalar:
            return []
        if not self.readers:
            return []
        is_free = self._is_source_free()
        if not self._may_drop_destination(is_free) or not (is_free or self._may_keep_source()):
            return []
        if self._is_reshape():
            self._replace_by_view()
            return []
        plans = [self._plan(user, folded) for user, folded in self.readers.items()]
        rewrites = [rewrite for rewrite in plans if rewrite is not None]
        if not rewrites or (len(rewrites) < len(plans) and not is_scalar):
            return []
        self._release_shape_uses()
        new = [rewrite() for rewrite in rewrites]
        for op in (*reversed(self.views), self.op):
            if not op.result.users:
                op.erase()
        return [op for op in new if op is not None]

    def _release_shape_uses(self) -> None:
        for user, slot in self.shape_uses:
            user.set_operand(slot, self.dest or tensor.empty_like(self.builder.before(user), self.op.result))

    def _find_readers(self, value: Value, described: Rearranged, depth: int) -> bool:
        """Note who reads the value, directly or through views. Returns whether that is all its use."""
        are_reads = [self._note_use(user, slot, described, depth) for user, slot in value.uses()]
        return all(are_reads)

    def _note_use(self, user: Operation, slot: int, described: Rearranged, depth: int) -> bool:
        interface = self.run.interface(user)
        if interface is None or user.kind.flow or user.kind.is_terminator or user.kind.is_call:
            return False
        if interface.writes(user, slot):
            if depth or not is_overwritten(self.run, user, slot):
                return False
            self.shape_uses.append((user, slot))
        elif interface.aliasing(user, slot) is None:
            if interface.escapes(user, slot):
                return False
            self.readers.setdefault(user, {})[slot] = described
        else:
            view = self._through(user, described) if slot == 0 and depth < MAX_VIEWS else None
            if view is None:
                return False
            self.views.append(user)
            return self._find_readers(user.result, view, depth + 1)
        return True

    def _through(self, view: Operation, old: Rearranged) -> Rearranged | None:
        interface, type_ = self.run.interface(view), view.result.type
        if interface is None or len(view.results) != 1 or not type_.is_tensor or not type_.ranked:
            return None
        if type_.encoding or 0 in type_.shape or type_.element is not self.op.result.type.element:
            return None
        if found := as_slice(self.run, view):
            return rearranged.sliced(self.builder, view, old, found.window)
        if interface.aliasing(view, 0) != (0, Relation.RESHAPE):
            return None
        if (groups := interface.reassociation(view)) is not None:
            reshaped = rearranged.collapsed if type_.rank <= len(old.axes) else rearranged.expanded
            if not groups:  # Rank 0 is on one side, and unit axes are on the other.
                return None if any(old.axes) else old.with_axes(((),) * type_.rank)
            return reshaped(self.builder, view, old, groups)
        sizes = [view.kind.dimension(view, 0, axis) for axis in range(type_.rank)]
        is_cast = sizes == [(view.operands[0], axis) for axis in range(len(old.axes))]
        return old if is_cast else None

    def _is_source_free(self) -> bool:
        """Whether it costs nothing to keep the source: it is a scalar, a weight or a constant."""
        return self.source is None or not self.source.is_tensor or self.run.is_read_only(self.aliases[-1])

    def _may_drop_destination(self, is_source_free: bool) -> bool:
        """Not if the program chose a memory space for it, nor if its buffer lets the source go early."""
        if self.dest is None:
            return True
        origin = views_up_to_buffer(self.run, self.dest)[-1]
        for _ in range(MAX_VIEWS):
            if (earlier := destination_of(self.run, origin)) is None:
                break
            origin = views_up_to_buffer(self.run, earlier)[-1]
        if origin.op is not None and is_undefined(self.run, origin):
            return "memory_space" not in origin.op.attrs
        return is_source_free or None in self.result.origins or self.run.is_read_only(origin)

    def _may_keep_source(self) -> bool:
        """Whether the source can last until the last reader, with no copy and in no more bytes."""
        assert self.source is not None
        aliases, block = self.aliases, self.op.result.block
        ends = [reader.ancestor_in(block) for reader in self.readers]
        siblings = [end for end in ends if end is not None]
        if len(siblings) < len(ends):
            return False
        last = self.order.in_order(siblings)[-1]
        size = self.op.result.type.estimated_bytes
        is_larger = aliases[-1].type.estimated_bytes > size and aliases[-1].block is block
        if is_larger and not self._is_short_wait(last, size):
            return False
        if self.source.type.estimated_bytes < size:
            return True  # A copy of it would cost less than the move.
        return not any(self._is_written_before(alias, last) for alias in aliases)

    def _is_short_wait(self, last: Operation, size: int) -> bool:
        """Whether the ops from the move to `last` make no tensor that is larger than the move's."""
        op = self.op
        for _ in range(MAX_SCAN):
            if op is last or op.next is None:
                return True
            op = op.next
            for result in op.results:
                is_large = result.is_tensor and result.type.estimated_bytes > size
                if is_large and not (viewed_tensor(self.run, result) or is_undefined(self.run, result)):
                    return False
        return False

    def _is_written_before(self, value: Value, last: Operation) -> bool:
        """Whether an op after the move, and not after `last`, would update the value in place."""
        if len(value.users) > MANY_USERS:
            return True
        for user, slot in value.uses():
            interface, sibling = self.run.interface(user), user.ancestor_in(self.op.result.block)
            writes = interface is None or user.kind.flow or user.kind.is_call or interface.writes(user, slot)
            if not writes or sibling is None or is_overwritten(self.run, user, slot):
                continue
            if self.order.precedes(self.op, sibling) and not self.order.precedes(last, sibling):
                return True
        return False

    def _is_reshape(self) -> bool:
        """Whether the move leaves the elements in their order, so that a view can stand for it."""
        if self.source is None or not self.source.is_tensor:
            return False
        origins, last = self.result.origins, 0
        for origin in origins:
            if origin is None or origin < last:
                return False
            last = origin
        return self.result.is_contiguous or self.source.type.rank == len(origins) == self.op.result.type.rank

    def _replace_by_view(self) -> None:
        b, value, type_ = self.builder.before(self.op), self.result.source(), self.op.result.type
        kept = [bool(axis) for axis in self.result.axes]
        if (old := [size != 1 for size in value.type.shape]) != kept:
            if not all(old):
                value = tensor.collapse_shape(b, value, _unit_groups(old))
            if not all(kept):
                sizes = iter(tensor.sizes(b, value))
                value = tensor.expand_shape(
                    b, value, _unit_groups(kept), [next(sizes) if each else 1 for each in kept]
                )
        view = tensor.cast(b, value, type_)
        self._release_shape_uses()
        self.op.replace([view])

    def _plan(self, user: Operation, folded: dict[int, Rearranged]) -> Callable[[], Operation | None] | None:
        """What makes a reader read the source, if it can and is no slower for it."""
        interface = self.run.interface(user)
        assert interface is not None
        if isinstance(user.kind, Structured):
            reader = Reader(user, user.kind, folded)
            has_tensor = any(value.is_tensor for value in user.operands[input_count(user) :])
            form = reader.plan(user.block is not self.op.block) if has_tensor else None
            return partial(reader.rewrite, self.builder, form) if form else None
        if len(folded) > 1 or (self.source is not None and not self.source.is_tensor):
            return None
        ((slot, described),) = folded.items()
        if self.source is None:  # Other ops take a tensor, which for a splat has one element.
            element = DenseAttr(constant_of(self.op.result).literal, self.op.result.type.with_shape(()))
            described = Rearranged(
                lambda: self.builder.before(user).constant(element),
                described.source_shape,
                described.axes,
                True,
            )
        if any(len(axis) > 1 for axis in described.axes):
            return None
        axes = {axis[0].origin: Dim(at) for at, axis in enumerate(described.axes) if axis}
        rank = len(described.source_shape)
        map_ = AffineMap(len(described.axes), 0, [axes.get(axis, Constant(0)) for axis in range(rank)])
        if interface.inserted(user) == slot:
            return self._plan_insert(user, slot, described, map_) if self.source else None
        parent = user.parent
        whole = parent if parent is not None and isinstance(parent.kind, Structured) else user
        is_cheap = not rank or whole.block is self.op.block or fits_cache(user.operands[slot].type)
        if not is_cheap or not interface.can_reindex(user, slot, map_):
            return None
        return lambda: interface.reindex(user, slot, described.source(), map_, self.builder.before(user))

    def _plan_insert(
        self, user: Operation, slot: int, described: Rearranged, map_: AffineMap
    ) -> Callable[[], None] | None:
        """A part of the result that is inserted elsewhere gets a move of its own, in place of the copy."""
        part = user.operands[slot]
        is_part = part.type.is_static and 2 * part.type.estimated_bytes <= self.op.result.type.estimated_bytes
        if not is_part or not self.op.result.type.is_static or user.block is not self.op.block:
            return None

        def rewrite() -> None:
            source, b = described.source(), self.builder.before(user)
            maps = [map_, AffineMap.identity(part.type.rank)]
            move = build.generic(b, [source], [tensor.empty_like(b, part)], maps, lambda _, args: args[:1])
            user.set_operand(slot, move.result)

        return rewrite


def _unit_groups(kept: list[bool]) -> list[range]:
    """The groups that merge each axis that is not kept into a neighbour."""
    starts = [0, *[axis for axis, each in enumerate(kept) if each][1:]] if any(kept) else []
    return [range(start, end) for start, end in zip(starts, [*starts[1:], len(kept)], strict=False)]
