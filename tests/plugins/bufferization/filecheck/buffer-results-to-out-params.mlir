// RUN: tenbuf opt %s --buffer-results-to-out-params | FileCheck %s

// A private function fills a buffer that its caller allocates.
// CHECK: func.func private @make(%{{.*}}: f32, %[[OUT:.*]]: memref<4xf32>) {
// CHECK: memref.copy %{{.*}}, %[[OUT]]
func.func private @make(%x: f32) -> memref<4xf32> {
  %m = memref.alloc() : memref<4xf32>
  linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)
  return %m : memref<4xf32>
}

// A public function keeps its signature.
// CHECK: func.func @caller(%[[X:.*]]: f32) -> memref<4xf32>
// CHECK-NEXT: %[[M:.*]] = memref.alloc
// CHECK-NEXT: call @make(%[[X]], %[[M]])
// CHECK-NEXT: return %[[M]]
func.func @caller(%x: f32) -> memref<4xf32> {
  %m = call @make(%x) : (f32) -> memref<4xf32>
  return %m : memref<4xf32>
}
