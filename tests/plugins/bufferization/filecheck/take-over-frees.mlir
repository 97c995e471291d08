// RUN: tenbuf bufferize %s | FileCheck %s

// The program's own free is dropped. Deallocation frees the buffer instead, after its last use.
// CHECK-LABEL: @freed_by_program
// CHECK: %[[M:.*]] = memref.alloc
// CHECK: memref.load
// CHECK-NEXT: memref.dealloc %[[M]]
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: return
func.func @freed_by_program(%x: f32, %i: index) -> f32 {
  %t = tensor.splat %x : tensor<4xf32>
  %m = bufferization.to_buffer %t : tensor<4xf32> to memref<4xf32>
  %y = memref.load %m[%i] : memref<4xf32>
  %square = arith.mulf %y, %y : f32
  memref.dealloc %m : memref<4xf32>
  return %square : f32
}
