// One step of a small decoder. Try `tenbuf explain` on it, and then again with `--donate 1`.
func.func private @log_scores(tensor<8x512xf32>)

func.func @step(%x: tensor<8x256xf32>,
                %cache: tensor<512x256xf32>,
                %wk: tensor<256x256xf32>,
                %up: tensor<256x2048xf32>,
                %down: tensor<2048x256xf32>,
                %at: index) -> (tensor<8x256xf32>, tensor<512x256xf32>) {
  %zero = arith.constant 0.0 : f32

  // Append this step's keys to the cache.
  %k0 = tensor.splat %zero : tensor<8x256xf32>
  %keys = linalg.matmul ins(%x, %wk : tensor<8x256xf32>, tensor<256x256xf32>)
                        outs(%k0 : tensor<8x256xf32>) -> tensor<8x256xf32>
  %grown = tensor.insert_slice %keys into %cache[%at, 0] [8, 256] [1, 1]
      : tensor<8x256xf32> into tensor<512x256xf32>

  // Attend to the cache.
  %t0 = tensor.empty() : tensor<256x512xf32>
  %turned = linalg.transpose ins(%grown : tensor<512x256xf32>)
                             outs(%t0 : tensor<256x512xf32>) permutation = [1, 0]
  %s0 = tensor.splat %zero : tensor<8x512xf32>
  %scores = linalg.matmul ins(%x, %turned : tensor<8x256xf32>, tensor<256x512xf32>)
                          outs(%s0 : tensor<8x512xf32>) -> tensor<8x512xf32>
  func.call @log_scores(%scores) : (tensor<8x512xf32>) -> ()
  %weights = math.exp %scores : tensor<8x512xf32>
  %mixed = linalg.matmul ins(%weights, %grown : tensor<8x512xf32>, tensor<512x256xf32>)
                         outs(%x : tensor<8x256xf32>) -> tensor<8x256xf32>

  // Feed forward, and add the residual.
  %h0 = tensor.splat %zero : tensor<8x2048xf32>
  %hidden = linalg.matmul ins(%mixed, %up : tensor<8x256xf32>, tensor<256x2048xf32>)
                          outs(%h0 : tensor<8x2048xf32>) -> tensor<8x2048xf32>
  %active = math.tanh %hidden : tensor<8x2048xf32>
  %y = linalg.matmul ins(%active, %down : tensor<8x2048xf32>, tensor<2048x256xf32>)
                     outs(%mixed : tensor<8x256xf32>) -> tensor<8x256xf32>
  return %y, %grown : tensor<8x256xf32>, tensor<512x256xf32>
}
