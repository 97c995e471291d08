"""examples/model-to-binary builds, computes what the interpreter does, and needs no heap."""

import shutil

import numpy as np
from support.c_programs import EXAMPLE, make, undefined_symbols
from support.llvm import call
from support.mlir import needs_mlir

import tenbuf


@needs_mlir
def test_the_example(tmp_path):
    for name in ("model.mlir", "main.c"):
        shutil.copy(EXAMPLE / name, tmp_path)
    make(tmp_path, "CFLAGS=-O2 -Wall -Wextra -Werror -pedantic")
    printed = [line.split() for line in call(tmp_path / "classify").splitlines()]

    model, (row, column) = tenbuf.parse((EXAMPLE / "model.mlir").read_text()), np.indices((8, 8))
    pictures = [row == 2, column == 5, row == column, row + column == 7]
    expected = [tenbuf.run(model, None, each.astype(np.float32)[None, None])[0][0] for each in pictures]
    np.testing.assert_allclose(np.array([words[:-1] for words in printed], float), expected, atol=1e-5)
    assert [words[-1] for words in printed] == ["horizontal", "vertical", "falling", "rising"]
    assert (
        {"expf", "tanhf"} <= undefined_symbols(tmp_path / "model.o") <= {"expf", "tanhf", "memcpy", "memset"}
    )
