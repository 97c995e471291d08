// Ops with a buffer form that tests/programs and the table of named ops give no sample of.
!m = tensor<4x4xf32>
func.func @entry(%a: !m, %b: !m, %row: tensor<4xf32>, %i: index) -> (!m, !m, !m, !m, tensor<*xf32>) {
  %0 = linalg.broadcast ins(%row : tensor<4xf32>) outs(%a : !m) dimensions = [1]
  %1 = linalg.contract
      indexing_maps = [affine_map<(i, j, k) -> (k, i)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]
      ins(%a, %b : !m, !m) outs(%0 : !m) -> !m
  %2 = linalg.elementwise kind=#linalg.elementwise_kind<sub> ins(%a, %1 : !m, !m) outs(%b : !m) -> !m
  %3 = "tenbuf.claim"(%a) : (!m) -> !m
  %frozen = "tenbuf.freeze"(%a) : (!m) -> !m
  %lent = "tenbuf.scratch"(%b) : (!m) -> !m
  %4 = linalg.copy ins(%2 : !m) outs(%lent : !m) -> !m
  %shape = arith.constant dense<[2, 8]> : tensor<2xindex>
  %sizes = tensor.cast %shape : tensor<2xindex> to tensor<?xindex>
  %5 = tensor.reshape %a(%sizes) : (!m, tensor<?xindex>) -> tensor<*xf32>
  %own = bufferization.alloc_tensor() copy(%a) : !m
  "tenbuf.keep"(%own) : (!m) -> ()
  bufferization.dealloc_tensor %own : !m
  return %1, %2, %3, %4, %5 : !m, !m, !m, !m, tensor<*xf32>
}
