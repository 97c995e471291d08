// RUN: tenbuf opt %s --drop-equivalent-buffer-results | FileCheck %s

// A private function does not return its own argument; the caller has it already.
// CHECK: func.func private @fill(%{{.*}}: memref<4xf32>, %{{.*}}: f32) {
func.func private @fill(%m: memref<4xf32>, %x: f32) -> memref<4xf32> {
  linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)
  return %m : memref<4xf32>
}

// CHECK: func.func @caller(%[[M:.*]]: memref<4xf32>, %{{.*}}: f32) -> memref<4xf32>
// CHECK-NEXT: call @fill
// CHECK-NEXT: return %[[M]]
func.func @caller(%m: memref<4xf32>, %x: f32) -> memref<4xf32> {
  %r = call @fill(%m, %x) : (memref<4xf32>, f32) -> memref<4xf32>
  return %r : memref<4xf32>
}
