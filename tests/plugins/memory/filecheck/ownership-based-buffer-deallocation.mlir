// RUN: tenbuf opt %s --ownership-based-buffer-deallocation | FileCheck %s

// Only one branch allocates, so a flag says at run time whether the result must be freed.
// CHECK: %[[R:.*]]:2 = scf.if {{.*}} -> (memref<4xf32>, i1)
// CHECK: memref.load %[[R]]#0
// CHECK-NEXT: scf.if %[[R]]#1
// CHECK-NEXT: memref.dealloc %[[R]]#0
func.func @maybe_owned(%c: i1, %m: memref<4xf32>, %x: f32, %i: index) -> f32 {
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
