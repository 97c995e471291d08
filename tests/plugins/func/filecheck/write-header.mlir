// RUN: tenbuf bufferize %s --header /dev/null | FileCheck %s

// The lowering gives the function a C wrapper, and keeps its own name out of the object's exports.
// CHECK: func.func @main({{.*}} attributes {llvm.emit_c_interface, llvm.linkage = #llvm.linkage<internal>}
func.func @main(%t: tensor<4xf32>, %x: f32, %i: index) -> tensor<4xf32> {
  %u = tensor.insert %x into %t[%i] : tensor<4xf32>
  return %u : tensor<4xf32>
}

// C can neither name this function nor pass its scalar, so it calls another one.
// CHECK: func.func @tenbuf_a_b(%[[X:.*]]: memref<f16>, %[[RESULT:.*]]: memref<f16>) attributes {llvm.emit_c_interface}
// CHECK-NEXT: memref.load %[[X]][]
// CHECK-NEXT: call @"a b"
// CHECK-NEXT: memref.store %{{.*}}, %[[RESULT]][]
func.func @"a b"(%x: f16) -> f16 {
  %y = arith.negf %x : f16
  return %y : f16
}
