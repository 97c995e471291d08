// RUN: tenbuf bufferize %s | FileCheck %s

func.func private @read(%t: tensor<4xf32>, %i: index) -> f32 {
  %x = tensor.extract %t[%i] : tensor<4xf32>
  return %x : f32
}

// The tensors in a function value's type become memrefs with the identity layout.
// CHECK: constant @read : (memref<4xf32>, index) -> f32
// CHECK: call_indirect {{.*}} : (memref<4xf32>, index) -> f32
func.func @indirect(%t: tensor<4xf32>, %i: index) -> f32 {
  %f = constant @read : (tensor<4xf32>, index) -> f32
  %x = call_indirect %f(%t, %i) : (tensor<4xf32>, index) -> f32
  return %x : f32
}
