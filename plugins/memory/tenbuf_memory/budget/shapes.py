"""The sizes that the planner works with: a dynamic one counts as its bound, or else as a typical size."""

from __future__ import annotations

from tenbuf.api import Index, Operation, Run, Type, Value
from tenbuf.api.analysis import TYPICAL_SIZE, estimate
from tenbuf_memory.budget.boxes import STATIC, Box, Range, static_axis


class Shapes:
    def __init__(self, run: Run) -> None:
        self._bounds = run.size_bounds()
        self._static: dict[Type, Box] = {}
        self._dynamic: dict[Index, Range] = {}

    def of(self, tensor: Value) -> Box:
        type_ = tensor.type
        if not type_.ranked:
            return (Range(0, TYPICAL_SIZE, 0, STATIC + 1),)
        if not type_.is_static:
            return tuple([self._axis(size) for size in self._bounds.formulas.shape(tensor)])
        if type_ not in self._static:
            self._static[type_] = tuple([static_axis(size) for size in type_.shape])
        return self._static[type_]

    def trips(self, op: Operation) -> int:
        """How often the op's blocks run."""
        inductions = op.kind.inductions(op)
        count = TYPICAL_SIZE if op.kind.flow.is_loop and not inductions else 1
        for induction in inductions:
            count *= self._axis(self._bounds.formulas.trips_of(induction)).size
        return count

    def _axis(self, size: Index) -> Range:
        if isinstance(size, int):
            return static_axis(max(size, 0))
        if size not in self._dynamic:
            bound = self._bounds.upper_bound(size)
            number = bound if isinstance(bound, int) and bound < 2**31 else min(abs(estimate(size)), 2**31)
            self._dynamic[size] = Range(0, max(number, 1), 0, STATIC + 2 + len(self._dynamic))
        return self._dynamic[size]
