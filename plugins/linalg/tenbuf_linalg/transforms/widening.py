"""Keeps a shared tensor in its narrow form, and widens each element where it is broadcast.

    %bias = linalg.generic ins(%mask) { select(mask, 0.0, -inf) }    // f32, and held through all layers
    %a = linalg.generic ins(%scores, %bias) { score + bias }         // becomes ins(%scores, %mask)
    %b = linalg.generic ins(%more_scores, %bias) { score + bias }    // and so does this

That repeats one scalar op, so it is done only while it adds next to nothing to the function's arithmetic.
"""

from __future__ import annotations

import math

from tenbuf.api import (
    AffineMap,
    Builder,
    Constant,
    Dim,
    Operation,
    Run,
    Value,
    is_undefined,
)
from tenbuf.api.analysis import is_speculatable
from tenbuf_linalg import build
from tenbuf_linalg.ops.generic import Generic
from tenbuf_linalg.ops.loop_nests import shape_of
from tenbuf_linalg.ops.structured import Structured
from tenbuf_linalg.transforms.fusion import is_mergeable

WORK_PER_REPEAT = 100  # points that the linalg ops of a block must compute, for each one that is repeated


def widen_in_readers(run: Run) -> None:
    budgets: dict[object, int] = {}
    for op in run.ops(lambda kind: isinstance(kind, Generic)):
        if len(op.results) != 1 or len(op.result.users) < 2 or op.block is None:
            continue
        if not all(_is_larger(user, op) for user in op.result.users) or not _widens(run, op):
            continue
        uses = op.result.uses()
        if len(uses) > len(op.result.users) or not all(_is_input(user, slot, op) for user, slot in uses):
            continue
        if op.block not in budgets:
            budgets[op.block] = sum(_points(each) for each in op.block) // WORK_PER_REPEAT
        repeated = sum(_points(user) for user, _ in uses)
        if repeated <= budgets[op.block]:
            budgets[op.block] -= repeated
            for user, slot in uses:
                _merge(run.builder().before(user), op, user, slot)
            op.erase()


def _points(op: Operation) -> int:
    """How often the body of a linalg op runs; 0 if that is unknown."""
    if not isinstance(op.kind, Structured):
        return 0
    sizes = op.kind.nest(op).sizes([shape_of(type_) for type_ in op.operand_types()])
    return math.prod(max((size or 0 for size in along), default=0) for along in sizes)


def _is_elementwise(op: Operation) -> bool:
    if not isinstance(op.kind, Generic) or len(op.results) != 1 or not op.result.type.is_static:
        return False
    return op.kind.nest(op).maps[-1].is_permutation and is_mergeable(op)


def _widens(run: Run, op: Operation) -> bool:
    """Whether one scalar op makes the result, from tensors that hold fewer bytes and that nothing writes."""
    if not _is_elementwise(op) or len(op.body.ops()) != 2 or op.body.args[-1].users:
        return False
    scalar = op.body.ops()[0]
    if not scalar.operands or scalar.regions or not is_speculatable(scalar):
        return False
    if any(value.is_tensor for value in scalar.operands):
        return False
    assert isinstance(op.kind, Generic)
    if not all(isinstance(index, Dim | Constant) for map_ in op.kind.nest(op).maps for index in map_.results):
        return False  # In a reader `i + j` may become `i`, and its axis would then give the loop's range.
    held = [value for value in op.operands[:-1] if value.is_tensor and not run.is_read_only(value)]
    for value in held:
        maker = value.op
        if maker is None or value.sole_user is not op or not _is_elementwise(maker):
            return False
        if maker.block is not op.block or not is_undefined(run, maker.operands[-1]):
            return False
    return bool(sum(value.type.estimated_bytes for value in held) < op.result.type.estimated_bytes)


def _is_larger(user: Operation, producer: Operation) -> bool:
    """A reader of the same size could have written its own result over the tensor."""
    if user.kind is not producer.kind or len(user.results) != 1:
        return False
    return (user.result.type.element_count or 0) > (producer.result.type.element_count or 0)


def _is_input(user: Operation, slot: int, producer: Operation) -> bool:
    return user.block is producer.block and _is_elementwise(user) and slot < len(user.operands) - 1


def _merge(b: Builder, producer: Operation, user: Operation, slot: int) -> None:
    assert isinstance(producer.kind, Generic) and isinstance(user.kind, Generic)
    *reads, written = producer.kind.nest(producer).maps
    nest = user.kind.nest(user)
    point = [nest.maps[slot].results[written.results.index(Dim(loop))] for loop in range(written.dim_count)]
    indices = [[Constant(at) if isinstance(at, int) else at for at in each.evaluate(point)] for each in reads]
    maps = [AffineMap(len(nest.iterators), 0, each) for each in indices]
    end = slot + len(reads)

    def body(inner: Builder, arguments: list[Value]) -> list[Value]:
        widened = _inline(inner, producer, arguments[slot:end])
        return _inline(inner, user, [*arguments[:slot], *widened, *arguments[end:]])

    inputs = [*user.operands[:slot], *producer.operands[:-1], *user.operands[slot + 1 : -1]]
    maps = [*nest.maps[:slot], *maps, *nest.maps[slot + 1 :]]
    user.replace(build.generic(b, inputs, user.operands[-1:], maps, body, nest.iterators).results)


def _inline(b: Builder, op: Operation, arguments: list[Value]) -> list[Value]:
    mapping = dict(zip(op.body.args, arguments, strict=False))
    for inner in op.body.ops()[:-1]:
        b.insert(inner.clone(mapping))
    return [mapping.get(value, value) for value in op.body.terminator.operands]
