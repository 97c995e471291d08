"""The grammar of the types and attributes that are made of others."""

from __future__ import annotations

import re
from typing import Any

from tenbuf.ir.affine import LARGEST_CONSTANT, AffineMap
from tenbuf.ir.attributes import (
    UNIT,
    ArrayAttr,
    Attribute,
    DictAttr,
    IntegerAttr,
    OpaqueAttr,
    StridedLayout,
    StringAttr,
)
from tenbuf.ir.types import (
    I64,
    ComplexType,
    FloatType,
    FunctionType,
    IndexType,
    IntegerType,
    MemRefType,
    OpaqueType,
    Shape,
    TensorType,
    TupleType,
    Type,
    VectorType,
)
from tenbuf.text.elements import integer_value
from tenbuf.text.lalr import Grammar
from tenbuf.text.scanning import LiteralError

# TENSOR, MEMREF and VECTOR run from the keyword to the last `x`, and have the sizes as their value.
_RULES = """
?start: attribute
?attribute: ATTRIBUTE -> leaf
    | type
    | _LSQB (attribute (_COMMA attribute)*)? _RSQB -> array
    | _LBRACE (entry (_COMMA entry)*)? _RBRACE -> dictionary
    | _STRIDED _LESS _LSQB strides _RSQB (_COMMA _OFFSET _COLON stride)? _MORE -> strided
entry: KEY (_EQUAL attribute)?
strides: (stride (_COMMA stride)*)?
stride: ATTRIBUTE | DYNAMIC
?type: plain | _LPAR types _RPAR _ARROW (plain | _LPAR types _RPAR) -> function
types: (type (_COMMA type)*)?
?plain: TYPE -> leaf
    | TENSOR type (_COMMA attribute)? _MORE -> tensor
    | MEMREF type (_COMMA attribute)* _MORE -> memref
    | VECTOR type _MORE -> vector
    | COMPLEX _LESS type _MORE -> complex
    | _TUPLE _LESS types _MORE -> tuple_type
"""
_TERMINALS = {
    "DYNAMIC": "an integer or '?'",
    "ATTRIBUTE": "an attribute",
    "KEY": "a name",
    "_STRIDED": "'strided'",
    "_OFFSET": "'offset'",
    **dict.fromkeys(("TYPE", "TENSOR", "MEMREF", "VECTOR", "COMPLEX", "_TUPLE"), "a type"),
}
KEYWORDS = {"strided": "_STRIDED", "offset": "_OFFSET", "complex": "COMPLEX", "tuple": "_TUPLE"}

_VECTOR_ELEMENTS = (IntegerType, IndexType, FloatType, OpaqueType)
_TENSOR_ELEMENTS = (*_VECTOR_ELEMENTS, ComplexType, VectorType)
_MEMREF_ELEMENTS = (*_TENSOR_ELEMENTS, MemRefType)
_SIZE = re.compile(r"(\[?)\s*(\d+|[?*])")


def _check_element(keyword: Any, element: Type, allowed: tuple[type, ...]) -> None:
    if not isinstance(element, allowed):
        message = f"expected a valid {keyword.terminal.lower()} element type, found {element.text:.80}"
        raise LiteralError(message, keyword.offset)


def _read_shape(keyword: Any) -> tuple[Shape, list[bool], bool]:
    """The sizes, which of them are scalable, and whether there is a rank."""
    offset, sizes = keyword.offset, _SIZE.findall(keyword.value)
    shape = tuple([integer_value(size, offset) if size.isdigit() else None for _, size in sizes])
    scalable = [bool(bracket) for bracket, _ in sizes]
    if any(size and size > LARGEST_CONSTANT for size in shape):
        raise LiteralError("expected sizes that fit the index type", offset)
    if keyword.terminal == "VECTOR":
        if not all(shape):
            raise LiteralError("expected the sizes of a vector to be positive constants", offset)
    elif any(scalable):
        raise LiteralError("expected plain sizes: only a vector has scalable ones", offset)
    return shape, scalable, "*" not in keyword.value


class _Actions:
    types = strides = tuple
    array = ArrayAttr

    def leaf(self, children: list[Any]) -> Any:
        return children[0].value

    def entry(self, children: list[Any]) -> tuple[Any, Attribute]:
        return children[0], children[1] if len(children) > 1 else UNIT

    def dictionary(self, children: list[Any]) -> DictAttr:
        entries: dict[str, Attribute] = {}
        for key, value in children:
            if not key.value:
                raise LiteralError("expected a name that is not empty", key.offset)
            if key.value in entries:
                raise LiteralError(f"expected each name once, found a duplicate '{key.value}'", key.offset)
            entries[key.value] = value
        return DictAttr.of(entries)

    def stride(self, children: list[Any]) -> int | None:
        (token,) = children
        if token.terminal == "DYNAMIC":
            return None
        if not isinstance(token.value, IntegerAttr) or token.value.type is not I64:
            raise LiteralError("expected an integer or '?'", token.offset)
        return token.value.value

    def strided(self, children: list[Any]) -> StridedLayout:
        return StridedLayout(*children)

    def function(self, children: list[Any]) -> FunctionType:
        inputs, results = children
        return FunctionType(inputs, results if isinstance(results, tuple) else (results,))

    def tuple_type(self, children: list[Any]) -> TupleType:
        return TupleType(children[0])

    def complex(self, children: list[Any]) -> ComplexType:
        keyword, element = children
        _check_element(keyword, element, (IntegerType, FloatType))
        return ComplexType(element)

    def vector(self, children: list[Any]) -> VectorType:
        keyword, element = children
        _check_element(keyword, element, _VECTOR_ELEMENTS)
        shape, scalable, _ = _read_shape(keyword)
        return VectorType(shape, element, scalable)

    def tensor(self, children: list[Any]) -> TensorType:
        keyword, element, *encoding = children
        _check_element(keyword, element, _TENSOR_ELEMENTS)
        shape, _, ranked = _read_shape(keyword)
        if encoding and not ranked:
            raise LiteralError("expected no encoding on an unranked tensor", keyword.offset)
        return TensorType(shape, element, encoding[0] if encoding else None, ranked)

    def memref(self, children: list[Any]) -> MemRefType:
        keyword, element, *extras = children
        _check_element(keyword, element, _MEMREF_ELEMENTS)
        shape, _, ranked = _read_shape(keyword)
        layout = space = None
        if len(extras) == 2 and isinstance(extras[0], OpaqueAttr):
            layout = extras.pop(0)
        while extras and isinstance(extras[0], AffineMap | StridedLayout):
            layout = extras.pop(0)  # as in MLIR, the last of several counts
            rank = layout.dim_count if isinstance(layout, AffineMap) else len(layout.strides)
            if rank != len(shape):
                raise LiteralError(f"expected a layout of rank {len(shape)}, found {rank}", keyword.offset)
        if layout and not ranked:
            raise LiteralError("expected no layout on an unranked memref", keyword.offset)
        if extras:
            space = extras.pop()
            if extras or not isinstance(space, IntegerAttr | StringAttr | DictAttr | OpaqueAttr):
                raise LiteralError("expected a layout, then at most one memory space", keyword.offset)
        return MemRefType(shape, element, layout, space, ranked)


GRAMMAR = Grammar(_RULES, _TERMINALS, _Actions())
