// RUN: tenbuf opt %s --func-bufferize | FileCheck %s

// The signature becomes memrefs, and the ops between tensors and memrefs go away.
// CHECK: @read(%[[M:.*]]: memref<4xf32>, %[[I:.*]]: index)
// CHECK-NEXT: memref.load %[[M]][%[[I]]]
func.func @read(%t: tensor<4xf32>, %i: index) -> f32 {
  %m = bufferization.to_buffer %t read_only : tensor<4xf32> to memref<4xf32>
  %x = memref.load %m[%i] : memref<4xf32>
  return %x : f32
}
