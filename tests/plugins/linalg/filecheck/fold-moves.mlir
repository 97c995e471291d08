// RUN: tenbuf bufferize %s --print-ir-after fold-moves 2>&1 >/dev/null | FileCheck %s

// The matmul reads the weight through a transposed map, and stays a matmul.
// CHECK-LABEL: func.func @transposed
// CHECK-NOT: linalg.transpose
// CHECK: linalg.matmul indexing_maps = [{{.*}} -> (d0, d2)>, {{.*}} -> (d1, d2)>, {{.*}} -> (d0, d1)>] ins(%arg0, %arg1 :
func.func @transposed(%x: tensor<2x3xf32>, %w: tensor<4x3xf32>, %c: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %empty = tensor.empty() : tensor<3x4xf32>
  %t = linalg.transpose ins(%w : tensor<4x3xf32>) outs(%empty : tensor<3x4xf32>) permutation = [1, 0]
  %y = linalg.matmul ins(%x, %t : tensor<2x3xf32>, tensor<3x4xf32>) outs(%c : tensor<2x4xf32>) -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}

// A reshape has merged the broadcast axis with another, so the loop along them is split.
// CHECK-LABEL: func.func @repeated
// CHECK-NOT: linalg.broadcast
// CHECK: linalg.elementwise kind=#linalg.elementwise_kind<add> indexing_maps = [{{.*}} -> (d0, d1)>, {{.*}} -> (d0)>, {{.*}} -> (d0, d1)>]
// CHECK: tensor.collapse_shape
func.func @repeated(%x: tensor<6xf32>, %v: tensor<2xf32>) -> tensor<6xf32> {
  %empty = tensor.empty() : tensor<2x3xf32>
  %b = linalg.broadcast ins(%v : tensor<2xf32>) outs(%empty : tensor<2x3xf32>) dimensions = [1]
  %flat = tensor.collapse_shape %b [[0, 1]] : tensor<2x3xf32> into tensor<6xf32>
  %y = linalg.add ins(%x, %flat : tensor<6xf32>, tensor<6xf32>) outs(%x : tensor<6xf32>) -> tensor<6xf32>
  return %y : tensor<6xf32>
}

// A splat becomes a scalar operand.
// CHECK-LABEL: func.func @splat
// CHECK: linalg.max ins(%arg0, %{{.*}} : tensor<6xf32>, f32)
func.func @splat(%x: tensor<6xf32>) -> tensor<6xf32> {
  %zeros = arith.constant dense<0.0> : tensor<6xf32>
  %y = linalg.max ins(%x, %zeros : tensor<6xf32>, tensor<6xf32>) outs(%x : tensor<6xf32>) -> tensor<6xf32>
  return %y : tensor<6xf32>
}
