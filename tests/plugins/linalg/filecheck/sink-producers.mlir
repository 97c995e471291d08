// RUN: tenbuf bufferize %s --print-ir-after sink-producers 2>&1 >/dev/null | FileCheck %s

// The transpose reads only a read-only argument, so it waits until its result is needed.
// CHECK: linalg.abs
// CHECK: linalg.transpose
// CHECK: linalg.add
func.func @weights(%w: tensor<4x4xf32>, %m: memref<4x4xf32>) -> tensor<4x4xf32> {
  %first = tensor.empty() : tensor<4x4xf32>
  %wt = linalg.transpose ins(%w : tensor<4x4xf32>) outs(%first : tensor<4x4xf32>) permutation = [1, 0]
  %input = bufferization.to_tensor %m restrict : memref<4x4xf32> to tensor<4x4xf32>
  %second = tensor.empty() : tensor<4x4xf32>
  %a = linalg.abs ins(%input : tensor<4x4xf32>) outs(%second : tensor<4x4xf32>) -> tensor<4x4xf32>
  %r = linalg.add ins(%a, %wt : tensor<4x4xf32>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}
