// RUN: tenbuf opt %s --eliminate-empty-tensors | FileCheck %s

// The fill's destination becomes the window that its result is inserted into.
// CHECK: %[[WINDOW:.*]] = tensor.extract_slice %{{.*}}[2] [4] [1]
// CHECK-NEXT: linalg.fill {{.*}} outs(%[[WINDOW]] :
func.func @fill_window(%t: tensor<8xf32>, %x: f32) -> tensor<8xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %part = linalg.fill ins(%x : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %r = tensor.insert_slice %part into %t[2] [4] [1] : tensor<4xf32> into tensor<8xf32>
  return %r : tensor<8xf32>
}
