// RUN: tenbuf bufferize %s --memory-budget 1KiB --print-ir-after meet-memory-budget 2>&1 >/dev/null | FileCheck %s

// The hidden layer never exists whole: both products run on four rows at a time.
// CHECK-LABEL: @two_products
// CHECK: scf.for
// CHECK: linalg.matmul {{.*}} -> tensor<4x32xf32>
// CHECK: linalg.matmul {{.*}} -> tensor<4x2xf32>
// CHECK: tensor.insert_slice {{.*}} : tensor<4x2xf32> into tensor<32x2xf32>
// CHECK-NOT: linalg.matmul
// CHECK: return
func.func @two_products(%x: tensor<32x2xf32>, %up: tensor<2x32xf32>, %down: tensor<32x2xf32>) -> tensor<32x2xf32> {
  %zero = arith.constant 0.0 : f32
  %e = tensor.empty() : tensor<32x32xf32>
  %z = linalg.fill ins(%zero : f32) outs(%e : tensor<32x32xf32>) -> tensor<32x32xf32>
  %h = linalg.matmul ins(%x, %up : tensor<32x2xf32>, tensor<2x32xf32>) outs(%z : tensor<32x32xf32>) -> tensor<32x32xf32>
  %y = linalg.matmul ins(%h, %down : tensor<32x32xf32>, tensor<32x2xf32>) outs(%x : tensor<32x2xf32>) -> tensor<32x2xf32>
  return %y : tensor<32x2xf32>
}
