"""Checks numbers, and the lists of them in `array`, `dense` and `sparse`, against their types."""

from __future__ import annotations

import re

from tenbuf.ir.attributes import (
    DenseArrayAttr,
    DenseAttr,
    FloatAttr,
    IntegerAttr,
    SparseAttr,
    scalar_of,
    stored_bytes,
)
from tenbuf.ir.types import (
    I1,
    I64,
    ComplexType,
    FloatType,
    IndexType,
    IntegerType,
    ShapedType,
    TensorType,
    Type,
)
from tenbuf.text.scanning import COMMENT, STRING, LiteralError

NUMBER = r"(?:-\s*+)?(?:0x[0-9a-fA-F]++|\d++(?:\.\d*+(?:[eE][-+]?\d++)?)?)"
MAX_DIGITS = 3000  # Python refuses to convert much longer numbers
CHECKED_LENGTH = 1 << 16  # of longer literals, only the number of elements is checked

_SCALAR = rf"(?a){NUMBER}|true|false"
_ELEMENT = rf"{_SCALAR}|{STRING}"
_HEX = r'"0x[0-9a-fA-F]*+"'
_LAYOUT = rf"({STRING})|\s++|{COMMENT}"


def integer_value(spelling: str, offset: int) -> int:
    if len(spelling) > MAX_DIGITS:
        raise LiteralError(f"expected a number of at most {MAX_DIGITS} digits", offset)
    return int(spelling, 16 if "x" in spelling else 10)


def check_scalar(spelling: str, type: Type, offset: int) -> None:
    """`spelling` is one element without blanks: a number, `true`, `false` or a string."""
    if isinstance(type, FloatType):
        if spelling.startswith("0x"):
            if integer_value(spelling, offset) >> type.width:
                raise LiteralError(f"expected at most {type.width} bits for {type}", offset)
        elif "." not in spelling or spelling[0] == '"':
            message = f"expected a number with a decimal point, or its bits in hex, for {type}"
            raise LiteralError(f"{message}, found {spelling:.40}", offset)
    elif not isinstance(type, IntegerType | IndexType):
        raise LiteralError(
            f"expected an integer, index or floating-point type, found {type.text:.80}", offset
        )
    elif "." in spelling or spelling[0] in '"tf':
        if type.width != 1 or spelling not in ("true", "false"):
            raise LiteralError(f"expected an integer for {type}, found {spelling:.40}", offset)
    else:
        value = integer_value(spelling, offset)
        if value < 0:
            fits = type.signedness != "u" and (~value).bit_length() < type.width
        else:
            fits = not value or value.bit_length() <= type.width - (type.signedness == "s")
        if not fits:
            raise LiteralError(f"expected an integer in the range of {type}, found {spelling:.40}", offset)


def scalar(spelling: str, type: Type, offset: int) -> IntegerAttr | FloatAttr:
    spelling = "".join(spelling.split())
    check_scalar(spelling, type, offset)
    return scalar_of(spelling, type)


def _compact(literal: str) -> str:
    """The literal without comments and outer blanks."""
    if '"' in literal or "/" in literal:
        return re.sub(_LAYOUT, lambda part: part[1] or " ", literal).strip()
    return literal.strip()


def dense_array(element: Type, literal: str | None, offset: int) -> DenseArrayAttr:
    """`literal` is what follows the colon, if there is one."""
    if not isinstance(element, IntegerType | FloatType) or (element.width % 8 and element is not I1):
        raise LiteralError(f"expected i1 or a number type of whole bytes, found {element.text:.80}", offset)
    values: list[int | FloatAttr] = []
    for spelling in () if literal is None else _compact(literal).split(","):
        if not re.fullmatch(_SCALAR, spelling.strip()):
            raise LiteralError(f"expected a number in this array, found '{spelling.strip():.40}'", offset)
        value = scalar(spelling, element, offset)
        values.append(value.value if isinstance(value, IntegerAttr) else value)
    return DenseArrayAttr(element, values)


def shaped(type: Type | None, offset: int) -> ShapedType:
    if not isinstance(type, ShapedType) or not type.is_static:
        raise LiteralError("expected ':' and a type of static shape after these elements", offset)
    return type


def dense(literal: str, type: ShapedType, offset: int) -> DenseAttr:
    if not (literal.startswith('"0x') and literal.find('"', 1) == len(literal) - 1):
        literal = _compact(literal)
    if len(literal) <= CHECKED_LENGTH and "-" in literal and '"' not in literal:
        literal = re.sub(r"-\s+", "-", literal)
    attribute = DenseAttr(literal, type)
    count = type.element_count or 0
    if attribute.is_hex:
        size = (count + 7) // 8 if type.element is I1 else count * (stored_bytes(type.element) or 0)
        is_hex = len(literal) % 2 == 0 and (len(literal) > CHECKED_LENGTH or re.fullmatch(_HEX, literal))
        if not is_hex:
            raise LiteralError("expected pairs of hex digits in this string", offset)
        found = (len(literal) - len('"0x"')) // 2
        if type.element is I1 and found == count > 1:
            return DenseAttr(_packed(literal, offset), type)
        if found != size and not (attribute.is_splat and found == stored_bytes(type.element)):
            raise LiteralError(
                f"expected the bytes of one element or of all in {type}, found {found}", offset
            )
    elif len(literal) <= CHECKED_LENGTH or '"' in literal:
        _check_elements(literal, type, offset)
    elif literal.count(",") + 1 != count * (2 if isinstance(type.element, ComplexType) else 1):
        raise LiteralError(f"expected as many elements as {type} has", offset)
    return attribute


def _packed(literal: str, offset: int) -> str:
    """MLIR 22's hex literal of `i1`, with a bit for each element, from LLVM 24's, with a byte for each."""
    if not re.fullmatch(_HEX, literal):
        raise LiteralError("expected pairs of hex digits in this string", offset)
    digits = bytes.fromhex(literal[3:-1]).translate(b"0" + b"1" * 255)
    return f'"0x{int(digits[::-1], 2).to_bytes((len(digits) + 7) // 8, "little").hex().upper()}"'


def _check_elements(literal: str, type: ShapedType, offset: int) -> None:
    element, outline = type.element, "0"
    if isinstance(element, ComplexType):
        element, outline = element.element, "(0,0)"
    if literal.startswith("["):
        for size in reversed(type.shape):
            if (size or 0) * len(outline) > len(literal):
                outline = "?"  # matches nothing, and spares building the outline of a huge shape
                break
            outline = f"[{','.join([outline] * (size or 0))}]"
    elif not literal and not type.element_count:
        return
    if "".join(re.sub(_ELEMENT, "0", literal).split()) != outline:
        raise LiteralError(f"expected one element, or lists of them in the shape of {type}", offset)
    holds_strings = stored_bytes(element) is None
    for spelling in dict.fromkeys(re.findall(_ELEMENT, literal)):
        if not holds_strings:
            check_scalar("".join(spelling.split()), element, offset)
        elif spelling[0] != '"':
            raise LiteralError(f"expected strings as the elements of {type}", offset)


def sparse(literal: str, type: ShapedType, offset: int) -> SparseAttr:
    attribute = SparseAttr(_compact(literal), type)
    if not attribute.literal:
        return attribute
    indices, values = attribute.parts()
    coordinates = re.findall(_SCALAR, indices)
    is_list = indices.startswith("[")
    count = len(coordinates) // max(type.rank, 1) if is_list else 1
    is_flat = type.rank == 1 and indices.count("[") == 1
    dense(indices, TensorType((count,) if is_flat else (count, type.rank), I64), offset)
    dense(values, TensorType((count,), type.element), offset)
    if not indices.startswith('"'):
        for spelling, size in zip(
            coordinates if is_list else coordinates * type.rank, type.shape * count, strict=False
        ):
            if not 0 <= scalar(spelling, I64, offset).value < (size or 0):
                raise LiteralError(f"expected indices within {type}, found {spelling}", offset)
    return attribute
