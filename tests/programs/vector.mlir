// Transfers that are transposed, broadcast, masked and out of bounds.
func.func @entry(%t: tensor<?x6xf32>, %u: tensor<5x4x3xf32>, %pad: f32, %i: index)
    -> (tensor<?x6xf32>, tensor<5x4x3xf32>, tensor<5x4x3xf32>, tensor<?x6xf32>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %edge = vector.transfer_read %t[%c4, %c4], %pad : tensor<?x6xf32>, vector<2x4xf32>
  %on = vector.create_mask %i, %c2 : vector<2x4xi1>
  %first = vector.transfer_write %edge, %t[%i, %c0] {in_bounds = [true, true]} : vector<2x4xf32>, tensor<?x6xf32>
  %second = vector.mask %on {
    vector.transfer_write %edge, %first[%c4, %i] : vector<2x4xf32>, tensor<?x6xf32>
  } : vector<2x4xi1> -> tensor<?x6xf32>
  %spread = vector.transfer_read %t[%i, %c2], %pad, %on {permutation_map = affine_map<(i, j) -> (j, 0, i)>}
      : tensor<?x6xf32>, vector<4x3x2xf32>
  %third = vector.transfer_write %spread, %u[%c2, %c0, %c0] : vector<4x3x2xf32>, tensor<5x4x3xf32>
  %rotated = vector.transfer_read %u[%i, %c0, %c0], %pad {permutation_map = affine_map<(i, j, k) -> (j, k, i)>}
      : tensor<5x4x3xf32>, vector<4x3x2xf32>
  %fourth = vector.transfer_write %rotated, %u[%c0, %i, %c0] {permutation_map = affine_map<(i, j, k) -> (k, i, j)>}
      : vector<4x3x2xf32>, tensor<5x4x3xf32>
  return %second, %third, %fourth, %t : tensor<?x6xf32>, tensor<5x4x3xf32>, tensor<5x4x3xf32>, tensor<?x6xf32>
}

// -----

// The same on slices with gaps, which gathers, scatters and transfers of rank 0 cannot take as they are.
func.func @entry(%t: tensor<8x8xf32>, %pad: f32, %i: index) -> (tensor<8x8xf32>, tensor<4x4xf32>) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %at = arith.constant dense<[0, 6, 5, 2]> : vector<4xi32>
  %on = vector.create_mask %c3 : vector<4xi1>
  %most = arith.constant dense<[true, false, true, true]> : vector<4xi1>
  %pads = vector.broadcast %pad : f32 to vector<4xf32>
  %s = tensor.extract_slice %t[0, 1] [4, 4] [2, 2] : tensor<8x8xf32> to tensor<4x4xf32>
  %rows = tensor.extract_slice %t[1, 1] [4, 4] [2, 1] : tensor<8x8xf32> to tensor<4x4xf32>
  %picked = vector.gather %rows[%i, %i] [%at], %on, %pads
      : tensor<4x4xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  %zeros = arith.constant dense<0.0> : vector<4xf32>
  %all = vector.constant_mask [4] : vector<4xi1>
  %again = vector.mask %on {
    vector.gather %s[%c0, %i] [%at], %all, %zeros
        : tensor<4x4xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  } : vector<4xi1> -> vector<4xf32>
  %lone = vector.transfer_read %s[%c3, %i], %pad : tensor<4x4xf32>, vector<f32>
  %line = vector.mask %most {
    vector.transfer_read %s[%i, %i], %pad : tensor<4x4xf32>, vector<4xf32>
  } : vector<4xi1> -> vector<4xf32>
  %0 = vector.transfer_write %lone, %s[%c0, %c0] : vector<f32>, tensor<4x4xf32>
  %1 = vector.transfer_write %line, %0[%c3, %c0] {in_bounds = [true]} : vector<4xf32>, tensor<4x4xf32>
  %2 = vector.transfer_write %again, %1[%i, %c0] {in_bounds = [true]} : vector<4xf32>, tensor<4x4xf32>
  %whole = tensor.insert_slice %2 into %t[0, 1] [4, 4] [2, 2] : tensor<4x4xf32> into tensor<8x8xf32>
  %scattered = vector.scatter %rows[%i, %c0] [%at], %most, %picked
      : tensor<4x4xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> -> tensor<4x4xf32>
  return %whole, %scattered : tensor<8x8xf32>, tensor<4x4xf32>
}

// -----

// Loads and stores on a buffer.
func.func @entry(%m: memref<6x8xi32>, %i: index) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %on = arith.constant dense<[true, false, true, false]> : vector<4xi1>
  %v = vector.load %m[%i, %i] : memref<6x8xi32>, vector<4xi32>
  %a = vector.maskedload %m[%c0, %c5], %on, %v : memref<6x8xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  %b = vector.expandload %m[%c0, %i], %on, %v : memref<6x8xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  vector.store %a, %m[%c2, %c0] : memref<6x8xi32>, vector<4xi32>
  vector.store %b, %m[%c2, %c4] : memref<6x8xi32>, vector<4xi32>
  vector.maskedstore %m[%c3, %c5], %on, %v : memref<6x8xi32>, vector<4xi1>, vector<4xi32>
  vector.compressstore %m[%c4, %i], %on, %v : memref<6x8xi32>, vector<4xi1>, vector<4xi32>
  return
}

// -----

// Rearranging lanes.
func.func @entry(%t: tensor<4x4xi32>, %i: index) -> (tensor<4x4xi32>, i32) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %a = vector.transfer_read %t[%c0, %c0], %zero : tensor<4x4xi32>, vector<4x4xi32>
  %turned = vector.transpose %a, [1, 0] : vector<4x4xi32> to vector<4x4xi32>
  %row = vector.extract %turned[2] : vector<4xi32> from vector<4x4xi32>
  %x = vector.extract %row[%i] : i32 from vector<4xi32>
  %e:4 = vector.to_elements %row : vector<4xi32>
  %back = vector.from_elements %e#3, %e#2, %x, %e#0 : vector<4xi32>
  %step = vector.step : vector<4xindex>
  %counts = arith.index_cast %step : vector<4xindex> to vector<4xi32>
  %mixed = vector.interleave %back, %counts : vector<4xi32> -> vector<8xi32>
  %chosen = vector.shuffle %mixed, %row [9, 0, 3, 2, 4, 11, 7, 6] : vector<8xi32>, vector<4xi32>
  %even, %odd = vector.deinterleave %chosen : vector<8xi32> -> vector<4xi32>
  %halves = vector.bitcast %even : vector<4xi32> to vector<8xi16>
  %swapped = vector.shuffle %halves, %halves [1, 0, 2, 4, 5, 3, 7, 6] : vector<8xi16>, vector<8xi16>
  %words = vector.bitcast %swapped : vector<8xi16> to vector<4xi32>
  %square = vector.shape_cast %odd : vector<4xi32> to vector<2x2xi32>
  %corner = vector.extract_strided_slice %a {offsets = [1, 2], sizes = [1, 2], strides = [1, 1]}
      : vector<4x4xi32> to vector<1x2xi32>
  %twice = vector.broadcast %corner : vector<1x2xi32> to vector<2x2xi32>
  %0 = vector.insert_strided_slice %square, %a {offsets = [0, 2], strides = [1, 1]} : vector<2x2xi32> into vector<4x4xi32>
  %1 = vector.insert_strided_slice %twice, %0 {offsets = [1, 0], strides = [1, 1]} : vector<2x2xi32> into vector<4x4xi32>
  %2 = vector.insert %words, %1 [3] : vector<4xi32> into vector<4x4xi32>
  %3 = vector.insert %x, %2 [0, 0] : i32 into vector<4x4xi32>
  %result = vector.transfer_write %3, %t[%c0, %c0] : vector<4x4xi32>, tensor<4x4xi32>
  %least = vector.reduction <minui>, %row : vector<4xi32> into i32
  return %result, %least : tensor<4x4xi32>, i32
}
