// RUN: tenbuf bufferize %s | FileCheck %s

// No copy was needed on either edge, so the blocks that `split-edges` made are gone again.
// CHECK: cf.cond_br
// CHECK-NOT: cf.br
func.func @either(%c: i1, %a: tensor<4xf32>, %b: tensor<4xf32>, %i: index) -> f32 {
  cf.cond_br %c, ^join(%a : tensor<4xf32>), ^join(%b : tensor<4xf32>)
^join(%t: tensor<4xf32>):
  %x = tensor.extract %t[%i] : tensor<4xf32>
  return %x : f32
}
