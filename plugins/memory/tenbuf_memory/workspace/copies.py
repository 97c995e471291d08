"""Spells out each copy that MLIR would lower to a call of `memrefCopy`, which is in its runtime library.

memref.copy %a, %b : memref<4x4xf32, strided<[8, 1]>> to memref<4x4xf32>    // becomes a linalg.generic
"""

from __future__ import annotations

from tenbuf.api import AffineMap, Run, Value, is_contiguous
from tenbuf_linalg.build import generic


def expand_strided_copies(run: Run) -> None:
    for op in run.ops(lambda kind: kind.name == "memref.copy"):
        if all(map(_suits_memcpy, op.operands)):
            continue
        source, target = op.operands
        maps = [AffineMap.identity(source.type.rank)] * 2
        loops = generic(run.builder().before(op), [source], [target], maps, lambda _, args: args[:1])
        if op in run.reasons:
            run.reasons[loops] = run.reasons.pop(op)
        op.erase()


def _suits_memcpy(buffer: Value) -> bool:
    """MLIR's own test. It holds behind casts too, since MLIR may fold those into the copy."""
    type_, op = buffer.type, buffer.op
    if not (
        is_contiguous(type_)
        and (type_.layout is None or (type_.element_count and _has_no_odd_stride(buffer)))
    ):
        return False
    return op is None or op.name != "memref.cast" or _suits_memcpy(op.operands[0])


def _has_no_odd_stride(buffer: Value) -> bool:
    """MLIR lets an axis of size 1 have any stride only if all axes outside it have size 1 too."""
    shape, strides, expected = buffer.type.shape, buffer.type.strides_and_offset()[0], 1
    for axis in reversed(range(len(shape))):
        if strides[axis] != expected:
            return all(size == 1 for size in shape[: axis + 1])
        expected *= shape[axis]
    return True
