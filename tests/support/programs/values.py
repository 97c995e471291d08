"""SSA values, with what the generator knows about them at run time."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

ELEMENTS = ("i32", "i64", "f32")


@dataclass(frozen=True)
class Size:
    """The length of an axis. Equal sizes are equal at run time, however their types spell them."""

    low: int
    high: int
    dynamic: bool = field(compare=False)
    symbol: str = ""  # tells apart the sizes that vary

    @classmethod
    def of(cls, length: int, dynamic: bool = False) -> "Size":
        return cls(length, length, dynamic)

    @classmethod
    def ranging(cls, low: int, high: int, symbol: str) -> "Size":
        return cls(low, high, True, symbol if low < high else "")

    @property
    def known(self) -> bool:
        return self.low == self.high

    def __str__(self) -> str:
        return "?" if self.dynamic else str(self.low)


@dataclass(frozen=True)
class TensorType:
    shape: tuple[Size, ...]
    element: str

    @classmethod
    def of(cls, lengths: Iterable[int], element: str) -> "TensorType":
        return cls(tuple(map(Size.of, lengths)), element)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def lengths(self) -> tuple[int, ...]:
        """Upper bounds, and exact if the shape is known."""
        return tuple(size.high for size in self.shape)

    @property
    def count(self) -> int:
        return math.prod(self.lengths)

    @property
    def known(self) -> bool:
        return all(size.known for size in self.shape)

    @property
    def static(self) -> bool:
        return not any(size.dynamic for size in self.shape)

    def shaped(self, shape: Iterable[Size]) -> "TensorType":
        return replace(self, shape=tuple(shape))

    def resized(self, axis: int, size: Size) -> "TensorType":
        return self.shaped((*self.shape[:axis], size, *self.shape[axis + 1 :]))

    def along(self, axes: Iterable[int]) -> "TensorType":
        return self.shaped(self.shape[axis] for axis in axes)

    def __str__(self) -> str:
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{self.element}>"


@dataclass(frozen=True)
class Value:
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Scalar(Value):
    """An element, a condition or a vector."""

    type: str


@dataclass(frozen=True)
class Index(Value):
    low: int  # never negative
    high: int
    type = "index"


@dataclass(frozen=True)
class Tensor(Value):
    type: TensorType
    defined: bool = True  # if not, it may only be overwritten


@dataclass(frozen=True)
class Buffer(Value):
    """A memref that the program names. All its elements are defined."""

    contents: TensorType
    strided: bool = False  # whether its type has dynamic strides, not the identity layout
    may_escape: bool = True  # if not, tenbuf is to free it, so no global may get it
    threads: int = 0  # how many parallel regions are around its definition

    @property
    def type(self) -> str:
        layout = f", strided<[{commas('?' * self.contents.rank)}], offset: ?>" * self.strided
        return f"memref{str(self.contents).removeprefix('tensor')[:-1]}{layout}>"


def commas(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def types_of(values: Iterable[Value]) -> list:
    return [value.type for value in values]


def typed(values: list[Value]) -> str:
    """As operands: `%a, %b : A, B`."""
    return f"{commas(values)} : {commas(types_of(values))}"


def declared(values: Iterable[Value]) -> str:
    """As block arguments: `%a: A, %b: B`."""
    return commas(f"{value}: {value.type}" for value in values)


def parameter(value: Value, is_donated: bool = False, is_read_only: bool = False) -> str:
    mark = f" {{bufferization.writable = {str(is_donated).lower()}}}"
    return f"{value}: {value.type}" + mark * (is_donated or is_read_only)


def bound(arguments: Iterable[Value], inits: Iterable[Value]) -> str:
    """As loop-carried values: `%a = %x, %b = %y`."""
    return commas(f"{argument} = {init}" for argument, init in zip(arguments, inits, strict=True))
