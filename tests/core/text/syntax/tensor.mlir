func.func @elements(%t: tensor<?x3xf32>, %any: tensor<*xf32>, %one: tensor<i8>, %i: index, %x: f32) {
  %0 = tensor.empty() : tensor<0x2xf16>
  %1 = tensor.empty(%i, %i) {note} : tensor<?x2x?xi1, "dense">
  %2 = tensor.extract %t[%i, %i] : tensor<?x3xf32>
  %3 = tensor.extract %one[] {note = 1} : tensor<i8>
  %4 = tensor.insert %x into %t[%i, %i] : tensor<?x3xf32>
  %5 = tensor.insert %3 into %one[] : tensor<i8>
  %6 = tensor.dim {note} %any, %i : tensor<*xf32>
  %7 = tensor.rank %t : tensor<?x3xf32>
  %8 = tensor.splat %x : tensor<f32>
  %9 = tensor.splat %x[%i] : tensor<2x?xf32>
  %10 = tensor.from_elements : tensor<0xf32>
  %11 = tensor.from_elements %x, %2 : tensor<2x1xf32>
  %12 = tensor.generate {
    tensor.yield %x : f32
  } : tensor<f32>
  %13 = tensor.generate %i {
  ^bb0(%row: index, %column: index):
    tensor.yield %column : index
  } {note} : tensor<?x7xindex>
  return
}

// -----

func.func @slices(%t: tensor<9x?xf32>, %one: tensor<f32>, %i: index) {
  %0 = tensor.extract_slice %t[1, %i] [3, %i] [2, %i] : tensor<9x?xf32> to tensor<3x?xf32>
  %1 = tensor.extract_slice %t[%i, 0] [1, 5] [1, 1] {note} : tensor<9x?xf32> to tensor<5xf32>
  %2 = tensor.extract_slice %one[] [] [] : tensor<f32> to tensor<f32>
  %3 = tensor.insert_slice %0 into %t[0, 0] [3, %i] [1, 1] : tensor<3x?xf32> into tensor<9x?xf32>
  %4 = scf.forall (%row) in (9) shared_outs(%out = %t) -> tensor<9x?xf32> {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %one into %out[%row, %i] [1, 1] [1, 1] : tensor<f32> into tensor<9x?xf32>
    }
  }
  return
}

// -----

func.func @reshapes(%t: tensor<6x?xf32>, %one: tensor<f32>, %shape: tensor<?xi32>, %pair: tensor<2xindex>, %n: index) {
  %0 = tensor.cast %t : tensor<6x?xf32> to tensor<*xf32>
  %1 = tensor.bitcast %t : tensor<6x?xf32> to tensor<?x4xui32>
  %2 = tensor.collapse_shape %t [[0, 1]] : tensor<6x?xf32> into tensor<?xf32>
  %3 = tensor.expand_shape %t [[0, 1], [2, 3]] output_shape [2, 3, %n, 5] : tensor<6x?xf32> into tensor<2x3x?x5xf32>
  %4 = tensor.expand_shape %one [] output_shape [1, 1] : tensor<f32> into tensor<1x1xf32>
  %5 = tensor.collapse_shape %4 [] : tensor<1x1xf32> into tensor<f32>
  %6 = tensor.reshape %t(%shape) : (tensor<6x?xf32>, tensor<?xi32>) -> tensor<*xf32>
  %7 = tensor.reshape %0(%pair) {note} : (tensor<*xf32>, tensor<2xindex>) -> tensor<?x2xf32>
  return
}

// -----

func.func @assembly(%t: tensor<2x?xf32>, %at: tensor<5x1xi16>, %n: index, %x: f32) {
  %0 = tensor.pad %t low[1, %n] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : f32
  } : tensor<2x?xf32> to tensor<3x?xf32>
  %1 = tensor.pad %t nofold low[0, 0] high[%n, %n] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : f32
  } {note} : tensor<2x?xf32> to tensor<4x4xf32>
  %2 = tensor.concat dim(0) %t, %0, %1 : (tensor<2x?xf32>, tensor<3x?xf32>, tensor<4x4xf32>) -> tensor<9x4xf32>
  %3 = tensor.gather %2[%at] gather_dims([0]) : (tensor<9x4xf32>, tensor<5x1xi16>) -> tensor<5x4xf32>
  %4 = tensor.gather %2[%at] gather_dims([1]) unique : (tensor<9x4xf32>, tensor<5x1xi16>) -> tensor<5x9x1xf32>
  %5 = tensor.scatter %3 into %2[%at] scatter_dims([0]) unique
      : (tensor<5x4xf32>, tensor<9x4xf32>, tensor<5x1xi16>) -> tensor<9x4xf32>
  return
}
