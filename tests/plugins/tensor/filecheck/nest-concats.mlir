// RUN: tenbuf bufferize %s --print-ir-after nest-concats 2>&1 >/dev/null | FileCheck %s

// The second concat builds on the first, which can then lie within it.
// CHECK: %[[FIRST:.*]] = tensor.concat dim(0) %arg0, %arg1
// CHECK: tensor.concat dim(0) %[[FIRST]], %arg2 :
func.func @grow(%a: tensor<2xf32>, %b: tensor<2xf32>, %c: tensor<2xf32>) -> (tensor<6xf32>, f32) {
  %c3 = arith.constant 3 : index
  %first = tensor.concat dim(0) %a, %b : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  %x = tensor.extract %first[%c3] : tensor<4xf32>
  %second = tensor.concat dim(0) %a, %b, %c : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<6xf32>
  return %second, %x : tensor<6xf32>, f32
}
