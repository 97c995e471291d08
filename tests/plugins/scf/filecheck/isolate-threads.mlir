// RUN: tenbuf bufferize %s --print-ir-after isolate-threads 2>&1 >/dev/null | FileCheck %s

// Every thread reads row 0, which one of them publishes. So that read goes to the initial value.
// CHECK: @first_row(%[[INIT:.*]]: tensor<4x8xf32>)
// CHECK: shared_outs(%[[OUT:.*]] = %
// CHECK-DAG: tensor.extract_slice %[[INIT]][0, 0]
// CHECK-DAG: tensor.extract_slice %[[OUT]][%
func.func @first_row(%t: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %r = scf.forall (%i) in (4) shared_outs(%out = %t) -> tensor<4x8xf32> {
    %first = tensor.extract_slice %out[0, 0] [1, 8] [1, 1] : tensor<4x8xf32> to tensor<8xf32>
    %row = tensor.extract_slice %out[%i, 0] [1, 8] [1, 1] : tensor<4x8xf32> to tensor<8xf32>
    %new = linalg.add ins(%first, %row : tensor<8xf32>, tensor<8xf32>) outs(%row : tensor<8xf32>) -> tensor<8xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %new into %out[%i, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<4x8xf32>
    }
  }
  return %r : tensor<4x8xf32>
}
