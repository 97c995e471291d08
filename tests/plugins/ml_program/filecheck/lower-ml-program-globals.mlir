// RUN: tenbuf bufferize %s | FileCheck %s

// CHECK: memref.global "private" @cache : memref<4xf32> = dense<0.0>
ml_program.global private mutable @cache(dense<0.0> : tensor<4xf32>) : tensor<4xf32>

// Nothing else sees the old value, so the global is updated in place.
// CHECK-LABEL: @update
// CHECK-NEXT: %[[CACHE:.*]] = memref.get_global @cache
// CHECK-NEXT: memref.store %{{.*}}, %[[CACHE]]
// CHECK-NEXT: return
func.func @update(%x: f32, %i: index) {
  %old = ml_program.global_load @cache : tensor<4xf32>
  %new = tensor.insert %x into %old[%i] : tensor<4xf32>
  ml_program.global_store @cache = %new : tensor<4xf32>
  return
}

// The old value is read after the store, so it is copied out first.
// CHECK-LABEL: @exchange
// CHECK: %[[OLD:.*]] = memref.alloc
// CHECK: memref.copy %{{.*}}, %[[OLD]]
// CHECK: memref.copy %arg0
// CHECK: return %[[OLD]]
func.func @exchange(%new: tensor<4xf32>) -> tensor<4xf32> {
  %old = ml_program.global_load @cache : tensor<4xf32>
  ml_program.global_store @cache = %new : tensor<4xf32>
  return %old : tensor<4xf32>
}
