"""Reads and changes the properties and operand segments of an op, whether or not a plugin defines it.

%r = "x.op"(%a, %b, %c) <{axis = 1, operandSegmentSizes = array<i32: 2, 0, 1>}> : ...
//   segment 0 is %a and %b, segment 1 is empty, and segment 2, or -1, is %c
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any, Final

from tenbuf.ir.attributes import Attribute, DenseArrayAttr, DictAttr
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.types import I32
from tenbuf.text.parser import RAW_PROPERTIES, SEGMENTS

RESULT_SEGMENTS: Final = "resultSegmentSizes"


def get_property(op: Operation, name: str) -> Any:
    """The attribute of that name in the op's `<{...}>`, or else in its `{...}`, or else None."""
    properties = op.attrs.get(RAW_PROPERTIES)
    found = properties.get(name) if isinstance(properties, DictAttr) else None
    return op.attrs.get(name) if found is None else found


def set_property(op: Operation, name: str, attribute: Attribute | None) -> None:
    """Set a property, or remove it with None. One that was written in `{...}` stays there."""
    if not isinstance(attribute, Attribute | None):
        raise TypeError(f"`attribute` must be an Attribute or None, not {attribute!r:.80}")
    is_raw = not op.kind.is_registered and name not in op.attrs
    properties = op.attrs.get(RAW_PROPERTIES, DictAttr(()))
    op.require(isinstance(properties, DictAttr), "has properties that are no dictionary")
    entries = properties.as_dict() if is_raw else op.attrs
    if attribute is None:
        entries.pop(name, None)
    else:
        entries[name] = attribute
    if is_raw:
        op.attrs[RAW_PROPERTIES] = DictAttr(entries.items())


def segment_span(op: Operation, number: int) -> range:
    """The operand positions of a segment. Without `operandSegmentSizes`, each operand is one segment."""
    sizes = _operand_sizes(op)
    op.require(-len(sizes) <= number < len(sizes), f"has no operand segment {number}; it has {len(sizes)}")
    start = sum(sizes[:number])
    return range(start, start + sizes[number])


def get_segment(op: Operation, number: int) -> list[Value]:
    """The operands of a segment."""
    return [op.operands[at] for at in segment_span(op, number)]


def set_segment(op: Operation, number: int, values: Sequence[Value]) -> None:
    """Replace the operands of a segment, and keep `operandSegmentSizes` right."""
    span, sizes = segment_span(op, number), _operand_sizes(op)
    sizes[number] = len(values)
    operands = [*op.operands[: span.start], *values, *op.operands[span.stop :]]
    op.set_operands(operands, None if op.segments is None else tuple(sizes))
    if get_property(op, SEGMENTS) is not None:
        set_property(op, SEGMENTS, DenseArrayAttr(I32, sizes))


def has_segments(op: Operation) -> bool:
    return op.segments is not None or get_property(op, SEGMENTS) is not None


def drop_tensor_results(op: Operation) -> None:
    """Remove the op's tensor results, which must be unused, and keep `resultSegmentSizes` right."""
    if op.attrs and get_property(op, RESULT_SEGMENTS) is not None:
        is_kept = iter([not result.is_tensor for result in op.results])
        sizes = [sum(islice(is_kept, size)) for size in _sizes(op, RESULT_SEGMENTS, len(op.results))]
        set_property(op, RESULT_SEGMENTS, DenseArrayAttr(I32, sizes))
    op.keep_results([result for result in op.results if not result.is_tensor])


def _operand_sizes(op: Operation) -> list[int]:
    if op.segments is not None:
        return list(op.segments)
    return _sizes(op, SEGMENTS, len(op.operands)) if has_segments(op) else [1] * len(op.operands)


def _sizes(op: Operation, name: str, total: int) -> list[int]:
    found = get_property(op, name)
    sizes = list(found.values) if isinstance(found, DenseArrayAttr) else [-1]
    op.require(
        all(type(size) is int and size >= 0 for size in sizes) and sum(sizes) == total,
        f"needs '{name}' to be an array of counts that add up to {total}",
    )
    return sizes
