// C += A * B, in tiles of four rows.
func.func @matmul(%a: tensor<8x6xf32>, %b: tensor<6x8xf32>, %c: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %result = scf.for %i = %c0 to %c8 step %c4 iter_args(%sum = %c) -> (tensor<8x8xf32>) {
    %rows = tensor.extract_slice %a[%i, 0] [4, 6] [1, 1] : tensor<8x6xf32> to tensor<4x6xf32>
    %old = tensor.extract_slice %sum[%i, 0] [4, 8] [1, 1] : tensor<8x8xf32> to tensor<4x8xf32>
    %new = linalg.matmul ins(%rows, %b : tensor<4x6xf32>, tensor<6x8xf32>) outs(%old : tensor<4x8xf32>) -> tensor<4x8xf32>
    %next = tensor.insert_slice %new into %sum[%i, 0] [4, 8] [1, 1] : tensor<4x8xf32> into tensor<8x8xf32>
    scf.yield %next : tensor<8x8xf32>
  }
  return %result : tensor<8x8xf32>
}
