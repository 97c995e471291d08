"""The builtin types."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import ClassVar, Self

from tenbuf.ir.affine import AffineMap, StridedLayout, spell_size
from tenbuf.ir.indices import TYPICAL_SIZE
from tenbuf.ir.interning import Attribute
from tenbuf.ir.interning import Type as Type

Shape = tuple[int | None, ...]


class IntegerType(Type):
    """`signedness` is "" (signless), "s" or "u"."""

    width: int
    signedness: str

    def __new__(cls, width: int, signedness: str = "") -> Self:
        return cls._intern(width, signedness)

    def _spell(self) -> str:
        return f"{self.signedness}i{self.width}"


class IndexType(Type):
    width = 64
    signedness = "s"

    def _spell(self) -> str:
        return "index"


# Width, fraction bits, exponent bias, and which encodings are not finite numbers:
# "ieee" as in IEEE 754, "ones" a NaN of all ones, "sign" a NaN in place of -0.0, or "none".
FLOAT_FORMATS = {
    "f4E2M1FN": (4, 1, 1, "none"),
    "f6E2M3FN": (6, 3, 1, "none"),
    "f6E3M2FN": (6, 2, 3, "none"),
    "f8E3M4": (8, 4, 3, "ieee"),
    "f8E4M3": (8, 3, 7, "ieee"),
    "f8E4M3FN": (8, 3, 7, "ones"),
    "f8E4M3FNUZ": (8, 3, 8, "sign"),
    "f8E4M3B11FNUZ": (8, 3, 11, "sign"),
    "f8E5M2": (8, 2, 15, "ieee"),
    "f8E5M2FNUZ": (8, 2, 16, "sign"),
    "f8E8M0FNU": (8, 0, 127, "ones"),  # powers of two alone: no sign and no zero
    "bf16": (16, 7, 127, "ieee"),
    "f16": (16, 10, 15, "ieee"),
    "tf32": (19, 10, 127, "ieee"),
    "f32": (32, 23, 127, "ieee"),
    "f64": (64, 52, 1023, "ieee"),
    "f80": (80, 63, 16383, "ieee"),  # also stores the leading bit of the significand
    "f128": (128, 112, 16383, "ieee"),
}


class FloatType(Type):
    _field_names = ("name", "width", "fraction_bits", "_bias", "_specials")
    name: str
    width: int
    fraction_bits: int
    _bias: int
    _specials: str

    def __new__(cls, name: str) -> Self:
        return cls._intern(name, *FLOAT_FORMATS[name])

    def _spell(self) -> str:
        return self.name

    @cached_property
    def _sign_bit(self) -> int:
        return 1 << (self.width - 1 + (self.name == "f8E8M0FNU") - (self.name == "f80"))

    @cached_property
    def _largest(self) -> int:
        """The encoding of the largest finite number."""
        reserved = {"ieee": 1 << self.fraction_bits, "ones": 1}.get(self._specials, 0)
        return self._sign_bit - 1 - reserved

    def decode(self, bits: int) -> float:
        """The number with this encoding, or the nearest that Python has."""
        if self.name == "f80":
            bits = bits >> 64 << 63 | bits & (2**63 - 1)
        sign = -1.0 if bits & self._sign_bit else 1.0
        magnitude = bits & (self._sign_bit - 1)
        if magnitude > self._largest or (self._specials == "sign" and bits == self._sign_bit):
            is_infinite = self._specials == "ieee" and magnitude == self._largest + 1
            return math.copysign(math.inf if is_infinite else math.nan, sign)
        exponent, fraction = divmod(magnitude, 1 << self.fraction_bits)
        if exponent or not self.fraction_bits:
            fraction += 1 << self.fraction_bits
        else:
            exponent = 1
        try:
            return sign * math.ldexp(fraction, exponent - self._bias - self.fraction_bits)
        except OverflowError:
            return sign * math.inf

    def encode(self, number: float) -> int:
        """The encoding of the nearest number of this type, ties to even."""
        magnitude = self._round(abs(number)) if math.isfinite(number) else self._largest + 1
        if magnitude > self._largest:
            if self._specials == "sign":
                return self._sign_bit
            magnitude = self._largest + (self._specials != "none")
            if self._specials == "ieee" and math.isnan(number):
                magnitude |= 1 << (self.fraction_bits - 1)
        is_negative = math.copysign(1.0, number) < 0 and (magnitude or self._specials != "sign")
        bits = magnitude | self._sign_bit if is_negative and self.fraction_bits else magnitude
        if self.name == "f80":
            return bits >> 63 << 64 | bool(magnitude >> 63) << 63 | bits & (2**63 - 1)
        return bits

    def _round(self, magnitude: float) -> int:
        if not magnitude:
            return 0
        exponent = max(math.frexp(magnitude)[1] - 1 + self._bias, 1 if self.fraction_bits else 0)
        significand = round(math.ldexp(magnitude, self.fraction_bits + self._bias - exponent))
        return max(((exponent - 1) << self.fraction_bits) + significand, 0)


class NoneType(Type):
    def _spell(self) -> str:
        return "none"


class ComplexType(Type):
    element: Type

    def __new__(cls, element: Type) -> Self:
        return cls._intern(element)

    def _spell(self) -> str:
        return f"complex<{self.element.text}>"


def _join(types: Iterable[Type]) -> str:
    return ", ".join([type.text for type in types])


class TupleType(Type):
    members: tuple[Type, ...]

    def __new__(cls, members: Iterable[Type]) -> Self:
        return cls._intern(tuple(members))

    def _spell(self) -> str:
        return f"tuple<{_join(self.members)}>"


class FunctionType(Type):
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]

    def __new__(cls, inputs: Iterable[Type], results: Iterable[Type]) -> Self:
        return cls._intern(tuple(inputs), tuple(results))

    def _spell(self) -> str:
        if len(self.results) == 1 and not isinstance(self.results[0], FunctionType):
            return f"({_join(self.inputs)}) -> {self.results[0].text}"
        return f"({_join(self.inputs)}) -> ({_join(self.results)})"


class OpaqueType(Type):
    """A type of some dialect, kept as written from its `!` on."""

    _field_names: ClassVar[tuple[str, ...]] = ("text",)
    storage: Type | None = None  # the builtin type that holds its values, if a plugin tells

    def __new__(cls, text: str) -> Self:
        return cls._intern(text)


def shapes_agree(first: Sequence[int | None], second: Sequence[int | None]) -> bool:
    """Whether the shapes may be equal at run time: a dynamic size matches any other."""
    return len(first) == len(second) and all(
        a == b or None in (a, b) for a, b in zip(first, second, strict=True)
    )


@lru_cache(1024)
def _spell_shape(shape: Shape) -> str:
    return "".join([f"{spell_size(size)}x" for size in shape])


class ShapedType(Type):
    """None in `shape` is a dynamic size. An unranked type has the shape ()."""

    shape: Shape
    element: Type
    ranked: bool = True

    @cached_property
    def rank(self) -> int:
        return len(self.shape)

    @cached_property
    def is_static(self) -> bool:
        return self.ranked and None not in self.shape

    @cached_property
    def element_count(self) -> int | None:
        """How many elements there are, if the type alone tells."""
        return math.prod(size or 0 for size in self.shape) if self.is_static else None

    def shape_agrees(self, other: ShapedType) -> bool:
        """Whether one value could have the shapes of both types."""
        return not (self.ranked and other.ranked) or shapes_agree(self.shape, other.shape)

    def with_shape(self, shape: Iterable[int | None]) -> Self:
        """The ranked type with this shape, and all else the same."""
        raise NotImplementedError

    def with_element(self, element: Type) -> Self:
        raise NotImplementedError

    def _spell_shaped(self, keyword: str, extras: str) -> str:
        sizes = _spell_shape(self.shape) if self.ranked else "*x"
        return f"{keyword}<{sizes}{self.element.text}{extras}>"


class VectorType(ShapedType):
    """`scalable` has a flag for each dimension, or is () if none is set."""

    scalable: tuple[bool, ...]

    def __new__(cls, shape: Iterable[int | None], element: Type, scalable: Iterable[bool] = ()) -> Self:
        flags = tuple(scalable)
        return cls._intern(tuple(shape), element, flags if any(flags) else ())

    def with_shape(self, shape: Iterable[int | None]) -> Self:
        sizes = tuple(shape)
        if self.scalable and len(sizes) != self.rank:
            raise ValueError(f"cannot change the rank of the scalable type {self}")
        return self.__class__(sizes, self.element, self.scalable)

    def with_element(self, element: Type) -> Self:
        return self.__class__(self.shape, element, self.scalable)

    def _spell(self) -> str:
        flags = self.scalable or (False,) * self.rank
        sizes = [f"[{size}]x" if flag else f"{size}x" for size, flag in zip(self.shape, flags, strict=True)]
        return f"vector<{''.join(sizes)}{self.element.text}>"


class TensorType(ShapedType):
    is_tensor = True
    encoding: Attribute | None

    def __new__(
        cls,
        shape: Iterable[int | None],
        element: Type,
        encoding: Attribute | None = None,
        ranked: bool = True,
    ) -> Self:
        return cls._intern(tuple(shape) if ranked else (), element, encoding, ranked)

    def with_shape(self, shape: Iterable[int | None]) -> Self:
        return self.__class__(shape, self.element, self.encoding)

    def with_element(self, element: Type) -> Self:
        return self.__class__(self.shape, element, self.encoding, self.ranked)

    def _spell(self) -> str:
        return self._spell_shaped("tensor", f", {self.encoding.text}" if self.encoding else "")

    @cached_property
    def estimated_bytes(self) -> int:
        """The bytes of the elements, where each dynamic size counts as a typical one."""
        sizes = [TYPICAL_SIZE if size is None else size for size in (self.shape if self.ranked else (None,))]
        return math.prod(sizes) * (byte_size(self.element) or 1)


class MemRefType(ShapedType):
    """The identity layout and the default memory space are both None."""

    is_memref = True
    layout: Attribute | None
    space: Attribute | None

    def __new__(
        cls,
        shape: Iterable[int | None],
        element: Type,
        layout: Attribute | None = None,
        space: Attribute | None = None,
        ranked: bool = True,
    ) -> Self:
        if isinstance(layout, AffineMap) and layout.is_identity:
            layout = None
        if space is not None and getattr(space, "value", None) == 0:
            space = None
        return cls._intern(tuple(shape) if ranked else (), element, layout, space, ranked)

    def with_shape(self, shape: Iterable[int | None]) -> Self:
        return self.__class__(shape, self.element, self.layout, self.space)

    def with_element(self, element: Type) -> Self:
        return self.__class__(self.shape, element, self.layout, self.space, self.ranked)

    def strides_and_offset(self) -> tuple[Shape, int | None] | None:
        """In elements, with None for what is dynamic. None if the type is unranked or not strided."""
        return self._strides_and_offset

    @cached_property
    def _strides_and_offset(self) -> tuple[Shape, int | None] | None:
        if self.layout is None:
            return (row_major_strides(self.shape), 0) if self.ranked else None
        layout = self.layout.as_strided() if isinstance(self.layout, AffineMap) else self.layout
        return (layout.strides, layout.offset) if isinstance(layout, StridedLayout) else None

    @property
    def text(self) -> str:
        """Not cached, since each of many views may have a type of its own. The printer keeps its own."""
        layout = f", {self.layout.text}" if self.layout else ""
        return self._spell_shaped("memref", f"{layout}, {self.space.short_text}" if self.space else layout)


def row_major_strides(shape: Shape) -> Shape:
    """The strides of the identity layout. Like MLIR, this calls those outside a size of 0 dynamic."""
    strides: list[int | None] = []
    stride: int | None = 1
    for size in reversed(shape):
        strides.append(stride)
        stride = stride * size if stride and size else None
    return tuple(reversed(strides))


INDEX = IndexType()
I1 = IntegerType(1)
I8 = IntegerType(8)
I32 = IntegerType(32)
I64 = IntegerType(64)
F32 = FloatType("f32")
F64 = FloatType("f64")


def is_signless(type: Type) -> bool:
    """Whether this is an integer type like `i32`, and unlike `si32`, `ui32` or `index`."""
    return isinstance(type, IntegerType) and not type.signedness


def element_of(type: Type) -> Type:
    """The element of a shaped type, or else the type itself."""
    return type.element if isinstance(type, ShapedType) else type


@lru_cache(4096)
def byte_size(type: Type) -> int | None:
    """The bytes that LLVM allocates for a value, or for the elements of a tensor or memref."""
    if isinstance(type, OpaqueType):
        return byte_size(type.storage) if type.storage else None
    if isinstance(type, IntegerType | IndexType | FloatType):
        return _padded_bytes(type.width) if type.width <= 128 else -(-type.width // 128) * 16
    if isinstance(type, ComplexType):
        return 2 * (byte_size(type.element) or 0)
    if not isinstance(type, ShapedType) or type.element_count is None or type.element.is_memref:
        return None
    if isinstance(type, VectorType):
        if type.scalable or not isinstance(type.element, IntegerType | IndexType | FloatType):
            return None
        lanes = (type.shape[-1] if type.shape else None) or 1  # outer dimensions become arrays
        return type.element_count // lanes * _padded_bytes(lanes * type.element.width)
    element_size = byte_size(type.element)
    return None if element_size is None else type.element_count * element_size


@lru_cache(4096)
def natural_alignment(type: Type) -> int:
    """The alignment in bytes that LLVM takes a value of this type to have in memory."""
    if isinstance(type, VectorType) and not type.scalable:
        return byte_size(VectorType(type.shape[-1:], type.element)) or 1
    return min(byte_size(type.element if isinstance(type, ComplexType) else type) or 1, 16)


def _padded_bytes(bits: int) -> int:
    """The smallest power of two of bytes that holds so many bits."""
    return 1 << (max(bits - 1, 0) // 8).bit_length()
