// RUN: tenbuf bufferize %s --print-ir-after fold-buffers 2>&1 >/dev/null | FileCheck %s

// The rewrite makes a `memref.cast` of the `tensor.cast`. It folds into the load.
// CHECK: @cast(%[[T:.*]]: memref<4xf32>,
// CHECK-NEXT: memref.load %[[T]][
func.func @cast(%t: tensor<4xf32>, %i: index) -> f32 {
  %dynamic = tensor.cast %t : tensor<4xf32> to tensor<?xf32>
  %x = tensor.extract %dynamic[%i] : tensor<?xf32>
  return %x : f32
}
