"""Temporaries of many element types share one pool, if their bytes are known."""

import random

import numpy as np
import pytest
from support.checking import check_in_interpreter, parse

import tenbuf
from tenbuf_memory.arena.packing import Item, live_bytes, pack

SCALARS = ("i1", "i8", "i16", "i32", "i64", "index", "f16", "bf16", "f32", "f64")


def one_temporary_each(elements, length):
    """`length` is a number, or `?` for a constant that only the allocation knows."""
    lines = []
    for n, element in enumerate(elements):
        type_, sizes = f"tensor<{length}x{element}>", "[%length]" * (length == "?")
        lines += [
            f"%t{n} = tensor.splat %x{n}{sizes} : {type_}",
            f"%u{n} = tensor.insert %y{n} into %t{n}[%i] : {type_}",
            f"%v{n} = tensor.extract %u{n}[%j] : {type_}",
        ]
    parameters = ", ".join(f"%x{n}: {element}, %y{n}: {element}" for n, element in enumerate(elements))
    results, types = ", ".join(f"%v{n}" for n in range(len(elements))), ", ".join(elements)
    return f"""func.func @entry(%i: index, %j: index, {parameters}) -> ({types}) {{
      %length = arith.constant 256 : index
      {chr(10).join(lines)}
      return {results} : {types}
    }}"""


def test_a_dynamic_type_of_known_size_is_pooled():
    text = one_temporary_each(SCALARS, "?")
    assert check_in_interpreter(text).after.allocated == 256 * np.dtype(np.int64).itemsize


def test_elements_whose_size_depends_on_the_target_are_not_pooled():
    def is_pooled(spelling):
        text = one_temporary_each([spelling.format(lanes) for lanes in range(17, 27)], 64)
        return "memref.view" in str(tenbuf.bufferize(parse(text)))

    assert is_pooled("vector<{}xf32>") and not is_pooled("vector<[{}]xf32>")


@pytest.mark.parametrize("seed", range(20))
def test_a_layout_in_order_of_time_keeps_live_buffers_apart(seed):
    choose = random.Random(seed)
    starts = choose.choices(range(300), k=400)
    items = [Item(start, start + choose.randrange(1, 80), choose.randrange(50)) for start in starts]
    offsets, size = pack(items, None, 4)
    memory = np.zeros((380, size), int)
    for item, offset in zip(items, offsets, strict=True):
        memory[item.start : item.end, offset : offset + item.size] += 1
    assert memory.sum() == sum(item.size * (item.end - item.start) for item in items)
    assert memory.max() == 1 and not any(offset % 4 for offset in offsets)
    assert size <= 1.5 * live_bytes(items)


def test_no_buffer_waits_in_room_that_only_large_sizes_need():
    """At a size of 64, the first could wait for the third below the square's peak. At 2, it cannot."""
    lines = []
    for n, (shape, sizes) in enumerate([("?x8", "%n"), ("?x32", "%n"), ("?x8", "%n"), ("?x?", "%n, %n")]):
        type_ = f"tensor<{shape}xf32>"
        lines += [
            f"%t{n} = tensor.splat %x{n}[{sizes}] : {type_}",
            f"%u{n} = tensor.insert %x0 into %t{n}[%i, %i] : {type_}",
            f"%x{n + 1} = tensor.extract %u{n}[%j, %j] : {type_}",
        ]
    body = "\n".join(lines)
    text = (
        f"func.func @entry(%n: index, %i: index, %j: index, %x0: f32) -> f32 {{\n{body}\nreturn %x4 : f32\n}}"
    )
    assert check_in_interpreter(text, 2, 0, 1, np.float32(1)).after.peak == 2 * 32 * 4
