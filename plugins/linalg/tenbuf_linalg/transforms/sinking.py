"""Delays an op that reads only weights and constants until its result is needed.

Its inputs are there for good, so waiting costs no memory, and the result takes none until then.

    %z = linalg.fill ins(%zero) outs(%empty)        // moves down, so that %z is not live during the call
    %a = func.call @layer(%x)
    %b = linalg.matmul ins(%a, %w) outs(%z)
"""

from __future__ import annotations

from tenbuf.api import Block, Operation, Run, Value, View, enclosing_scope, is_undefined
from tenbuf.api.analysis import Motion, motion_for
from tenbuf_linalg.transforms.refills import fills_and_constants


def sink_producers(run: Run) -> None:
    with_sources = {enclosing_scope(op) for op in fills_and_constants(run)}
    motion = motion_for(run)
    for function in run.module.functions():
        sinker = _Sinker(run, motion)
        for block in function.regions[0].blocks:
            sinker.read_only.update(each for each in block.args if each.is_tensor and run.is_read_only(each))
            if sinker.read_only or function in with_sources:
                sinker.sink_in(block)


class _Sinker:
    def __init__(self, run: Run, motion: Motion) -> None:
        self.run = run
        self.motion = motion
        self.read_only: set[Value] = set()  # tensors whose memory is neither ours nor ever written
        self.uniform: set[Value] = set()  # empty tensors, and fills of them

    def sink_in(self, block: Block) -> None:
        waiting: set[Operation] = set()  # ops that will move down to their first use
        blocked: dict[Operation, list[Operation]] = {}  # waiting ops, by the op that they cannot pass
        for op in block.ops():
            if blocked and op in blocked:
                self._move_ahead_of([each for each in blocked[op] if each in waiting], op, waiting)
            if op.results and op.results[0].is_tensor and self._may_sink(op, waiting):
                waiting.add(op)
                if (blocker := self.motion.next_blocker(op)) is not None:
                    blocked.setdefault(blocker, []).append(op)
                continue
            if waiting:
                self._move_ahead_of([op] if op.next is not None else [op, *waiting], op, waiting)
            if op.regions and op.kind.flow:
                for region in op.regions:
                    for inner in region.blocks:
                        self.sink_in(inner)

    def _may_sink(self, op: Operation, waiting: set[Operation]) -> bool:
        """Whether the op keeps no temporary alive by waiting. It also notes what kind of tensor it gives."""
        interface = self.run.interface(op)
        if interface is None or len(op.results) != 1 or (op.regions and op.kind.flow):
            return False
        tensors = [value for value in op.operands if value.is_tensor]
        if not tensors:
            if self.run.is_read_only(op.result):
                self.read_only.add(op.result)
            elif is_undefined(self.run, op.result):
                self.uniform.add(op.result)
            return False
        if isinstance(interface, View):
            if tensors[0] in self.read_only:
                self.read_only.add(op.result)
            return tensors[0].op in waiting
        if not all(value in self.read_only or value in self.uniform for value in tensors):
            return False
        if not self.motion.is_pure(op):
            return False
        inner = [value for each in op.walk()[1:] for value in each.operands if value.is_tensor]
        if not self.read_only.issuperset(inner):
            return False
        if interface.is_fill(op):
            self.uniform.add(op.result)
        return True

    def _move_ahead_of(self, users: list[Operation], anchor: Operation, waiting: set[Operation]) -> None:
        """Put the waiting ops that `users` need just ahead of `anchor`."""
        needed = [op for op in users if op in waiting]
        for op in needed:
            waiting.remove(op)
        pending = [inner for op in users for inner in op.walk()]
        for op in pending:
            for value in op.operands:
                if value.op is not None and value.op in waiting:
                    waiting.remove(value.op)
                    needed.append(value.op)
                    pending += value.op.walk()
        for op in self.motion.in_order(needed):
            self.motion.move_before(op, anchor)
