// RUN: tenbuf bufferize %s --print-ir-after sink-producers 2>&1 >/dev/null | FileCheck %s

// The square reads only a read-only argument, so it waits until its result is needed.
// CHECK: linalg.abs
// CHECK: linalg.square
// CHECK: linalg.add
func.func @weights(%w: tensor<4x4xf32>, %m: memref<4x4xf32>) -> tensor<4x4xf32> {
  %first = tensor.empty() : tensor<4x4xf32>
  %ww = linalg.square ins(%w : tensor<4x4xf32>) outs(%first : tensor<4x4xf32>) -> tensor<4x4xf32>
  %input = bufferization.to_tensor %m restrict : memref<4x4xf32> to tensor<4x4xf32>
  %second = tensor.empty() : tensor<4x4xf32>
  %a = linalg.abs ins(%input : tensor<4x4xf32>) outs(%second : tensor<4x4xf32>) -> tensor<4x4xf32>
  %r = linalg.add ins(%a, %ww : tensor<4x4xf32>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}
