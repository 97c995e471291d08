// RUN: tenbuf bufferize %s --workspace | FileCheck %s

// MLIR lowers a copy of whole rows to memcpy, but one of columns to a call of its runtime library.
// CHECK: memref.copy {{.*}} : memref<2x8xf32, strided<[8, 1], offset: 8>> to memref<2x8xf32>
// CHECK: linalg.generic {{.*}} ins(%{{.*}} : memref<4x2xf32, strided<[8, 1], offset: 1>>)
func.func @parts(%t: tensor<4x8xf32>) -> (tensor<2x8xf32>, tensor<4x2xf32>) {
  %rows = tensor.extract_slice %t[1, 0] [2, 8] [1, 1] : tensor<4x8xf32> to tensor<2x8xf32>
  %columns = tensor.extract_slice %t[0, 1] [4, 2] [1, 1] : tensor<4x8xf32> to tensor<4x2xf32>
  return %rows, %columns : tensor<2x8xf32>, tensor<4x2xf32>
}
