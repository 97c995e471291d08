// RUN: tenbuf opt %s --buffer-deallocation-simplification | FileCheck %s

// A buffer whose condition is false is never freed, so it leaves the list.
// CHECK: %[[OWNED:.*]] = memref.alloc
// CHECK: bufferization.dealloc (%[[OWNED]] : memref<4xf32>) if (%{{[^,]*}})
func.func @never_freed(%borrowed: memref<4xf32>, %i: index) -> f32 {
  %true = arith.constant true
  %false = arith.constant false
  %owned = memref.alloc() : memref<4xf32>
  memref.copy %borrowed, %owned : memref<4xf32> to memref<4xf32>
  %x = memref.load %owned[%i] : memref<4xf32>
  bufferization.dealloc (%borrowed, %owned : memref<4xf32>, memref<4xf32>) if (%false, %true)
  return %x : f32
}
