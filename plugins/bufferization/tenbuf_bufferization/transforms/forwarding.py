"""Computes a value in the memref that it is materialized in, like LLVM's call slot optimization.

    %buffer = memref.alloc()                    // goes, and %out takes its place
    linalg.add ins(%a, %b) outs(%buffer)
    memref.copy %buffer, %out                   // goes; it was a `materialize_in_destination`

This works on buffers, where every access is known. `%out` is written sooner than before, so up to the copy
no op may use memory that it may overlap, or end the program. Past the copy, neither of the two may change
while `%buffer` is in use.
"""

from __future__ import annotations

from tenbuf.api import (
    UNCHANGED,
    Access,
    Effect,
    Hazard,
    Operation,
    Run,
    Synchronization,
    Value,
    conforms,
    is_contiguous,
)
from tenbuf.api.analysis import Fate, Motion, analyze_aliases, is_opaque, viewed
from tenbuf_bufferization.ops.tensors import CopiesToMemrefs
from tenbuf_bufferization.transforms.overlap import Overlap, is_argument, is_new_memory
from tenbuf_bufferization.transforms.self_overlap import SelfOverlap
from tenbuf_memref import build
from tenbuf_memref.traits import takes_any_layout

MAX_OPS_CHECKED = 1024  # from the first use of a buffer to its last


def forward_destinations(run: Run) -> object:
    copies = [op for op in run.state(CopiesToMemrefs) if op.block is not None]
    if not copies or run.options.upstream_convention:
        return UNCHANGED
    forwarder = _Forwarder(run)
    overlaps = SelfOverlap(run).overlaps([op.operands[1] for op in copies])
    # All are chosen first, since a change would outdate the alias analysis.
    for copy in [op for op in copies if not overlaps[op.operands[1]] and forwarder.choose(op)]:
        _forward(run, copy)
    return None


def _forward(run: Run, copy: Operation) -> None:
    buffer, target = viewed(copy.operands[0]), copy.operands[1]
    allocation = buffer.op
    assert allocation is not None
    b = run.builder().before(allocation)
    if buffer is not copy.operands[0] and buffer.type.is_static:
        target = build.reinterpret(b, target, buffer.type, 0, buffer.type.shape, buffer.type.shape)
    elif conforms(target.type, buffer.type):
        target = build.cast(b, target, buffer.type)
    copy.erase()
    allocation.replace([target])
    del run.owned[buffer]
    for op in (copy, allocation):
        run.reasons.pop(op, None)


class _Forwarder:
    def __init__(self, run: Run) -> None:
        self.run, self.aliases, self.motion = run, analyze_aliases(run), Motion()
        self.overlap = Overlap(run, self.aliases)
        self.targets: dict[Value, Value] = {}  # for each chosen buffer, the memref that takes its place
        self._reaching_out: dict[Operation, bool] = {}

    def choose(self, copy: Operation) -> bool:
        """Whether the copy's source is to live in its target. If so, that is defined ahead of the buffer."""
        source, target = copy.operands
        buffer, block = viewed(source), copy.block
        allocation = buffer.op
        if (
            allocation is None
            or buffer not in self.run.owned
            or buffer in self.targets
            or buffer.block is not block
        ):
            return False
        views = self._views(buffer) if self.run.buffers.allocates(allocation) else None
        if not views or not _may_stand_for(target, source, buffer):
            return False
        if any(each in self.run.owned for each in self.aliases.origins(target)):
            return False
        users = {op.ancestor_in(buffer.block) for view in views for op in view.users}
        if not self._is_undisturbed(allocation, copy, views, users):
            return False
        if not self.motion.make_visible([target], allocation, _is_cheap):
            return False
        self.targets[buffer] = target
        return True

    def _views(self, buffer: Value) -> set[Value]:
        """The buffer and its views; nothing if it may be reached in any other way, or has too many users."""
        reach = self.aliases.reach(buffer)
        if reach.escapes or reach.fate & ~Fate.WRITTEN:
            return set()
        views, budget = [buffer], MAX_OPS_CHECKED
        for view in views:
            if (budget := budget - len(view.users)) < 0:
                return set()
            for op, slot in view.uses():
                if op.kind.is_view and slot == 0 and len(op.results) == 1:
                    views.append(op.result)
                elif (
                    op.kind.flow
                    or op.kind.is_terminator
                    or not op.kind.is_registered
                    or any(each.type.is_memref or each.type.is_tensor for each in op.results)
                ):
                    return set()
        return set(views)

    def _is_undisturbed(
        self, allocation: Operation, copy: Operation, views: set[Value], users: set[Operation | None]
    ) -> bool:
        """Whether no op from the allocation to the buffer's last use could tell it from the copy's target."""
        op, is_copied, budget = allocation.next, False, MAX_OPS_CHECKED
        while users:
            if op is None or budget < 0:
                return False
            if op is copy:
                is_copied = True
            else:
                inner = op.walk()
                budget -= len(inner)
                if not is_copied and self.motion.may_stop(op):
                    return False
                if any(self._interferes(each, copy, views, is_copied) for each in inner):
                    return False
            users.discard(op)
            op = op.next
        return True

    def _interferes(self, op: Operation, copy: Operation, views: set[Value], is_copied: bool) -> bool:
        """Whether the op may use the target ahead of the copy, or change it or the buffer past the copy."""
        if op.kind.is_call or op.kind.is_indirect_call:
            if self.aliases.calls.may_run(op, self._reaches_out, self._reaching_out):
                return True
        elif _uses_unnamed_memory(op):
            return True
        for memref, is_written in _accesses(op):
            if is_copied and not is_written:
                continue
            if memref in views:
                if is_copied:
                    return True
            elif not self._is_apart(memref, copy):
                return True
        return False

    def _is_apart(self, memref: Value, copy: Operation) -> bool:
        moved = [self.targets[each] for each in self.aliases.origins(memref) if each in self.targets]
        return all(self.overlap.are_apart(each, copy.operands[1], copy) for each in (memref, *moved))

    def _reaches_out(self, op: Operation) -> bool:
        """Whether an op of a callee may use memory that is neither the callee's own nor passed to it."""
        origins = [each for memref, _ in _accesses(op) for each in self.aliases.origins(memref)]
        return _uses_unnamed_memory(op) or not all(
            is_new_memory(each) or is_argument(each) or self.overlap.is_constant(each) for each in origins
        )


def _accesses(op: Operation) -> list[tuple[Value, bool]]:
    """Each memref operand whose elements the op may use, and whether it may write or free them."""
    kind = op.kind
    is_call = kind.is_call or kind.is_indirect_call
    if not is_call and kind.effect_of(op) is Effect.NONE:
        return []
    return [
        (each, is_call or bool(kind.access(op, at) & (Access.WRITE | Access.FREE)))
        for at, each in enumerate(op.operands)
        if each.type.is_memref
    ]


def _uses_unnamed_memory(op: Operation) -> bool:
    """Whether the op may use memory other than through its memref operands, as through a raw pointer."""
    kind, types = op.kind, op.operand_types()
    if (
        not kind.is_registered
        or kind.hazard_of(op) is Hazard.BARRIER
        or any(each.is_tensor for each in types)
    ):
        return True
    if kind.synchronization(op) is not Synchronization.NONE:
        return True
    if kind.effect_of(op) in (Effect.NONE, Effect.ALLOCATE, Effect.STACK) or kind.is_terminator:
        return False
    return any(map(is_opaque, types)) or not any(each.is_memref for each in types)


def _may_stand_for(target: Value, source: Value, buffer: Value) -> bool:
    """Whether the source is all of the buffer, and the buffer's users can work as fast on the target."""
    have, want = target.type, buffer.type
    if not (have.ranked and want.ranked and source.type.ranked) or have.space is not want.space:
        return False
    if have.element is not want.element or want.layout is not None:
        return False
    if source is not buffer:  # Only a reshape is contiguous and has as many elements.
        is_reshape = is_contiguous(source.type) and source.type.layout is None and want.is_static
        return bool(is_reshape and source.type.element_count == want.element_count and have.layout is None)
    if have.layout is None:
        return True
    layout = have.strides_and_offset()
    has_dense_rows = layout is not None and list(layout[0][-1:]) == [1] and have.shape == want.shape
    return has_dense_rows and all(takes_any_layout(op, buffer) for op in buffer.users)


def _is_cheap(op: Operation) -> bool:
    """Whether the op only computes a view or an index."""
    return not op.regions and not op.kind.is_call and op.kind.effect_of(op) is Effect.NONE
