// RUN: tenbuf bufferize %s --print-ir-after drop-unsafe-writable 2>&1 >/dev/null | FileCheck %s

// With a stride of 0, all four elements are one. The tensor must not be written in place.
// CHECK-LABEL: @overlapping
// CHECK: bufferization.to_tensor %{{.*}} restrict :
func.func @overlapping(%m: memref<4xf32>, %i: index, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %same = memref.reinterpret_cast %m to offset: [0], sizes: [4], strides: [0] : memref<4xf32> to memref<4xf32, strided<[0]>>
  %t = bufferization.to_tensor %same restrict writable : memref<4xf32, strided<[0]>> to tensor<4xf32>
  %u = tensor.insert %x into %t[%i] : tensor<4xf32>
  %y = tensor.extract %u[%c0] : tensor<4xf32>
  return %y : f32
}
