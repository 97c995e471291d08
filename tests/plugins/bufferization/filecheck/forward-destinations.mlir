// RUN: tenbuf bufferize %s | FileCheck %s

// The input is read where it lies, and the result is computed in the caller's memref.
// CHECK-NOT: memref.alloc
// CHECK: linalg.negf ins(%arg0 {{.*}}) outs(%arg1
// CHECK-NEXT: return
func.func @negate(%in: memref<4xf32>, %out: memref<4xf32>) {
  %t = bufferization.to_tensor %in restrict : memref<4xf32> to tensor<4xf32>
  %e = tensor.empty() : tensor<4xf32>
  %v = linalg.negf ins(%t : tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
  bufferization.materialize_in_destination %v in restrict writable %out : (tensor<4xf32>, memref<4xf32>) -> ()
  return
}
