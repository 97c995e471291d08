// RUN: tenbuf opt %s --hoist-padding | FileCheck %s
// RUN: tenbuf bufferize %s --hoist-padding --print-ir-after hoist-padding 2>&1 >/dev/null | FileCheck %s

// The tiles do not depend on the outer loop, so a new loop pads each of them once.
// CHECK: %[[PACKED:.*]] = scf.for
// CHECK: tensor.pad
// CHECK: scf.for
// CHECK-NEXT: scf.for
// CHECK-NOT: tensor.pad
// CHECK: tensor.extract_slice %[[PACKED]]
// CHECK-NOT: tensor.pad
func.func @sum_tiles(%t: tensor<10xf32>, %init: tensor<4xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c10 = arith.constant 10 : index
  %zero = arith.constant 0.0 : f32
  %r = scf.for %i = %c0 to %c10 step %c4 iter_args(%outer = %init) -> tensor<4xf32> {
    %s = scf.for %j = %c0 to %c10 step %c4 iter_args(%sum = %outer) -> tensor<4xf32> {
      %size = affine.min affine_map<(d) -> (4, 10 - d)>(%j)
      %rest = affine.apply affine_map<(d) -> (4 - d)>(%size)
      %tile = tensor.extract_slice %t[%j] [%size] [1] : tensor<10xf32> to tensor<?xf32>
      %full = tensor.pad %tile low[0] high[%rest] {
      ^bb0(%k: index):
        tensor.yield %zero : f32
      } : tensor<?xf32> to tensor<4xf32>
      %next = linalg.add ins(%full, %sum : tensor<4xf32>, tensor<4xf32>) outs(%sum : tensor<4xf32>) -> tensor<4xf32>
      scf.yield %next : tensor<4xf32>
    }
    scf.yield %s : tensor<4xf32>
  }
  return %r : tensor<4xf32>
}
