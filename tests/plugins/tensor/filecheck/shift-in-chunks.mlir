// RUN: tenbuf bufferize %s | FileCheck %s

// Seven elements move down by three: two whole chunks, and one element that is left.
// CHECK-NOT: memref.alloc
// CHECK: scf.for
// CHECK: memref.copy {{.*}} : memref<3xf32
// CHECK: memref.copy {{.*}} : memref<1xf32
func.func @shift(%t: tensor<10xf32> {bufferization.writable = true}) -> tensor<10xf32> {
  %kept = tensor.extract_slice %t[3] [7] [1] : tensor<10xf32> to tensor<7xf32>
  %r = tensor.insert_slice %kept into %t[0] [7] [1] : tensor<7xf32> into tensor<10xf32>
  return %r : tensor<10xf32>
}
