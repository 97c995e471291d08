"""Every file of tests/syntax is the same program to mlir-opt after tenbuf has read and printed it."""

import re
from functools import cache
from pathlib import Path

import pytest
from support.mlir import mlir_opt, needs_mlir

import tenbuf

FILES = sorted((Path(__file__).parent / "syntax").glob("*.mlir"))
CONTEXT = tenbuf.Context()
SEPARATOR = "\n// -----\n"

each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
each_form = pytest.mark.parametrize("generic", [False, True], ids=["custom", "generic"])


def reprinted(text, generic):
    parts = re.split(r"(?m)^// -----.*$", text)
    return SEPARATOR.join(tenbuf.parse(part, context=CONTEXT).text(generic=generic) for part in parts)


@cache
def as_mlir_reads(text):
    return mlir_opt(text, "--split-input-file", "--allow-unregistered-dialect", "--mlir-print-op-generic")


@each_file
@each_form
def test_printing_is_stable(path, generic):
    printed = reprinted(path.read_text(), generic)
    assert reprinted(printed, generic) == printed


@needs_mlir
@each_file
@each_form
def test_mlir_reads_what_we_print(path, generic):
    text = path.read_text()
    assert as_mlir_reads(reprinted(text, generic)) == as_mlir_reads(text)


@needs_mlir
@each_file
@each_form
def test_we_read_the_generic_form_that_mlir_prints(path, generic):
    expected = as_mlir_reads(path.read_text())
    assert as_mlir_reads(reprinted(expected, generic)) == expected


@needs_mlir
@pytest.mark.parametrize(
    "path", [path for path in FILES if path.stem != "affine"], ids=lambda path: path.stem
)
def test_we_read_the_custom_form_that_mlir_prints(path):
    """MLIR cannot read its own print of affine.mlir."""
    printed = mlir_opt(path.read_text(), "--split-input-file", "--allow-unregistered-dialect")
    assert as_mlir_reads(reprinted(printed, False)) == as_mlir_reads(printed)
