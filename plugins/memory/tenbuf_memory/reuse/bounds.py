"""Gives scratch whose size varies with the iteration the size of the largest one, so that it can be hoisted.

scf.for %i = %c0 to %n step %c48 {
  %rows = affine.min affine_map<(i)[n] -> (48, n - i)>(%i)[%n]
  %scratch = memref.alloc(%rows)        // becomes the start of a buffer with min(48, %n) rows
"""

from __future__ import annotations

from tenbuf.api import INDEX, Geometry, Operation, Rewriter, Value, is_pure
from tenbuf.api.analysis import Motion, is_speculatable
from tenbuf_affine.build import apply
from tenbuf_memory.reuse.hoisting import MAX_SIZE_DEPTH, reallocate, reshaped
from tenbuf_memref.traits import full_shape

Sizes = list[int | Value]


class Bounder:
    def __init__(self, rewriter: Rewriter, geometry: Geometry, motion: Motion) -> None:
        self.rewriter, self.geometry, self.motion = rewriter, geometry, motion

    def enlarge(self, varying: list[Operation], loop: Operation) -> None:
        """All take their sizes from the first iteration, or all from the last, which so has the old peak."""
        inductions = loop.kind.inductions(loop)
        if len(inductions) != 1 or inductions[0].variable.type is not INDEX:
            return
        b = self.rewriter.before(varying[0])
        built: list[Operation] = []
        b.created = built
        variable, lower, upper, step = inductions[0]
        ends = [lower]
        stride = self.geometry.number(step)
        if stride is not None and stride > 0 and self.motion.will_return(loop):
            ends.append(apply(b, lambda low, high: low + (high - low - 1) // stride * stride, lower, upper))
        iterations = [{variable: b.index(end)} for end in ends]
        choices = [self._bounds(varying, loop, each) for each in iterations]
        for allocation, sizes in max(choices, key=len).items():
            self._enlarge(allocation, sizes)
        b.created = None
        for op in reversed(built):
            if op.block is not None and not any(value.users for value in op.results):
                op.erase()

    def _bounds(
        self, allocations: list[Operation], loop: Operation, at: dict[Value, Value]
    ) -> dict[Operation, Sizes]:
        """For each allocation that varies, and is at its largest in the iteration `at`: its sizes there."""
        found = {}
        for op in allocations:
            sizes = full_shape(op.result.type, op.operands)
            bounds = [self._bound(size, loop, at, op) for size in sizes]
            if None not in bounds and bounds != list(sizes):
                found[op] = [bound for bound in bounds if bound is not None]
        return found

    def _bound(
        self, size: int | Value, loop: Operation, at: dict[Value, Value], user: Operation
    ) -> int | Value | None:
        if isinstance(size, int):
            return size
        bound = self._in_iteration(size, loop, at, user, MAX_SIZE_DEPTH)
        if bound is None or bound is size:
            return bound
        if not self._is_largest(size, at):
            return None
        number = self.geometry.number(bound)
        if number is None:
            return bound
        return number if number >= 0 else None  # The loop may never run, and no type has a negative size.

    def _is_largest(self, size: Value, at: dict[Value, Value]) -> bool:
        """Whether no iteration has a greater size than `at`. It looks through the guard of an inner loop."""
        if size not in at:
            return True
        if size.op is not None and size.op.name == "arith.select" and size.op.operands[0] not in at:
            return all(self._is_largest(each, at) for each in size.op.operands[1:])
        return self.geometry.at_most(self.geometry.form(size), self.geometry.form(at[size]))

    def _in_iteration(
        self, value: Value, loop: Operation, at: dict[Value, Value], user: Operation, depth: int
    ) -> Value | None:
        """What the value is in the iteration `at`, computed ahead of `user`; None if that is unknown."""
        op = value.op
        if value in at or not value.block.parent.is_within(loop):
            return at.get(value, value)
        if op is None or op.regions or not depth or not (is_pure(op) and is_speculatable(op)):
            return None
        mapping = {}
        for operand in op.operands:
            new = self._in_iteration(operand, loop, at, user, depth - 1)
            if new is None or (new is not operand and operand.type is not INDEX):
                return None
            if new is not operand:
                mapping[operand] = new
        if mapping:
            at[value] = self.rewriter.before(user).insert(op.clone(mapping)).results[value.index]
        return at.get(value, value)

    def _enlarge(self, allocation: Operation, sizes: Sizes) -> None:
        b = self.rewriter.before(allocation)
        larger = reallocate(self.rewriter.run, b, allocation, sizes)
        allocation.replace([reshaped(b, larger.result, allocation)])
