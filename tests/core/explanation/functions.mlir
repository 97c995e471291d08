// A module with several functions, for the tests of the page.
!m = tensor<256x256xf32>
!rows = tensor<?x256xf32>

// A chain of products, whose buffers are reused.
func.func @chain(%a: !m, %w: !m, %cache: !m, %at: index) -> (!m, !m) {
  %zero = arith.constant 0.0 : f32
  %z = tensor.splat %zero : !m
  %first = linalg.matmul ins(%a, %w : !m, !m) outs(%z : !m) -> !m
  %second = linalg.matmul ins(%first, %w : !m, !m) outs(%z : !m) -> !m
  %third = linalg.matmul ins(%second, %w : !m, !m) outs(%z : !m) -> !m
  %fourth = linalg.matmul ins(%third, %w : !m, !m) outs(%z : !m) -> !m
  %sum = func.call @widen(%fourth) : (!m) -> f32
  %stored = tensor.insert %sum into %cache[%at, %at] : !m
  return %fourth, %stored : !m, !m
}

func.func @widen(%x: !m) -> f32 {
  %one = arith.constant 1.0 : f32
  %c0 = arith.constant 0 : index
  %padded = tensor.pad %x low[0, 0] high[0, 256] {
  ^bb0(%i: index, %j: index):
    tensor.yield %one : f32
  } : !m to tensor<256x512xf32>
  %ones = tensor.splat %one : tensor<256x512xf32>
  %wide = linalg.matmul ins(%x, %padded : !m, tensor<256x512xf32>) outs(%ones : tensor<256x512xf32>) -> tensor<256x512xf32>
  %total = tensor.splat %one : tensor<f32>
  %reduced = linalg.reduce { arith.addf } ins(%wide : tensor<256x512xf32>) outs(%total : tensor<f32>) dimensions = [0, 1]
  %element = tensor.extract %reduced[] : tensor<f32>
  return %element : f32
}

// With few rows the peak is at the static product, and with many at the dynamic ones.
func.func @batch(%x: !rows, %w: !m) -> !rows {
  %zero = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !rows
  %z = tensor.splat %zero : !m
  %square = linalg.matmul ins(%w, %w : !m, !m) outs(%z : !m) -> !m
  %zs = tensor.splat %zero[%n] : !rows
  %hidden = linalg.matmul ins(%x, %square : !rows, !m) outs(%zs : !rows) -> !rows
  %out = linalg.matmul ins(%hidden, %w : !rows, !m) outs(%zs : !rows) -> !rows
  return %out : !rows
}

func.func @lookup(%i: index) -> i32 {
  %table = arith.constant dense<[2, 3, 5, 7, 11, 13]> : tensor<6xi32>
  %prime = tensor.extract %table[%i] : tensor<6xi32>
  return %prime : i32
}

// Its figures divide and compare sizes.
func.func @tiles(%t: tensor<?xf32>, %n: index, %x: f32) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %size = tensor.dim %t, %c0 : tensor<?xf32>
  %end = arith.minsi %size, %n : index
  %r = scf.for %i = %c0 to %end step %c3 iter_args(%carried = %t) -> tensor<?xf32> {
    %tile = tensor.splat %x : tensor<3xf32>
    %next = tensor.insert_slice %tile into %carried[%i] [3] [1] : tensor<3xf32> into tensor<?xf32>
    scf.yield %next : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}
