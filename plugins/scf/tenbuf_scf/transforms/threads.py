"""The step that keeps the threads of a parallel loop, such as `scf.forall`, apart in its shared outputs.

A shared output holds its initial value in every thread, and only the terminator publishes anything. In one
buffer, a thread would see what others publish; so it may touch only what no other thread publishes.

    scf.forall (%i) in (8) shared_outs(%o = %t) {
      %own = tensor.extract_slice %t[%i] [1] [1]      // becomes a slice of %o, to be updated in place
      %first = tensor.extract_slice %o[0] [1] [1]     // becomes a slice of %t, so the loop gets a copy of %t
      ...
      scf.forall.in_parallel { tensor.parallel_insert_slice %new into %o[%i] [1] [1] }
    }
"""

from __future__ import annotations

from tenbuf.api import BufferizeError, Extent, Geometry, Operation, Run, Value, Window, inits, is_overwritten
from tenbuf.api.analysis import carried_values


def isolate_threads(run: Run) -> None:
    geometry = Geometry(run)
    for loop in run.ops(lambda kind: kind.flow.is_parallel):
        if run.interface(loop):
            outputs = [_SharedOutput(run, geometry, loop, shared) for shared in carried_values(loop)]
            _check_terminator(run, loop, outputs)
            body = loop.walk()[1:]
            for position, output in zip(inits(loop), outputs, strict=True):
                output.take_others_from(loop.operands[position])
                if run.options.optimize:
                    output.take_own_from_shared(loop.operands[position], body)


def parallel_insertions(run: Run, shared: Value) -> list[tuple[Operation, int, Window | None]]:
    """The ops that publish to a shared output, each with that operand's position and its window."""
    found, terminator = [], shared.block.terminator
    for op, slot in shared.uses():
        if op.is_within(terminator) and (interface := run.interface(op)) and interface.writes(op, slot):
            found.append((op, slot, interface.window(op, slot)))
    return found


def _check_terminator(run: Run, loop: Operation, outputs: list[_SharedOutput]) -> None:
    """Each op on tensors in the terminator must be an insertion into a shared output."""
    known = {op for output in outputs for op, _ in output.published}
    for op in loop.body.terminator.walk()[1:]:
        interface = run.interface(op)
        is_insertion = op in known and interface is not None and interface.inserted(op) is not None
        if not is_insertion and any(value.is_tensor for value in op.operands):
            raise BufferizeError(f"cannot tell what '{op.name}' publishes", op.location)


class _SharedOutput:
    def __init__(self, run: Run, geometry: Geometry, loop: Operation, shared: Value) -> None:
        self.run, self.geometry, self.loop, self.shared = run, geometry, loop, shared
        self.all = geometry.extent_of(shared)
        self.published = {(op, at): self._accessed(op, at) for op, at, _ in parallel_insertions(run, shared)}
        self._private: dict[Extent, bool] = {}

    def take_others_from(self, init: Value) -> None:
        """Give the init to each use of the shared output that might see another thread's window."""
        for op, slot in self.shared.uses():
            is_safe = (op, slot) in self.published or self._is_private(self._accessed(op, slot))
            if not is_safe and not self._is_only_published(op, slot):
                op.set_operand(slot, init)

    def take_own_from_shared(self, init: Value, body: list[Operation]) -> None:
        """Give the shared output to each use of the init that stays within the thread's own window."""
        # Either list may be long, so the shorter is gone through.
        for op in body if len(body) < len(init.users) else list(init.users):
            if op is not self.loop and op in init.users and op.is_within(self.loop):
                slot = op.operands.index(init)
                extent = self._accessed(op, slot)
                is_own = any(self.geometry.contains(window, extent) for window in self.published.values())
                if is_own and self._is_private(extent):
                    op.set_operand(slot, self.shared)

    def _accessed(self, op: Operation, slot: int) -> Extent:
        """The part of the operand that the op touches. An update passes all the rest on to its result."""
        interface = self.run.interface(op)
        window = interface.window(op, slot) if interface else None
        is_update = interface and interface.writes(op, slot) and interface.aliasing(op, slot)
        return self.all if window is None or is_update else self.geometry.window(self.all, window)

    def _is_private(self, extent: Extent) -> bool:
        """Whether no other thread publishes any of the extent."""
        if extent not in self._private:
            windows = self.published.values()
            self._private[extent] = all(
                self.geometry.is_private(extent, each, [self.loop]) for each in windows
            )
        return self._private[extent]

    def _is_only_published(self, view: Operation, slot: int) -> bool:
        """Whether one op overwrites the slice, and its result is published there, which adds no race.

        %tile = tensor.extract_slice %o[%anywhere] [4] [1]
        %new = linalg.fill outs(%tile)
        tensor.parallel_insert_slice %new into %o[%anywhere] [4] [1]
        """
        writer = view.results[0].sole_user if len(view.results) == 1 else None
        if writer is None or len(writer.results) != 1 or writer.block is not self.loop.body:
            return False
        if not is_overwritten(self.run, writer, writer.operands.index(view.result)):
            return False
        extent, user = self._accessed(view, slot), writer.result.sole_user
        return any(op is user and window == extent for (op, _), window in self.published.items())
