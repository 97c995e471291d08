// RUN: tenbuf bufferize %s --stack-limit 1KiB | FileCheck %s

// The scratch of a loop lies in a frame that is made once. The buffer that is returned stays on the heap.
// CHECK: %[[FRAME:.*]] = memref.alloca() {alignment = 64 : i64} : memref<32xi8>
// CHECK: scf.for
// CHECK-NEXT: memref.view %[[FRAME]][
// CHECK: memref.alloc()
// CHECK-NOT: memref.dealloc
func.func @scratch(%t: tensor<8xf32>, %n: index, %x: f32) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%old = %x) -> f32 {
    %u = tensor.insert %old into %t[%i] : tensor<8xf32>
    %new = tensor.extract %u[%n] : tensor<8xf32>
    scf.yield %new : f32
  }
  %r = tensor.insert %sum into %t[%n] : tensor<8xf32>
  return %r : tensor<8xf32>
}
