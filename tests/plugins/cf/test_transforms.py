"""Folds and edits of control flow keep the values."""

import numpy as np
import pytest
from support.checking import parse

import tenbuf
from tenbuf.api import simplify

TEMPLATE = """
func.func @f(%a: tensor<4xf32>, %b: tensor<4xf32>, %x: f32, %c: i1) -> (tensor<4xf32>, tensor<4xf32>) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %false = arith.constant false
  {}
  return %r#0, %r#1 : !t, !t
}}
"""
# Each body, with the result counts of the scf ops that remain.
FOLDS = {
    "constant-if": (
        """%r:2 = scf.if %false -> (!t, !t) { scf.yield %a, %b : !t, !t } else {
          %u = tensor.insert %x into %b[%c1] : !t
          scf.yield %u, %a : !t, !t
        }""",
        [],
    ),
    "alike": (
        "%r:2 = scf.if %c -> (!t, !t) { scf.yield %a, %b : !t, !t } else { scf.yield %a, %a : !t, !t }",
        [1],
    ),
    "for": (
        """%r:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%p = %a, %q = %b) -> (!t, !t) {
          %e = tensor.extract %p[%i] : !t
          %u = tensor.insert %e into %q[%i] : !t
          scf.yield %p, %u : !t, !t
        }""",
        [1],
    ),
    "for-swaps": (
        """%r:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%p = %a, %q = %b) -> (!t, !t) {
          scf.yield %q, %p : !t, !t
        }""",
        [2],
    ),
    "while": (
        """%r:3 = scf.while (%i = %c0, %p = %a, %q = %b) : (index, !t, !t) -> (!t, !t, index) {
          %more = arith.cmpi slt, %i, %c3 : index
          scf.condition(%more) %q, %p, %i : !t, !t, index
        } do {
        ^body(%q: !t, %p: !t, %i: index):
          %e = tensor.extract %p[%i] : !t
          %u = tensor.insert %e into %q[%i] : !t
          %next = arith.addi %i, %c1 : index
          scf.yield %next, %p, %u : index, !t, !t
        }""",
        [2],
    ),
    "forall": (
        """%r:2 = scf.forall (%i) in (3) shared_outs(%p = %a, %q = %b) -> (!t, !t) {
          %s = tensor.extract_slice %p[%i] [1] [1] : !t to tensor<1xf32>
          scf.forall.in_parallel {
            tensor.parallel_insert_slice %s into %q[%i] [1] [1] : tensor<1xf32> into !t
          }
        }""",
        [1],
    ),
}


@pytest.mark.parametrize("name", FOLDS)
def test_fold(name):
    body, remaining = FOLDS[name]
    original = parse("!t = tensor<4xf32>" + TEMPLATE.format(body))
    folded = original.clone()
    simplify(folded.context, folded.op)
    assert [len(op.results) for op in folded.op.walk() if op.kind.flow] == remaining
    assert tenbuf.check(original, against=str(folded)).compared == 8


def test_one_edge_of_a_switch_can_pass_other_values():
    module = parse("""
      func.func @f(%k: i32, %a: i32, %b: i32) -> i32 {
        cf.switch %k : i32, [default: ^one(%k : i32), 1: ^none, 2: ^one(%b : i32)]
      ^none:
        return %k : i32
      ^one(%x: i32):
        return %x : i32
      }""")
    entry, none, _ = module.functions()[0].regions[0].blocks
    switch = entry.terminator
    switch.kind.set_successor_operands(switch, {1: [entry.args[1]]})
    none.terminator.set_operand(0, none.add_argument(entry.args[1].type))
    assert [tenbuf.run(str(module), "f", k, 10, 20)[0] for k in range(4)] == [0, 10, 20, 3]


def test_a_switch_reads_cases_in_hexadecimal_form():
    module = parse("""
      func.func @f(%k: i16) -> i1 {
        %yes = arith.constant true
        %no = arith.constant false
        "cf.switch"(%k, %no, %yes, %yes)[^end, ^end, ^end] <{
          case_values = dense<"0xFEFF0001"> : vector<2xi16>, case_operand_segments = array<i32: 1, 1>,
          operandSegmentSizes = array<i32: 1, 1, 2>}> : (i16, i1, i1, i1) -> ()
      ^end(%found: i1):
        return %found : i1
      }""")
    assert [tenbuf.run(module, "f", np.int16(k))[0] for k in (-2, 1, 256)] == [True, False, True]
