// RUN: tenbuf bufferize %s | FileCheck %s

// The floats die in the conversion, and the integers take their bytes.
// CHECK: %[[BYTES:.*]] = memref.alloc() {{.*}} : memref<32xi8>
// CHECK: memref.view %[[BYTES]]{{.*}} to memref<8xf32>
// CHECK-NOT: memref.alloc
// CHECK: memref.view %[[BYTES]]{{.*}} to memref<8xi32>
func.func @rounded(%x: tensor<8xf32>) -> tensor<8xi32> {
  %floats = tensor.empty() : tensor<8xf32>
  %rounded = linalg.round ins(%x : tensor<8xf32>) outs(%floats : tensor<8xf32>) -> tensor<8xf32>
  %integers = tensor.empty() : tensor<8xi32>
  %r = linalg.copy ins(%rounded : tensor<8xf32>) outs(%integers : tensor<8xi32>) -> tensor<8xi32>
  return %r : tensor<8xi32>
}
