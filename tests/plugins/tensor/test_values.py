"""Values held against NumPy, before and after bufferizing, for what mlir-opt cannot bufferize itself."""

import numpy as np
import pytest
from support.mlir import needs_mlir
from support.native import run_native

import tenbuf
from tenbuf.errors import BufferizeError, MemoryFault

CUBE = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
PAIRS = np.array([[2, 4], [0, 1]], np.int32)
TRIPLES = np.array([[[2, 3, 4]], [[0, 1, 2]]], np.int64)
NUMBERS = np.array([[-1.5, 0.0, 3.0], [np.inf, -0.0, 1e-40]], np.float32)


def updated(array, subscript, values):
    result = array.copy()
    result[subscript] = values
    return result


CASES = {
    "gather": (
        """
        func.func @entry(%t: tensor<3x?x5xf32>, %pairs: tensor<?x2xi32>, %point: tensor<3xindex>)
            -> (tensor<?x?xf32>, tensor<?x1x?x1xf32>, tensor<f32>) {
          %0 = tensor.gather %t[%pairs] gather_dims([0, 2])
              : (tensor<3x?x5xf32>, tensor<?x2xi32>) -> tensor<?x?xf32>
          %1 = tensor.gather %t[%pairs] gather_dims([0, 2])
              : (tensor<3x?x5xf32>, tensor<?x2xi32>) -> tensor<?x1x?x1xf32>
          %2 = tensor.gather %t[%point] gather_dims([0, 1, 2])
              : (tensor<3x?x5xf32>, tensor<3xindex>) -> tensor<f32>
          return %0, %1, %2 : tensor<?x?xf32>, tensor<?x1x?x1xf32>, tensor<f32>
        }""",
        [CUBE, PAIRS, TRIPLES[0, 0]],
        [CUBE[[2, 0], :, [4, 1]], CUBE[[2, 0], :, [4, 1]].reshape(2, 1, 4, 1), CUBE[2, 3, 4]],
    ),
    "scatter": (
        """
        func.func @entry(%t: tensor<3x?x5xf32>, %rows: tensor<2x?xf32>, %pairs: tensor<2x2xi32>,
                         %cells: tensor<2x1x1x1x1xf32>, %triples: tensor<2x1x3xindex>)
            -> (tensor<3x?x5xf32>, tensor<3x?x5xf32>) {
          %0 = tensor.scatter %rows into %t[%pairs] scatter_dims([0, 2]) unique
              : (tensor<2x?xf32>, tensor<3x?x5xf32>, tensor<2x2xi32>) -> tensor<3x?x5xf32>
          %1 = tensor.scatter %cells into %t[%triples] scatter_dims([0, 1, 2]) unique
              : (tensor<2x1x1x1x1xf32>, tensor<3x?x5xf32>, tensor<2x1x3xindex>) -> tensor<3x?x5xf32>
          return %0, %1 : tensor<3x?x5xf32>, tensor<3x?x5xf32>
        }""",
        [CUBE, -CUBE[0, :2, :4], PAIRS, np.float32([-7, -8]).reshape(2, 1, 1, 1, 1), TRIPLES],
        [
            updated(CUBE, np.s_[[2, 0], :, [4, 1]], -CUBE[0, :2, :4]),
            updated(CUBE, np.s_[[2, 0], [3, 1], [4, 2]], [-7, -8]),
        ],
    ),
    "bitcast": (
        """
        func.func @entry(%t: tensor<2x?xf32>) -> (tensor<?x3xi32>, tensor<2x3xf32>, tensor<2x3xi32>) {
          %unsigned = tensor.bitcast %t : tensor<2x?xf32> to tensor<2x3xui32>
          %0 = tensor.bitcast %unsigned : tensor<2x3xui32> to tensor<?x3xi32>
          %signed = tensor.bitcast %unsigned : tensor<2x3xui32> to tensor<2x3xsi32>
          %1 = tensor.bitcast %signed : tensor<2x3xsi32> to tensor<2x3xf32>
          %unranked = tensor.cast %t : tensor<2x?xf32> to tensor<*xf32>
          %bits = tensor.bitcast %unranked : tensor<*xf32> to tensor<*xi32>
          %2 = tensor.cast %bits : tensor<*xi32> to tensor<2x3xi32>
          return %0, %1, %2 : tensor<?x3xi32>, tensor<2x3xf32>, tensor<2x3xi32>
        }""",
        [NUMBERS],
        [NUMBERS.view(np.int32), NUMBERS, NUMBERS.view(np.int32)],
    ),
    "unranked": (
        """
        func.func @entry(%t: tensor<3x4x5xf32>, %shape: tensor<2xi32>) -> (tensor<?x?xf32>, index, index) {
          %c1 = arith.constant 1 : index
          %part = tensor.extract_slice %t[1, 0, 1] [2, 4, 3] [1, 1, 1]
              : tensor<3x4x5xf32> to tensor<2x4x3xf32>
          %unranked = tensor.cast %part : tensor<2x4x3xf32> to tensor<*xf32>
          %reshaped = tensor.reshape %unranked(%shape) : (tensor<*xf32>, tensor<2xi32>) -> tensor<*xf32>
          %rank = tensor.rank %reshaped : tensor<*xf32>
          %size = tensor.dim %reshaped, %c1 : tensor<*xf32>
          %0 = tensor.cast %reshaped : tensor<*xf32> to tensor<?x?xf32>
          return %0, %rank, %size : tensor<?x?xf32>, index, index
        }""",
        [CUBE, np.int32([4, 6])],
        [CUBE[1:, :, 1:4].reshape(4, 6), np.int64(2), np.int64(6)],
    ),
    "units-and-zeros": (
        """
        func.func @entry(%t: tensor<?xf32>, %none: tensor<?xf32>, %shape: tensor<0xindex>, %n: index)
            -> (tensor<?x1xf32>, tensor<f32>, tensor<2xf32>, tensor<3xf32>, tensor<?xf32>) {
          %x = arith.constant 9.0 : f32
          %cell = tensor.extract_slice %t[2] [%n] [1] : tensor<?xf32> to tensor<?xf32>
          %scalar = tensor.collapse_shape %cell [] : tensor<?xf32> into tensor<f32>
          %0 = tensor.expand_shape %scalar [] output_shape [%n, 1] : tensor<f32> into tensor<?x1xf32>
          %1 = tensor.reshape %0(%shape) : (tensor<?x1xf32>, tensor<0xindex>) -> tensor<f32>
          %2 = tensor.pad %none low[2] high[0] {
          ^bb0(%i: index):
            tensor.yield %x : f32
          } : tensor<?xf32> to tensor<2xf32>
          %nothing = tensor.from_elements : tensor<0xf32>
          %one = tensor.from_elements %x : tensor<1xf32>
          %3 = tensor.concat dim(0) %nothing, %2, %one, %none
              : (tensor<0xf32>, tensor<2xf32>, tensor<1xf32>, tensor<?xf32>) -> tensor<3xf32>
          %row = tensor.expand_shape %cell [[0, 1]] output_shape [1, %n]
              : tensor<?xf32> into tensor<1x?xf32>
          %4 = tensor.collapse_shape %row [[0, 1]] : tensor<1x?xf32> into tensor<?xf32>
          return %0, %1, %2, %3, %4
              : tensor<?x1xf32>, tensor<f32>, tensor<2xf32>, tensor<3xf32>, tensor<?xf32>
        }""",
        [CUBE[0, 0], np.float32([]), np.int64([]), np.int64(1)],
        [np.float32(values) for values in ([[2]], 2, [9, 9], [9, 9, 9], [2])],
    ),
}


def assert_same_bits(results, expected):
    for result, wanted in zip(map(np.asarray, results), expected, strict=True):
        np.testing.assert_array_equal(result, wanted, strict=True)
        assert result.tobytes() == wanted.tobytes()


@pytest.mark.parametrize("name", CASES)
def test_values_on_tensors(name):
    text, arguments, expected = CASES[name]
    assert_same_bits(tenbuf.run(text, "entry", *arguments), expected)


@pytest.mark.parametrize("name", CASES)
def test_values_on_buffers(name):
    text, arguments, expected = CASES[name]
    assert_same_bits(tenbuf.run(tenbuf.bufferize(text), "entry", *arguments), expected)


@needs_mlir
@pytest.mark.parametrize("name", CASES)
def test_native_values(name):
    text, arguments, expected = CASES[name]
    native = run_native(str(tenbuf.bufferize(text)), "entry", *arguments)
    assert_same_bits(native.results, expected)
    assert native.leaked == 0


def test_negative_padding_is_refused():
    text = """
        func.func @entry(%t: tensor<4xf32>, %x: f32) -> tensor<3xf32> {
          %0 = tensor.pad %t low[-1] high[0] {
          ^bb0(%i: index):
            tensor.yield %x : f32
          } : tensor<4xf32> to tensor<3xf32>
          return %0 : tensor<3xf32>
        }"""
    with pytest.raises(BufferizeError, match="negative padding"):
        tenbuf.bufferize(text)
    with pytest.raises(MemoryFault, match="negative padding"):
        tenbuf.run(text, "entry", CUBE[0, 0, :4], np.float32(0))
