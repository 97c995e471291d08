"""Windows whose offsets wrap at 64 bits keep their values, and those that cannot wrap stay in place."""

import numpy as np
import pytest
from support.checking import check_in_interpreter, parse

import tenbuf

MAX = 2**63 - 1
T = "tensor<8xf32>"


def times(factor):
    return f"%k = arith.constant {factor} : index\n%p = arith.muli %n, %k : index\n"


def apply(expression, operand="%p", op="apply"):
    return f"%at = affine.{op} affine_map<(a) -> ({expression})>({operand})"


# The offset %at is 3 for this %n, though with exact arithmetic it never is.
OFFSETS = {
    "mod": (times(5) + "%q = arith.addi %p, %c1 : index\n" + apply("a mod 5", "%q"), -7378697629483820646),
    "floordiv": (
        times(2**32)
        + f"%q = affine.apply affine_map<(a) -> (a floordiv {2**32})>(%p)\n%d = arith.subi %q, %n : index\n"
        + apply(f"a + {2**32 + 3}", "%d"),
        2**32,
    ),
    "min": (
        f"""%far = arith.addi %n, %c1 : index
        %least = arith.minsi %n, %far : index
        %gap = arith.subi %least, %n : index
        {apply("a + 2", "%gap")}""",
        MAX,
    ),
    "max of a sum": (
        "%big = arith.maxsi %n, %c1 : index\n%p = arith.addi %big, %big : index\n" + apply("a + 5"),
        MAX,
    ),
}


@pytest.mark.parametrize(("offset", "number"), OFFSETS.values(), ids=OFFSETS)
def test_a_window_that_wraps_onto_a_write_is_kept(offset, number):
    text = f"""func.func @entry(%t: {T} {{bufferization.writable = true}}, %n: index, %x: f32)
        -> ({T}, f32, index) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {offset}
      %kept = tensor.extract_slice %t[%at] [1] [1] : {T} to tensor<1xf32>
      %new = tensor.splat %x : tensor<1xf32>
      %r = tensor.insert_slice %new into %t[3] [1] [1] : tensor<1xf32> into {T}
      %old = tensor.extract %kept[%c0] : tensor<1xf32>
      return %r, %old, %at : {T}, f32, index
    }}"""
    inputs = np.arange(8, dtype="f4"), np.int64(number), np.float32(-1)
    assert tenbuf.run(parse(text), "entry", *inputs)[2] == 3
    check_in_interpreter(text, *inputs)


def test_neighbours_at_an_unknown_offset_are_disjoint():
    text = f"""func.func @entry(%t: {T} {{bufferization.writable = true}}, %n: index) -> {T} {{
      %next = affine.apply affine_map<(a) -> (a + 2)>(%n)
      %in = tensor.extract_slice %t[%n] [2] [1] : {T} to tensor<2xf32>
      %out = tensor.extract_slice %t[%next] [2] [1] : {T} to tensor<2xf32>
      %new = linalg.negf ins(%in : tensor<2xf32>) outs(%out : tensor<2xf32>) -> tensor<2xf32>
      %r = tensor.insert_slice %new into %t[%next] [2] [1] : tensor<2xf32> into {T}
      return %r : {T}
    }}"""
    assert check_in_interpreter(text, np.arange(8, dtype="f4"), np.int64(3)).after.allocated == 0


def test_the_parts_of_a_dynamic_concat_are_computed_in_place():
    D, parts = "tensor<?xf32>", range(5)
    negations = "".join(f"%n{n} = linalg.negf ins(%a{n} : {D}) outs(%a{n} : {D}) -> {D}\n" for n in parts)
    text = f"""func.func @entry({", ".join(f"%a{n}: {D}" for n in parts)}) -> {D} {{
      {negations}
      %r = tensor.concat dim(0) {", ".join(f"%n{n}" for n in parts)} : ({", ".join([D] * 5)}) -> {D}
      return %r : {D}
    }}"""
    assert check_in_interpreter(text, *[np.ones(n + 1, "f4") for n in parts]).after.copied == 0


@pytest.mark.parametrize(
    ("expression", "number", "is_folded"),
    [("(a + 1) mod 5", 7, True), ("(a + 1) mod 5", MAX, False), ("(a * 4) floordiv 8", 2**62, False)],
)
def test_a_map_that_overflows_midway_is_not_folded(expression, number, is_folded):
    text = f"""func.func @entry() -> index {{
      %p = arith.constant {number} : index
      {apply(expression)}
      return %at : index
    }}"""
    assert ("affine.apply" not in str(tenbuf.bufferize(parse(text)))) == is_folded
