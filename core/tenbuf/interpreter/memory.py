"""Checked memory. A `Fault` raised here is reported at the op that is running."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenbuf.ir.dense import dtype_of
from tenbuf.ir.types import I8, MemRefType, Type, VectorType
from tenbuf.locations import Location

Array = np.ndarray[Any, Any]
ADDRESS_SPACE = 2**47  # bytes; no larger allocation can succeed
GAP = 2**20  # between allocations, so that a stray pointer hits none; it also aligns them


class Poison(NamedTuple):
    """The bytes that fill uninitialized memory."""

    floats: int
    integers: int


# High, low, and NaN or zero: one of them shows through any maximum, minimum, comparison or product.
POISONS = (Poison(0x7B, 0x7B), Poison(0xFA, 0x84), Poison(0xFF, 0x00))


class Fault(Exception):
    """The running op misuses memory."""


class OutOfBounds(Fault):
    """The running op has an index or a window outside its operand's shape."""


class Allocation:
    """`kind` is "heap", "stack", "global", "constant", "argument" (read-only), "donated" or "tensor".

    The last is the buffer of a tensor that is not yet bufferized. The program may free it, but need not.
    """

    def __init__(self, data: Array, kind: str, location: Location | None) -> None:
        self.data = data  # bytes
        self.kind = kind
        self.location = location
        self.is_freed = False
        self.is_read_only = False
        self.address: int | None = None  # given on first demand


class MemRef:
    """A strided view. `base` counts bytes into the allocation; `offset` and `strides` count elements."""

    __slots__ = ("_elements", "allocation", "base", "dtype", "offset", "shape", "strides")

    def __init__(
        self,
        allocation: Allocation,
        dtype: np.dtype[Any],
        shape: Sequence[int],
        strides: Sequence[int] | None = None,
        offset: int = 0,
        base: int = 0,
    ) -> None:
        self.allocation, self.dtype, self.offset, self.base = allocation, dtype, int(offset), int(base)
        self.shape = tuple(map(int, shape))
        if strides is None:
            strides = [math.prod(self.shape[axis + 1 :]) for axis in range(len(shape))]
        self.strides = tuple(map(int, strides))
        self._elements: Array | None = None

    def view(self, shape: Sequence[int], strides: Sequence[int] | None, offset: int) -> MemRef:
        """The same memory under other metadata; strides of None are row-major."""
        return MemRef(self.allocation, self.dtype, shape, strides, offset, self.base)

    def read(self) -> Array:
        """The elements themselves, not a copy."""
        if self.allocation.is_freed:
            end = (
                "its function returned, or its scope ended"
                if self.allocation.kind == "stack"
                else "it was freed"
            )
            raise Fault(f"uses a buffer after {end}")
        if self._elements is None:
            self._elements = self._locate()
        return self._elements

    def _locate(self) -> Array:
        if 0 in self.shape:
            return np.empty(self.shape, self.dtype)
        width = self.dtype.itemsize
        strides = [stride * width for stride in self.strides]
        try:
            return np.ndarray(
                self.shape, self.dtype, self.allocation.data, self.base + self.offset * width, strides
            )
        except (TypeError, ValueError):
            raise Fault("reaches out of bounds of its buffer") from None

    def write(self) -> Array:
        """The elements, to be assigned to."""
        if 0 in self.shape:
            return self.read()
        if self.allocation.kind == "constant" or self.allocation.is_read_only:
            raise Fault("writes to a constant")
        if self.allocation.kind == "argument":
            raise Fault("writes to an argument that was not donated")
        return self.read()


def elements(shaped: Array | MemRef) -> Array:
    """The elements of a tensor or a memref, for reading."""
    return shaped.read() if isinstance(shaped, MemRef) else shaped


def updatable(shaped: Array | MemRef) -> Array:
    """Where a destination-style op puts its result: a copy of a tensor, or the memref itself."""
    return shaped.write() if isinstance(shaped, MemRef) else np.array(shaped)


def checked_index(shape: Sequence[int], indices: Sequence[Any]) -> tuple[Any, ...]:
    """Indices, scalar or lanewise, as a NumPy subscript; one out of bounds is a fault."""
    for axis, (size, index) in enumerate(zip(shape, indices, strict=True)):
        if not (((index >= 0) & (index < size)).all() if np.ndim(index) else 0 <= index < size):
            raise OutOfBounds(f"is out of bounds along axis {axis}, of size {size}")
    return tuple(indices)


def checked_window(shape: Sequence[int], window: Sequence[Sequence[Any]]) -> tuple[Any, ...]:
    """Offsets, sizes and strides as a NumPy subscript; a window out of bounds is a fault."""
    slices = []
    for axis, numbers in enumerate(zip(shape, *window, strict=True)):
        limit, offset, size, stride = map(int, numbers)  # NumPy's integers are slower, and would wrap round
        last = offset + (size - 1) * stride
        if size < 0 or (size and not (0 <= offset < limit and 0 <= last < limit)):
            raise OutOfBounds(f"has a window out of bounds along axis {axis}, of size {limit}")
        stop = last + (1 if stride >= 0 else -1)
        slices.append(slice(offset, stop if stop >= 0 else None, stride or 1) if size else slice(0, 0))
    return (*slices, ...)


def _descriptor_size(rank: int) -> int:
    """The bytes of a ranked memref value in native code: two pointers, an offset, sizes and strides."""
    return 8 * (3 + 2 * rank)


def element_dtype(element: Type) -> np.dtype[Any]:
    """A vector's lanes appear as trailing axes of an array. A memref is held as `Heap.stored` gives it."""
    if isinstance(element, MemRefType):
        size = _descriptor_size(element.rank) if element.ranked else 16  # a rank and a pointer
        return np.dtype({"names": ["handle"], "formats": ["i8"], "itemsize": size})
    dtype = dtype_of(element)
    return np.dtype((dtype, element.shape)) if isinstance(element, VectorType) else dtype


class Heap:
    """Hands out memory, filled with `poison`, and counts bytes. `spared` sites get the first poison."""

    def __init__(self, poison: Poison = POISONS[0], spared: Iterable[Location | None] = ()) -> None:
        self.poison = poison
        self.spared = set(spared)
        self.undefined_sites: dict[Location | None, None] = {}
        self.stack: list[Allocation] = []
        self.live: dict[Allocation, None] = {}
        self.allocated = self.live_bytes = self.peak = self.copied = 0
        self.stack_bytes = self.stack_peak = 0
        self.globals: dict[str, tuple[MemRef, Array]] = {}  # the mutable ones, with their first contents
        self._stored: list[MemRef] = []  # by handle, from 1
        self._addressed: list[Allocation] = []  # in the order of their addresses
        self._next_address = GAP

    def undefined(self, shape: Sequence[int], element: Type, location: Location | None) -> Array:
        """An array whose contents nobody may depend on."""
        if any(size < 0 for size in shape):
            raise Fault("asks for a negative size")
        dtype = element_dtype(element).base
        size = math.prod(map(int, shape)) * dtype.itemsize
        if size > ADDRESS_SPACE:
            raise MemoryError
        self.undefined_sites[location] = None
        poison = POISONS[0] if location in self.spared else self.poison
        byte = {"b": poison.integers & 1, "i": poison.integers, "u": poison.integers}.get(
            dtype.kind, poison.floats
        )
        return np.full(size, byte, np.uint8).view(dtype).reshape(shape)

    def wrap(self, array: Array, kind: str, location: Location | None) -> MemRef:
        """A buffer that holds a copy of `array`."""
        return _buffer_over(np.array(array, order="C"), kind, location)

    def allocate(
        self, shape: Sequence[int], element: Type, location: Location | None, kind: str = "heap"
    ) -> MemRef:
        buffer = _buffer_over(self.undefined(shape, element, location), kind, location)
        if kind == "stack":
            self.stack.append(buffer.allocation)
            self.stack_bytes += buffer.allocation.data.size
            self.stack_peak = max(self.stack_peak, self.stack_bytes)
        elif kind == "heap":
            self.live[buffer.allocation] = None
            self.allocated += buffer.allocation.data.size
            self.live_bytes += buffer.allocation.data.size
            self.peak = max(self.peak, self.live_bytes)
        return buffer

    def push_descriptor(self, rank: int) -> None:
        """Take the stack memory that native code takes when it makes an unranked memref."""
        self.allocate([_descriptor_size(rank)], I8, None, "stack")

    def free(self, buffer: MemRef) -> None:
        allocation = buffer.allocation
        if allocation.kind not in ("heap", "tensor"):
            raise Fault("frees memory that is not from the heap, or not its own")
        if allocation.is_freed:
            raise Fault("frees a buffer twice")
        allocation.is_freed = True
        if allocation.kind == "heap":
            del self.live[allocation]
            self.live_bytes -= allocation.data.size
        allocation.data = np.empty(0, np.uint8)  # The record may outlive the run's need for the bytes.

    def unwind(self, height: int) -> None:
        """End the life of the stack memory that was allocated since `stack` had this height."""
        while len(self.stack) > height:
            allocation = self.stack.pop()
            allocation.is_freed = True
            self.stack_bytes -= allocation.data.size

    def address(self, buffer: MemRef) -> int:
        """The aligned pointer. No address is used twice, so that a stale one is always caught."""
        allocation = buffer.allocation
        if allocation.address is None:
            allocation.address = self._next_address
            self._next_address += (allocation.data.size // GAP + 2) * GAP
            self._addressed.append(allocation)
        return allocation.address + buffer.base

    def pointee(self, address: int, type: Type) -> MemRef:
        """The one element of this type that a raw pointer points to, as a buffer of rank 0."""
        at = bisect_right(self._addressed, address, key=lambda allocation: allocation.address or 0)
        if not at:
            raise Fault("uses a pointer that comes from no buffer")
        allocation = self._addressed[at - 1]
        return MemRef(allocation, element_dtype(type), (), base=address - (allocation.address or 0))

    def stored(self, value: Any) -> Any:
        """What memory holds for a value: the value itself, or a handle for a memref."""
        if not isinstance(value, MemRef):
            return value
        self._stored.append(value)
        return (len(self._stored),)

    def loaded(self, element: Any) -> Any:
        """The value that an element of memory stands for; it shares no memory with it."""
        if isinstance(element, np.ndarray):
            return element.copy()
        if not isinstance(element, np.void) or not element.dtype.names:
            return element
        if not 0 < element["handle"] <= len(self._stored):
            raise Fault("loads a memref that was never stored")
        return self._stored[int(element["handle"]) - 1]

    def leaked(self) -> list[Allocation]:
        """The live allocations, less those that a global still leads to."""
        pending, reached = [buffer for buffer, _ in self.globals.values()], set()
        while pending:
            buffer = pending.pop()
            if buffer.allocation not in reached and not buffer.allocation.is_freed:
                reached.add(buffer.allocation)
                handles = buffer.read()["handle"].flat if buffer.dtype.names else ()
                pending += [self._stored[each - 1] for each in handles if 0 < each <= len(self._stored)]
        return [allocation for allocation in self.live if allocation not in reached]

    def copy(self, source: MemRef, target: MemRef) -> None:
        if source.shape != target.shape:
            raise Fault(f"copies shape {list(source.shape)} into shape {list(target.shape)}")
        old, new = source.read(), target.write()
        if source.allocation is target.allocation:
            if same_elements(old, new):
                return
            if np.shares_memory(old, new):
                raise Fault("copies between buffers that overlap")
        new[...] = old
        self.copied += old.nbytes


def _buffer_over(array: Array, kind: str, location: Location | None) -> MemRef:
    return MemRef(Allocation(array.reshape(-1).view(np.uint8), kind, location), array.dtype, array.shape)


def same_elements(first: Array, second: Array) -> bool:
    """Whether two arrays are one and the same memory, element for element."""
    if first.shape != second.shape or first.ctypes.data != second.ctypes.data:
        return False
    return all(
        size == 1 or a == b for size, a, b in zip(first.shape, first.strides, second.strides, strict=True)
    )
