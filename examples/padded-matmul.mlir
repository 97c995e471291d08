// C += A * B, in tiles of 8 by 8 by 8. The ragged tiles at the edges are padded to that size.
#rest = affine_map<(i) -> (8, 20 - i)>
#gap = affine_map<(n) -> (8 - n)>
func.func @matmul(%a: tensor<20x20xf32>, %b: tensor<20x20xf32>, %c: tensor<20x20xf32>) -> tensor<20x20xf32> {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %c20 = arith.constant 20 : index
  %zero = arith.constant 0.0 : f32
  %result = scf.for %i = %c0 to %c20 step %c8 iter_args(%ci = %c) -> tensor<20x20xf32> {
    %rows = scf.for %j = %c0 to %c20 step %c8 iter_args(%cj = %ci) -> tensor<20x20xf32> {
      %tile = scf.for %k = %c0 to %c20 step %c8 iter_args(%ck = %cj) -> tensor<20x20xf32> {
        %m = affine.min #rest(%i)
        %n = affine.min #rest(%j)
        %l = affine.min #rest(%k)
        %m_gap = affine.apply #gap(%m)
        %n_gap = affine.apply #gap(%n)
        %l_gap = affine.apply #gap(%l)
        %a_part = tensor.extract_slice %a[%i, %k] [%m, %l] [1, 1] : tensor<20x20xf32> to tensor<?x?xf32>
        %b_part = tensor.extract_slice %b[%k, %j] [%l, %n] [1, 1] : tensor<20x20xf32> to tensor<?x?xf32>
        %c_part = tensor.extract_slice %ck[%i, %j] [%m, %n] [1, 1] : tensor<20x20xf32> to tensor<?x?xf32>
        %a_tile = tensor.pad %a_part low[0, 0] high[%m_gap, %l_gap] {
        ^bb0(%x: index, %y: index):
          tensor.yield %zero : f32
        } : tensor<?x?xf32> to tensor<8x8xf32>
        %b_tile = tensor.pad %b_part low[0, 0] high[%l_gap, %n_gap] {
        ^bb0(%x: index, %y: index):
          tensor.yield %zero : f32
        } : tensor<?x?xf32> to tensor<8x8xf32>
        %c_tile = tensor.pad %c_part low[0, 0] high[%m_gap, %n_gap] {
        ^bb0(%x: index, %y: index):
          tensor.yield %zero : f32
        } : tensor<?x?xf32> to tensor<8x8xf32>
        %sum = linalg.matmul ins(%a_tile, %b_tile : tensor<8x8xf32>, tensor<8x8xf32>) outs(%c_tile : tensor<8x8xf32>) -> tensor<8x8xf32>
        %trimmed = tensor.extract_slice %sum[0, 0] [%m, %n] [1, 1] : tensor<8x8xf32> to tensor<?x?xf32>
        %next = tensor.insert_slice %trimmed into %ck[%i, %j] [%m, %n] [1, 1] : tensor<?x?xf32> into tensor<20x20xf32>
        scf.yield %next : tensor<20x20xf32>
      }
      scf.yield %tile : tensor<20x20xf32>
    }
    scf.yield %rows : tensor<20x20xf32>
  }
  return %result : tensor<20x20xf32>
}
