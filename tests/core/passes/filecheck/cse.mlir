// RUN: tenbuf opt %s --cse | FileCheck %s

// Equal pure ops become one.
// CHECK-LABEL: @pure
// CHECK-NEXT: %[[SUM:.*]] = arith.addf
// CHECK-NEXT: return %[[SUM]], %[[SUM]]
func.func @pure(%x: f32, %y: f32) -> (f32, f32) {
  %a = arith.addf %x, %y : f32
  %b = arith.addf %x, %y : f32
  return %a, %b : f32, f32
}

// Equal loads become one, unless a write lies between them.
// CHECK-LABEL: @loads
// CHECK-NEXT: %[[OLD:.*]] = memref.load
// CHECK-NEXT: memref.store
// CHECK-NEXT: %[[NEW:.*]] = memref.load
// CHECK-NEXT: return %[[OLD]], %[[OLD]], %[[NEW]]
func.func @loads(%m: memref<4xf32>, %i: index, %x: f32) -> (f32, f32, f32) {
  %a = memref.load %m[%i] : memref<4xf32>
  %b = memref.load %m[%i] : memref<4xf32>
  memref.store %x, %m[%i] : memref<4xf32>
  %c = memref.load %m[%i] : memref<4xf32>
  return %a, %b, %c : f32, f32, f32
}
