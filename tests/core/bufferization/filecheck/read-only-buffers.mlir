// RUN: tenbuf bufferize %s | FileCheck %s

// An argument that is not donated is never written.
// CHECK-LABEL: @argument
// CHECK: memref.copy %{{.*}}, %[[NEW:.*]] :
// CHECK-NEXT: memref.store %{{.*}}, %[[NEW]][
func.func @argument(%t: tensor<4xf32>, %i: index, %x: f32) -> tensor<4xf32> {
  %r = tensor.insert %x into %t[%i] : tensor<4xf32>
  return %r : tensor<4xf32>
}

// Nor is a constant.
// CHECK-LABEL: @constant
// CHECK: %[[GLOBAL:.*]] = memref.get_global
// CHECK: memref.copy %[[GLOBAL]], %[[NEW:.*]] :
// CHECK-NEXT: memref.store %{{.*}}, %[[NEW]][
func.func @constant(%i: index, %x: f32) -> tensor<2xf32> {
  %t = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %r = tensor.insert %x into %t[%i] : tensor<2xf32>
  return %r : tensor<2xf32>
}
