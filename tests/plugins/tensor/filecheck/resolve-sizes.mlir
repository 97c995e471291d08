// RUN: tenbuf bufferize %s --print-ir-after resolve-sizes 2>&1 >/dev/null | FileCheck %s

// The size is that of the `tensor.empty`, so asking for it keeps no tensor alive.
// CHECK: @size(%[[N:.*]]: index,
// CHECK-NOT: tensor.dim
// CHECK: return %{{.*}}, %[[N]] :
func.func @size(%n: index, %x: f32) -> (tensor<?xf32>, index) {
  %c0 = arith.constant 0 : index
  %empty = tensor.empty(%n) : tensor<?xf32>
  %t = linalg.fill ins(%x : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  %size = tensor.dim %t, %c0 : tensor<?xf32>
  return %t, %size : tensor<?xf32>, index
}
