// RUN: tenbuf bufferize %s --donate all | FileCheck %s

// The result is the argument's buffer, which the caller holds already.
// CHECK: func.func private @fill(%{{.*}}: memref<4xf32>, %{{.*}}: f32) {
func.func private @fill(%t: tensor<4xf32>, %x: f32) -> tensor<4xf32> {
  %r = linalg.fill ins(%x : f32) outs(%t : tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// A public function keeps its results.
// CHECK: func.func @caller(%[[T:[^:]*]]: {{.*}} -> (memref<4xf32>
// CHECK-NEXT: call @fill
// CHECK-NEXT: return %[[T]]
func.func @caller(%t: tensor<4xf32>, %x: f32) -> tensor<4xf32> {
  %r = call @fill(%t, %x) : (tensor<4xf32>, f32) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
