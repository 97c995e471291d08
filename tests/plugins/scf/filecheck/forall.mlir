// RUN: tenbuf bufferize %s --donate all | FileCheck %s

// Each thread publishes a row of its own, so it computes that row in the shared output.
// CHECK-NOT: memref.{{alloc|copy}}
// CHECK: scf.forall (%[[I:.*]]) in (4) {
// CHECK-NEXT: %[[ROW:.*]] = memref.subview %{{.*}}[%[[I]], 0]
// CHECK-NEXT: linalg.negf {{.*}} outs(%[[ROW]] :
// CHECK-NEXT: }
func.func @rows(%t: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %r = scf.forall (%i) in (4) shared_outs(%out = %t) -> tensor<4x8xf32> {
    %row = tensor.extract_slice %out[%i, 0] [1, 8] [1, 1] : tensor<4x8xf32> to tensor<8xf32>
    %new = linalg.negf ins(%row : tensor<8xf32>) outs(%row : tensor<8xf32>) -> tensor<8xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %new into %out[%i, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<4x8xf32>
    }
  }
  return %r : tensor<4x8xf32>
}
