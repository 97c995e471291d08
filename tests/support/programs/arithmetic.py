"""Scalar and vector arithmetic in which a wrong element shows.

Integers wrap. Floats stay whole numbers below MODULUS, so that sums are exact in any order.
"""

from collections.abc import Sequence

from support.programs.builder import Builder
from support.programs.values import Index, Scalar

MODULUS = 251


def is_float(type_: object) -> bool:
    return "f32" in str(type_)


def literal(number: int, type_: object) -> str:
    return f"{number}.0" if is_float(type_) else str(number)


def number(b: Builder, value: int, type_: str) -> Scalar:
    text = literal(value, type_)
    return b.constant(f"dense<{text}>" if type_.startswith("vector") else text, type_)


def binary(b: Builder, operation: str, left: Scalar, right: Scalar) -> Scalar:
    suffix = "f" if is_float(left.type) else "i"
    return b.scalar(f"arith.{operation}{suffix} {left}, {right} : {left.type}", left.type)


def wrap(b: Builder, value: Scalar) -> Scalar:
    if not is_float(value.type):
        return value
    b.hide(value)
    return binary(b, "rem", value, number(b, MODULUS, value.type))


def mix(b: Builder, values: Sequence[Scalar]) -> Scalar:
    """A value that depends on each of `values`, and on their order."""
    total, *rest = values
    for value in rest or [number(b, b.choose.between(1, 9), total.type)]:
        scaled = binary(b, "mul", total, number(b, b.choose.pick((3, 5, 7)), total.type))
        b.hide(scaled)
        total = wrap(b, binary(b, "add", scaled, value))
    return total


def convert(b: Builder, value: Scalar | Index, element: str) -> Scalar:
    if value.type == element:
        return value
    if is_float(element):
        whole = convert(b, value, "i32")
        value = b.scalar(f"arith.remui {whole}, {number(b, MODULUS, 'i32')} : i32", "i32")
        cast = "sitofp"
    else:
        cast = {"index": "index_cast", "f32": "fptosi", "i32": "extsi", "i64": "trunci"}[value.type]
    return b.scalar(f"arith.{cast} {value} : {value.type} to {element}", element)


def blend(b: Builder, values: Sequence[Scalar | Index], element: str) -> Scalar:
    """Mix values of any types, or none."""
    return mix(b, [convert(b, value, element) for value in values]) if values else some_scalar(b, element)


def some_scalar(b: Builder, element: str) -> Scalar:
    scalars = [scalar for scalar in b.visible(Scalar) if scalar.type == element]
    if scalars and b.choose.chance(60):
        return b.favour_new(scalars)
    return number(b, b.choose.below(20), element)
