// RUN: tenbuf bufferize %s | FileCheck %s

// The store would show through the tensor, so the tensor is a copy.
// CHECK-LABEL: @changes
// CHECK: memref.copy %{{.*}}, %[[SNAPSHOT:.*]] :
// CHECK: memref.store
// CHECK: linalg.negf ins(%[[SNAPSHOT]] :
func.func @changes(%m: memref<4xf32>, %i: index, %x: f32) -> tensor<4xf32> {
  %t = bufferization.to_tensor %m : memref<4xf32> to tensor<4xf32>
  memref.store %x, %m[%i] : memref<4xf32>
  %r = linalg.negf ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// A store after the tensor's last use needs no copy.
// CHECK-LABEL: @changes_later
// CHECK-NOT: memref.copy
func.func @changes_later(%m: memref<4xf32>, %i: index, %x: f32) -> f32 {
  %t = bufferization.to_tensor %m : memref<4xf32> to tensor<4xf32>
  %y = tensor.extract %t[%i] : tensor<4xf32>
  memref.store %x, %m[%i] : memref<4xf32>
  return %y : f32
}
