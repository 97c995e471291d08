// RUN: tenbuf bufferize %s | FileCheck %s

// The temporary becomes a third argument.
// CHECK: func.func private @probe(%{{.*}}: memref<8xf32>, %{{.*}}: index, %[[SCRATCH:.*]]: memref<8xf32>) -> f32 {
// CHECK-NEXT: linalg.negf ins({{.*}}) outs(%[[SCRATCH]] :
func.func private @probe(%x: tensor<8xf32>, %i: index) -> f32 {
  %e = tensor.empty() : tensor<8xf32>
  %u = linalg.negf ins(%x : tensor<8xf32>) outs(%e : tensor<8xf32>) -> tensor<8xf32>
  %v = tensor.extract %u[%i] : tensor<8xf32>
  return %v : f32
}

// One buffer serves both calls.
// CHECK: func.func @caller
// CHECK-NEXT: %[[NEW:.*]] = memref.alloc()
// CHECK-NEXT: call @probe({{.*}}, %[[NEW]])
// CHECK-NEXT: call @probe({{.*}}, %[[NEW]])
// CHECK-NEXT: memref.dealloc %[[NEW]]
func.func @caller(%s: tensor<8xf32>, %t: tensor<8xf32>, %i: index) -> (f32, f32) {
  %a = call @probe(%s, %i) : (tensor<8xf32>, index) -> f32
  %b = call @probe(%t, %i) : (tensor<8xf32>, index) -> f32
  return %a, %b : f32, f32
}
