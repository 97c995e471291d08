"""Pad and concat. Both expand into inserts, so that their operands can be computed where they end up."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from itertools import pairwise
from operator import add, sub
from typing import Any

from tenbuf.api import (
    I1,
    INDEX,
    BufferizeError,
    Builder,
    Effect,
    FlagProperty,
    Form,
    FreshResult,
    Hazard,
    Index,
    IntegerAttr,
    IntegerProperty,
    IntegersProperty,
    Machine,
    Mixed,
    OpaqueAttr,
    OpDef,
    Operation,
    Steps,
    Value,
    Window,
    check_mixed,
    integer_of,
    is_pure,
    is_removable,
    memory,
    np,
    shapes_agree,
    static_part,
)
from tenbuf.api.analysis import is_speculatable
from tenbuf_affine.build import apply, compare
from tenbuf_scf.build import branch
from tenbuf_tensor import build
from tenbuf_tensor.ops.generators import (
    Yield,
    fill,
    inline_body,
    run_body,
    tabulate,
    tabulate_body,
    verify_body,
)
from tenbuf_tensor.ops.shapes import (
    checked_result,
    hazard_of_shapes,
    is_empty_window,
    require_same_element,
)

NO_SIGNED_WRAP = OpaqueAttr("#arith.overflow<nsw>")


def _add(b: Builder, first: int | Value, second: int | Value) -> int | Value:
    if isinstance(first, int) and isinstance(second, int):
        return first + second
    return apply(b, add, first, second)


def advance(b: Builder, offset: int | Value, size: int | Value) -> int | Value:
    """The end of a window. It is marked `nsw`, so that windows far apart can be proven disjoint."""
    if offset == 0 or size == 0 or (isinstance(offset, int) and isinstance(size, int)):
        return _add(b, offset, size)
    return b.value("arith.addi", b.index(offset), b.index(size), type=INDEX, overflowFlags=NO_SIGNED_WRAP)


def insert_part(b: Builder, part: Value, dest: Value, window: Window) -> Value:
    """`dest` with the part in its window. An empty one is left out: MLIR may find it out of bounds."""
    return dest if is_empty_window(window, dest.type) else build.insert_slice(b, part, dest, window)


def _known(amount: int | Value) -> int | Value:
    """The amount, as a number if it is a constant."""
    return amount if (number := integer_of(amount)) is None or number < 0 else number


def _is_uniform(op: Operation) -> bool:
    """Whether a pad's body gives one element for the whole border, and does nothing else."""
    return not any(index.users for index in op.body.args) and is_pure(op)


def _pad_in_order(b: Builder, op: Operation, dest: Value, lows: Mixed, ends: Mixed) -> Value:
    """The padded tensor, from one row-major pass: a body with effects would notice the order of strips."""

    def element_at(inner: Builder, indices: list[Value]) -> Value:
        is_inside = inner.constant(IntegerAttr(1, I1))
        for index, low, end in zip(indices, lows, ends, strict=True):
            for bound, predicate in ((low, "sge"), (end, "slt")):
                holds = compare(inner, predicate, index, bound)
                is_inside = inner.value("arith.andi", is_inside, holds, type=I1)

        def copied(arm: Builder) -> list[Value]:
            at = [apply(arm, sub, index, low) for index, low in zip(indices, lows, strict=True)]
            return [build.extract(arm, op.operands[0], at)]

        return branch(inner, is_inside, copied, lambda arm: [inline_body(arm, op.body, indices)])[0]

    return tabulate(b, dest, element_at)


class Pad(OpDef, FreshResult):
    name = "tensor.pad"
    operands = "source:ranked-tensor low:index* high:index*"
    results = "result:ranked-tensor"
    regions = "region"
    terminator = Yield.name
    properties = {
        "static_low": IntegersProperty(),
        "static_high": IntegersProperty(),
        "nofold": FlagProperty(),
    }
    format = (
        "$source (`nofold` $nofold^)? `low` `` mixed($low, $static_low) `high` `` mixed($high, $static_high) "
        "$region attr-dict `:` type($source) `to` type($result)"
    )
    effect = Effect.NONE
    result_hint = "padded"

    def verify(self, op: Operation) -> None:
        source, result = op.operands[0].type, op.result.type
        check_mixed(op, "low", "static_low", source.rank)
        check_mixed(op, "high", "static_high", source.rank)
        require_same_element(op, op.operands[0])
        parts = zip(source.shape, *map(static_part, build.padding_of(op)), strict=True)
        if not shapes_agree(tuple(None if None in part else sum(part) for part in parts), result.shape):
            raise op.error(f"cannot make '{result}' from '{source}' with this padding")
        verify_body(op)

    def dimension(self, op: Operation, result: int, axis: int) -> tuple[Value, int] | None:
        is_unpadded = all(integer_of(amounts[axis]) == 0 for amounts in build.padding_of(op))
        return (op.operands[0], axis) if is_unpadded else None

    def size_formula(self, op: Operation, result: int, axis: int, form: Form) -> Index:
        lows, highs = build.padding_of(op)
        return form(lows[axis]) + form((op.operands[0], axis)) + form(highs[axis])

    def expand(self, op: Operation, builder: Builder) -> list[Value]:
        b, source, type_ = builder, op.operands[0], op.result.type
        lows, highs = [list(map(_known, amounts)) for amounts in build.padding_of(op)]
        if any(isinstance(amount, int) and amount < 0 for amount in lows + highs):
            raise BufferizeError("negative padding has no meaning; use 'tensor.extract_slice'", op.location)
        is_nothing = source.type.is_static and source.type.shape == type_.shape
        if "nofold" not in op.attrs and (is_nothing or all(amount == 0 for amount in lows + highs)):
            return [build.cast(b, source, type_)]
        interior = Window.at(lows, build.sizes(b, source))
        ends = [_add(b, low, size) for low, size in zip(lows, map(_known, interior.sizes), strict=True)]
        totals = [
            _add(b, end, high) if total is None else total
            for end, high, total in zip(ends, highs, type_.shape, strict=True)
        ]
        result = build.empty_of(b, type_, totals)
        if not all(map(is_removable, op.body.ops()[:-1])):
            return [_pad_in_order(b, op, result, lows, ends)]
        strips = [
            strip
            for strip in build.border(interior, ends, highs, totals)
            if not is_empty_window(strip, type_)
        ]
        element = inline_body(b, op.body) if self._can_hoist(op, strips) else None
        for strip in strips:
            part = build.extract_slice(b, result, strip)
            part = (
                tabulate_body(b, op.body, part, strip.offsets) if element is None else fill(b, element, part)
            )
            result = build.insert_slice(b, part, result, strip)
        return [insert_part(b, source, result, interior)]

    def _can_hoist(self, op: Operation, strips: Sequence[Window]) -> bool:
        """Whether the body may run once for all. One that can trap needs a border that is not empty."""
        if not _is_uniform(op):
            return False
        is_harmless = all(map(is_speculatable, op.body))
        return is_harmless or any(None not in static_part(strip.sizes) for strip in strips)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        source, (lows, highs) = args[0], build.padding_of(op, args)
        if min((*lows, *highs), default=0) < 0:
            raise memory.Fault("has negative padding")
        interior = tuple([slice(low, low + size) for low, size in zip(lows, source.shape, strict=True)])
        result = np.empty(
            [part.stop + high for part, high in zip(interior, highs, strict=True)], source.dtype
        )
        if op not in machine.notes:
            machine.notes[op] = _is_uniform(op)
        if not machine.notes[op]:
            border = np.ones(result.shape, bool)
            border[interior] = False
            yield from run_body(op, machine, result, border)
        elif result.size > source.size:
            (result[...],) = yield op.regions[0], [None] * result.ndim
        result[interior] = source
        return checked_result(op, result)


class Concat(OpDef, FreshResult):
    name = "tensor.concat"
    operands = "inputs:ranked-tensor*"
    results = "result:ranked-tensor"
    properties = {"dim": IntegerProperty()}
    format = "`dim` `(` $dim `)` $inputs attr-dict `:` functional-type(operands, $result)"
    effect = Effect.NONE
    result_hint = "concat"

    def verify(self, op: Operation) -> None:
        result, joined = op.result.type, op.attrs["dim"].value
        op.require(op.operands, "needs at least one input")
        op.require(all(part.type.rank == result.rank for part in op.operands), "must keep the rank")
        op.require(0 <= joined < result.rank, f"has no axis {joined} to join along")
        require_same_element(op, *op.operands)
        for axis, (total, *parts) in enumerate(
            zip(result.shape, *(part.type.shape for part in op.operands), strict=True)
        ):
            if axis == joined:
                parts = [None if None in parts else sum(parts)]
            op.require(len({total, *parts} - {None}) <= 1, f"has sizes that disagree along axis {axis}")

    def dimension(self, op: Operation, result: int, axis: int) -> int | tuple[Value, int] | None:
        parts = [part.type.shape[axis] for part in op.operands]
        if axis == op.attrs["dim"].value:
            return None if None in parts else sum(parts)
        return next((size for size in parts if size is not None), (op.operands[0], axis))

    def size_formula(self, op: Operation, result: int, axis: int, form: Form) -> Index:
        return sum(form((part, axis)) for part in op.operands)

    @staticmethod
    def operand_windows(op: Operation, builder: Builder) -> list[Window]:
        """Where each input lies in the result."""
        joined = op.attrs["dim"].value
        offsets: list[int | Value] = [0] * op.result.type.rank
        shapes, strides = [build.sizes(builder, part) for part in op.operands], (1,) * len(offsets)
        windows = [Window(tuple(offsets), shapes[0], strides)]
        for last, shape in pairwise(shapes):
            offsets[joined] = advance(builder, offsets[joined], _known(last[joined]))
            windows.append(Window(tuple(offsets), shape, strides))
        return windows

    def expand(self, op: Operation, builder: Builder) -> list[Value]:
        joined, type_, windows = op.attrs["dim"].value, op.result.type, self.operand_windows(op, builder)
        totals, lengths = list(windows[0].sizes), [_known(window.sizes[joined]) for window in windows]
        totals[joined] = reduce(partial(_add, builder), lengths)
        result = build.empty_of(builder, type_, totals)
        for part, window in zip(op.operands, windows, strict=True):
            result = insert_part(builder, part, result, window)
        return [result]

    def hazard_of(self, op: Operation) -> Hazard:
        return hazard_of_shapes(op)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> list[Any]:
        return checked_result(op, np.concatenate(args, op.attrs["dim"].value))


OPS = (Pad, Concat)
