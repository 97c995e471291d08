// A transformer's MLP with its residual connection. The hidden layer takes 2 MiB, and the result 512 KiB.
#rows = affine_map<(i, j) -> (i, j)>

func.func @block(%x: tensor<512x256xf32>, %up: tensor<256x1024xf32>, %down: tensor<1024x256xf32>)
    -> tensor<512x256xf32> {
  %zero = arith.constant 0.0 : f32
  %wide = tensor.empty() : tensor<512x1024xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%wide : tensor<512x1024xf32>) -> tensor<512x1024xf32>
  %hidden = linalg.matmul ins(%x, %up : tensor<512x256xf32>, tensor<256x1024xf32>)
                          outs(%zeros : tensor<512x1024xf32>) -> tensor<512x1024xf32>
  %active = linalg.generic {indexing_maps = [#rows, #rows], iterator_types = ["parallel", "parallel"]}
      ins(%hidden : tensor<512x1024xf32>) outs(%wide : tensor<512x1024xf32>) {
  ^bb0(%in: f32, %out: f32):
    %relu = arith.maximumf %in, %zero : f32
    linalg.yield %relu : f32
  } -> tensor<512x1024xf32>
  %y = linalg.matmul ins(%active, %down : tensor<512x1024xf32>, tensor<1024x256xf32>)
                     outs(%x : tensor<512x256xf32>) -> tensor<512x256xf32>
  return %y : tensor<512x256xf32>
}
