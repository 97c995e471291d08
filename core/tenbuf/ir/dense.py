"""Constants as NumPy arrays. Importing this loads NumPy, so only the interpreter does."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from tenbuf.ir.attributes import (
    Attribute,
    DenseAttr,
    FloatAttr,
    IntegerAttr,
    ResourceAttr,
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
    OpaqueType,
    ShapedType,
    TensorType,
    Type,
    byte_size,
)

Array = NDArray[Any]

_FLOATS: dict[str, type[Any]] = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "tf32": np.float32,
    "f32": np.float32,
    "f64": np.float64,
}
_SEPARATORS = str.maketrans("[](),", "     ")
_TF32_SHIFT = 13  # tf32 is the upper 19 bits of an f32


def dtype_of(type: Type) -> np.dtype[Any]:
    """The dtype of a scalar, or of a shaped type's elements. Raises ValueError if NumPy has none."""
    while isinstance(type, ShapedType):
        type = type.element
    if isinstance(type, OpaqueType) and type.storage:
        return dtype_of(type.storage)
    if type is I1:
        return np.dtype(np.bool_)
    if isinstance(type, IntegerType | IndexType) and type.width <= 64:
        return np.dtype(f"{'u' if type.signedness == 'u' else 'i'}{byte_size(type)}")
    if isinstance(type, FloatType) and type.name in _FLOATS:
        return np.dtype(_FLOATS[type.name])
    if isinstance(type, FloatType) and type.width <= 8:
        return np.dtype(f"float{type.width}_{type.name[2:].lower()}")  # ml_dtypes registers these names
    if isinstance(type, ComplexType) and type.element.text in ("f32", "f64"):
        return np.dtype(f"c{byte_size(type)}")
    raise ValueError(f"NumPy cannot hold values of type {type}")


def to_array(attribute: Attribute, resources: Mapping[str, str]) -> Array:
    """The value of a constant, read-only. A splat takes the memory of one element.

    `resources` maps a key to its "0x..." blob. Raises ValueError if the data is missing or malformed.
    """
    if isinstance(attribute, IntegerAttr | FloatAttr):
        array = _from_scalars([attribute], attribute.type).reshape(())
    elif isinstance(attribute, DenseAttr):
        array = _from_dense(attribute)
    elif isinstance(attribute, ResourceAttr):
        array = _from_resource(attribute, resources)
    elif isinstance(attribute, SparseAttr):
        array = _from_sparse(attribute)
    else:
        raise ValueError(f"expected a numeric constant, found {attribute.text:.80}")
    array.flags.writeable = False
    return array


def _static_shape(type: ShapedType) -> tuple[int, ...]:
    if not type.is_static:
        raise ValueError(f"expected a constant of static shape, found {type}")
    return tuple(size or 0 for size in type.shape)


def _shaped(elements: Array, type: ShapedType) -> Array:
    if elements.size != type.element_count:
        raise ValueError(f"expected as many elements as {type} has, found {elements.size}")
    return elements.reshape(_static_shape(type))


def _from_dense(attribute: DenseAttr) -> Array:
    type = attribute.type
    if not attribute.is_hex:
        elements = _from_words(attribute.literal, type.element)
    elif type.element is I1:
        packed = np.frombuffer(bytes.fromhex(attribute.literal[3:-1]), np.uint8)
        count = 1 if attribute.is_splat else type.element_count
        elements = np.unpackbits(packed, count=count, bitorder="little").view(np.bool_)
    else:
        elements = _from_bytes(bytes.fromhex(attribute.literal[3:-1]), type.element)
    if attribute.is_splat:
        return np.broadcast_to(elements.reshape(()), _static_shape(type))
    return _shaped(elements, type)


def _from_resource(attribute: ResourceAttr, resources: Mapping[str, str]) -> Array:
    if attribute.key not in resources:
        raise ValueError(f"the file holds no data for the resource '{attribute.key}'")
    data = bytes.fromhex(resources[attribute.key][len("0x") + 8 :])  # four bytes give the alignment
    return _shaped(_from_bytes(data, attribute.type.element), attribute.type)


def _from_sparse(attribute: SparseAttr) -> Array:
    type = attribute.type
    array = np.zeros(_static_shape(type), dtype_of(type))
    indices, values = attribute.parts()
    coordinates = _from_words(indices, I64)
    if not indices.startswith("["):
        coordinates = coordinates.repeat(type.rank)
    if coordinates.size:
        points = coordinates.reshape(-1, type.rank)
        elements = _from_dense(DenseAttr(values, TensorType((len(points),), type.element)))
        unique, first = np.unique(points, axis=0, return_index=True)  # of repeated indices, the first counts
        array[tuple(unique.T)] = elements[first]
    return array


def _from_words(literal: str, element: Type) -> Array:
    dtype = dtype_of(element)
    if isinstance(element, ComplexType):
        return _from_words(literal, element.element).view(dtype)
    words = re.sub(r"-\s+", "-", literal).translate(_SEPARATORS).split()
    if dtype.kind == "f" and element.text in ("f32", "f64") and "x" not in literal:
        with np.errstate(over="ignore"):
            return np.array(words, np.float64).astype(dtype)
    scalars = {word: scalar_of(word, element) for word in set(words)}
    return _from_scalars([scalars[word] for word in words], element)


def reinterpret(values: Any, source: IntegerType | FloatType, target: Type) -> Any:
    """Numbers of type `source`, one or an array, read as another type of the same width."""
    bits = np.asarray(values).view(f"u{dtype_of(source).itemsize}")
    if source.text == "tf32":
        bits = bits >> _TF32_SHIFT
    return _from_bits(np.asarray(bits & (2**source.width - 1)), target)[()]


def _from_scalars(scalars: list[IntegerAttr | FloatAttr], element: Type) -> Array:
    """Floats go by their bits, which keeps the payload of a NaN."""
    dtype = dtype_of(element)
    if not isinstance(element, FloatType):
        return np.array([each.value for each in scalars], dtype)
    bits = [each.bits for each in scalars if isinstance(each, FloatAttr)]
    return _from_bits(np.array(bits, f"u{dtype.itemsize}"), element)


def _from_bytes(data: bytes, element: Type) -> Array:
    """Each element takes the fewest whole bytes, in little-endian order."""
    dtype = dtype_of(element)
    if isinstance(element, ComplexType):
        return _from_bytes(data, element.element).view(dtype)
    size = stored_bytes(element) or 1
    if len(data) % size:
        raise ValueError(f"expected {size} bytes for each {element}, found {len(data)} in all")
    rows = np.frombuffer(data, np.uint8).reshape(-1, size)
    if size < dtype.itemsize:
        rows = np.pad(rows, ((0, 0), (0, dtype.itemsize - size)))
    return _from_bits(rows.reshape(-1).view(f"<u{dtype.itemsize}"), element)


def _from_bits(bits: Array, element: Type) -> Array:
    dtype = dtype_of(element)
    if element is I1:
        return bits.astype(dtype)
    if element.text == "tf32":
        bits = bits << _TF32_SHIFT
    elif isinstance(element, IntegerType) and (spare := 8 * dtype.itemsize - element.width):
        bits = (bits << spare).view(dtype) >> spare  # extends the sign, if the dtype has one
    return bits.view(dtype)
