// RUN: tenbuf opt %s --optimize-allocation-liveness | FileCheck %s

// The free moves up to the last use of the buffer or of a view of it.
// CHECK: memref.load
// CHECK-NEXT: memref.dealloc
// CHECK-NEXT: arith.mulf
func.func @late_free(%x: f32, %i: index) -> f32 {
  %m = memref.alloc() : memref<4xf32>
  %view = memref.cast %m : memref<4xf32> to memref<?xf32>
  memref.store %x, %m[%i] : memref<4xf32>
  %y = memref.load %view[%i] : memref<?xf32>
  %square = arith.mulf %y, %y : f32
  memref.dealloc %m : memref<4xf32>
  return %square : f32
}
