"""Quantized tensors live in their storage type between the casts."""

import numpy as np
import pytest
from support.checking import check_in_interpreter, parse
from support.mlir import mlir_opt, needs_mlir

import tenbuf

X = np.float32([[1.0, 2.75, 3.5, 0.0], [8.0, 20.0, 0.25, 6.0]])
TYPES = {
    "<i8:f32, 0.5>": [[2, 5, 7, 0], [16, 40, 0, 12]],
    "<i8<-8:7>:f32, 0.5:-3>": [[-1, 2, 4, -3], [7, 7, -2, 7]],
    "<u8:f32, 0.125:10>": [[18, 32, 38, 10], [74, 170 - 256, 12, 58]],
    "<i8:f32:0, {0.5, 2.0:1}>": [[2, 5, 7, 0], [5, 11, 1, 4]],
    "<i8:f32:{0:1, 1:2}, {{1.0, 0.5}, {4.0, 0.25:1}}>": [[1, 2, 7, 0], [2, 5, 2, 25]],
}


def casts(parameters):
    return f"""!q = tensor<2x4x!quant.uniform{parameters}>
    func.func @f(%x: tensor<2x4xf32>, %given: tensor<2x4xi8>) -> (tensor<2x4xi8>, tensor<2x4xf32>) {{
      %q = quant.qcast %x : tensor<2x4xf32> to !q
      %stored = quant.scast %q : !q to tensor<2x4xi8>
      %other = quant.scast %given : tensor<2x4xi8> to !q
      %y = quant.dcast %other : !q to tensor<2x4xf32>
      return %stored, %y : tensor<2x4xi8>, tensor<2x4xf32>
    }}"""


@pytest.mark.parametrize(("parameters", "stored"), TYPES.items(), ids=TYPES)
def test_casts_of_tensors(parameters, stored):
    assert check_in_interpreter(casts(parameters), X, stored).after.results[0].tolist() == stored


@needs_mlir
@pytest.mark.parametrize(("parameters", "stored"), TYPES.items(), ids=TYPES)
def test_casts_mean_what_mlir_lowers_them_to(parameters, stored):
    lowered = mlir_opt(casts(parameters), "--lower-quant-ops", "--canonicalize")
    tenbuf.check(parse(casts(parameters)), "f", X, stored, against=tenbuf.bufferize(lowered))


def test_quantized_tensors_go_through_loops_slices_and_bodies():
    text = """!q = !quant.uniform<i8:f32, 0.5>
    #id = affine_map<(i) -> (i)>
    func.func @f(%x: tensor<?xf32>, %y: f32) -> tensor<2xf32> {
      %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index  %c2 = arith.constant 2 : index
      %all = quant.qcast %x : tensor<?xf32> to tensor<?x!q>
      %moved = scf.for %i = %c0 to %c2 step %c1 iter_args(%t = %all) -> tensor<?x!q> {
        %j = arith.addi %i, %c2 : index
        %e = tensor.extract %all[%j] : tensor<?x!q>
        %u = tensor.insert %e into %t[%i] : tensor<?x!q>
        scf.yield %u : tensor<?x!q>
      }
      %head = tensor.extract_slice %moved[0] [2] [1] : tensor<?x!q> to tensor<2x!q>
      %sums = linalg.generic {indexing_maps = [#id], iterator_types = ["parallel"]}
          outs(%head : tensor<2x!q>) {
      ^bb0(%e: !q):
        %d = quant.dcast %e : !q to f32
        %s = arith.addf %d, %y : f32
        %n = quant.qcast %s : f32 to !q
        linalg.yield %n : !q
      } -> tensor<2x!q>
      %r = quant.dcast %sums : tensor<2x!q> to tensor<2xf32>
      return %r : tensor<2xf32>
    }"""
    assert check_in_interpreter(text, X[0], 1.0).after.results[0].tolist() == [4.5, 1.0]


def test_quantized_tensors_are_transposed_and_padded():
    text = """!q = !quant.uniform<i8:f32, 0.25>
    func.func @f(%x: tensor<2x4xf32>, %y: f32) -> tensor<4x3xf32> {
      %q = quant.qcast %x : tensor<2x4xf32> to tensor<2x4x!q>
      %border = quant.qcast %y : f32 to !q
      %empty = tensor.empty() : tensor<4x2x!q>
      %t = linalg.transpose ins(%q : tensor<2x4x!q>) outs(%empty : tensor<4x2x!q>) permutation = [1, 0]
      %p = tensor.pad %t low[0, 0] high[0, 1] {
      ^bb0(%i: index, %j: index):
        tensor.yield %border : !q
      } : tensor<4x2x!q> to tensor<4x3x!q>
      %r = quant.dcast %p : tensor<4x3x!q> to tensor<4x3xf32>
      return %r : tensor<4x3xf32>
    }"""
    assert check_in_interpreter(text, X, 1.0).after.results[0].tolist() == [[*row, 1] for row in X.T]


@pytest.mark.parametrize(
    "parameters",
    [
        "<i8:f32, -1.0>",
        "<i64:f32, 1.0>",
        "<i8<0:300>:f32, 1.0>",
        "<i8:i8, 1.0>",
        "<i8:f32:0, 1.0>",
        "<i8:f16, 1.0>",
        "<i8:f32:0, {1.0, 2.0, 3.0}>",
        "<i8:f32:2, {1.0}>",
        "<i8:f32:{0:1}, {{1.0}, {1.0, 2.0}}>",
        "<i16:f32, 1.0>",
    ],
)
def test_a_type_that_does_not_fit_is_refused(parameters):
    with pytest.raises(tenbuf.TenbufError) as error:
        parse(casts(parameters))
    assert error.value.location
