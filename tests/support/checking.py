"""Holding a bufferized program to the original's values, in the interpreter."""

import re
from pathlib import Path

import numpy as np

import tenbuf

CONTEXT = tenbuf.Context()


def parse(text: str, filename: str = "<input>") -> tenbuf.Module:
    return tenbuf.parse(text, filename=filename, context=CONTEXT)


def check_in_interpreter(
    text: str, *arrays, function: str | None = None, traps: bool | None = False, **options
) -> tenbuf.Agreement:
    """Bufferize, print and read back; then demand equal values, sound memory and the calling convention.

    The inputs are random unless given. The result's `after` has the bytes `allocated`, `peak` and `copied`.
    `traps` says whether both programs must trap; with None they may.
    """
    original = parse(text)
    printed = str(tenbuf.bufferize(original, **options))
    try:
        bufferized = parse(printed, "<bufferized>")
        agreement = tenbuf.check(original, function, *arrays, against=bufferized, strict=True, **options)
    except tenbuf.TenbufError as error:
        error.add_note(printed)
        raise
    if agreement.before.trap and traps is False:
        raise agreement.before.trap
    assert agreement.before.trap or not traps, "neither program traps"
    return agreement


def parts_of(path: Path) -> dict[str, str]:
    """The parts of a file between `// -----` lines, by `name:line`."""
    parts, line = {}, 1
    for text in re.split(r"(?m)^// -----.*$", path.read_text()):
        parts[f"{path.name}:{line}"] = text
        line += text.count("\n")
    return parts


def assert_close(actual, expected, undefined=None) -> None:
    """Integers are equal. Floats may differ by rounding, since native code has another libm."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if undefined is not None:
        actual, expected = actual[~undefined], expected[~undefined]
    if actual.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
    else:
        tolerance = {2: 2e-2, 4: 1e-5, 8: 1e-12}[actual.itemsize]
        np.testing.assert_allclose(actual.astype(float), expected.astype(float), tolerance, tolerance / 10)
