"""Ops that take vectors apart and put them together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    DYNAMIC,
    ArrayProperty,
    Draft,
    Hazard,
    IntegerAttr,
    IntegerProperty,
    IntegersProperty,
    Machine,
    Operation,
    Parser,
    Property,
    PureOp,
    VectorType,
    check_mixed,
    memory,
    merge_mixed,
    np,
)
from tenbuf_vector.ops.common import (
    CONVERSION_FORMAT,
    axes_of,
    parsed_vector,
    require_same_element,
    require_type,
    vector_of,
)

POISON = -1  # as a position, it asks for lanes that may hold anything
INTEGERS = ArrayProperty(Property(IntegerAttr))
POSITION = "mixed($dynamic_position, $static_position)"
MAX_ELEMENTS = 1 << 16


def _check_position(op: Operation, part: Any, whole: VectorType) -> None:
    check_mixed(op, "dynamic_position", "static_position")
    position, axes = op.attrs["static_position"].values, axes_of(whole)
    op.require(len(position) <= len(axes), "has more indices than its vector has axes")
    for index, (size, _) in zip(position, axes, strict=False):
        op.require(index == DYNAMIC or POISON <= index < size, "has a position out of bounds")
    require_same_element(op, part, whole)
    rest = axes[len(position) :]
    if axes_of(part) != rest and (rest or axes_of(part) != [(1, False)]):
        raise op.error(f"has a position that does not select '{part}' in '{whole}'")


def _position(op: Operation, whole: Any, dynamic: Sequence[Any]) -> tuple[Any, ...]:
    position = [
        0 if index == POISON else index for index in merge_mixed(op.attrs["static_position"], dynamic)
    ]
    return memory.checked_index(whole.shape[: len(position)], position)


class Extract(PureOp):
    name = "vector.extract"
    operands = "source:vector dynamic_position:index*"
    results = "result"
    properties = {"static_position": IntegersProperty()}
    format = f"$source `` {POSITION} attr-dict `:` type($result) `from` type($source)"
    mends = {"from": "write both types: `: f32 from vector<...>`"}

    def verify(self, op: Operation) -> None:
        _check_position(op, op.result.type, op.operands[0].type)

    def hazard_of(self, op: Operation) -> Hazard:
        return Hazard.TRAP if op.span("dynamic_position") else Hazard.NONE

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        part, type_ = args[0][_position(op, args[0], args[1:])], op.result.type
        return [np.asarray(part).reshape(type_.shape) if isinstance(type_, VectorType) else part]


class Insertion(PureOp):
    results = "result:vector"
    same_type = "dest result"

    def place(self, op: Operation, args: list[Any]) -> tuple[Any, ...]:
        raise NotImplementedError

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        result = np.array(args[1])
        result[(*self.place(op, args), ...)] = args[0]
        return [result]


class Insert(Insertion):
    name = "vector.insert"
    operands = "valueToStore dest:vector dynamic_position:index*"
    properties = Extract.properties
    format = f"$valueToStore `,` $dest {POSITION} attr-dict `:` type($valueToStore) `into` type($dest)"

    def verify(self, op: Operation) -> None:
        _check_position(op, op.operands[0].type, op.result.type)

    def place(self, op: Operation, args: list[Any]) -> tuple[Any, ...]:
        return _position(op, args[1], args[2:])

    def hazard_of(self, op: Operation) -> Hazard:
        return Hazard.TRAP if op.span("dynamic_position") else Hazard.NONE


def _numbers(op: Operation, name: str) -> list[int]:
    return [item.value for item in op.attrs[name].items]


def _check_slice(op: Operation, whole: Any, sizes: Sequence[int]) -> None:
    op.require(set(_numbers(op, "strides")) <= {1}, "needs strides of 1")
    for offset, size, limit in zip(_numbers(op, "offsets"), sizes, whole.shape, strict=False):
        op.require(offset >= 0 and 0 < size <= limit - offset, f"reaches out of bounds of '{whole}'")


def _slices(offsets: Sequence[int], sizes: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(offset, offset + size) for offset, size in zip(offsets, sizes, strict=True))


class ExtractStridedSlice(PureOp):
    name = "vector.extract_strided_slice"
    operands = "source:vector"
    results = "result:vector"
    properties = {"offsets": INTEGERS, "sizes": INTEGERS, "strides": INTEGERS}
    format = CONVERSION_FORMAT

    def verify(self, op: Operation) -> None:
        source, sizes = op.operands[0].type, _numbers(op, "sizes")
        fits = len(_numbers(op, "offsets")) == len(sizes) == len(_numbers(op, "strides")) <= source.rank
        op.require(fits, "needs equally many offsets, sizes and strides, and no more than it has axes")
        _check_slice(op, source, sizes)
        require_type(op, "a result", op.result.type, source.with_shape([*sizes, *source.shape[len(sizes) :]]))

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [args[0][_slices(_numbers(op, "offsets"), _numbers(op, "sizes"))]]


class InsertStridedSlice(Insertion):
    name = "vector.insert_strided_slice"
    operands = "valueToStore:vector dest:vector"
    properties = {"offsets": INTEGERS, "strides": INTEGERS}
    format = "$valueToStore `,` $dest attr-dict `:` type($valueToStore) `into` type($dest)"

    def _sizes(self, op: Operation) -> list[int]:
        part = op.operands[0].type
        return [*[1] * (op.result.type.rank - part.rank), *part.shape]

    def verify(self, op: Operation) -> None:
        part, whole = op.operands[0].type, op.result.type
        require_same_element(op, part, whole)
        fits = len(_numbers(op, "strides")) == part.rank <= whole.rank == len(_numbers(op, "offsets"))
        op.require(fits, "needs an offset per axis of its destination, and a stride per axis of its source")
        _check_slice(op, whole, self._sizes(op))

    def place(self, op: Operation, args: list[Any]) -> tuple[Any, ...]:
        return _slices(_numbers(op, "offsets"), self._sizes(op))


def _check_scalable(op: Operation, part: Any, whole: Any) -> None:
    require_same_element(op, part, whole)
    op.require(
        part.rank == whole.rank == 1 and whole.scalable, "needs vectors of one axis, the larger scalable"
    )
    op.require(
        op.attrs["pos"].value % part.shape[0] == 0, "needs a position that is a multiple of the length"
    )


def _run_at(op: Operation, part: Any, whole: Any) -> tuple[Any, ...]:
    return memory.checked_window(whole.shape, ([op.attrs["pos"].value], part.shape, [1]))[:-1]


class ScalableExtract(PureOp):
    name = "vector.scalable.extract"
    operands = "source:vector"
    results = "result:vector"
    properties = {"pos": IntegerProperty()}
    format = "$source `[` $pos `]` attr-dict `:` type($result) `from` type($source)"

    def verify(self, op: Operation) -> None:
        _check_scalable(op, op.result.type, op.operands[0].type)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [args[0][_run_at(op, op.result.type, args[0])]]


class ScalableInsert(Insertion):
    name = "vector.scalable.insert"
    operands = "valueToStore:vector dest:vector"
    properties = ScalableExtract.properties
    format = "$valueToStore `,` $dest `[` $pos `]` attr-dict `:` type($valueToStore) `into` type($dest)"

    def verify(self, op: Operation) -> None:
        _check_scalable(op, op.operands[0].type, op.result.type)

    def place(self, op: Operation, args: list[Any]) -> tuple[Any, ...]:
        return _run_at(op, *args)


def _check_elements(op: Operation, elements: Sequence[Any], vector: Any) -> None:
    fits = len(elements) == vector.element_count and all(value.type is vector.element for value in elements)
    op.require(fits, f"needs one value for each element of '{vector}'")


class FromElements(PureOp):
    name = "vector.from_elements"
    operands = "elements*"
    results = "dest:vector"
    format = "$elements attr-dict `:` type($dest)"

    def verify(self, op: Operation) -> None:
        _check_elements(op, op.operands, op.result.type)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [np.array(args).reshape(op.result.type.shape)]


class ToElements(PureOp):
    name = "vector.to_elements"
    operands = "source:vector"
    results = "elements*"
    format = "$source attr-dict `:` type($source)"

    def complete(self, parser: Parser, draft: Draft) -> None:
        source = parsed_vector(parser, draft.types["source"][0], draft.offset)
        if (count := source.element_count or 0) > MAX_ELEMENTS:
            raise parser.error(f"'{self.name}' op gives at most {MAX_ELEMENTS} results", draft.offset)
        draft.types["elements"] = [source.element] * count

    def verify(self, op: Operation) -> None:
        _check_elements(op, op.results, op.operands[0].type)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return list(args[0].flat)


class Shuffle(PureOp):
    name = "vector.shuffle"
    operands = "v1:vector v2:vector"
    results = "vector:vector"
    properties = {"mask": IntegersProperty()}
    format = "$v1 `,` $v2 $mask attr-dict `:` type($v1) `,` type($v2)"

    def _result_type(self, first: VectorType, mask: Any) -> VectorType:
        return vector_of([(len(getattr(mask, "values", ())), False), *axes_of(first)[1:]], first.element)

    def complete(self, parser: Parser, draft: Draft) -> None:
        first = parsed_vector(parser, draft.types["v1"][0], draft.offset)
        draft.types["vector"] = [self._result_type(first, draft.attrs["mask"])]

    def verify(self, op: Operation) -> None:
        (first, second), mask = (value.type for value in op.operands), op.attrs["mask"]
        op.require(first.rank == second.rank, "needs operands of one rank")
        for type_ in (first, second):
            require_type(op, "a result", op.result.type, self._result_type(type_, mask))
        count = first.shape[0] + second.shape[0] if first.rank else 2
        op.require(
            mask.values and all(POISON <= at < count for at in mask.values), "needs a mask within bounds"
        )

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [np.concatenate(np.atleast_1d(*args))[list(op.attrs["mask"].values)]]


def _doubled(half: VectorType) -> VectorType:
    *outer, (size, is_scalable) = axes_of(half) or [(1, False)]
    return vector_of([*outer, (2 * size, is_scalable)], half.element)


class Interleave(PureOp):
    name = "vector.interleave"
    operands = "lhs:vector rhs:vector"
    results = "result:vector"
    same_type = "lhs rhs"
    format = "$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)"

    def verify(self, op: Operation) -> None:
        require_type(op, "a result", op.result.type, _doubled(op.operands[0].type))

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [np.stack(args, -1).reshape(op.result.type.shape)]


class Deinterleave(PureOp):
    name = "vector.deinterleave"
    operands = "source:vector"
    results = "res1:vector res2:vector"
    same_type = "res1 res2"
    format = "$source attr-dict `:` type($source) `->` type($res1)"

    def verify(self, op: Operation) -> None:
        op.require(op.result.type.rank, "needs results with at least one axis")
        require_type(op, "a source", op.operands[0].type, _doubled(op.result.type))

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [args[0][..., 0::2], args[0][..., 1::2]]


OPS = (
    *(Extract, Insert, ExtractStridedSlice, InsertStridedSlice, ScalableExtract, ScalableInsert),
    *(FromElements, ToElements, Shuffle, Interleave, Deinterleave),
)
