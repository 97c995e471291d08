func.func @f(%t: tensor<?xf32>, %x: f32, %i: index) -> (tensor<?xf32>, tensor<16xf32>) {
  %u = tensor.insert %x into %t[%i] : tensor<?xf32>
  %e = tensor.empty() : tensor<16xf32>
  %f = linalg.fill ins(%x : f32) outs(%e : tensor<16xf32>) -> tensor<16xf32>
  return %u, %f : tensor<?xf32>, tensor<16xf32>
}
