// RUN: tenbuf opt %s --one-shot-bufferize=bufferize-function-boundaries | FileCheck %s
// RUN: tenbuf opt %s --one-shot-bufferize | FileCheck %s --check-prefix=BODY
// RUN: tenbuf opt %s --one-shot-bufferize="bufferize-function-boundaries test-analysis-only" | FileCheck %s --check-prefix=ANALYSIS

// As in mlir-opt, an argument has a fully dynamic layout and may be written.
// CHECK: @update(%[[T:.*]]: memref<4xf32, strided<[?], offset: ?>>,
// CHECK-NEXT: memref.store %{{.*}}, %[[T]][
// CHECK-NEXT: return %[[T]]

// Without function boundaries, the signature stays on tensors and the argument is copied.
// BODY: @update(%[[T:.*]]: tensor<4xf32>,
// BODY: bufferization.to_buffer %[[T]]
// BODY: memref.copy
// BODY: memref.store
// BODY: bufferization.to_tensor

// ANALYSIS: tensor.insert {{.*}}__inplace_operands_attr__ = ["none", "true", "none"]
func.func @update(%t: tensor<4xf32>, %i: index, %x: f32) -> tensor<4xf32> {
  %r = tensor.insert %x into %t[%i] : tensor<4xf32>
  return %r : tensor<4xf32>
}
