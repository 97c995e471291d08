// RUN: tenbuf bufferize %s | FileCheck %s

// A temporary is freed after its last use. The result is the caller's to free.
// CHECK: %[[TMP:.*]] = memref.alloc() {{.*}}: memref<8xf32>
// CHECK: linalg.broadcast
// CHECK-NEXT: memref.dealloc %[[TMP]]
// CHECK-NOT: memref.dealloc
func.func @temporary(%t: tensor<8xf32>) -> tensor<2x8xf32> {
  %a = linalg.abs ins(%t : tensor<8xf32>) outs(%t : tensor<8xf32>) -> tensor<8xf32>
  %empty = tensor.empty() : tensor<2x8xf32>
  %r = linalg.broadcast ins(%a : tensor<8xf32>) outs(%empty : tensor<2x8xf32>) dimensions = [0]
  return %r : tensor<2x8xf32>
}
