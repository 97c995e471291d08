"""Quantized types. MLIR allows none of them in a memref."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from tenbuf.api import F64, DialectType, FloatAttr, FloatType, IntegerType, Type

_storage_name = re.compile(r"([su]?i|u)([0-9]{1,3})\b").match
_number = re.compile(r"0x[0-9A-Fa-f]{1,16}|-?[0-9]+\.[0-9]*(?:[eE][-+]?[0-9]+)?").match


class Storage(NamedTuple):
    """The integers that hold the values, and their bounds."""

    width: int
    is_signed: bool
    lowest: int
    highest: int

    @classmethod
    def full(cls, width: int, is_signed: bool) -> Storage:
        lowest = -(1 << width) // 2 if is_signed else 0
        return cls(width, is_signed, lowest, lowest + (1 << width) - 1)

    @classmethod
    def parse(cls, parser: Any) -> Storage:
        prefix, width = parser.match(_storage_name, "a storage type such as i8 or u8").groups()
        if not 0 < int(width) <= 32:
            raise ValueError("needs a storage type of 1 to 32 bits")
        full = cls.full(int(width), prefix[0] != "u")
        if parser.peek() != "<":
            return full
        lowest, highest = _parse_range(parser, parser.integer)
        if not full.lowest <= lowest < highest <= full.highest:
            raise ValueError("has bounds that its storage type cannot hold")
        return full._replace(lowest=lowest, highest=highest)

    @property
    def is_narrowed(self) -> bool:
        return self != self.full(self.width, self.is_signed)

    def __str__(self) -> str:
        bounds = f"<{self.lowest}:{self.highest}>" if self.is_narrowed else ""
        return f"{'i' if self.is_signed else 'u'}{self.width}{bounds}"


class Quantized(DialectType):
    is_memref_element = False
    integers: Storage
    expressed: Any

    @property
    def storage(self) -> Type:  # type: ignore[override]
        return IntegerType(self.integers.width)


class AnyQuantized(Quantized):
    name = "quant.any"
    parameters = {"integers": Storage, "expressed": object}

    @classmethod
    def parse(cls, parser: Any) -> Self:
        parser.expect("<")
        found = cls(Storage.parse(parser), parser.type() if parser.accept(":") else None)
        parser.expect(">")
        return found

    def print(self) -> str:
        return f"<{self.integers}{f':{self.expressed}' if self.expressed else ''}>"


class Calibrated(DialectType):
    name = "quant.calibrated"
    parameters = {"expressed": FloatType, "lowest": float, "highest": float}
    is_memref_element = False
    expressed: FloatType
    lowest: float
    highest: float

    @classmethod
    def parse(cls, parser: Any) -> Self:
        parser.expect("<")
        found = cls(parser.type(), *_parse_range(parser, lambda: _parse_float(parser)))
        parser.expect(">")
        return found

    def print(self) -> str:
        return f"<{self.expressed}<{_spell_float(self.lowest)}:{_spell_float(self.highest)}>>"

    def verify(self) -> None:
        if self.lowest >= self.highest:
            raise ValueError("needs a minimum below its maximum")


class Uniform(Quantized):
    """A value is `(stored - zero point) * scale`. `table` has those pairs, in row-major order over `counts`.

    | Scales for   | `axes`                     | `counts`                  |
    | the tensor   | None                       | ()                        |
    | each channel | the axis                   | (channels,)               |
    | each block   | pairs of axis, block size  | the blocks along each axis |
    """

    name = "quant.uniform"
    parameters = {
        "integers": Storage,
        "expressed": FloatType,
        "axes": object,
        "counts": tuple,
        "table": tuple,
    }
    axes: int | tuple[tuple[int, int], ...] | None
    counts: tuple[int, ...]
    table: tuple[tuple[float, int], ...]

    @classmethod
    def parse(cls, parser: Any) -> Self:
        def block() -> tuple[int, int]:
            axis = parser.integer()
            parser.expect(":")
            return axis, parser.integer()

        parser.expect("<")
        integers = Storage.parse(parser)
        parser.expect(":")
        expressed, axes = parser.type(), None
        if parser.accept(":"):
            axes = tuple(parser.delimited("{}", block)) if parser.peek() == "{" else parser.integer()
        parser.expect(",")
        table: list[tuple[float, int]] = []
        counts = _parse_table(parser, table, 0)
        parser.expect(">")
        return cls(integers, expressed, axes, counts, tuple(table))

    def print(self) -> str:
        items = [_spell_float(scale) + (f":{zero}" if zero else "") for scale, zero in self.table]
        for count in reversed(self.counts):
            items = [f"{{{', '.join(items[at : at + count])}}}" for at in range(0, len(items), count)]
        axes = "" if self.axes is None else f":{self.axes}"
        if isinstance(self.axes, tuple):
            axes = f":{{{', '.join(f'{axis}:{size}' for axis, size in self.axes)}}}"
        return f"<{self.integers}:{self.expressed}{axes}, {items[0]}>"

    def verify(self) -> None:
        rank = len(self.counts)
        if not (rank if isinstance(self.axes, tuple) else rank == (self.axes is not None)):
            raise ValueError("needs one scale, or a list of them if it names axes")
        if not all(0 < scale < math.inf for scale, _ in self.table):
            raise ValueError("needs positive scales")
        if isinstance(self.axes, tuple) and not all(
            0 <= axis < rank and size > 0 for axis, size in self.axes
        ):
            raise ValueError("needs positive block sizes, along axes that its scales have")
        if isinstance(self.axes, int) and self.axes < 0:
            raise ValueError("has a negative axis")

    def blocks(self) -> list[tuple[int, int, int]]:
        """For each axis along which the scale varies: the axis, the block size, and the stride in `table`."""
        if isinstance(self.axes, int):
            return [(self.axes, 1, 1)]
        return [(axis, size, math.prod(self.counts[axis + 1 :])) for axis, size in self.axes or ()]

    def fits(self, type_: Any) -> bool:
        """Whether the scales suit a scalar or a tensor of this type."""
        if self.axes is None or not type_.is_tensor:
            return self.axes is None
        if not type_.ranked:
            return isinstance(self.axes, int)
        if isinstance(self.axes, int):
            return self.axes < type_.rank and type_.shape[self.axes] in (None, *self.counts)
        return type_.rank == len(self.counts) and all(
            type_.shape[axis] in (None, size * self.counts[axis]) for axis, size in self.axes
        )


def _parse_table(parser: Any, table: list[tuple[float, int]], depth: int) -> tuple[int, ...]:
    """The shape of nested lists of `scale:zero`, whose entries are added to `table`."""
    if parser.peek() != "{" or depth > 32:
        table.append((_parse_float(parser), parser.integer() if parser.accept(":") else 0))
        return ()
    rows = parser.delimited("{}", lambda: _parse_table(parser, table, depth + 1))
    if len(set(rows)) != 1:
        raise ValueError("needs lists of scales that are alike in length, and not empty")
    return len(rows), *rows[0]


def _parse_range(parser: Any, bound: Callable[[], Any]) -> tuple[Any, Any]:
    parser.expect("<")
    lowest = bound()
    parser.expect(":")
    highest = bound()
    parser.expect(">")
    return lowest, highest


def _parse_float(parser: Any) -> float:
    return FloatAttr(parser.match(_number, "a number with a decimal point")[0], F64).value


def _spell_float(number: float) -> str:
    """The shortest exact spelling. MLIR needs a decimal point."""
    text = repr(number)
    if not math.isfinite(number):
        return FloatAttr.of(number, F64).spelling
    return text if "." in text else text.replace("e", ".0e")


TYPES = (AnyQuantized, Calibrated, Uniform)
