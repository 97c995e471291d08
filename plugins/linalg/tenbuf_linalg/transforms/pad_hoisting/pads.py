"""What hoisting needs to know about a `tensor.pad`, and what it gives back."""

from __future__ import annotations

from typing import NamedTuple

from tenbuf.api import Builder, Operation, Value
from tenbuf_affine.build import apply
from tenbuf_tensor import build as tensor
from tenbuf_tensor.build import padding_of

PAD = "tensor.pad"


class Hoisted(NamedTuple):
    replacement: Value  # for the result of the old pad, at its place
    pad: Operation  # the new one, outside the loops


def padded_sizes(b: Builder, pad: Operation) -> list[int | Value]:
    """The sizes of the result, computed without it. They are numbers exactly where its type is static."""
    return [
        b.index(total(b, low, tensor.size(b, pad.operands[0], axis), high)) if static is None else static
        for axis, (static, low, high) in enumerate(zip(pad.result.type.shape, *padding_of(pad), strict=True))
    ]


def total(b: Builder, low: int | Value, size: int | Value, high: int | Value) -> int | Value:
    return apply(b, lambda *parts: sum(parts), low, size, high)


def copy_of(pad: Operation, mapping: dict[Value, Value]) -> Operation:
    copy = mapping[pad.result].op
    assert copy is not None
    return copy
