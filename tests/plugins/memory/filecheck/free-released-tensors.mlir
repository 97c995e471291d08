// RUN: tenbuf opt %s --one-shot-bufferize | FileCheck %s

// The slice lives in the buffer of the released tensor, so the free waits for the slice's last use.
// CHECK: %[[M:[^ ]*]] = memref.alloc
// CHECK: memref.load
// CHECK-NEXT: memref.dealloc %[[M]] :
func.func @released(%x: f32, %i: index) -> f32 {
  %new = bufferization.alloc_tensor() : tensor<4xf32>
  %t = linalg.fill ins(%x : f32) outs(%new : tensor<4xf32>) -> tensor<4xf32>
  %half = tensor.extract_slice %t[0] [2] [1] : tensor<4xf32> to tensor<2xf32>
  bufferization.dealloc_tensor %t : tensor<4xf32>
  %y = tensor.extract %half[%i] : tensor<2xf32>
  return %y : f32
}
