// RUN: tenbuf bufferize %s --print-ir-after split-edges 2>&1 >/dev/null | FileCheck %s

// A copy for one edge must not run on the other, so each edge gets a block.
// CHECK: cf.cond_br %{{.*}}, ^bb{{[0-9]+}}, ^bb{{[0-9]+$}}
// CHECK-COUNT-2: cf.br ^{{.*}}(%{{.*}} : tensor<4xf32>)
func.func @either(%c: i1, %a: tensor<4xf32>, %b: tensor<4xf32>, %i: index) -> f32 {
  cf.cond_br %c, ^join(%a : tensor<4xf32>), ^join(%b : tensor<4xf32>)
^join(%t: tensor<4xf32>):
  %x = tensor.extract %t[%i] : tensor<4xf32>
  return %x : f32
}
