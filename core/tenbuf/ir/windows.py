"""Lists that mix numbers and values, and the rectangular windows that slicing ops make of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from itertools import islice
from typing import Any, Final, NamedTuple

from tenbuf.ir.attributes import DYNAMIC, Attribute, DenseArrayAttr
from tenbuf.ir.behaviour import integer_of
from tenbuf.ir.interning import constructor_of
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.types import I64

Mixed = Sequence[int | Value]
_static_array: Final = lru_cache(1024)(partial(DenseArrayAttr, I64))


def merge_mixed(static: Any, dynamic: Iterable[Any]) -> Sequence[Any]:
    """Fill the dynamic places of a dense array with `dynamic`: values, or what they hold at run time."""
    numbers: tuple[int, ...] = static.values
    return (
        _filled(numbers, list(islice(dynamic, numbers.count(DYNAMIC))), 0) if DYNAMIC in numbers else numbers
    )


def _filled(numbers: tuple[object, ...], dynamic: list[Any], taken: int) -> tuple[Any, ...]:
    items: list[Any] = []
    for number in numbers:
        if number == DYNAMIC:
            items.append(dynamic[taken])
            taken += 1
        else:
            items.append(number)
    return tuple(items)


def split_mixed(items: Mixed) -> tuple[DenseArrayAttr, list[Value]]:
    """The static array and the operands that spell a list; the inverse of `merge_mixed`."""
    static: list[object] = list(items)
    dynamic: list[Any] = []
    for at, item in enumerate(static):
        if not isinstance(item, int):
            static[at] = DYNAMIC
            dynamic.append(item)
    return _static_array(tuple(static)), dynamic


def static_part(items: Mixed) -> tuple[int | None, ...]:
    """As a shape: None where an item is a value."""
    return tuple([item if isinstance(item, int) else None for item in items])


def check_mixed(op: Operation, group: str, static: str, length: int | None = None) -> None:
    """Verify that an operand group has one value for each dynamic entry of a static array."""
    numbers = op.attrs[static].values
    if numbers.count(DYNAMIC) != len(op.span(group)):
        raise op.error(f"needs one value per dynamic entry of {static}")
    if length is not None and length != len(numbers):
        raise op.error(f"needs {length} entries in {static}, not {len(numbers)}")


def kept_axes(sizes: Sequence[int | None], shape: Sequence[int | None]) -> list[int] | None:
    """The axes of `sizes` that make up `shape` once unit axes are dropped; None if there are none such."""
    kept: list[int] = []
    for axis, size in enumerate(sizes):
        if len(kept) < len(shape) and shape[len(kept)] == size:
            kept.append(axis)
        elif size != 1:
            return None
    return kept if len(kept) == len(shape) else None


class Window(NamedTuple):
    """The part of a tensor or a memref that a slicing op names. Each item is a number or a value."""

    offsets: Mixed
    sizes: Mixed
    strides: Mixed

    @classmethod
    def of(cls, op: Operation, values: Sequence[Any] | None = None) -> Window:
        """The window of an op that ends in offsets, sizes and strides. `values` replace its operands."""
        return _window_of(op, op.operands if values is None else list(values))

    @classmethod
    def at(cls, offsets: Mixed, sizes: Mixed) -> Window:
        return cls(offsets, sizes, (1,) * len(sizes))

    def values(self) -> list[Value]:
        return [item for part in self for item in part if not isinstance(item, int)]

    def is_within(self, shape: Sequence[int | None]) -> bool:
        """Whether constants show that the window lies within a shape."""
        for axis, limit in enumerate(shape):
            offset = integer_of(self.offsets[axis])
            if offset is None or limit is None:
                return False
            size, stride = integer_of(self.sizes[axis]), integer_of(self.strides[axis])
            if size is None or stride is None or size < 0:
                return False
            if not (0 <= offset < limit and 0 <= offset + max(size - 1, 0) * stride < limit):
                return False
        return True

    def encode(self) -> tuple[list[list[Value]], dict[str, Attribute]]:
        """The three operand groups and the attributes of an op with this window."""
        attrs: dict[str, Attribute] = {}
        attrs["static_offsets"], offsets = split_mixed(self.offsets)
        attrs["static_sizes"], sizes = split_mixed(self.sizes)
        attrs["static_strides"], strides = split_mixed(self.strides)
        return [offsets, sizes, strides], attrs


_new_window: Final = constructor_of(Window)


def _window_of(op: Operation, operands: list[Any]) -> Window:
    assert op.segments is not None
    attrs = op.attrs
    parts = [attrs["static_offsets"].values, attrs["static_sizes"].values, attrs["static_strides"].values]
    end = len(operands)
    for at in range(1, 4):
        if count := op.segments[-at]:
            end -= count
            parts[-at] = _filled(parts[-at], operands, end)
    return _new_window(parts)
