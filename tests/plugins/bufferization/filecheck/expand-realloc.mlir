// RUN: tenbuf opt %s --expand-realloc | FileCheck %s

// A buffer that grows is allocated anew, copied and freed.
// CHECK-LABEL: @grow
// CHECK: %[[OLD:.*]] = memref.alloc() : memref<4xf32>
// CHECK: memref.alloc() : memref<8xf32>
// CHECK: memref.copy %[[OLD]],
// CHECK: memref.dealloc %[[OLD]]
// CHECK-NOT: memref.realloc
func.func @grow(%x: f32, %i: index) -> f32 {
  %old = memref.alloc() : memref<4xf32>
  memref.store %x, %old[%i] : memref<4xf32>
  %new = memref.realloc %old : memref<4xf32> to memref<8xf32>
  %y = memref.load %new[%i] : memref<8xf32>
  memref.dealloc %new : memref<8xf32>
  return %y : f32
}
