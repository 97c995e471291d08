"""The builtin attributes."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from operator import itemgetter
from typing import Any, ClassVar, Self

from tenbuf.ir.affine import StridedLayout as StridedLayout
from tenbuf.ir.interning import Attribute as Attribute
from tenbuf.ir.interning import Small
from tenbuf.ir.types import F64, I1, I64, ComplexType, FloatType, IndexType, IntegerType, ShapedType, Type

DYNAMIC = -(2**63)  # stands for `?` in an array of static sizes

_NAME = itemgetter(0)
_IDENTIFIER = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)
_NEEDS_ESCAPE = re.compile(r"[^ !#-\[\]-~]")


def quote(string: str) -> str:
    """The MLIR string literal. Bytes that are not UTF-8 are held as surrogate escapes."""
    return f'"{_NEEDS_ESCAPE.sub(_escape, string)}"'


def _escape(match: re.Match[str]) -> str:
    if match[0] == "\\":
        return "\\\\"
    return "".join(f"\\{byte:02X}" for byte in match[0].encode(errors="surrogateescape"))


def spell_name(name: str) -> str:
    """A dictionary key or a symbol's name: bare if it is an identifier, else quoted."""
    return name if _IDENTIFIER.fullmatch(name) else quote(name)


def _with_type(spelling: str, type: Type | None) -> str:
    return spelling if type is None else f"{spelling} : {type.text}"


def wrap_integer(value: int, type: Type) -> int:
    """The value that these low bits have in the type: signless is signed, except that i1 is 0 or 1."""
    if not isinstance(type, (IntegerType, IndexType)):
        raise TypeError(f"expected an integer or index type, not {type}")
    if type.signedness == "u" or type is I1 or not type.width:
        return value & ((1 << type.width) - 1)
    if value.bit_length() < type.width:
        return value
    half = 1 << (type.width - 1)
    return (value + half) % (2 * half) - half


def _spell_integer(value: int, type: Type) -> str:
    return ("false", "true")[value & 1] if type is I1 else str(wrap_integer(value, type))


class IntegerAttr(Attribute, Small):
    """The value wraps to the type, so that `255 : i8` and `-1 : i8` are one attribute."""

    value: int
    type: Type

    def __new__(cls, value: int, type: Type = I64) -> Self:
        return cls._intern(wrap_integer(int(value), type), type)

    @property
    def spelling(self) -> str:
        """The value without its type."""
        return _spell_integer(self.value, self.type)

    @property
    def short_text(self) -> str:
        return self.spelling if self.type is I64 else self.text

    @property
    def text(self) -> str:
        """Not cached, which would cost more than it saves."""
        return self.spelling if self.type is I1 else f"{self.value} : {self.type.text}"


class FloatAttr(Attribute):
    """Keeps its spelling, decimal or hexadecimal, so that no bit changes between reading and printing."""

    spelling: str
    type: FloatType

    def __new__(cls, spelling: str, type: Type) -> Self:
        return cls._intern(spelling, type)

    @classmethod
    def of(cls, number: float, type: Type) -> Self:
        """The nearest number of the type."""
        if not isinstance(type, FloatType):
            raise TypeError(f"expected a floating-point type, not {type}")
        bits = type.encode(float(number))
        nearest = type.decode(bits)
        if not math.isfinite(nearest):
            return cls(f"0x{bits:X}", type)
        spellings = (f"{nearest:.{digits}e}" for digits in (6, 8, 16))
        return cls(next(each for each in spellings if type.encode(float(each)) == bits), type)

    @cached_property
    def bits(self) -> int:
        if self.spelling.startswith("0x"):
            return int(self.spelling, 16)
        return self.type.encode(float(self.spelling))

    @cached_property
    def value(self) -> float:
        """The number after rounding to the type."""
        return self.type.decode(self.bits)

    @property
    def short_text(self) -> str:
        return self.spelling if self.type is F64 and "." in self.spelling else self.text

    def _spell(self) -> str:
        return _with_type(self.spelling, self.type)


class StringAttr(Attribute):
    value: str

    def __new__(cls, value: str, type: Type | None = None) -> Self:
        return cls._intern(value, type)

    def _spell(self) -> str:
        return _with_type(quote(self.value), self.type)


class UnitAttr(Attribute):
    def _spell(self) -> str:
        return "unit"


class ArrayAttr(Attribute):
    items: tuple[Attribute, ...]

    def __new__(cls, items: Iterable[Attribute]) -> Self:
        return cls._intern(tuple(items))

    def _spell(self) -> str:
        return f"[{', '.join([item.short_text for item in self.items])}]"


class DictAttr(Attribute):
    """`entries` is sorted by name."""

    entries: tuple[tuple[str, Attribute], ...]

    def __new__(cls, entries: Iterable[tuple[str, Attribute]]) -> Self:
        return cls._intern(tuple(sorted(entries, key=_NAME)))

    @classmethod
    def of(cls, mapping: Mapping[str, Attribute]) -> Self:
        return cls(mapping.items())

    @cached_property
    def _by_name(self) -> dict[str, Attribute]:
        return dict(self.entries)

    def get(self, name: str) -> Attribute | None:
        return self._by_name.get(name)

    def as_dict(self) -> dict[str, Attribute]:
        """A new dict, which the caller may change."""
        return self._by_name.copy()

    def _spell(self) -> str:
        entries = [
            spell_name(name) if value is UNIT else f"{spell_name(name)} = {value.text}"
            for name, value in self.entries
        ]
        return f"{{{', '.join(entries)}}}"


class SymbolRefAttr(Attribute):
    """`@root::@nested`, with the names held without `@`."""

    root: str
    nested: tuple[str, ...]

    def __new__(cls, root: str, nested: Iterable[str] = ()) -> Self:
        return cls._intern(root, tuple(nested))

    def _spell(self) -> str:
        return "::".join([f"@{spell_name(name)}" for name in (self.root, *self.nested)])


class DenseArrayAttr(Attribute):
    """`array<i64: 1, 2>`. Integers are held as ints; floats as FloatAttr, to keep their bits."""

    _field_names = ("element_type", "_elements", "values")
    element_type: Type
    _elements: tuple[int, ...] | tuple[FloatAttr, ...]
    values: tuple[Any, ...]  # the elements as Python ints or floats

    def __new__(cls, element_type: Type, values: Iterable[Any]) -> Self:
        if not isinstance(element_type, FloatType):
            integers = tuple(map(int, values))
            return cls._intern(element_type, integers, integers)
        floats = [
            each if isinstance(each, FloatAttr) else FloatAttr.of(each, element_type) for each in values
        ]
        return cls._intern(element_type, tuple(floats), tuple([each.value for each in floats]))

    def _spell(self) -> str:
        type_ = self.element_type
        spellings = [
            each.spelling if isinstance(each, FloatAttr) else _spell_integer(each, type_)
            for each in self._elements
        ]
        return f"array<{type_.text}{': ' if spellings else ''}{', '.join(spellings)}>"


def scalar_of(spelling: str, type: Type) -> IntegerAttr | FloatAttr:
    """The attribute for a well-formed number, `true` or `false`."""
    if isinstance(type, FloatType):
        return FloatAttr(spelling, type)
    if spelling in ("true", "false"):
        return IntegerAttr(spelling == "true", type)
    return IntegerAttr(int(spelling, 16 if "x" in spelling else 10), type)


def stored_bytes(type: Type) -> int | None:
    """The bytes of one element in a hexadecimal literal, which has no padding. None if it is no number."""
    if isinstance(type, ComplexType):
        return 2 * (stored_bytes(type.element) or 0)
    return -(-type.width // 8) if isinstance(type, IntegerType | IndexType | FloatType) else None


class DenseAttr(Attribute):
    """`dense<literal> : type`. The literal may be huge, so only `tenbuf.ir.dense` decodes it."""

    literal: str
    type: ShapedType

    def __new__(cls, literal: str, type: Type) -> Self:
        return cls._intern(literal, type)

    @property
    def is_hex(self) -> bool:
        return self.literal.startswith('"0x') and stored_bytes(self.type.element) is not None

    @cached_property
    def is_splat(self) -> bool:
        """Whether the literal spells one element, which stands for all."""
        if not self.is_hex:
            return bool(self.literal) and (self.literal[0] != "[" or self.type.element_count == 1)
        if self.type.element is I1:  # eight elements to a byte
            return self.type.element_count == 1 or self.literal[:7].upper() in ('"0X00"', '"0XFF"')
        return (len(self.literal) - len('"0x"')) // 2 == stored_bytes(self.type.element)

    def splat_value(self) -> Attribute | None:
        """The IntegerAttr or FloatAttr that every element equals, if this is a splat of such."""
        element = self.type.element
        if not self.is_splat or not isinstance(element, IntegerType | IndexType | FloatType):
            return None
        if not self.is_hex:
            return scalar_of(self.literal.strip("[] \t\r\n"), element)
        bits = int.from_bytes(bytes.fromhex(self.literal[3:-1]), "little") & ((1 << element.width) - 1)
        return scalar_of(f"0x{bits:X}", element)

    @cached_property
    def integers(self) -> list[int]:
        """The elements of a short list of integers, decoded without loading NumPy."""
        count = self.type.element_count
        if not count:
            return []
        if isinstance(splat := self.splat_value(), IntegerAttr):
            return [splat.value] * count
        if self.is_hex:
            data = bytes.fromhex(self.literal[3:-1])
            width = 8 * len(data) // count if len(data) >= count else 1
            bits = int.from_bytes(data, "little")
            numbers = [bits >> (at * width) & ((1 << width) - 1) for at in range(count)]
        else:
            words = "".join(self.literal.replace("[", "").replace("]", "").split()).split(",")
            numbers = [int(scalar_of(word, self.type.element).value) for word in words]
        return [wrap_integer(int(number), self.type.element) for number in numbers]

    def unpacked(self) -> DenseAttr:
        """With lists in place of a hex literal of `i1`, which MLIR 22 and LLVM 24 read differently."""
        if self.type.element is not I1 or not self.is_hex or not self.type.element_count:
            return self
        bits = f"{int.from_bytes(bytes.fromhex(self.literal[3:-1]), 'little'):b}"[::-1]
        if self.is_splat:
            return DenseAttr("true" if bits[0] == "1" else "false", self.type)
        items = list(bits.ljust(self.type.element_count, "0")[: self.type.element_count])
        for size in map(int, reversed(self.type.shape)):  # type: ignore[arg-type]
            items = [f"[{','.join(items[at : at + size])}]" for at in range(0, len(items), size)]
        return DenseAttr(items[0], self.type)

    def _spell(self) -> str:
        return f"dense<{self.literal}> : {self.type.text}"


class ResourceAttr(Attribute):
    """`dense_resource<key> : type`, whose bytes are in the file's resource section."""

    key: str
    type: ShapedType

    def __new__(cls, key: str, type: Type) -> Self:
        return cls._intern(key, type)

    def _spell(self) -> str:
        return f"dense_resource<{spell_name(self.key)}> : {self.type.text}"


class SparseAttr(Attribute):
    """`sparse<indices, values> : type`; `literal` is all that stands between the angle brackets."""

    literal: str
    type: ShapedType

    def __new__(cls, literal: str, type: Type) -> Self:
        return cls._intern(literal, type)

    def parts(self) -> tuple[str, str]:
        """The dense literals of the indices and of the values."""
        depth = 0
        for mark in re.finditer(r"[][,]", self.literal):
            depth += {"[": 1, "]": -1, ",": 0}[mark[0]]
            if mark[0] == "," and not depth:
                return self.literal[: mark.start()].strip(), self.literal[mark.end() :].strip()
        return self.literal, ""

    def _spell(self) -> str:
        return f"sparse<{self.literal}> : {self.type.text}"


class OpaqueAttr(Attribute):
    """A dialect's attribute, a location or a `distinct`, kept as written. `spelling` lacks the type."""

    _field_names: ClassVar[tuple[str, ...]] = ("spelling", "type")
    spelling: str

    def __new__(cls, text: str, type: Type | None = None) -> Self:
        return cls._intern(text, type)

    def _spell(self) -> str:
        return _with_type(self.spelling, self.type)


UNIT = UnitAttr()
TRUE = IntegerAttr(1, I1)
FALSE = IntegerAttr(0, I1)
