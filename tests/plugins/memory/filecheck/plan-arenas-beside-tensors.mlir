// RUN: tenbuf opt %s --plan-arenas | FileCheck %s

// The arena's size comes from an argument that is still a tensor.
// CHECK: tensor.dim %arg0
// CHECK: %[[ARENA:.*]] = memref.alloc({{.*}} : memref<?xi8>
// CHECK: memref.view %[[ARENA]]{{.*}} to memref<?xf32>
func.func @f(%t: tensor<?xf32>, %i: index, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %t, %c0 : tensor<?xf32>
  %m = memref.alloc(%n) : memref<?xf32>
  memref.store %x, %m[%i] : memref<?xf32>
  %y = memref.load %m[%i] : memref<?xf32>
  memref.dealloc %m : memref<?xf32>
  return %y : f32
}
