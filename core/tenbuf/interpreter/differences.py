"""Comparing arrays bit for bit."""

from typing import Any

import numpy as np

from tenbuf.interpreter.memory import Array


def differing(first: Array, second: Array) -> Array:
    """A mask of `first`'s shape. All NaNs are alike, since no op promises which one it gives."""
    if first.shape != second.shape or first.dtype != second.dtype:
        return np.ones(first.shape, bool)
    if first.dtype.kind in "biu":
        return np.asarray(first != second)
    if first.dtype.kind == "c":
        return np.asarray(differing(first.real, second.real) | differing(first.imag, second.imag))
    bits = f"u{first.itemsize}"
    with np.errstate(invalid="ignore"):
        return np.asarray((first.view(bits) != second.view(bits)) & ~(np.isnan(first) & np.isnan(second)))


def first_of(mask: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(mask.argmax(), mask.shape)))


def spell_element(output: str, index: tuple[Any, ...]) -> str:
    return f"{output} at {list(index)}" if index else output
