"""`ir.Module`s of MLIR's Python bindings go in and come out."""

import re

import pytest
from support.checking import CONTEXT
from support.iree import ir_module, needs_iree

import tenbuf

pytestmark = needs_iree
PROGRAM = """func.func @f(%t: tensor<2xi8> loc("t"), %x: i8, %i: index) -> tensor<2xi8> {
  %w = arith.constant dense_resource<weights> : tensor<2xi8>
  %u = tensor.insert %x into %t[%i] : tensor<2xi8> loc(callsite("set"("net.py":7:3) at "main.py":20:1))
  %s = arith.addi %u, %w : tensor<2xi8> loc("net.py":8:3 to :9)
  return %s : tensor<2xi8>
} loc("net.py":1:1)
{-# dialect_resources: {builtin: {weights: "0x010000000A14"}} #-}"""


def test_the_result_is_a_new_module_in_the_same_context():
    given = ir_module(PROGRAM)
    before = str(given)
    result = tenbuf.bufferize(given, context=CONTEXT, donate="all")
    assert type(result) is type(given) and result.context is given.context and result.operation.verify()
    assert str(given) == before and "tensor.insert" not in str(result)
    for module in (given, result):
        assert tenbuf.run(module, "f", [1, 2], 5, 0, context=CONTEXT)[0].tolist() == [15, 22]
    assert tenbuf.check(given, against=result, context=CONTEXT).compared == 2


def test_locations_are_kept_and_new_ops_get_their_causes():
    result = tenbuf.bufferize(ir_module(PROGRAM), context=CONTEXT)
    (function,) = [op for op in result.body.operations if op.operation.name == "func.func"]
    block = function.regions[0].blocks[0]
    locations = {op.operation.name: str(op.location) for op in block.operations}
    setter = 'loc(callsite("set"("net.py":7:3) at "main.py":20:1))'
    assert locations["memref.store"] == locations["memref.copy"] == setter
    assert locations["linalg.generic"] == 'loc("net.py":8:3 to :9)'
    assert (str(function.location), str(block.arguments[0].location)) == ('loc("net.py":1:1)', 'loc("t")')


def test_an_error_names_the_place_in_the_ops_location():
    text = re.sub("tensor.insert .*? loc", '"my.op"(%t) : (tensor<2xi8>) -> tensor<2xi8> loc', PROGRAM)
    with pytest.raises(tenbuf.BufferizeError, match=r"^net.py:7:3: error: .*my.op"):
        tenbuf.bufferize(ir_module(text), context=CONTEXT)
    assert "my.op" in str(tenbuf.bufferize(ir_module(text), context=CONTEXT, allow_unknown_ops=True))


def test_explain():
    explanation = tenbuf.explain(ir_module(PROGRAM), context=CONTEXT)
    assert "net.py:7:3" in explanation.text() and explanation.copied.value == 2
    assert "net.py" in explanation.html()


def test_a_result_that_the_context_refuses():
    def copy(b, source, target):
        b.create("linalg.abs", [source], [target])  # LLVM 24 has no such op.

    given = ir_module(
        PROGRAM.replace("i8", "f32").replace("dense_resource<weights>", "dense<1.0>").replace("addi", "addf")
    )
    with pytest.raises(tenbuf.BufferizeError, match="context cannot read the result"):
        tenbuf.bufferize(given, context=CONTEXT, copy=copy)


def test_via_is_refused():
    with pytest.raises(tenbuf.OptionError, match="takes no `via`"):
        tenbuf.bufferize(ir_module(PROGRAM), via="mlir-opt")
