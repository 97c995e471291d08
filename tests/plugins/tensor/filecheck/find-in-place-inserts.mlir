// RUN: tenbuf bufferize %s --donate all | FileCheck %s

// The source already lies in the window, so the insert vanishes.
// CHECK-LABEL: @in_place
// CHECK-NEXT: memref.subview
// CHECK-NEXT: linalg.negf
// CHECK-NEXT: return
func.func @in_place(%t: tensor<8xf32>) -> tensor<8xf32> {
  %old = tensor.extract_slice %t[2] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %new = linalg.negf ins(%old : tensor<4xf32>) outs(%old : tensor<4xf32>) -> tensor<4xf32>
  %r = tensor.insert_slice %new into %t[2] [4] [1] : tensor<4xf32> into tensor<8xf32>
  return %r : tensor<8xf32>
}

// Any other source is copied into the window.
// CHECK-LABEL: @from_elsewhere
// CHECK-NEXT: %[[WINDOW:.*]] = memref.subview
// CHECK-NEXT: memref.copy %{{.*}}, %[[WINDOW]]
func.func @from_elsewhere(%t: tensor<8xf32>, %part: tensor<4xf32>) -> tensor<8xf32> {
  %r = tensor.insert_slice %part into %t[2] [4] [1] : tensor<4xf32> into tensor<8xf32>
  return %r : tensor<8xf32>
}
