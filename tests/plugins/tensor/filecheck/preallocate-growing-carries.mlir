// RUN: tenbuf bufferize %s | FileCheck %s

// All four rows are allocated ahead of the loop, and each new one is computed in its place.
// CHECK: memref.alloc() {{.*}} : memref<4x8xf32>
// CHECK: memref.copy
// CHECK: scf.for
// CHECK-NOT: {{memref.alloc|memref.copy}}
func.func @rows(%first: tensor<1x8xf32>) -> tensor<?x8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %start = tensor.cast %first : tensor<1x8xf32> to tensor<?x8xf32>
  %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%rows = %start) -> tensor<?x8xf32> {
    %last = tensor.extract_slice %rows[%i, 0] [1, 8] [1, 1] : tensor<?x8xf32> to tensor<1x8xf32>
    %e = tensor.empty() : tensor<1x8xf32>
    %next = linalg.negf ins(%last : tensor<1x8xf32>) outs(%e : tensor<1x8xf32>) -> tensor<1x8xf32>
    %longer = tensor.concat dim(0) %rows, %next : (tensor<?x8xf32>, tensor<1x8xf32>) -> tensor<?x8xf32>
    scf.yield %longer : tensor<?x8xf32>
  }
  return %r : tensor<?x8xf32>
}
