"""Delays an op that reads only weights and constants until its result is needed.

Its inputs are there for good, so waiting costs no memory, and the result takes none until then.
"""

from __future__ import annotations

from tenbuf.api import Block, Motion, Operation, Origin, Run, Value, View, enclosing_scope, is_pure


def sink_producers(run: Run) -> None:
    sources = run.ops(lambda kind: kind.name in ("linalg.fill", "arith.constant"))
    stocked = {enclosing_scope(op) for op in sources if op.results and op.result.type.is_tensor}
    motion = Motion()
    for function in run.module.functions():
        sinker = _Sinker(run, motion)
        for block in function.regions[0].blocks:
            sinker.lasting.update(
                each for each in block.args if each.type.is_tensor and run.is_read_only(each)
            )
            if sinker.lasting or function in stocked:
                sinker.block(block)


class _Sinker:
    def __init__(self, run: Run, motion: Motion) -> None:
        self.run = run
        self.motion = motion
        self.lasting: set[Value] = set()  # tensors whose memory is neither ours nor ever written
        self.blank: set[Value] = set()  # empty tensors, and fills of them

    def block(self, block: Block) -> None:
        waiting: dict[Operation, int] = {}
        blocked: dict[Operation | None, list[Operation]] = {}  # waiting ops, by the op that they cannot pass
        for number, op in enumerate(block):
            if op in blocked:
                self._release([each for each in blocked[op] if each in waiting], op, waiting)
            if op.results and op.results[0].type.is_tensor and self._can_wait(op, waiting):
                waiting[op] = number
                blocked.setdefault(self.motion.next_blocker(op), []).append(op)
                continue
            if waiting:
                self._release([op] if op.next is not None else [op, *waiting], op, waiting)
            if op.kind.flow:
                for region in op.regions:
                    for inner in region.blocks:
                        self.block(inner)

    def _can_wait(self, op: Operation, waiting: dict[Operation, int]) -> bool:
        interface = self.run.interface(op)
        if interface is None or op.kind.flow or len(op.results) != 1:
            return False
        tensors = [value for value in op.operands if value.type.is_tensor]
        if not tensors:
            if self.run.is_read_only(op.result):
                self.lasting.add(op.result)
            elif interface.origin(op, 0) is Origin.UNDEFINED:
                self.blank.add(op.result)
            return False
        if isinstance(interface, View):
            if tensors[0] in self.lasting:
                self.lasting.add(op.result)
            return tensors[0].op in waiting
        if not all(value in self.lasting or value in self.blank for value in tensors) or not is_pure(op):
            return False
        inner = [value for each in op.walk()[1:] for value in each.operands if value.type.is_tensor]
        if not self.lasting.issuperset(inner):
            return False
        if op.name == "linalg.fill":
            self.blank.add(op.result)
        return True

    def _release(self, users: list[Operation], anchor: Operation, waiting: dict[Operation, int]) -> None:
        """Put the waiting ops that `users` need just ahead of `anchor`."""
        needed = {op: waiting.pop(op) for op in users if op in waiting}
        pending = [inner for op in users for inner in (op.walk() if op.regions else (op,))]
        for op in pending:
            for value in op.operands:
                if value.op in waiting:
                    needed[value.op] = waiting.pop(value.op)
                    pending += value.op.walk()
        for op in sorted(needed, key=needed.__getitem__):
            self.motion.move_before(op, anchor)
