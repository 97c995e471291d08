// RUN: tenbuf bufferize %s --print-ir-after fuse-elementwise 2>&1 >/dev/null | FileCheck %s

// The squares would need a buffer of their own, only to be summed.
// CHECK: linalg.generic
// CHECK-NEXT: ^bb0
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: arith.addf
// CHECK-NOT: linalg.generic
#each = affine_map<(i) -> (i)>
func.func @sum_of_squares(%x: tensor<8xf32>, %init: tensor<f32>) -> tensor<f32> {
  %empty = tensor.empty() : tensor<8xf32>
  %squares = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]} ins(%x : tensor<8xf32>) outs(%empty : tensor<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %square = arith.mulf %in, %in : f32
    linalg.yield %square : f32
  } -> tensor<8xf32>
  %sum = linalg.generic {indexing_maps = [#each, affine_map<(i) -> ()>], iterator_types = ["reduction"]} ins(%squares : tensor<8xf32>) outs(%init : tensor<f32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.addf %out, %in : f32
    linalg.yield %next : f32
  } -> tensor<f32>
  return %sum : tensor<f32>
}
