// RUN: tenbuf opt %s --convert-bufferization-to-memref | FileCheck %s

// A clone is an allocation and a copy.
// CHECK-LABEL: @clone
// CHECK-SAME: (%[[M:.*]]: memref<?xf32>)
// CHECK: %[[SIZE:.*]] = memref.dim %[[M]]
// CHECK: %[[NEW:.*]] = memref.alloc(%[[SIZE]])
// CHECK: memref.copy %[[M]], %[[NEW]]
// CHECK: return %[[NEW]]
func.func @clone(%m: memref<?xf32>) -> memref<?xf32> {
  %copy = bufferization.clone %m : memref<?xf32> to memref<?xf32>
  return %copy : memref<?xf32>
}
