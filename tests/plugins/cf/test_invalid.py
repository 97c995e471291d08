"""What the func, cf and scf verifiers refuse, as mlir-opt does."""

import pytest
from support.checking import parse
from support.mlir import ToolError, mlir_opt, needs_mlir

from tenbuf import TenbufError

TEMPLATE = """
func.func private @callee(i32) -> i32
func.func @f(%n: index, %k: i32, %c: i1, %t: tensor<4xf32>) {{
  {}
  return
}}
"""
BODIES = {
    "%r = call @missing(%k) : (i32) -> i32": "not a function of this module",
    "%r = call @callee(%n) : (index) -> i32": "the callee takes (i32)",
    "call @callee(%k) : (i32) -> ()": "result list takes (i32)",
    "%f = constant @callee : () -> ()": "the function has '(i32) -> i32'",
    "call_indirect %k() : i32": "not the type of a function",
    '"func.call_indirect"(%k) : (i32) -> ()': "cannot call a value of type 'i32'",
    "return %k : i32\n^next:": "the function's result list takes ()",
    "func.func private @inner()": "directly inside a module",
    "cf.br ^next(%k : i32)\n^next:": "successor #0 takes ()",
    "cf.cond_br %c weights([1]), ^next, ^next\n^next:": "two weights",
    "cf.switch %n : index, [default: ^next]\n^next:": "expected an integer type",
    '"cf.switch"(%k)[^next, ^next] <{case_operand_segments = array<i32: 0>,'
    " operandSegmentSizes = array<i32: 1, 0, 0>}> : (i32) -> ()\n^next:": "one value for each case",
    "%r = scf.if %c -> i32 { scf.yield %k : i32 }": "needs an else region",
    "scf.if %c { scf.yield %k : i32 }": "'scf.if' takes ()",
    '"scf.if"(%c) ({}, {}) : (i1) -> ()': "exactly one block",
    "scf.for %i = %n to %n step %k {}": "type mismatch",
    "%r = scf.for %i = %n to %n step %n iter_args(%a = %k) -> i32 {}": "'scf.for' takes (i32)",
    "scf.for %i = %n to %n step %n iter_args(%a = %k) -> () {}": "1 carried values are given with 0 types",
    "scf.while : () -> () { scf.yield } do { scf.yield }": "first region with 'scf.condition'",
    "scf.while : () -> () { scf.condition(%c) %k : i32 } do { scf.yield }": "'scf.while' takes ()",
    "scf.index_switch %n case 1 { scf.yield } case 1 { scf.yield } default {}": "a case twice",
    "scf.execute_region {}": "needs an entry block",
    "scf.forall (%i, %j) in (4) {}": "as many lower bounds",
    "scf.forall (%i) in (4) { scf.forall.in_parallel { %x = arith.addi %k, %k : i32 } }": "only parallel",
    "%r = scf.forall (%i) in (1) shared_outs(%o = %t) -> tensor<4xf32> { scf.forall.in_parallel {"
    " tensor.parallel_insert_slice %o into %t[0] [4] [1] : tensor<4xf32> into tensor<4xf32> } }": "shared",
    "%z = arith.constant 0 : index scf.parallel (%i) = (%n) to (%n) step (%z) {}": "positive steps",
    "%r = scf.parallel (%i) = (%n) to (%n) step (%n) init (%k) -> i32 {}": "'scf.parallel' takes (i32)",
    "scf.foreach_thread (%i) in (%n) {}": "write 'scf.forall'",
}
PROGRAMS = {
    **{TEMPLATE.format(body): message for body, message in BODIES.items()},
    "func.func @f()": "cannot be public",
    "func.func @f() {}": "cannot be empty",
    "func.func private @f(%a: i32, i32)": "all of a function's arguments have names",
    "func.func private @f(i32 {plain})": "only dialect attributes",
    'func.func private @f() attributes {sym_name = "g"}': "already given",
    "func.func @f(i32) {\n^entry(%a: i64):\n  return\n}": "its entry block takes (i64)",
}


@pytest.mark.parametrize(("text", "message"), PROGRAMS.items(), ids=PROGRAMS.values())
def test_is_refused_at_a_location(text, message):
    with pytest.raises(TenbufError) as caught:
        parse(text)
    assert message in caught.value.message
    assert caught.value.location is not None


@needs_mlir
@pytest.mark.parametrize("text", PROGRAMS, ids=PROGRAMS.values())
def test_mlir_refuses_it_too(text):
    with pytest.raises(ToolError):
        mlir_opt(text)
