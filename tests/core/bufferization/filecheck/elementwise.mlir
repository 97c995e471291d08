// RUN: tenbuf bufferize %s | FileCheck %s

// An elementwise op takes the buffer of an input that is not used again.
// CHECK: %[[M:.*]] = memref.alloc
// CHECK-NEXT: linalg.abs {{.*}} outs(%[[M]] :
// CHECK-NEXT: linalg.negf ins(%[[M]] : {{.*}}) outs(%[[M]] :
// CHECK-NEXT: return %[[M]]
func.func @chain(%t: tensor<4xf32>) -> tensor<4xf32> {
  %first = tensor.empty() : tensor<4xf32>
  %a = linalg.abs ins(%t : tensor<4xf32>) outs(%first : tensor<4xf32>) -> tensor<4xf32>
  %second = tensor.empty() : tensor<4xf32>
  %b = linalg.negf ins(%a : tensor<4xf32>) outs(%second : tensor<4xf32>) -> tensor<4xf32>
  return %b : tensor<4xf32>
}
