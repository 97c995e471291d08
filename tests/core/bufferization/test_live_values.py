"""Many slices of one tensor are live at once, so that they are indexed by offset."""

import random

import pytest
from support.checking import check_in_interpreter

import tenbuf

WHOLE, PART = "tensor<96xf32>", "tensor<2xf32>"


def slices_around_writes(seed):
    """Slices are taken, overwritten in the tensor and read, at random offsets and in a random order."""
    rng, lines, live = random.Random(seed), [], []
    for number in range(40):
        live.append(f"%s{number}")
        window = f"[{rng.randrange(95)}] [2] [1]"
        lines.append(f"{live[-1]} = tensor.extract_slice %t0{window} : {WHOLE} to {PART}")
    rng.shuffle(live)
    for version, part in enumerate(live):
        window = f"[{rng.randrange(95)}] [2] [1]"
        lines.append(
            f"%t{version + 1} = tensor.insert_slice {part} into %t{version}{window} : {PART} into {WHOLE}"
        )
    head = f"func.func @entry(%t0: {WHOLE} {{bufferization.writable = true}}) -> {WHOLE} {{"
    return "\n".join([head, *lines, f"return %t{len(live)} : {WHOLE}", "}"])


@pytest.mark.parametrize("seed", range(4))
def test_the_size_of_a_chunk_changes_no_decision(seed, monkeypatch):
    text = slices_around_writes(seed)
    expected = str(tenbuf.bufferize(text))
    assert "memref.alloc" in expected
    monkeypatch.setattr("tenbuf.bufferization.live_values.MAX_CHUNK", 2)
    assert str(tenbuf.bufferize(text)) == expected
    check_in_interpreter(text)
