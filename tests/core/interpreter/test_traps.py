"""Traps, arithmetic that wraps, and what `check` makes of traps and globals."""

import numpy as np
import pytest
from support.checking import parse

import tenbuf
from tenbuf import MemoryFault, Mismatch, Trap
from tenbuf.testing import assert_keeps_values


def on_indices(body, *numbers):
    text = f"func.func @f(%a: index, %b: index) -> index {{\n {body}\n return %r : index }}"
    return tenbuf.run(parse(text), "f", *numbers)[0]


DIVISIONS = [
    *(f"arith.{op}{sign}i %a, %b : index" for op in ("div", "rem", "ceildiv") for sign in "su"),
    "arith.floordivsi %a, %b : index",
    "index.divs %a, %b",
    "index.remu %a, %b",
    *(f"affine.apply affine_map<()[a, b] -> (a {op} b)>()[%a, %b]" for op in ("floordiv", "ceildiv", "mod")),
    "affine.min affine_map<()[a, b] -> (a mod b, 9)>()[%a, %b]",
]


@pytest.mark.parametrize("op", DIVISIONS)
def test_a_division_by_zero_traps(op):
    assert on_indices(f"%r = {op}", 6, 3) in (0, 2)
    with pytest.raises(Trap, match="divides by zero") as caught:
        on_indices(f"%r = {op}", 6, 0)
    assert not isinstance(caught.value, MemoryFault) and caught.value.location.line == 2


@pytest.mark.parametrize("op", ["tensor.empty(%a) : tensor<?xf32>", "memref.alloc(%a) : memref<?xf32>"])
def test_a_huge_allocation_traps(op):
    with pytest.raises(Trap, match="more memory than there is"):
        on_indices(f"%huge = {op}\n %r = arith.constant 0 : index", 2**62, 0)


@pytest.mark.parametrize(
    "body",
    [
        "%r = affine.apply affine_map<()[a, b] -> ((a * 4 + b) floordiv 2)>()[%a, %b]",
        "%c = arith.constant 4 : index\n %p = index.mul %a, %c\n %r = arith.maxsi %p, %c : index",
    ],
)
def test_indices_wrap_at_64_bits(body):
    assert on_indices(body, 2**62 + 1, 4) == 4


TEMPLATE = """memref.global @g : memref<f32> = dense<1.0>
func.func @f(%m: memref<4xf32>, %x: f32, %i: index, %ok: i1) {{
  {}
  return
}}"""
ASSERT = 'cf.assert %ok, "no"\n'
WRITES = {
    "argument 0": "memref.store %x, %m[%i] : memref<4xf32>\n",
    "global @g": "%g = memref.get_global @g : memref<f32>\n memref.store %x, %g[] : memref<f32>\n",
}


def check(original, other, index=0):
    inputs = np.zeros(4), 5, index, False
    return tenbuf.check(parse(TEMPLATE.format(original)), "f", *inputs, against=TEMPLATE.format(other))


def test_globals_are_compared_whichever_side_writes_them():
    write = WRITES["global @g"]
    assert check(write, write).compared == 5
    for sides in ((write, ""), ("", write)):
        with pytest.raises(Mismatch, match=r"global @g is [15]\.0, but the original gives"):
            check(*sides)


def test_a_trap_on_one_side_is_a_failure():
    with pytest.raises(Trap, match="the other does not trap"):
        check(ASSERT, "")
    with pytest.raises(Trap, match="the original program has no such fault"):
        check("", ASSERT)


@pytest.mark.parametrize("memory", WRITES)
def test_no_write_may_move_ahead_of_a_trap(memory):
    write = WRITES[memory]
    agreement = check(write + ASSERT, write + ASSERT)
    assert agreement.after.trap and "both programs trap" in agreement.warnings[0].message
    with pytest.raises(Mismatch, match=f"{memory}.* shows a write that the original has not made"):
        check(ASSERT + write, write + ASSERT)


def test_an_access_out_of_bounds_does_not_stand_in_for_an_assertion():
    write = WRITES["argument 0"]
    with pytest.raises(MemoryFault, match=r"(?s)out of bounds.*traps here: assertion failed"):
        check(ASSERT + write, write + ASSERT, index=9)


def test_a_donated_argument_is_not_written_ahead_of_a_trap():
    tensors = """func.func @f(%t: tensor<4xf32>, %x: f32, %i: index, %ok: i1) -> tensor<4xf32> {{
      {} {}
      return %u : tensor<4xf32>
    }}"""
    insert = "%u = tensor.insert %x into %t[%i] : tensor<4xf32>\n"
    early, late = tensors.format(insert, ASSERT), tensors.format(ASSERT, insert)
    inputs = np.zeros(4), 5, 0, False
    assert_keeps_values(early, "f", *inputs, donate=True, traps=True)
    with pytest.raises(Trap, match="assertion failed"):
        assert_keeps_values(early, "f", *inputs, donate=True)
    with pytest.raises(Mismatch, match=r"argument 0 at \[0\] shows a write"):
        tenbuf.check(late, "f", *inputs, against=str(tenbuf.bufferize(early, donate=True)))
