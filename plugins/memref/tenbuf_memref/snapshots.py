"""Keeps a tensor that is made from a memref a value: it gets a copy if the memref may change under it."""

from __future__ import annotations

from collections.abc import Iterator

from tenbuf.api import Access, Effect, Flow, Operation, Run, Value, enclosing_scope, is_private

from tenbuf_memref.pointers import Pointers

FOREVER = 2**62


def snapshot_changing_memrefs(run: Run) -> None:
    scopes: dict[Operation, _Scope] = {}
    for op in run.ops(lambda kind: kind.name == "bufferization.to_tensor"):
        owner = enclosing_scope(op)
        if owner not in scopes:
            scopes[owner] = _Scope(run, owner)
        if run.interface(op) and scopes[owner].may_change_under(op):
            op.attrs.pop("writable", None)
            uses = op.result.uses()
            snapshot = run.builder().after(op).value("tenbuf.claim", op.result, type=op.result.type)
            for user, slot in uses:
                user.set_operand(slot, snapshot)


class _Scope:
    def __init__(self, run: Run, owner: Operation) -> None:
        self.run, self.owner = run, owner
        self.pointers = Pointers()
        self.numbers = {op: number for number, op in enumerate(owner.walk())}
        self.writers = [op for op in self.numbers if op is not owner and list(_changed_by(op))]

    def may_change_under(self, op: Operation) -> bool:
        start, end = self._life(op)
        if end == FOREVER and is_private(self.owner) and "restrict" not in op.attrs:
            return True  # The caller may write it next.
        bases = self._bases(op.operands[0])
        for writer in self.writers:
            is_write_back = writer.name == "bufferization.materialize_in_destination"
            if not start <= self.numbers[writer] <= end - is_write_back:
                continue
            for changed in _changed_by(writer):
                others = self._bases(changed) if changed else {None}
                if bases & others or ("restrict" not in op.attrs and None in bases and None in others):
                    return True
        return False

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
                if interface is None or user.kind.is_call or user.kind.flow or interface.aliasing(user, slot):
                    onward = holder.results + (
                        holder.body.args if holder.kind.flow in (Flow.LOOP, Flow.WHILE) else []
                    )
                    pending += [each for each in onward if each not in seen]
                    seen.update(onward)
        return start, end


def _changed_by(op: Operation) -> Iterator[Value | None]:
    """The memrefs that an op may write or free; None for any that it can reach without an operand."""
    if op.kind.effect_of(op) in (Effect.NONE, Effect.READ, Effect.STACK):
        return
    for at, value in enumerate(op.operands):
        if value.type.is_memref and op.kind.access(op, at) & (Access.WRITE | Access.FREE):
            yield value
    if op.kind.is_call or not op.kind.is_registered:
        yield None
