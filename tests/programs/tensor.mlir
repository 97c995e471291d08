// Elements and slices of a tensor that is still read afterwards.
func.func @entry(%t: tensor<8x?xf32>, %x: f32, %i: index)
    -> (tensor<8x?xf32>, tensor<8x?xf32>, tensor<3xf32>, f32, index, index) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %t, %i : tensor<8x?xf32>
  %rank = tensor.rank %t : tensor<8x?xf32>
  %poked = tensor.insert %x into %t[%i, %c0] : tensor<8x?xf32>
  %rows = tensor.extract_slice %poked[0, 0] [2, %n] [1, 1] : tensor<8x?xf32> to tensor<2x?xf32>
  %shifted = tensor.insert_slice %rows into %poked[1, 0] [2, %n] [3, 1] : tensor<2x?xf32> into tensor<8x?xf32>
  %column = tensor.extract_slice %shifted[1, %i] [3, 1] [2, 1] : tensor<8x?xf32> to tensor<3xf32>
  %turned = tensor.insert_slice %column into %t[%i, 2] [1, 3] [1, 1] : tensor<3xf32> into tensor<8x?xf32>
  %old = tensor.extract %t[%i, %c0] : tensor<8x?xf32>
  return %shifted, %turned, %column, %old, %n, %rank
      : tensor<8x?xf32>, tensor<8x?xf32>, tensor<3xf32>, f32, index, index
}

// -----

// Pads with one value, of every mix of static and dynamic sizes.
func.func @entry(%t: tensor<3x4xf32>, %d: tensor<?x?xf32>, %x: f32, %n: index)
    -> (tensor<6x7xf32>, tensor<?x?xf32>, tensor<9x10xf32>, tensor<3x4xf32>, tensor<3x4xf32>, tensor<4x5xf32>) {
  %c0 = arith.constant 0 : index
  %0 = tensor.pad %t low[1, 2] high[2, 1] {
  ^bb0(%i: index, %j: index):
    %half = arith.constant 0.5 : f32
    tensor.yield %half : f32
  } : tensor<3x4xf32> to tensor<6x7xf32>
  %1 = tensor.pad %d low[%n, 0] high[2, %n] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : f32
  } : tensor<?x?xf32> to tensor<?x?xf32>
  %2 = tensor.pad %d low[0, 1] high[%n, %n] {
  ^bb0(%i: index, %j: index):
    %twice = arith.addf %x, %x : f32
    tensor.yield %twice : f32
  } : tensor<?x?xf32> to tensor<9x10xf32>
  %3 = tensor.pad %t low[0, %c0] high[0, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : f32
  } : tensor<3x4xf32> to tensor<3x4xf32>
  %4 = tensor.pad %t nofold low[0, 0] high[0, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : f32
  } : tensor<3x4xf32> to tensor<3x4xf32>
  %5 = tensor.pad %t low[%n, 0] high[0, %n] {
  ^bb0(%i: index, %j: index):
    %corner = tensor.extract %t[%c0, %n] : tensor<3x4xf32>
    tensor.yield %corner : f32
  } : tensor<3x4xf32> to tensor<4x5xf32>
  return %0, %1, %2, %3, %4, %5
      : tensor<6x7xf32>, tensor<?x?xf32>, tensor<9x10xf32>, tensor<3x4xf32>, tensor<3x4xf32>, tensor<4x5xf32>
}

// -----

// Bodies that depend on their indices, read tensors, and hold regions.
func.func @entry(%t: tensor<?x3xindex>, %table: tensor<8xindex>, %n: index)
    -> (tensor<?x6xindex>, tensor<?x4xindex>, tensor<index>) {
  %c8 = arith.constant 8 : index
  %0 = tensor.pad %t low[%n, 1] high[2, 2] {
  ^bb0(%i: index, %j: index):
    %row = arith.muli %i, %c8 : index
    %place = arith.addi %row, %j : index
    tensor.yield %place : index
  } : tensor<?x3xindex> to tensor<?x6xindex>
  %1 = tensor.generate %c8 {
  ^bb0(%i: index, %j: index):
    %below = arith.cmpi ult, %i, %j : index
    %picked = scf.if %below -> index {
      scf.yield %j : index
    } else {
      %entry = tensor.extract %table[%i] : tensor<8xindex>
      scf.yield %entry : index
    }
    tensor.yield %picked : index
  } : tensor<?x4xindex>
  %2 = tensor.generate {
    tensor.yield %n : index
  } : tensor<index>
  return %0, %1, %2 : tensor<?x6xindex>, tensor<?x4xindex>, tensor<index>
}

// -----

// Concats, splats and listed elements.
func.func @entry(%a: tensor<8x2xf32>, %b: tensor<?x?xf32>, %x: f32, %y: f32, %n: index)
    -> (tensor<8x?xf32>, tensor<?x12xf32>, tensor<2x3xf32>, tensor<f32>, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0 = tensor.concat dim(1) %a, %b, %a : (tensor<8x2xf32>, tensor<?x?xf32>, tensor<8x2xf32>) -> tensor<8x?xf32>
  %row = tensor.splat %x[%n] : tensor<?x12xf32>
  %1 = tensor.concat dim(0) %row, %0 : (tensor<?x12xf32>, tensor<8x?xf32>) -> tensor<?x12xf32>
  %2 = tensor.from_elements %x, %x, %x, %y, %x, %y : tensor<2x3xf32>
  %3 = tensor.from_elements %y : tensor<f32>
  %4 = tensor.extract %2[%c1, %c0] : tensor<2x3xf32>
  return %0, %1, %2, %3, %4 : tensor<8x?xf32>, tensor<?x12xf32>, tensor<2x3xf32>, tensor<f32>, f32
}

// -----

// Reshapes of slices that are contiguous, and of slices that are not.
func.func @entry(%t: tensor<6x4xf32>, %d: tensor<?x?xf32>, %n: index)
    -> (tensor<8xf32>, tensor<12xf32>, tensor<2x3x2xf32>, tensor<?x2x?xf32>, tensor<1x1xf32>, tensor<4x?xf32>) {
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %rows = tensor.extract_slice %t[%n, 0] [2, 4] [1, 1] : tensor<6x4xf32> to tensor<2x4xf32>
  %0 = tensor.collapse_shape %rows [[0, 1]] : tensor<2x4xf32> into tensor<8xf32>
  %columns = tensor.extract_slice %t[0, 1] [6, 2] [1, 1] : tensor<6x4xf32> to tensor<6x2xf32>
  %1 = tensor.collapse_shape %columns [[0, 1]] : tensor<6x2xf32> into tensor<12xf32>
  %2 = tensor.expand_shape %columns [[0, 1], [2]] output_shape [2, 3, 2] : tensor<6x2xf32> into tensor<2x3x2xf32>
  %3 = tensor.expand_shape %d [[0], [1, 2]] output_shape [%c8, 2, %c4] : tensor<?x?xf32> into tensor<?x2x?xf32>
  %cell = tensor.extract_slice %d[%n, 3] [1, 1] [1, 1] : tensor<?x?xf32> to tensor<1x1xf32>
  %scalar = tensor.collapse_shape %cell [] : tensor<1x1xf32> into tensor<f32>
  %4 = tensor.expand_shape %scalar [] output_shape [1, 1] : tensor<f32> into tensor<1x1xf32>
  %shape = tensor.from_elements %c4, %c2 : tensor<2xindex>
  %5 = tensor.reshape %rows(%shape) : (tensor<2x4xf32>, tensor<2xindex>) -> tensor<4x?xf32>
  return %0, %1, %2, %3, %4, %5
      : tensor<8xf32>, tensor<12xf32>, tensor<2x3x2xf32>, tensor<?x2x?xf32>, tensor<1x1xf32>, tensor<4x?xf32>
}

// -----

// Reshapes with several dynamic sizes in one group.
func.func @entry(%t: tensor<?x6xf32>, %n: index) -> (tensor<?x?xf32>, tensor<?x?xf32>) {
  %c3 = arith.constant 3 : i32
  %c4 = arith.constant 4 : i32
  %c16 = arith.constant 16 : i32
  %whole = tensor.from_elements %c3, %c16 : tensor<2xi32>
  %0 = tensor.reshape %t(%whole) : (tensor<?x6xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  %rows = tensor.extract_slice %t[%n, 0] [2, 6] [1, 1] : tensor<?x6xf32> to tensor<2x6xf32>
  %part = tensor.from_elements %c4, %c3 : tensor<2xi32>
  %1 = tensor.reshape %rows(%part) : (tensor<2x6xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  return %0, %1 : tensor<?x?xf32>, tensor<?x?xf32>
}
