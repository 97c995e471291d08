"""Arguments for a function: seeded random ones, or the caller's, checked against its signature."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from tenbuf.errors import OptionError
from tenbuf.interpreter.functions import argument_types
from tenbuf.interpreter.memory import Array
from tenbuf.ir.dense import dtype_of
from tenbuf.ir.nodes import Operation
from tenbuf.ir.symbols import symbol_name
from tenbuf.ir.types import I1, ComplexType, FloatType, IntegerType, ShapedType, element_of

DEFAULTS = {"dynamic-size": [8], "ints-below": [8], "scalar-ints": [1]}


def random_arguments(
    function: Operation,
    seed: int,
    dynamic_size: int | Sequence[int] | None,
    ints_from: int,
    ints_below: int | None,
    scalar_ints: Sequence[int] | None,
) -> tuple[Array, ...]:
    """What is None comes from the file's header comments, or else from `DEFAULTS`."""
    sizes = _setting(function, "dynamic-size", dynamic_size)
    ints_below = _setting(function, "ints-below", ints_below)[0]
    if min(sizes) < 0 or seed < 0:
        raise OptionError("neither a dynamic size nor the seed can be negative")
    if not -(2**63) <= ints_from < ints_below <= 2**63:
        raise OptionError(f"there are no 64-bit integers from {ints_from} and below {ints_below}")
    random, next_sizes = np.random.default_rng(seed), cycle(sizes)
    scalars = cycle(_setting(function, "scalar-ints", scalar_ints))
    arrays = []
    for at, type_ in enumerate(argument_types(function)):
        dtype, element, shape = _dtype(function, at), _scalar_type(type_), _shape(type_, next_sizes)
        value: Any
        try:
            if isinstance(element, FloatType):
                value = _weights(random, shape)
            elif isinstance(element, ComplexType):
                value = _weights(random, shape) + 1j * _weights(random, shape)
            elif isinstance(type_, ShapedType):
                value = random.integers(*((0, 2) if element is I1 else (ints_from, ints_below)), shape)
            else:
                value = np.int64(next(scalars))
        except (MemoryError, OverflowError, ValueError) as error:
            raise _bad_argument(function, at, f"cannot be made: {error}") from None
        arrays.append(_wrapped(np.asarray(value).astype(dtype), element))
    return tuple(arrays)


def _setting(function: Operation, key: str, given: int | Sequence[int] | None) -> Sequence[int]:
    if isinstance(given, int):
        return [given]
    if given:
        return given
    text = function.location.source.text if function.location else ""
    found = re.search(rf"^// {key}:((?: +-?[0-9]{{1,19}})+)", text, re.MULTILINE)
    return [int(word) for word in found[1].split()] if found else DEFAULTS[key]


def _weights(random: np.random.Generator, shape: Sequence[int]) -> Any:
    """Scaled by fan-in, so that a deep network stays finite; one axis is positive, as a variance must be."""
    values = random.uniform(-0.25, 1, shape) / max(1, math.prod(shape[1:]) ** 0.5)
    return np.abs(values) if len(shape) == 1 else values


def _scalar_type(type_: Any) -> Any:
    element = element_of(element_of(type_))
    return getattr(element, "storage", None) or element


def _axes(type_: Any) -> tuple[int | None, ...]:
    """The lanes of a vector element count as further axes."""
    if not isinstance(type_, ShapedType):
        return ()
    return (*(type_.shape if type_.ranked else [None]), *_axes(type_.element))


def _shape(type_: Any, dynamic_sizes: Iterator[int]) -> list[int]:
    return [next(dynamic_sizes) if size is None else size for size in _axes(type_)]


def _wrapped(array: Array, element: Any) -> Array:
    """Keep the low bits, for an integer type that is narrower than its dtype."""
    if isinstance(element, IntegerType) and element is not I1:
        spare = 8 * array.itemsize - element.width
        return np.asarray(array << spare >> spare) if spare else array
    return array


def conformed_arguments(function: Operation, values: Sequence[Any]) -> list[Array]:
    """Read-only arrays of the types that the function takes."""
    count = len(argument_types(function))
    if len(values) != count:
        message = f"@{symbol_name(function)} takes {count} arguments, but is given {len(values)}"
        raise OptionError(message, function.location)
    return [_conformed(function, at, value) for at, value in enumerate(values)]


def _conformed(function: Operation, at: int, value: Any) -> Array:
    type_, dtype = function.body.args[at].type, _dtype(function, at)
    element = _scalar_type(type_)
    try:
        array = np.asarray(value)
    except ValueError:
        raise _bad_argument(function, at, "is given something that is not an array") from None
    axes = _axes(type_)
    fits = len(axes) == array.ndim and all(a in (None, b) for a, b in zip(axes, array.shape, strict=True))
    if not fits and getattr(type_, "ranked", True):
        raise _bad_argument(function, at, f"is given an array of shape {array.shape}")
    if array.dtype == np.dtype(f"V{dtype.itemsize}"):  # how a .npy file holds bf16 and the like
        array = array.view(dtype)
    elif isinstance(element, FloatType | ComplexType):
        if not np.can_cast(array.dtype, complex if dtype.kind == "c" else float, "same_kind"):
            raise _bad_argument(function, at, f"is given elements of type {array.dtype}")
    elif array.size and array.dtype.kind not in "biu":
        raise _bad_argument(function, at, f"is given elements of type {array.dtype}")
    elif (
        array.size
        and not -(1 << element.width) // 2 <= int(array.min()) <= int(array.max()) < 1 << element.width
    ):
        raise _bad_argument(function, at, f"is given a number that does not fit in {element}")
    with np.errstate(over="ignore"):
        array = _wrapped(array.astype(dtype, order="C", copy=False), element).view()
    array.flags.writeable = False
    return array


def _dtype(function: Operation, at: int) -> np.dtype[Any]:
    if element_of(function.body.args[at].type).is_memref:
        raise _bad_argument(function, at, "cannot be passed: an array holds no memrefs")
    try:
        return dtype_of(function.body.args[at].type)
    except ValueError as error:
        raise _bad_argument(function, at, f"cannot be passed: {error}") from None


def _bad_argument(function: Operation, at: int, problem: str) -> OptionError:
    argument = function.body.args[at]
    message = f"argument {at}, of type '{argument.type}', {problem}"
    return OptionError(message, argument.location or function.location)
