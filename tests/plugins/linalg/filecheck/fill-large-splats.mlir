// RUN: tenbuf bufferize %s | FileCheck %s

// A dot product takes no scalar, so the megabyte of ones is filled when it is needed.
// CHECK-NOT: memref.global
// CHECK: linalg.fill
// CHECK: linalg.dot
func.func @total(%x: tensor<262144xi32>, %init: tensor<i32>) -> tensor<i32> {
  %ones = arith.constant dense<1> : tensor<262144xi32>
  %sum = linalg.dot ins(%x, %ones : tensor<262144xi32>, tensor<262144xi32>) outs(%init : tensor<i32>) -> tensor<i32>
  return %sum : tensor<i32>
}
