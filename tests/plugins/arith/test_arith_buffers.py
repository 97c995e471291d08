import re

import numpy as np
import pytest
from support.mlir import needs_mlir
from support.native import run_native

import tenbuf

CONTEXT = tenbuf.Context()
CONSTANTS = """
func.func private @__constant_2xf32()
func.func @f(%i: index) -> (f32, f32) {
  %a = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %b = arith.constant dense<[3.0, 4.0]> : tensor<2xf32>
  %x = tensor.extract %a[%i] : tensor<2xf32>
  %y = tensor.extract %b[%i] : tensor<2xf32>
  return %x, %y : f32, f32
}
func.func @g(%i: index) -> f32 {
  %a = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %x = tensor.extract %a[%i] : tensor<2xf32>
  return %x : f32
}"""
UNRANKED = """
func.func @f(%a: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %any = tensor.cast %a : tensor<2x3xf32> to tensor<*xf32>
  %sum = arith.addf %any, %any : tensor<*xf32>
  %size = math.absf %sum : tensor<*xf32>
  %r = tensor.cast %size : tensor<*xf32> to tensor<2x3xf32>
  return %r : tensor<2x3xf32>
}"""


def test_equal_constants_share_a_global_with_a_free_name():
    module = tenbuf.bufferize(CONSTANTS, context=CONTEXT, alignment=16)
    found = re.findall(r'memref.global "private" constant @(\w+) .*alignment = 16', str(module))
    assert sorted(found) == ["__constant_2xf32_0", "__constant_2xf32_1"]
    execution = tenbuf.execute(module, "f", np.int64(1))
    assert (execution.results, execution.allocated) == ((2, 4), 0)
    assert tenbuf.run(module, "g", np.int64(0)) == (1,)


def test_each_module_holds_its_own_globals():
    module = tenbuf.bufferize(f"module @a {{{CONSTANTS}}} module @b {{{CONSTANTS}}}", context=CONTEXT)
    assert [sum(op.name == "memref.global" for op in inner.body) for inner in module.body] == [2, 2]


@pytest.mark.parametrize(("flag", "expected"), [(True, 1), (False, 3)])
def test_a_selected_tensor_is_read_where_it_is(flag, expected):
    text = """
    func.func @f(%c: i1, %a: tensor<2xf32>, %b: tensor<4xf32>, %i: index) -> f32 {
      %odd = tensor.extract_slice %b[1] [2] [2] : tensor<4xf32> to tensor<2xf32>
      %t = arith.select %c, %a, %odd : tensor<2xf32>
      %x = tensor.extract %t[%i] : tensor<2xf32>
      return %x : f32
    }"""
    arguments = np.bool_(flag), np.arange(2, dtype="f"), np.arange(4, dtype="f"), np.int64(1)
    execution = tenbuf.execute(tenbuf.bufferize(text, context=CONTEXT), "f", *arguments)
    assert (execution.results, execution.allocated, execution.copied) == ((expected,), 0, 0)


def test_poison_is_a_buffer_to_write_into():
    text = """
    func.func @f(%x: f32) -> tensor<3xf32> {
      %t = ub.poison : tensor<3xf32>
      %r = linalg.fill ins(%x : f32) outs(%t : tensor<3xf32>) -> tensor<3xf32>
      return %r : tensor<3xf32>
    }"""
    execution = tenbuf.execute(tenbuf.bufferize(text, context=CONTEXT), "f", np.float32(2))
    assert (execution.results[0].tolist(), execution.allocated, execution.copied) == ([2, 2, 2], 12, 0)


@needs_mlir
def test_unranked_operands():
    module, a = tenbuf.bufferize(UNRANKED, context=CONTEXT), np.float32([[1, -2, 3], [4, 5, -6]])
    native = run_native(str(module), "f", a)
    assert tenbuf.run(module, "f", a)[0].tolist() == native.results[0].tolist() == abs(2 * a).tolist()
    assert native.leaked == 0
