// RUN: tenbuf opt %s --canonicalize | FileCheck %s

// A static size is a constant, and integer arithmetic on constants folds.
// CHECK-LABEL: @constants
// CHECK-NEXT: %[[EIGHT:.*]] = arith.constant 8 : index
// CHECK-NEXT: return %[[EIGHT]]
func.func @constants(%t: tensor<4xf32>) -> index {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %t, %c0 : tensor<4xf32>
  %twice = arith.addi %n, %n : index
  return %twice : index
}

// A reshape that undoes another gives the first one's source.
// CHECK-LABEL: @reshapes
// CHECK-SAME: (%[[T:.*]]: tensor<6xf32>)
// CHECK-NEXT: return %[[T]]
func.func @reshapes(%t: tensor<6xf32>) -> tensor<6xf32> {
  %rows = tensor.expand_shape %t [[0, 1]] output_shape [2, 3] : tensor<6xf32> into tensor<2x3xf32>
  %flat = tensor.collapse_shape %rows [[0, 1]] : tensor<2x3xf32> into tensor<6xf32>
  return %flat : tensor<6xf32>
}
