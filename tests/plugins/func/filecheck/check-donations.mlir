// RUN: not tenbuf bufferize %s --donate 1 2>&1 >/dev/null | FileCheck %s
// RUN: tenbuf bufferize %s --donate 0 | FileCheck %s --check-prefix=TENSOR

// Only a tensor can be donated.
// CHECK: error: cannot donate argument 1: no public function has a tensor there
// TENSOR-LABEL: @set
// TENSOR-NEXT: memref.store
func.func @set(%t: tensor<4xf32>, %i: index, %x: f32) -> tensor<4xf32> {
  %r = tensor.insert %x into %t[%i] : tensor<4xf32>
  return %r : tensor<4xf32>
}
