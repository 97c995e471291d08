// RUN: tenbuf bufferize %s | FileCheck %s

// A caller passes a slice, so this function takes a strided memref, and the slice is not copied.
// CHECK: func.func private @of_slice(%{{.*}}: memref<4xf32, strided<
func.func private @of_slice(%t: tensor<4xf32>, %i: index) -> f32 {
  %x = tensor.extract %t[%i] : tensor<4xf32>
  return %x : f32
}

// This one only gets whole tensors, and keeps the identity layout.
// CHECK: func.func private @of_whole(%{{.*}}: memref<8xf32>,
func.func private @of_whole(%t: tensor<8xf32>, %i: index) -> f32 {
  %x = tensor.extract %t[%i] : tensor<8xf32>
  return %x : f32
}

// CHECK-NOT: memref.copy
func.func @caller(%t: tensor<8xf32>, %i: index) -> (f32, f32) {
  %even = tensor.extract_slice %t[0] [4] [2] : tensor<8xf32> to tensor<4xf32>
  %x = call @of_slice(%even, %i) : (tensor<4xf32>, index) -> f32
  %y = call @of_whole(%t, %i) : (tensor<8xf32>, index) -> f32
  return %x, %y : f32, f32
}
