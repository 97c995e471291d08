"""A shared mask stays narrow only where repeating its conversion costs next to nothing."""

from pathlib import Path

import pytest
from support.checking import check_in_interpreter

TEXT = (Path(__file__).parent / "filecheck" / "widen-in-readers.mlir").read_text()
RESULT, WIDE_MASK = 4 * 8 * 4, 8 * 4


@pytest.mark.parametrize(("depth", "peak"), [(2048, RESULT), (16, RESULT + WIDE_MASK)])
def test_the_wide_mask_is_spared_beside_enough_other_work(depth, peak):
    assert check_in_interpreter(TEXT.replace("2048", str(depth))).after.peak == peak
