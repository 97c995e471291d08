// RUN: tenbuf bufferize %s | FileCheck %s

// The callee frees the buffer, so it gets a copy and not the caller's argument.
// CHECK-LABEL: @hand_over
// CHECK: memref.copy %{{.*}}, %[[NEW:.*]] :
// CHECK-NEXT: call @consume(%[[NEW]],
// CHECK-NEXT: return
func.func @hand_over(%t: tensor<4xf32>, %i: index) -> f32 {
  %m = bufferization.to_buffer %t read_only : tensor<4xf32> to memref<4xf32>
  %x = call @consume(%m, %i) : (memref<4xf32>, index) -> f32
  return %x : f32
}

func.func private @consume(%m: memref<4xf32>, %i: index) -> f32 {
  %x = memref.load %m[%i] : memref<4xf32>
  memref.dealloc %m : memref<4xf32>
  return %x : f32
}
