// RUN: tenbuf bufferize %s --donate all | FileCheck %s

// Nothing reads the old value, so the write is in place.
// CHECK-LABEL: @last_use
// CHECK-NEXT: memref.store
// CHECK-NEXT: return
func.func @last_use(%t: tensor<4xf32>, %i: index, %x: f32) -> tensor<4xf32> {
  %r = tensor.insert %x into %t[%i] : tensor<4xf32>
  return %r : tensor<4xf32>
}

// The old value is read after the write: a conflict. The destination is copied.
// CHECK-LABEL: @conflict
// CHECK-SAME: (%[[T:[^:]*]]:
// CHECK: memref.copy %[[T]], %[[NEW:.*]] :
// CHECK-NEXT: memref.store %{{.*}}, %[[NEW]][
func.func @conflict(%t: tensor<4xf32>, %i: index, %x: f32) -> (tensor<4xf32>, tensor<4xf32>) {
  %r = tensor.insert %x into %t[%i] : tensor<4xf32>
  return %r, %t : tensor<4xf32>, tensor<4xf32>
}

// A fill reads nothing of its destination, so a conflict costs an allocation but no copy.
// CHECK-LABEL: @overwrite
// CHECK-NEXT: memref.alloc
// CHECK-NEXT: linalg.fill
// CHECK-NEXT: return
func.func @overwrite(%t: tensor<4xf32>, %x: f32) -> (tensor<4xf32>, tensor<4xf32>) {
  %r = linalg.fill ins(%x : f32) outs(%t : tensor<4xf32>) -> tensor<4xf32>
  return %r, %t : tensor<4xf32>, tensor<4xf32>
}

// The later read is of other elements than those written: no conflict.
// CHECK-LABEL: @disjoint
// CHECK-NOT: memref.{{alloc|copy}}
func.func @disjoint(%t: tensor<8xf32>, %x: f32) -> tensor<8xf32> {
  %low = tensor.extract_slice %t[0] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %high = tensor.extract_slice %t[4] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %filled = linalg.fill ins(%x : f32) outs(%low : tensor<4xf32>) -> tensor<4xf32>
  %sum = linalg.add ins(%filled, %high : tensor<4xf32>, tensor<4xf32>) outs(%filled : tensor<4xf32>) -> tensor<4xf32>
  %r = tensor.insert_slice %sum into %t[0] [4] [1] : tensor<4xf32> into tensor<8xf32>
  return %r : tensor<8xf32>
}

// The value in the way is smaller than the destination, so that value is copied instead.
// CHECK-LABEL: @smaller_value
// CHECK: memref.alloc() {{.*}}: memref<2xf32>
// CHECK-NOT: memref.alloc
func.func @smaller_value(%t: tensor<64xf32>, %i: index, %x: f32) -> (tensor<64xf32>, tensor<2xf32>) {
  %head = tensor.extract_slice %t[0] [2] [1] : tensor<64xf32> to tensor<2xf32>
  %r = tensor.insert %x into %t[%i] : tensor<64xf32>
  return %r, %head : tensor<64xf32>, tensor<2xf32>
}
