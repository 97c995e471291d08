// RUN: tenbuf bufferize %s --print-ir-after refill-shared-fills 2>&1 >/dev/null | FileCheck %s

// Both matmuls accumulate into the same zeros. Each gets a fill of its own, which is cheaper than a copy.
// CHECK: %[[FIRST:.*]] = linalg.fill
// CHECK: %[[SECOND:.*]] = linalg.fill
// CHECK-DAG: linalg.matmul {{.*}} outs(%[[FIRST]] :
// CHECK-DAG: linalg.matmul {{.*}} outs(%[[SECOND]] :
func.func @shared_zeros(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4x4xf32>) {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<4x4xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<4x4xf32>) -> tensor<4x4xf32>
  %ab = linalg.matmul ins(%a, %b : tensor<4x4xf32>, tensor<4x4xf32>) outs(%zeros : tensor<4x4xf32>) -> tensor<4x4xf32>
  %ba = linalg.matmul ins(%b, %a : tensor<4x4xf32>, tensor<4x4xf32>) outs(%zeros : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %ab, %ba : tensor<4x4xf32>, tensor<4x4xf32>
}
