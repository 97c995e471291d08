"""What the verifier refuses, and what the interpreter faults on."""

import numpy as np
import pytest
from support.checking import parse

import tenbuf
from tenbuf.errors import MemoryFault, TenbufError

M, T = "memref<4x6xf32>", "tensor<4x6xf32>"
ANY = "memref<?x?xf32, strided<[?, ?], offset: ?>>"
GAPS = "memref<2x3xf32, strided<[6, 1]>>"
PUT = "bufferization.materialize_in_destination %t in"

INVALID = [
    ("memref.alloc() : memref<?xf32>", "needs 1 dynamic sizes"),
    ("memref.alloc() : memref<4xf32, strided<[?]>>", "one operand per symbol"),
    ("memref.alloc() {alignment = 3} : memref<4xf32>", "attribute 'alignment'"),
    (f"memref.realloc %m : {M} to memref<4xf32>", "rank 1"),
    (f"memref.load %m[%n] : {M}", "needs 2 indices"),
    (f"memref.load %t[%n] : {T}", "needs a memref"),
    (f"memref.atomic_rmw addi %x, %m[%n, %n] : (f32, {M}) -> f32", "cannot apply addi"),
    (f"memref.copy %m, %gaps : {M} to {GAPS}", "matching shapes"),
    (f"memref.cast %m : {M} to memref<4x6xf32, strided<[7, 1]>>", "cannot cast"),
    (f"memref.subview %m[1, 0] [2, 3] [1, 1] : {M} to {GAPS}", "offset: 6"),
    (f"memref.subview %m[3, 0] [2, 3] [1, 1] : {M} to {GAPS}", "out of bounds"),
    (f"memref.collapse_shape %gaps [[0, 1]] : {GAPS} into memref<6xf32>", "not contiguous"),
    (f"memref.expand_shape %m [[0], [1, 2]] output_shape [4, 3, 2] : {M} into memref<4x2x3xf32>", "not fit"),
    (
        f"memref.reinterpret_cast %m to offset: [1], sizes: [2], strides: [1] : {M} to memref<2xf32>",
        "not fit",
    ),
    (f"memref.transpose %m (i, j) -> (j, i) : {M} to memref<6x4xf32>", "strided<[1, 6]>"),
    (f"memref.view %m[%n][] : {M} to memref<2xf32>", "i8"),
    ("memref.get_global @f : memref<f32>", "no memref.global"),
    (f"bufferization.alloc_tensor(%n) copy(%t) : {T}", "takes no sizes"),
    (f"{PUT} %m : ({T}, {M}) -> ()", "must be writable"),
    (f"{PUT} restrict %t : ({T}, {T}) -> {T}", "only on a memref"),
    (f"bufferization.to_buffer %t : {T} to memref<4x5xf32>", "matching shapes"),
    (f"bufferization.dealloc (%m : {M}) if ()", "one condition per memref"),
    (f"bufferization.to_memref %t : {T} to {M}", "bufferization.to_buffer"),
]


@pytest.mark.parametrize(("op", "message"), INVALID)
def test_an_invalid_op_is_reported_at_its_line(op, message):
    with pytest.raises(TenbufError, match=":2:") as caught:
        parse(f"func.func @f(%m: {M}, %gaps: {GAPS}, %t: {T}, %n: index, %x: f32) {{\n{op}\nreturn }}")
    assert message in str(caught.value)


def run(*ops):
    """%m is a whole allocation; %gaps, %shifted and %row are parts of it, whose types tell nothing."""
    windows = {"gaps": "[0, 0] [%c2, %c2]", "shifted": "[1, 0] [%c2, %c6]", "row": "[0, 0] [%c1, %c2]"}
    views = [
        f"%{name} = memref.subview %any{window} [1, 1] : {ANY} to {ANY}" for name, window in windows.items()
    ]
    lines = [
        *(f"%c{number} = arith.constant {number} : index" for number in (1, 2, 6)),
        f"%m = memref.alloc() : {M}",
        f"%any = memref.cast %m : {M} to {ANY}",
    ]
    body = "\n".join([*lines, *views, *ops])
    return tenbuf.execute(parse(f"func.func @f() {{\n{body}\nreturn }}"), allow_leaks=True)


FLAT = "memref<?xf32, strided<[?], offset: ?>>"
FAULTS = [
    ([f"memref.cast %gaps : {ANY} to memref<?x?xf32>"], "strides \\[6, 1\\]"),
    ([f"memref.cast %shifted : {ANY} to memref<?x?xf32>"], "offset 6"),
    ([f"memref.cast %any : {ANY} to memref<4x5xf32>"], "shape \\[4, 6\\]"),
    ([f"memref.subview %gaps[1, 0] [%c2, %c2] [1, 1] : {ANY} to {ANY}"], "out of bounds"),
    ([f"memref.load %gaps[%c1, %c2] : {ANY}"], "out of bounds"),
    ([f"memref.collapse_shape %gaps [[0, 1]] : {ANY} into {FLAT}"], "not contiguous"),
    ([f"memref.dealloc %gaps : {ANY}", f"memref.load %m[%c1, %c1] : {M}"], "after it was freed"),
    (
        ["%b = memref.alloc() : memref<9xi8>", "memref.view %b[%c2][] : memref<9xi8> to memref<2xf32>"],
        "2 to 10",
    ),
]


@pytest.mark.parametrize(("ops", "message"), FAULTS)
def test_misuse_faults(ops, message):
    with pytest.raises(MemoryFault, match=message):
        run(*ops)


def test_the_stride_of_a_unit_axis_does_not_count():
    casts = (
        f"memref.cast %row : {ANY} to memref<?x?xf32>",
        f"memref.collapse_shape %row [[0, 1]] : {ANY} into {FLAT}",
    )
    assert run(*casts).allocated == 96


def test_a_conditional_dealloc_frees_once_and_spares_what_is_retained():
    done = tenbuf.execute(f"""func.func @f(%yes: i1, %no: i1) -> (i1, i1) {{
      %a = memref.alloc() : {M}
      %b = bufferization.clone %a : {M} to {M}
      %c = memref.alloc() : {M}
      %owned:2 = bufferization.dealloc (%a, %a, %b, %c : {M}, {M}, {M}, {M}) if (%yes, %yes, %yes, %no)
          retain (%b, %c : {M}, {M})
      memref.dealloc %b : {M}
      memref.dealloc %c : {M}
      return %owned#0, %owned#1 : i1, i1
    }}""", "f", np.True_, np.False_)  # fmt: skip
    assert done.results == (True, False)


def test_realloc_keeps_the_elements_and_frees_its_source():
    text = """func.func @f(%x: f32, %i: index) -> f32 {
      %a = memref.alloc() : memref<2xf32>
      memref.store %x, %a[%i] : memref<2xf32>
      %b = memref.realloc %a : memref<2xf32> to memref<8xf32>
      %y = memref.load %b[%i] : memref<8xf32>
      memref.dealloc %b : memref<8xf32>
      return %y : f32
    }"""
    assert tenbuf.run(text, "f", np.float32(2.5), np.int64(1)) == (2.5,)
