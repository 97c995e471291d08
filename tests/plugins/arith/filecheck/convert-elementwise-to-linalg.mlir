// RUN: tenbuf opt %s --convert-elementwise-to-linalg | FileCheck %s

// An op on tensors becomes a `linalg.generic` into a new tensor. An op on scalars stays.
// CHECK-LABEL: @add
// CHECK: %[[EMPTY:.*]] = tensor.empty()
// CHECK: linalg.generic {{.*}} outs(%[[EMPTY]] :
// CHECK: arith.addf {{.*}} : f32
// CHECK: linalg.yield
// CHECK: arith.mulf {{.*}} : f32
// CHECK-NEXT: return
func.func @add(%a: tensor<4xf32>, %b: tensor<4xf32>, %x: f32) -> (tensor<4xf32>, f32) {
  %sum = arith.addf %a, %b : tensor<4xf32>
  %square = arith.mulf %x, %x : f32
  return %sum, %square : tensor<4xf32>, f32
}
