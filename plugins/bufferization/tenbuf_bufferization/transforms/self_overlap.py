"""Keeps tensors from being written in place in a memref whose elements may share memory.

%rows = memref.subview %m[0] [4] [%stride]           // all four are one element if %stride is 0
%t = bufferization.to_tensor %rows restrict writable // so a write to %t needs a copy

A dynamic stride that the program only declares, as on a public function's argument, is taken as its promise.
"""

from __future__ import annotations

from tenbuf.api import (
    UNCHANGED,
    Geometry,
    Index,
    Run,
    Value,
    Window,
    element_of,
    exits,
    is_contiguous,
    may_overlap_itself,
    strided_type,
)
from tenbuf.api.analysis import analyze_aliases, call_arguments, summarize_reach
from tenbuf_bufferization.ops.tensors import ToTensor
from tenbuf_memref.ops.views import ReinterpretCast, SubView


def drop_unsafe_writable(run: Run) -> object:
    bridges = [op for op in run.ops(lambda kind: kind.name == ToTensor.name) if "writable" in op.attrs]
    overlaps = SelfOverlap(run).overlaps([op.operands[0] for op in bridges]) if bridges else {}
    for op in bridges:
        if overlaps[op.operands[0]]:
            del op.attrs["writable"]
    return UNCHANGED


class SelfOverlap:
    def __init__(self, run: Run) -> None:
        self.geometry, self.aliases = Geometry(run), analyze_aliases(run)

    def overlaps(self, buffers: list[Value]) -> dict[Value, bool]:
        """For the buffers, and for all that they come from: whether the elements may share memory."""
        return summarize_reach(
            buffers,
            lambda each: [] if is_contiguous(each.type) else self._sources(each),
            lambda group, earlier: any(earlier) or any(map(self._starts_overlap, group)),
        )

    def _sources(self, buffer: Value) -> list[Value]:
        """The values that a buffer may be, or be a view of, in other functions too."""
        op, calls = buffer.op, self.aliases.calls
        if op is None and buffer.block.parent.kind.is_function and buffer.block is buffer.block.parent.body:
            return [call_arguments(call)[buffer.index] for call in calls.calls_of(buffer.block.parent)]
        if op is not None and op.name == ReinterpretCast.name:
            return []
        returned = [
            end.operands[buffer.index] for each in (calls.callees(op) if op else ()) for end in exits(each)
        ]
        return returned or [each for each in self.aliases.sources(buffer) if each.type.is_memref]

    def _starts_overlap(self, buffer: Value) -> bool:
        op, geometry, has_sources = buffer.op, self.geometry, bool(self._sources(buffer))
        if op is not None and op.name == SubView.name:
            window = Window.of(op)
            return any(map(geometry.may_repeat, window.sizes, window.strides))
        if op is not None and op.name == ReinterpretCast.name:
            _, sizes, strides = Window.of(op)
            shape, steps = (tuple(map(geometry.number, part)) for part in (sizes, strides))
            if None not in steps:
                return may_overlap_itself(strided_type(buffer.type, shape, steps, None))
            axes = [(size, stride) for size, stride, n in zip(sizes, strides, shape, strict=True) if n != 1]
            return not (self._are_nested(axes) or self._are_nested(axes[::-1]))
        if op is not None and buffer.type in [
            element_of(each.type) for each in op.operands if not has_sources
        ]:
            return not is_contiguous(buffer.type)  # Anything may have been stored where it is loaded from.
        # A view's type cannot show that its dynamic sizes stay within its strides, but its source can.
        return not (has_sources and op is not None and op.kind.is_view) and may_overlap_itself(buffer.type)

    def _are_nested(self, axes: list[tuple[int | Value, int | Value]]) -> bool:
        """Whether each axis, given as its size and its stride, steps over all of the one before it."""
        geometry = self.geometry
        reach: Index = 1
        for size, stride in axes:
            if not geometry.at_most(reach, geometry.form(stride)):
                return False
            reach = geometry.ranges.wrapped(geometry.form(size) * geometry.form(stride))
        return True
