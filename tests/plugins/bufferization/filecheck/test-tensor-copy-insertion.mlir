// RUN: tenbuf opt %s --test-tensor-copy-insertion=bufferize-function-boundaries | FileCheck %s

// The old value is still needed, so the first write gets a copy. The second is in place.
// CHECK-LABEL: @update
// CHECK-NEXT: %[[COPY:.*]] = bufferization.alloc_tensor() copy(%arg0)
// CHECK-NEXT: %[[ONCE:.*]] = tensor.insert %{{.*}} into %[[COPY]]
// CHECK-NEXT: tensor.insert %{{.*}} into %[[ONCE]]
func.func @update(%t: tensor<4xf32>, %x: f32, %i: index, %j: index) -> (tensor<4xf32>, tensor<4xf32>) {
  %u = tensor.insert %x into %t[%i] : tensor<4xf32>
  %v = tensor.insert %x into %u[%j] : tensor<4xf32>
  return %t, %v : tensor<4xf32>, tensor<4xf32>
}

// A fill needs only the shape.
// CHECK-LABEL: @overwrite
// CHECK: %[[SIZE:.*]] = tensor.dim
// CHECK-NEXT: %[[NEW:.*]] = bufferization.alloc_tensor(%[[SIZE]]) :
// CHECK-NEXT: linalg.fill {{.*}} outs(%[[NEW]]
func.func @overwrite(%t: tensor<?xf32>, %x: f32) -> (tensor<?xf32>, tensor<?xf32>) {
  %u = linalg.fill ins(%x : f32) outs(%t : tensor<?xf32>) -> tensor<?xf32>
  return %t, %u : tensor<?xf32>, tensor<?xf32>
}
