// RUN: tenbuf bufferize %s --donate all | FileCheck %s

// Only one branch runs, so both may write the same buffer.
// CHECK-LABEL: @exclusive
// CHECK-NOT: memref.{{alloc|copy}}
func.func @exclusive(%c: i1, %t: tensor<4xf32>, %i: index, %x: f32) -> tensor<4xf32> {
  %r = scf.if %c -> tensor<4xf32> {
    %a = tensor.insert %x into %t[%i] : tensor<4xf32>
    scf.yield %a : tensor<4xf32>
  } else {
    %b = linalg.fill ins(%x : f32) outs(%t : tensor<4xf32>) -> tensor<4xf32>
    scf.yield %b : tensor<4xf32>
  }
  return %r : tensor<4xf32>
}

// The selected tensor may be %a, which is still read. So the write gets a copy.
// CHECK-LABEL: @may_alias
// CHECK: %[[EITHER:.*]] = arith.select
// CHECK: memref.copy %[[EITHER]], %[[NEW:.*]] :
// CHECK-NEXT: memref.store %{{.*}}, %[[NEW]][
func.func @may_alias(%c: i1, %a: tensor<4xf32>, %b: tensor<4xf32>, %i: index, %x: f32) -> (tensor<4xf32>, tensor<4xf32>) {
  %either = arith.select %c, %a, %b : tensor<4xf32>
  %r = tensor.insert %x into %either[%i] : tensor<4xf32>
  return %r, %a : tensor<4xf32>, tensor<4xf32>
}
