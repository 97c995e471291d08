// RUN: tenbuf bufferize %s --print-ir-after fold-tensors 2>&1 >/dev/null | FileCheck %s

// A slice of everything is its source.
// CHECK: @whole(%[[T:.*]]: tensor<4xf32>,
// CHECK-NEXT: tensor.extract %[[T]][
func.func @whole(%t: tensor<4xf32>, %i: index) -> f32 {
  %all = tensor.extract_slice %t[0] [4] [1] : tensor<4xf32> to tensor<4xf32>
  %x = tensor.extract %all[%i] : tensor<4xf32>
  return %x : f32
}
