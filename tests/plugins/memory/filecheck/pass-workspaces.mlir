// RUN: tenbuf bufferize %s --workspace | FileCheck %s

// The result gets a buffer, in which it is computed. The scalar is still returned.
// CHECK-LABEL: func.func @scaled(
// CHECK-SAME: %[[OUT:[^:]*]]: memref<?xf32> {tenbuf.result = 1 : i64}
// CHECK-SAME: memref<0xi8> {tenbuf.workspace_alignment = 64 : i64}) -> f32
// CHECK-SAME: tenbuf.sizes = @scaled_sizes
// CHECK: cf.assert
// CHECK: %[[VIEW:.*]] = memref.reinterpret_cast %[[OUT]]
// CHECK: linalg.abs {{.*}} outs(%[[VIEW]]
// CHECK-NOT: memref.copy
// CHECK: func.func @scaled_sizes(%{{.*}}: index {tenbuf.argument = 0 : i64, tenbuf.dimension = 0 : i64}) -> (index, index)
func.func @scaled(%t: tensor<?xf32>, %x: f32) -> (f32, tensor<?xf32>) {
  %a = linalg.abs ins(%t : tensor<?xf32>) outs(%t : tensor<?xf32>) -> tensor<?xf32>
  return %x, %a : f32, tensor<?xf32>
}

// A private function gets a part of its caller's workspace.
// CHECK-LABEL: func.func private @corner(
// CHECK-SAME: %[[OWN:[^:]*]]: memref<16xi8>) -> f32
// CHECK: memref.view %[[OWN]]
func.func private @corner(%t: tensor<4xf32> {bufferization.writable = false}, %i: index) -> f32 {
  %a = linalg.abs ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>) -> tensor<4xf32>
  %x = tensor.extract %a[%i] : tensor<4xf32>
  return %x : f32
}

// CHECK-LABEL: func.func @caller(
// CHECK: %[[PART:.*]] = memref.view
// CHECK: call @corner({{.*}}, %[[PART]])
func.func @caller(%t: tensor<4xf32>, %i: index) -> f32 {
  %x = func.call @corner(%t, %i) : (tensor<4xf32>, index) -> f32
  return %x : f32
}
