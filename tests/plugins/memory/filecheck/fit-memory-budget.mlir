// RUN: tenbuf opt %s --fit-memory-budget=budget=256 | FileCheck %s

// A band needs one more element on each side. The first and the last are padded, so each has a loop of its own.
// CHECK-LABEL: @two_filters
// CHECK-COUNT-3: scf.for
// CHECK-NOT: memref
// CHECK: return
func.func @two_filters(%x: tensor<258xf32>, %w: tensor<3xf32>, %sum: tensor<f32>) -> tensor<f32> {
  %zero = arith.constant 0.0 : f32
  %e = tensor.empty() : tensor<256xf32>
  %z = linalg.fill ins(%zero : f32) outs(%e : tensor<256xf32>) -> tensor<256xf32>
  %a = linalg.conv_1d ins(%x, %w : tensor<258xf32>, tensor<3xf32>) outs(%z : tensor<256xf32>) -> tensor<256xf32>
  %p = tensor.pad %a low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %zero : f32
  } : tensor<256xf32> to tensor<258xf32>
  %b = linalg.conv_1d ins(%p, %w : tensor<258xf32>, tensor<3xf32>) outs(%z : tensor<256xf32>) -> tensor<256xf32>
  %r = linalg.dot ins(%b, %b : tensor<256xf32>, tensor<256xf32>) outs(%sum : tensor<f32>) -> tensor<f32>
  return %r : tensor<f32>
}
