// RUN: tenbuf opt %s --buffer-deallocation-pipeline | FileCheck %s

// A temporary is freed after its last use.
// CHECK-LABEL: @temporary
// CHECK: %[[M:.*]] = memref.alloc
// CHECK: memref.load
// CHECK-NEXT: memref.dealloc %[[M]]
// CHECK-NEXT: arith.mulf
func.func @temporary(%x: f32, %i: index) -> f32 {
  %m = memref.alloc() : memref<4xf32>
  memref.store %x, %m[%i] : memref<4xf32>
  %y = memref.load %m[%i] : memref<4xf32>
  %square = arith.mulf %y, %y : f32
  return %square : f32
}

// The caller owns each result, so an argument is returned as a copy.
// CHECK-LABEL: @identity
// CHECK: %[[NEW:.*]] = memref.alloc
// CHECK-NEXT: memref.copy %{{.*}}, %[[NEW]]
// CHECK-NEXT: return %[[NEW]]
func.func @identity(%m: memref<4xf32>) -> memref<4xf32> {
  return %m : memref<4xf32>
}
