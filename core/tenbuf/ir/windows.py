"""Lists that mix numbers and values, and the rectangular windows that slicing ops make of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, Final, NamedTuple

from tenbuf.ir.attributes import DYNAMIC, Attribute, DenseArrayAttr
from tenbuf.ir.behaviour import integer_of
from tenbuf.ir.interning import constructor_of
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.types import I64
from tenbuf.ir.uniquing import unique

Mixed = Sequence[int | Value]
_DYNAMIC: Final[object] = DYNAMIC  # Compiled code finds a final name without a lookup.


def merge_mixed(static: Any, dynamic: Iterable[Any]) -> Sequence[Any]:
    """Fill the dynamic places of a dense array with `dynamic`: values, or what they hold at run time."""
    numbers: tuple[object, ...] = static.values
    if _DYNAMIC not in numbers:
        return numbers
    taken = list(islice(dynamic, numbers.count(_DYNAMIC)))
    return _filled(numbers, taken, 0, len(taken))


def _filled(numbers: tuple[object, ...], dynamic: list[Any], start: int, stop: int) -> tuple[Any, ...]:
    """The numbers, with `dynamic[start:stop]` in their dynamic places."""
    if start == stop:
        return numbers
    items = list(numbers)
    for at, number in enumerate(numbers):
        if number == _DYNAMIC:
            items[at] = dynamic[start]
            start += 1
    return tuple(items)


def split_mixed(items: Mixed) -> tuple[DenseArrayAttr, list[Value]]:
    """The static array and the operands that spell a list; the inverse of `merge_mixed`."""
    static: list[Any] = list(items)
    dynamic: list[Any] = []
    for at, item in enumerate(static):
        if isinstance(item, int):
            static[at] = int(item)
        else:
            static[at] = _DYNAMIC
            dynamic.append(item)
    numbers = tuple(static)
    return unique(DenseArrayAttr, I64, numbers, numbers), dynamic  # The constructor takes twice as long.


def static_part(items: Mixed) -> tuple[int | None, ...]:
    """As a shape: None where an item is a value."""
    shape: tuple[Any, ...] = tuple(items)
    for item in shape:
        if not isinstance(item, int):
            return tuple([size if isinstance(size, int) else None for size in shape])
    return shape


def check_mixed(op: Operation, group: str, static: str, length: int | None = None) -> None:
    """Verify that an operand group has one value for each dynamic entry of a static array."""
    numbers = op.attrs[static].values
    if numbers.count(_DYNAMIC) != len(op.span(group)):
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

    def refused_axes(self, shape: Sequence[int | None]) -> list[int]:
        """Those whose offset is a number that MLIR's verifier finds out of bounds, even for a size of 0."""
        axes = []
        for axis, limit in enumerate(shape):
            first, size, stride = self.offsets[axis], self.sizes[axis], self.strides[axis]
            if isinstance(first, int):
                reach = (size - 1) * stride if isinstance(size, int) and isinstance(stride, int) else 0
                if first < 0 or (limit is not None and first + max(reach, 0) >= limit):
                    axes.append(axis)
        return axes

    def encode(self) -> tuple[list[list[Value]], dict[str, Attribute]]:
        """The three operand groups and the attributes of an op with this window."""
        attrs: dict[str, Attribute] = {}
        attrs["static_offsets"], offsets = split_mixed(self.offsets)
        attrs["static_sizes"], sizes = split_mixed(self.sizes)
        attrs["static_strides"], strides = split_mixed(self.strides)
        return [offsets, sizes, strides], attrs


_new_window: Final = constructor_of(Window)


def _window_of(op: Operation, operands: list[Any]) -> Window:
    attrs, segments = op.attrs, op.segments
    assert segments is not None
    strides_at = len(operands) - segments[-1]
    sizes_at = strides_at - segments[-2]
    offsets = _filled(attrs["static_offsets"].values, operands, sizes_at - segments[-3], sizes_at)
    sizes = _filled(attrs["static_sizes"].values, operands, sizes_at, strides_at)
    strides = _filled(attrs["static_strides"].values, operands, strides_at, len(operands))
    return _new_window((offsets, sizes, strides))
