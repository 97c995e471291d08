"""Ops that take a window out of a tensor, or put one in."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from tenbuf.api import (
    Bufferizable,
    Builder,
    Cause,
    Effect,
    Hazard,
    Machine,
    MemRefType,
    OpDef,
    Operation,
    Relation,
    Rewriter,
    Shape,
    Value,
    View,
    Window,
    integer_of,
    kept_axes,
    memory,
    permutation_of,
    static_part,
    trace_size,
)
from tenbuf_memref.build import is_misread
from tenbuf_memref.traits import WINDOW_FORMAT, WINDOW_OPERANDS, WINDOW_PROPERTIES, check_window
from tenbuf_tensor.ops import slice_hooks
from tenbuf_tensor.ops.shapes import hazard_of_window
from tenbuf_tensor.state import InPlaceInserts


@lru_cache(1024)
def _squeeze(sizes: Shape, shape: Shape) -> tuple[Any, ...]:
    """The NumPy subscript that drops the unit axes which `sizes` has and `shape` lacks."""
    kept = kept_axes(sizes, shape) or ()
    return (*[slice(None) if axis in kept else 0 for axis in range(len(sizes))], ...)


def _window_view(op: Operation, args: list[Any], whole: Any, part: Value) -> Any:
    """The op's window of the array `whole`, with the rank of `part`."""
    window = Window.of(op, args)
    view = whole[memory.checked_window(whole.shape, window)]
    for axis, stride in enumerate(window.strides) if op.name == ExtractSlice.name else ():
        view = view if stride else view.repeat(window.sizes[axis], axis)
    if view.ndim == part.type.rank:
        return view
    return view[_squeeze(static_part(Window.of(op).sizes), part.type.shape)]


def _drops_axes_plainly(op: Operation, source: MemRefType) -> bool:
    """Whether a subview with the very window of this rank-reducing slice means the same to MLIR."""
    _, sizes, strides = Window.of(op)
    return strides.count(1) == len(strides) and not is_misread(
        source, static_part(sizes), static_part(strides), op.result.type.shape
    )


def _is_size_of(size: int | Value, tensor: Value, axis: int) -> bool:
    known = trace_size(tensor, axis)
    if known == size or known == integer_of(size):
        return True
    query = size.op.kind.measured(size.op) if isinstance(size, Value) and size.op else None
    return query is not None and trace_size(*query) == known


class ExtractSlice(OpDef, View):
    name = "tensor.extract_slice"
    operands = f"source:ranked-tensor {WINDOW_OPERANDS}"
    results = "result:ranked-tensor"
    properties = WINDOW_PROPERTIES
    format = f"$source `` {WINDOW_FORMAT} attr-dict `:` type($source) `to` type($result)"
    effect = Effect.NONE
    result_hint = "extracted_slice"
    relation = Relation.SLICE
    has_local_verifier = True
    window = staticmethod(slice_hooks.sliced_window)

    def verify(self, op: Operation) -> None:
        check_window(op, op.operands[0].type, op.result.type)

    def dimension(self, op: Operation, result: int, axis: int) -> int | Value:
        shape = op.result.type.shape
        return op.group("sizes")[shape[:axis].count(None)] if shape[axis] is None else shape[axis]  # type: ignore[no-any-return]

    def hazard_of(self, op: Operation) -> Hazard:
        return hazard_of_window(Window.of(op), op.operands[0])

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        source = op.operands[0]
        is_everything = source.type is op.result.type and all(
            integer_of(offset) == 0 and integer_of(stride) == 1 and _is_size_of(size, source, axis)
            for axis, (offset, size, stride) in enumerate(zip(*Window.of(op), strict=True))
        )
        return [source] if is_everything else None

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        source, shape = op.operands[0].type, op.result.type.shape
        if not permutation_of(source) and (len(shape) == source.rank or _drops_axes_plainly(op, source)):
            rewriter.become(op, "memref.subview")
        else:
            rewriter.replace(op, [rewriter.subview(op.operands[0], self.window(op, 0), shape)])

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> list[Any]:
        return [_window_view(op, args, args[0], op.result)]


class _Insertion(OpDef, Bufferizable):
    operands = f"source:ranked-tensor dest:ranked-tensor {WINDOW_OPERANDS}"
    properties = WINDOW_PROPERTIES
    format = f"$source `into` $dest `` {WINDOW_FORMAT} attr-dict `:` type($source) `into` type($dest)"
    effect = Effect.NONE
    has_local_verifier = True
    reads = staticmethod(slice_hooks.is_source)
    writes = staticmethod(slice_hooks.is_dest)
    window = staticmethod(slice_hooks.written_window)
    inserted = staticmethod(slice_hooks.source_slot)

    def verify(self, op: Operation) -> None:
        check_window(op, op.operands[1].type, op.operands[0].type)

    def copy_unless_in_place(self, op: Operation, rewriter: Rewriter) -> None:
        if op not in rewriter.state(InPlaceInserts):
            source, dest = op.operands[:2]
            window = rewriter.subview(dest, slice_hooks.buffer_window(op, source), source.type.shape)
            rewriter.copy(source, window, rewriter.state(InPlaceInserts).reasons.get(op, Cause.INSERTED))

    def publish(self, op: Operation, args: list[Any], target: Any) -> None:
        """Write the source into its window of the array `target`; `args` are the operands' values."""
        source, view = args[0], _window_view(op, args, target, op.operands[0])
        if source.shape != view.shape:
            raise memory.Fault(f"puts shape {list(source.shape)} into a window of shape {list(view.shape)}")
        view[...] = source

    def hazard_of(self, op: Operation) -> Hazard:
        return hazard_of_window(Window.of(op), op.operands[1])


class InsertSlice(_Insertion):
    name = "tensor.insert_slice"
    results = "result:ranked-tensor"
    same_type = "dest result"
    result_hint = "inserted_slice"
    aliasing = staticmethod(slice_hooks.updated_result)

    def dimension(self, op: Operation, result: int, axis: int) -> tuple[Value, int]:
        return op.operands[1], axis

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        self.copy_unless_in_place(op, rewriter)
        rewriter.replace(op, [op.operands[1]])

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> list[Any]:
        result = memory.updatable(args[1])
        self.publish(op, args, result)
        return [result]


class ParallelInsertSlice(_Insertion):
    """It is never evaluated: the loop around it calls `publish`."""

    name = "tensor.parallel_insert_slice"
    parents = "scf.forall.in_parallel"

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        terminator = op.parent
        assert terminator is not None
        rewriter.before(terminator).location = op.location
        self.copy_unless_in_place(op, rewriter)
        rewriter.erase(op)


OPS = (ExtractSlice, InsertSlice, ParallelInsertSlice)
