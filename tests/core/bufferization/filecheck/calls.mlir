// RUN: tenbuf bufferize %s --donate all | FileCheck %s

// A private function writes its argument in place.
// CHECK-LABEL: func.func private @set
// CHECK-NEXT: memref.store
func.func private @set(%t: tensor<4xf32>, %i: index, %x: f32) -> tensor<4xf32> {
  %r = tensor.insert %x into %t[%i] : tensor<4xf32>
  return %r : tensor<4xf32>
}

// CHECK-LABEL: @last_use
// CHECK-NEXT: call @set
func.func @last_use(%t: tensor<4xf32>, %i: index, %x: f32) -> tensor<4xf32> {
  %r = call @set(%t, %i, %x) : (tensor<4xf32>, index, f32) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// So a caller that still reads the tensor passes a copy.
// CHECK-LABEL: @conflict
// CHECK: memref.copy %{{.*}}, %[[NEW:.*]] :
// CHECK-NEXT: call @set(%[[NEW]],
func.func @conflict(%t: tensor<4xf32>, %i: index, %x: f32) -> (tensor<4xf32>, tensor<4xf32>) {
  %r = call @set(%t, %i, %x) : (tensor<4xf32>, index, f32) -> tensor<4xf32>
  return %r, %t : tensor<4xf32>, tensor<4xf32>
}
