// RUN: tenbuf bufferize %s | FileCheck %s

// The result's buffer becomes a second argument, in which both ops compute.
// CHECK: func.func private @stage(%[[X:.*]]: memref<8xf32>, %[[OUT:.*]]: memref<8xf32>) {
// CHECK-NEXT: linalg.negf ins(%[[X]] : {{.*}}) outs(%[[OUT]] :
// CHECK-NEXT: linalg.abs ins(%[[OUT]] : {{.*}}) outs(%[[OUT]] :
func.func private @stage(%x: tensor<8xf32>) -> tensor<8xf32> {
  %e = tensor.empty() : tensor<8xf32>
  %u = linalg.negf ins(%x : tensor<8xf32>) outs(%e : tensor<8xf32>) -> tensor<8xf32>
  %v = linalg.abs ins(%u : tensor<8xf32>) outs(%e : tensor<8xf32>) -> tensor<8xf32>
  return %v : tensor<8xf32>
}

// The second call's argument dies in it, and so is its destination too.
// CHECK: func.func @caller(%[[T:.*]]: memref<8xf32>)
// CHECK-NEXT: %[[NEW:.*]] = memref.alloc()
// CHECK-NEXT: call @stage(%[[T]], %[[NEW]])
// CHECK-NEXT: call @stage(%[[NEW]], %[[NEW]])
func.func @caller(%t: tensor<8xf32>) -> tensor<8xf32> {
  %a = call @stage(%t) : (tensor<8xf32>) -> tensor<8xf32>
  %b = call @stage(%a) : (tensor<8xf32>) -> tensor<8xf32>
  return %b : tensor<8xf32>
}
