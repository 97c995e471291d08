// RUN: tenbuf bufferize %s --print-ir-after rejoin-slices 2>&1 >/dev/null | FileCheck %s

// Both halves go back into the donated tensor that they came from.
// CHECK: %[[HALF:.*]] = tensor.insert_slice %{{.*}} into %arg0[0] [4] [1]
// CHECK: tensor.insert_slice %{{.*}} into %[[HALF]][4] [4] [1]
// CHECK-NOT: tensor.concat
func.func @update(%t: tensor<8xf32> {bufferization.writable = true}, %x: f32) -> tensor<8xf32> {
  %c1 = arith.constant 1 : index
  %low = tensor.extract_slice %t[0] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %high = tensor.extract_slice %t[4] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %new = tensor.insert %x into %low[%c1] : tensor<4xf32>
  %r = tensor.concat dim(0) %new, %high : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32>
  return %r : tensor<8xf32>
}
