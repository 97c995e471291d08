// RUN: tenbuf bufferize %s --donate all | FileCheck %s

// The task may read %t after the insert has run, so the insert gets a copy.
// CHECK: async.execute
// CHECK: memref.copy %{{.*}}, %[[NEW:.*]] :
// CHECK-NEXT: memref.store %{{.*}}, %[[NEW]][
// CHECK: async.await
func.func @task(%t: tensor<4xf32>, %out: memref<f32>, %i: index, %x: f32) -> tensor<4xf32> {
  %token = "async.execute"() <{operandSegmentSizes = array<i32: 0, 0>}> ({
    %y = tensor.extract %t[%i] : tensor<4xf32>
    memref.store %y, %out[] : memref<f32>
    "async.yield"() : () -> ()
  }) : () -> !async.token
  %r = tensor.insert %x into %t[%i] : tensor<4xf32>
  "async.await"(%token) : (!async.token) -> ()
  return %r : tensor<4xf32>
}
