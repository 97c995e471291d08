// RUN: tenbuf bufferize %s --print-ir-after hoist-reads 2>&1 >/dev/null | FileCheck %s

// The old element is read ahead of the write, which then needs no copy.
// CHECK: tensor.extract
// CHECK-NEXT: tensor.insert
func.func @exchange(%t: tensor<4xf32>, %i: index, %x: f32) -> (tensor<4xf32>, f32) {
  %r = tensor.insert %x into %t[%i] : tensor<4xf32>
  %old = tensor.extract %t[%i] : tensor<4xf32>
  return %r, %old : tensor<4xf32>, f32
}
