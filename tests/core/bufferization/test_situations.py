"""Situations that the random programs do not reach. Each part of `situations.mlir` states its cost."""

import re
from pathlib import Path

import pytest
from support.checking import check_in_interpreter, parse, parts_of
from support.mlir import mlir_opt, needs_mlir

import tenbuf

PARTS = parts_of(Path(__file__).with_name("situations.mlir"))


@pytest.mark.parametrize("text", PARTS.values(), ids=PARTS)
def test_values_and_cost(text):
    cost = check_in_interpreter(text, function="entry").after
    allocated, copied = map(int, re.search(r"// allocated (\d+), copied (\d+)", text).groups())
    assert (cost.allocated, cost.copied) == (allocated, copied)


@pytest.mark.parametrize("options", [{"arena": True}, {"optimize": False}, {"donate": True}], ids=str)
def test_values_under_other_options(options):
    for text in PARTS.values():
        check_in_interpreter(text, function="entry", **options)


@needs_mlir
def test_mlir_opt_verifies_the_output():
    outputs = [str(tenbuf.bufferize(parse(text))) for text in PARTS.values()]
    printed = mlir_opt("\n// -----\n".join(outputs), "--split-input-file")
    assert printed.count("func.func @entry") == len(PARTS)
