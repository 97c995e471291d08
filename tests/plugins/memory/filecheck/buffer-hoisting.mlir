// RUN: tenbuf opt %s --buffer-hoisting | FileCheck %s

// A small allocation moves ahead of the branch that yields it.
// CHECK: memref.alloc
// CHECK-NEXT: scf.if
// CHECK-NOT: memref.alloc
func.func @branch(%c: i1, %m: memref<4xf32>, %x: f32, %i: index) -> f32 {
  %r = scf.if %c -> memref<4xf32> {
    %new = memref.alloc() : memref<4xf32>
    memref.store %x, %new[%i] : memref<4xf32>
    scf.yield %new : memref<4xf32>
  } else {
    scf.yield %m : memref<4xf32>
  }
  %y = memref.load %r[%i] : memref<4xf32>
  return %y : f32
}
