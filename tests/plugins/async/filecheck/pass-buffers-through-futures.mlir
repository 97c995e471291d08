// RUN: tenbuf bufferize %s | FileCheck %s --implicit-check-not=memref.copy --implicit-check-not=tenbuf.

// The task allocates the buffer, and whoever awaits it frees it.
// CHECK: async.execute -> !async.value<memref<4xf32>>
// CHECK: %[[MADE:.*]] = memref.alloc
// CHECK: async.yield %[[MADE]]
// CHECK: %[[GOT:.*]] = async.await
// CHECK: memref.dealloc %[[GOT]]
func.func @later(%x: f32, %i: index) -> f32 {
  %token, %future = async.execute -> !async.value<tensor<4xf32>> {
    %t = tensor.splat %x : tensor<4xf32>
    async.yield %t : tensor<4xf32>
  }
  %t = async.await %future : !async.value<tensor<4xf32>>
  %y = tensor.extract %t[%i] : tensor<4xf32>
  return %y : f32
}
