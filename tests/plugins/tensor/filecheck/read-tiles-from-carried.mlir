// RUN: tenbuf bufferize %s --print-ir-after read-tiles-from-carried 2>&1 >/dev/null | FileCheck %s

// No earlier iteration has changed row %i, so it is read from the loop-carried tensor, not from the init.
// CHECK: iter_args(%[[CARRIED:.*]] = %
// CHECK-NEXT: tensor.extract_slice %[[CARRIED]][
func.func @rows(%t: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%a = %t) -> tensor<4x8xf32> {
    %row = tensor.extract_slice %t[%i, 0] [1, 8] [1, 1] : tensor<4x8xf32> to tensor<8xf32>
    %new = linalg.negf ins(%row : tensor<8xf32>) outs(%row : tensor<8xf32>) -> tensor<8xf32>
    %b = tensor.insert_slice %new into %a[%i, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<4x8xf32>
    scf.yield %b : tensor<4x8xf32>
  }
  return %r : tensor<4x8xf32>
}
