// RUN: tenbuf bufferize %s --print-ir-after forward-block-arguments 2>&1 >/dev/null | FileCheck %s

// Both edges pass %t, so the block uses %t itself.
// CHECK: @same(%{{.*}}: i1, %[[T:.*]]: tensor<4xf32>,
// CHECK-NOT: ^{{.*}}(%{{.*}}: tensor
// CHECK: tensor.extract %[[T]][
func.func @same(%c: i1, %t: tensor<4xf32>, %i: index) -> f32 {
  cf.cond_br %c, ^detour, ^join(%t : tensor<4xf32>)
^detour:
  cf.br ^join(%t : tensor<4xf32>)
^join(%u: tensor<4xf32>):
  %x = tensor.extract %u[%i] : tensor<4xf32>
  return %x : f32
}
