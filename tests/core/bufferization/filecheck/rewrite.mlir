// RUN: tenbuf bufferize %s --print-ir-after rewrite 2>&1 >/dev/null | FileCheck %s

// The planned copy is made, and then each op takes its buffer form. Nothing is freed yet.
// CHECK: @set(%[[T:.*]]: memref<4xf32>,
// CHECK: memref.copy %[[T]], %[[NEW:.*]] :
// CHECK-NEXT: memref.store %{{.*}}, %[[NEW]][
// CHECK-NEXT: memref.load %[[NEW]][
// CHECK-NEXT: return
func.func @set(%t: tensor<4xf32>, %i: index, %j: index, %x: f32) -> f32 {
  %u = tensor.insert %x into %t[%i] : tensor<4xf32>
  %y = tensor.extract %u[%j] : tensor<4xf32>
  return %y : f32
}
