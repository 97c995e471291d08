"""What a structured op does with each operand: the inputs come first, and each output gives a result.

Steps ask these hooks dozens of times for each op, so they are plain functions, which can be compiled.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Final, final

from tenbuf.api import AffineMap, Alias, Constant, Dim, Effect, Operation, Rewriter, Shape, Value
from tenbuf_linalg.ops.loop_nests import CACHE_SIZE, LoopNest, footprints

_FIRST_RESULT: Final = Alias(0)


@final
class _Derived:
    """What follows from an op's types and attributes."""

    def __init__(self, op: Operation) -> None:
        kind: Any = op.kind
        self.attrs, self.segments, self.has_body = op.attrs.copy(), op.segments, bool(op.regions)
        self.types = [value.type for value in op.operands]
        self.nest: LoopNest = kind.nest(op)
        footprints_ = footprints(self.nest, op.operand_types())
        self.is_whole = [each.is_whole for each in footprints_]
        self.orders = [each.order for each in footprints_]
        used = () if op.regions else kind.implied_body(op).used
        self.is_used = [index in used for index in range(len(op.operands))]
        self.is_copy: bool = (
            not op.regions and kind.arity == 1 and len(kind.implied_body(op).instructions) == 1
        )

    def describes(self, op: Operation) -> bool:
        """Whether it holds for another op of the same kind. That is quicker to tell than a fingerprint."""
        if len(op.operands) != len(self.types) or bool(op.regions) != self.has_body:
            return False
        for index, value in enumerate(op.operands):
            if value.type is not self.types[index]:
                return False
        if op.segments is not self.segments and op.segments != self.segments:
            return False
        return op.attrs == self.attrs if op.attrs else not self.attrs


_known: Final[dict[object, _Derived]] = {}  # by fingerprint
_latest: Final[dict[object, _Derived]] = {}  # by kind, since an op is asked several things in a row


def _derived(op: Operation) -> _Derived:
    found = _latest.get(op.kind)
    if found is not None and found.describes(op):
        return found
    key = op.fingerprint()
    if (found := _known.get(key)) is None:
        if len(_known) > CACHE_SIZE:
            _known.clear()
            _latest.clear()
        found = _known[key] = _Derived(op)
    _latest[op.kind] = found
    return found


def nest_of(op: Operation) -> LoopNest:
    """As `op.kind.nest(op)`, and faster, for an op that has been verified."""
    return _derived(op).nest


def input_count(op: Operation) -> int:
    if op.segments:
        return op.segments[0]
    return len(op.operands) // 2 if op.name == "linalg.reduce" else len(op.operands) - 1


def reads(op: Operation, index: int) -> bool:
    """Whether the body uses the operand's scalar, or the op keeps some elements of an output."""
    if op.regions and (op.body.args[index].users or not writes(op, index)):
        return bool(op.body.args[index].users)
    derived = _derived(op)
    return derived.is_used[index] or (writes(op, index) and not derived.is_whole[index])


def writes(op: Operation, index: int) -> bool:
    return index >= input_count(op)


def aliasing(op: Operation, index: int) -> Alias | None:
    result = index - input_count(op)
    return None if result < 0 else Alias(result) if result else _FIRST_RESULT


def elementwise(op: Operation, index: int, destination: int) -> bool:
    if index != destination and writes(op, index):
        return False  # Two results cannot live in one buffer.
    orders = _derived(op).orders
    return orders[index] is not None and orders[index] == orders[destination]


def rearranges(op: Operation) -> tuple[Value, AffineMap] | None:
    source = _yielded(op) if len(op.results) == 1 else None
    if source is None or not (maps := nest_of(op).maps)[-1].is_permutation:
        return None
    if not source.is_tensor:
        return source, AffineMap(maps[-1].dim_count, 0, ())
    slot = op.body.terminator.operands[0].index if op.regions else 0
    map_ = _source_map(maps[slot], maps[-1], source.type.shape)
    return None if map_ is None else (source, map_)


def _yielded(op: Operation) -> Value | None:
    """The input, or the scalar from outside, that the body yields, if it does nothing else."""
    if not op.regions:
        return op.operands[0] if len(op.operands) == 2 and _derived(op).is_copy else None
    if (body := op.body).first is not body.last:
        return None
    value = body.terminator.operands[0]
    if value.block is not body:
        return value
    return op.operands[value.index] if value.index < input_count(op) else None


@lru_cache(maxsize=CACHE_SIZE)
def _source_map(read: AffineMap, written: AffineMap, shape: Shape) -> AffineMap | None:
    """Where each element of the output lies in an input of `shape`, if the loops only rearrange that."""
    axes = {expr: Dim(axis) for axis, expr in enumerate(written.results)}
    indices = [
        axes.pop(expr, Constant(0) if size == 1 else None)
        for expr, size in zip(read.results, shape, strict=True)
    ]
    return None if None in indices else AffineMap(written.dim_count, 0, filter(None, indices))


def bufferize(op: Operation, rewriter: Rewriter) -> None:
    rewriter.drop_results(op, op.operands[input_count(op) :])


def effect_of(op: Operation) -> Effect:
    if not op.results:
        for index in range(len(op.operands) - 1, -1, -1):
            if op.operands[index].type.is_memref:
                return Effect.ANY if writes(op, index) else Effect.READ
    return Effect.NONE
