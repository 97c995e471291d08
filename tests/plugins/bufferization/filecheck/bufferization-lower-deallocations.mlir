// RUN: tenbuf opt %s --bufferization-lower-deallocations | FileCheck %s

// A conditional free becomes an `scf.if`.
// CHECK-LABEL: @conditional
// CHECK: %[[M:.*]] = memref.alloc
// CHECK: scf.if
// CHECK-NEXT: memref.dealloc %[[M]]
// CHECK-NOT: bufferization.dealloc
func.func @conditional(%x: f32, %i: index) -> f32 {
  %owned = arith.cmpi eq, %i, %i : index
  %m = memref.alloc() : memref<4xf32>
  memref.store %x, %m[%i] : memref<4xf32>
  %y = memref.load %m[%i] : memref<4xf32>
  bufferization.dealloc (%m : memref<4xf32>) if (%owned)
  return %y : f32
}
