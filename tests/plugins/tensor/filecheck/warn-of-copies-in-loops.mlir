// RUN: tenbuf bufferize %s 2>&1 >/dev/null | FileCheck %s

// Each iteration inserts into the same %own, which costs a copy of all of it.
func.func @from_outside(%t: tensor<8xf32>, %part: tensor<2xf32>, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %own = linalg.abs ins(%t : tensor<8xf32>) outs(%t : tensor<8xf32>) -> tensor<8xf32>
  %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%sum = %x) -> f32 {
    // CHECK: :[[@LINE+1]]:{{[0-9]+}}: warning: the whole tensor<8xf32> is copied on every iteration
    %u = tensor.insert_slice %part into %own[%i] [2] [1] : tensor<2xf32> into tensor<8xf32>
    %y = tensor.extract %u[%c1] : tensor<8xf32>
    %next = arith.addf %sum, %y : f32
    scf.yield %next : f32
  }
  return %r : f32
}
