"""Keeps a tensor that is made from a memref a value: it gets a copy if the memref may change under it."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator

from tenbuf.api import (
    UNCHANGED,
    Access,
    Effect,
    Operation,
    Run,
    Value,
    Window,
    enclosing_scope,
    integer_of,
    is_private,
)

from tenbuf_memref.pointers import Pointers, is_pointer

FOREVER = 2**62


def snapshot_changing_memrefs(run: Run) -> object:
    scopes: dict[Operation, _Scope] = {}
    bridges = run.ops(lambda kind: kind.name == "bufferization.to_tensor")
    may_reverse = bool(bridges) and _may_reverse(run)
    for op in bridges:
        owner = enclosing_scope(op)
        if owner not in scopes:
            scopes[owner] = _Scope(run, owner, may_reverse)
        if run.interface(op) and scopes[owner].may_change_under(op):
            op.attrs.pop("writable", None)
            uses = op.result.uses()
            snapshot = run.builder().after(op).value("tenbuf.claim", op.result, type=op.result.type)
            for user, slot in uses:
                user.set_operand(slot, snapshot)
    return None if bridges else UNCHANGED


def _may_reverse(run: Run) -> bool:
    """Only a slice that runs backwards can hold all of a tensor in another order."""
    slices = run.ops(lambda kind: kind.name == "tensor.extract_slice")
    return any((integer_of(stride) or 0) < 1 for op in slices for stride in Window.of(op).strides)


class _Scope:
    def __init__(self, run: Run, owner: Operation, may_reverse: bool) -> None:
        self.run, self.owner, self.may_reverse = run, owner, may_reverse
        self.pointers = Pointers()
        self.numbers = {op: number for number, op in enumerate(owner.walk())}
        self.writers = [op for op in self.numbers if op is not owner and list(_changed_by(op))]

    def may_change_under(self, op: Operation) -> bool:
        start, end = self._life(op)
        bases = self._bases(op.operands[0])
        is_own = "restrict" in op.attrs and all(map(_is_heap_memory, bases))
        if end == FOREVER and is_private(self.owner) and not is_own:
            return True  # The caller may write it next, or it ends with this function.
        for at in range(bisect_left(self.writers, start, key=self.numbers.__getitem__), len(self.writers)):
            writer = self.writers[at]
            if self.numbers[writer] > end:
                break
            if self.numbers[writer] == end and self._writes_back(writer, op):
                continue
            for changed in _changed_by(writer):
                others = self._bases(changed) if changed else {None}
                if bases & others or ("restrict" not in op.attrs and None in bases and None in others):
                    return True
        return False

    def _writes_back(self, writer: Operation, op: Operation) -> bool:
        """Whether all that `writer` may read of the memref is each element, to put it where it is."""
        is_materialize = writer.name == "bufferization.materialize_in_destination"
        return is_materialize and writer.operands[1] is op.operands[0] and not self.may_reverse

    def _bases(self, buffer: Value) -> set[Value | None]:
        """All that it may be a view of. None stands for memory that others may reach too."""
        found: set[Value | None] = set(self.pointers.trace([buffer], lambda value: value.type.is_tensor))
        for value in [value for value in found if value is not None]:
            is_local = value.op is not None and (
                value.op.kind.is_view or value.op.kind.effect_of(value.op) is not Effect.ANY
            )
            if not is_local or (
                value.op is not None and value.op.name in ("memref.get_global", "memref.load")
            ):
                found.add(None)
        return found

    def _life(self, op: Operation) -> tuple[int, int]:
        """The span of the ops that may run while some tensor still lives in the memref."""
        start = end = self.numbers[op]
        pending, seen = [op.result], {op.result}
        for value in pending:
            for user, slot in value.uses():
                if user.kind.is_terminator and (user.successors or user.parent is self.owner):
                    return 0 if user.successors else start, FOREVER
                holder = user.parent if user.kind.is_terminator and user.parent else user
                outer = holder.ancestor_in(op.result.block)
                if outer is None:  # It leaves the block, and may come round again.
                    return 0, FOREVER
                end = max(end, self.numbers[outer.walk()[-1]])
                interface = self.run.interface(user)
                is_opaque = interface is None or user.kind.is_call or user.kind.flow
                if is_opaque or (
                    interface and (interface.aliasing(user, slot) or interface.escapes(user, slot))
                ):
                    onward = holder.results + (holder.body.args if holder.kind.flow.is_loop else [])
                    pending += [each for each in onward if each not in seen and is_pointer(each)]
                    seen.update(onward)
        return start, end


def _is_heap_memory(base: Value | None) -> bool:
    return base is not None and base.op is not None and base.op.name != "memref.alloca"


def _changed_by(op: Operation) -> Iterator[Value | None]:
    """The memrefs that an op may write or free; None for any that it can reach without an operand."""
    if op.kind.effect_of(op) in (Effect.NONE, Effect.READ, Effect.STACK):
        return
    for at, value in enumerate(op.operands):
        if value.type.is_memref and op.kind.access(op, at) & (Access.WRITE | Access.FREE):
            yield value
    if op.kind.is_call or not op.kind.is_registered:
        yield None
