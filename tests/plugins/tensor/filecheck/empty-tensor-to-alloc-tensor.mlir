// RUN: tenbuf opt %s --empty-tensor-to-alloc-tensor | FileCheck %s

// CHECK: @fill(%[[N:.*]]: index,
// CHECK-NEXT: bufferization.alloc_tensor(%[[N]]) : tensor<?xf32>
func.func @fill(%n: index, %x: f32) -> tensor<?xf32> {
  %empty = tensor.empty(%n) : tensor<?xf32>
  %r = linalg.fill ins(%x : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}
