// RUN: tenbuf bufferize %s --print-ir-after widen-in-readers 2>&1 >/dev/null | FileCheck %s

#column = affine_map<(i, j) -> (j)>
#both = affine_map<(i, j) -> (i, j)>
#same = affine_map<(i) -> (i)>

// No f32 mask is made. Beside the product, selecting once for each element costs next to nothing.
// CHECK: @masked(%[[MASK:[a-z0-9]+]]:
// CHECK-NOT: outs({{.*}} : tensor<8xf32>)
// CHECK-COUNT-2: linalg.generic {{.*}} ins(%{{.*}}, %[[MASK]] :
func.func @masked(%mask: tensor<8xi1>, %q: tensor<4x2048xf32>, %k: tensor<2048x8xf32>, %acc: tensor<4x8xf32>)
    -> tensor<4x8xf32> {
  %zero = arith.constant 0.0 : f32
  %low = arith.constant -100.0 : f32
  %row = tensor.empty() : tensor<8xf32>
  %e = tensor.empty() : tensor<4x8xf32>
  %bias = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      ins(%mask : tensor<8xi1>) outs(%row : tensor<8xf32>) {
  ^bb0(%in: i1, %out: f32):
    %chosen = arith.select %in, %zero, %low : f32
    linalg.yield %chosen : f32
  } -> tensor<8xf32>
  %a = linalg.generic {indexing_maps = [#both, #column, #both], iterator_types = ["parallel", "parallel"]}
      ins(%acc, %bias : tensor<4x8xf32>, tensor<8xf32>) outs(%e : tensor<4x8xf32>) {
  ^bb0(%x: f32, %y: f32, %out: f32):
    %sum = arith.addf %x, %y : f32
    linalg.yield %sum : f32
  } -> tensor<4x8xf32>
  %b = linalg.matmul ins(%q, %k : tensor<4x2048xf32>, tensor<2048x8xf32>) outs(%a : tensor<4x8xf32>) -> tensor<4x8xf32>
  %c = linalg.generic {indexing_maps = [#both, #column, #both], iterator_types = ["parallel", "parallel"]}
      ins(%b, %bias : tensor<4x8xf32>, tensor<8xf32>) outs(%e : tensor<4x8xf32>) {
  ^bb0(%x: f32, %y: f32, %out: f32):
    %sum = arith.addf %x, %y : f32
    linalg.yield %sum : f32
  } -> tensor<4x8xf32>
  return %c : tensor<4x8xf32>
}
