"""The programs in tests/cases give the values worked out for them, within their byte budgets."""

import numpy as np
import pytest
from support import TESTS
from support.checking import check_in_interpreter, parse

import tenbuf

CASES = TESTS / "cases"
ROWS = [line.split() for line in (CASES / "bytes.txt").read_text().splitlines()[1:]]
BUDGETS = {name: tuple(map(int, numbers)) for name, *numbers in ROWS}


@pytest.mark.parametrize("path", sorted(CASES.glob("*.mlir")), ids=lambda path: path.stem)
def test_case(path):
    with np.load(path.with_suffix(".npz")) as stored:
        inputs, outputs = ([stored[key] for key in stored if key.startswith(side)] for side in ("in", "out"))
        tolerance = float(stored["tolerance"])
    text = path.read_text()
    cost = check_in_interpreter(text, *inputs).after
    for actual, expected in zip(
        tenbuf.run(tenbuf.bufferize(parse(text)), "entry", *inputs), outputs, strict=True
    ):
        np.testing.assert_allclose(actual, expected, tolerance, tolerance)
    spent = cost.allocated, cost.peak, cost.copied
    assert all(amount <= budget for amount, budget in zip(spent, BUDGETS[path.stem], strict=True)), spent
