"""How the values of options may be written."""

import numpy as np
import pytest

from tenbuf import OptionError
from tenbuf.bufferization.option_values import byte_count

SIZES = {
    0: 0,
    np.int32(7): 7,
    "4096": 4096,
    "12B": 12,
    "4KiB": 4096,
    "4 kib": 4096,
    "4kB": 4000,
    "2MB": 2_000_000,
    "1.5MiB": 3 << 19,
    "0.1KiB": 102,
    "3GiB": 3 << 30,
}


@pytest.mark.parametrize("given", SIZES)
def test_a_size_may_have_a_unit(given):
    assert byte_count("limit", given) == SIZES[given]


@pytest.mark.parametrize("given", [-1, True, 1.5, None, "", "-4", "1.5", "4K", "KiB", "1e3", "9999999TiB"])
def test_what_is_no_size_is_refused(given):
    with pytest.raises(OptionError, match="'limit' takes a number of bytes"):
        byte_count("limit", given)
