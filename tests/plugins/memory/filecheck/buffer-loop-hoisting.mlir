// RUN: tenbuf opt %s --buffer-loop-hoisting | FileCheck %s

// An allocation leaves the loop, together with its free.
// CHECK: %[[TMP:.*]] = memref.alloc
// CHECK-NEXT: scf.for
// CHECK-NEXT: memref.copy
// CHECK-NEXT: linalg.add
// CHECK-NEXT: }
// CHECK-NEXT: memref.dealloc %[[TMP]]
func.func @double(%m: memref<4xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %tmp = memref.alloc() : memref<4xf32>
    memref.copy %m, %tmp : memref<4xf32> to memref<4xf32>
    linalg.add ins(%tmp, %tmp : memref<4xf32>, memref<4xf32>) outs(%m : memref<4xf32>)
    memref.dealloc %tmp : memref<4xf32>
  }
  return
}
