// RUN: tenbuf bufferize %s | FileCheck %s

// An unranked memref holds stack space until its function returns, so the loop's body becomes a function.
// CHECK-DAG: call @ranks_body_0(
// CHECK-DAG: func.func private @ranks_body_0(
func.func private @rank(%t: tensor<*xf32>) -> index {
  %rank = tensor.rank %t : tensor<*xf32>
  return %rank : index
}

func.func @ranks(%t: tensor<4xf32>, %n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %c0) -> index {
    %unranked = tensor.cast %t : tensor<4xf32> to tensor<*xf32>
    %rank = func.call @rank(%unranked) : (tensor<*xf32>) -> index
    %next = arith.addi %sum, %rank : index
    scf.yield %next : index
  }
  return %r : index
}
