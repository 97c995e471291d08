// RUN: tenbuf bufferize %s --print-ir-after remove-dead-code 2>&1 >/dev/null | FileCheck %s

// The fill has moved into the window, which leaves the `tensor.empty` unused.
// CHECK-LABEL: @left_over
// CHECK-NOT: tensor.empty
func.func @left_over(%t: tensor<8xf32>, %x: f32) -> tensor<8xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %part = linalg.fill ins(%x : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %r = tensor.insert_slice %part into %t[2] [4] [1] : tensor<4xf32> into tensor<8xf32>
  return %r : tensor<8xf32>
}
