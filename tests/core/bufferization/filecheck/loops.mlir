// RUN: tenbuf bufferize %s --donate all | FileCheck %s

// A loop-carried tensor is updated in place, so the loop need not carry its buffer.
// CHECK-LABEL: @carried
// CHECK-NOT: memref.{{alloc|copy}}
// CHECK: scf.for %{{[^ ]*}} = %{{[^ ]*}} to %{{[^ ]*}} step %{{[^ ]*}} {
// CHECK-NEXT: memref.store
func.func @carried(%t: tensor<4xf32>, %x: f32) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%a = %t) -> tensor<4xf32> {
    %b = tensor.insert %x into %a[%i] : tensor<4xf32>
    scf.yield %b : tensor<4xf32>
  }
  return %r : tensor<4xf32>
}

// Each iteration starts from the same %t, so the loop writes a copy of it.
// CHECK-LABEL: @invariant
// CHECK: scf.for
// CHECK: memref.copy %{{.*}}, %[[NEW:.*]] :
// CHECK-NEXT: memref.store %{{.*}}, %[[NEW]][
func.func @invariant(%t: tensor<4xf32>, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%sum = %x) -> f32 {
    %b = tensor.insert %sum into %t[%i] : tensor<4xf32>
    %y = tensor.extract %b[%c1] : tensor<4xf32>
    %next = arith.addf %sum, %y : f32
    scf.yield %next : f32
  }
  return %r : f32
}
