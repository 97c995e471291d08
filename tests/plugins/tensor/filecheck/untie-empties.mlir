// RUN: tenbuf bufferize %s --print-ir-after untie-empties 2>&1 >/dev/null | FileCheck %s

// Each insert gets an empty tensor of its own, so the two do not conflict.
// CHECK: %[[FIRST:.*]] = tensor.empty
// CHECK: %[[SECOND:.*]] = tensor.empty
// CHECK-DAG: tensor.insert %{{.*}} into %[[FIRST]][]
// CHECK-DAG: tensor.insert %{{.*}} into %[[SECOND]][]
func.func @shared(%x: f32, %y: f32) -> (tensor<f32>, tensor<f32>) {
  %empty = tensor.empty() : tensor<f32>
  %a = tensor.insert %x into %empty[] : tensor<f32>
  %b = tensor.insert %y into %empty[] : tensor<f32>
  return %a, %b : tensor<f32>, tensor<f32>
}
