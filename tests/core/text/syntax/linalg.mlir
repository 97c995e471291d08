#id = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#traits = {indexing_maps = [#id, #row, #row], iterator_types = ["parallel", "reduction"]}
func.func @spelled_bodies(%a: tensor<4x?xf32>, %v: tensor<4xf32>, %n: tensor<4xindex>, %m: memref<4x8xf32>, %s: f32) {
  %0:2 = linalg.generic #traits ins(%a : tensor<4x?xf32>) outs(%v, %n : tensor<4xf32>, tensor<4xindex>) attrs = {tag} {
  ^bb0(%x: f32, %best: f32, %at: index):
    %j = linalg.index 1 : index
    linalg.yield %x, %j : f32, index
  } -> (tensor<4xf32>, tensor<4xindex>)
  linalg.generic {doc = "a fill", library_call = "fill", indexing_maps = [affine_map<(i, j) -> ()>, #id],
                  iterator_types = ["parallel", "parallel"]} ins(%s : f32) outs(%m : memref<4x8xf32>) {
  ^bb0(%x: f32, %out: f32):
    linalg.yield %x : f32
  }
  %1 = linalg.map { arith.subf {fastmath = #arith.fastmath<fast>} } ins(%v, %v : tensor<4xf32>, tensor<4xf32>)
      outs(%v : tensor<4xf32>) {tag}
  linalg.map outs(%m : memref<4x8xf32>) (%old: f32) {
    %new = math.exp %old : f32
    linalg.yield %new : f32
  }
  %2 = linalg.reduce { arith.subf } ins(%a : tensor<4x?xf32>) outs(%v : tensor<4xf32>) dimensions = [1]
  %3:2 = linalg.reduce ins(%a, %a : tensor<4x?xf32>, tensor<4x?xf32>) outs(%v, %v : tensor<4xf32>, tensor<4xf32>)
      dimensions = [1] (%x: f32, %y: f32, %p: f32, %q: f32) {
    linalg.yield %y, %p : f32, f32
  }
  return
}

// -----

#km = affine_map<(m, n, k) -> (k, m)>
#k = affine_map<(m, n, k) -> (k)>
#mn = affine_map<(m, n, k) -> (m, n)>
func.func @implied_bodies(%a: tensor<4x4xf32>, %v: tensor<4xi8>, %p: tensor<4x4xi1>, %z: memref<4xcomplex<f32>>,
                          %f: memref<4xf64>, %image: memref<1x9x2xf32>, %window: memref<2xf32>, %out: memref<1x4x2xf32>) {
  %0 = linalg.matmul ins(%p, %p : tensor<4x4xi1>, tensor<4x4xi1>) outs(%p : tensor<4x4xi1>) -> tensor<4x4xi1>
  %1 = linalg.matmul indexing_maps = [#km, #k, #mn] {cast = #linalg.type_fn<cast_unsigned>}
      ins(%a, %v : tensor<4x4xf32>, tensor<4xi8>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  %2 = linalg.contract indexing_maps = [#k, #km, #mn]
      ins(%v, %a : tensor<4xi8>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  %3 = linalg.elementwise kind=#linalg.elementwise_kind<select>
      ins(%p, %a, %a : tensor<4x4xi1>, tensor<4x4xf32>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  %4 = linalg.elementwise kind=#linalg.elementwise_kind<square>
      indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>] {tag}
      ins(%a : tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  %5 = linalg.transpose ins(%a : tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) permutation = [1, 0] {tag}
  linalg.mul ins(%z, %z : memref<4xcomplex<f32>>, memref<4xcomplex<f32>>) outs(%z : memref<4xcomplex<f32>>)
  linalg.copy ins(%f : memref<4xf64>) outs(%z : memref<4xcomplex<f32>>)
  linalg.broadcast ins(%window : memref<2xf32>) outs(%out : memref<1x4x2xf32>) dimensions = [0, 1]
  linalg.pooling_nwc_max {strides = dense<2> : vector<1xi64>}
      ins(%image, %window : memref<1x9x2xf32>, memref<2xf32>) outs(%out : memref<1x4x2xf32>)
  return
}

// -----

func.func @expanded(%a: tensor<7x?xf32>, %p: tensor<?x4x2x?xf32>, %s: f32, %n: index, %m: memref<4xf32>,
                    %filter: tensor<2x3x3x5xf32>, %tiles: tensor<6x6x5x2xf32>) {
  %0 = linalg.pack %a padding_value(%s : f32) outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [2, %n]
      into %p {tag} : tensor<7x?xf32> -> tensor<?x4x2x?xf32>
  %1 = linalg.unpack %p outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [2, %n]
      into %a : tensor<?x4x2x?xf32> -> tensor<7x?xf32>
  %2 = linalg.softmax dimension(1) ins(%a : tensor<7x?xf32>) outs(%a : tensor<7x?xf32>) -> tensor<7x?xf32>
  linalg.softmax {tag} dimension(0) ins(%m : memref<4xf32>) outs(%m : memref<4xf32>)
  %3 = linalg.winograd_filter_transform fmr(F_4_3) ins(%filter : tensor<2x3x3x5xf32>)
      outs(%tiles : tensor<6x6x5x2xf32>) -> tensor<6x6x5x2xf32>
  return
}
