func.func @memory(%t: tensor<?x8xf32>, %m: memref<?x8xf32>, %lone: memref<f32>, %rows: memref<4xvector<8xf32>>,
                  %i: index, %x: f32, %on: vector<4xi1>, %both: vector<2x4xi1>, %at: vector<4xi32>) {
  %a = vector.transfer_read %t[%i, %i], %x {in_bounds = [false, true]} : tensor<?x8xf32>, vector<2x4xf32>
  %b = vector.transfer_read %m[%i, %i], %x, %both {permutation_map = affine_map<(i, j) -> (j, 0, i)>}
      : memref<?x8xf32>, vector<4x3x2xf32>
  %c = vector.transfer_read %lone[], %x : memref<f32>, vector<f32>
  %c1 = vector.transfer_read %lone[], %x {permutation_map = affine_map<() -> (0)>} : memref<f32>, vector<1xf32>
  %row = vector.load %rows[%i] : memref<4xvector<8xf32>>, vector<8xf32>
  %d = vector.transfer_read %rows[%i], %row : memref<4xvector<8xf32>>, vector<2x8xf32>
  %u = vector.transfer_write %a, %t[%i, %i], %both : vector<2x4xf32>, tensor<?x8xf32>
  vector.transfer_write %a, %m[%i, %i] {in_bounds = [true, true]} : vector<2x4xf32>, memref<?x8xf32>
  %v = vector.load %m[%i, %i] {nontemporal = true} : memref<?x8xf32>, vector<4xf32>
  vector.store %v, %m[%i, %i] {alignment = 16} : memref<?x8xf32>, vector<4xf32>
  %e = vector.maskedload %m[%i, %i], %on, %v : memref<?x8xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  %f = vector.expandload %m[%i, %i], %on, %v : memref<?x8xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.maskedstore %m[%i, %i], %on, %v : memref<?x8xf32>, vector<4xi1>, vector<4xf32>
  vector.compressstore %m[%i, %i], %on, %v : memref<?x8xf32>, vector<4xi1>, vector<4xf32>
  %g = vector.gather %t[%i, %i] [%at], %on, %v
      : tensor<?x8xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.scatter %m[%i, %i] [%at], %on, %v : memref<?x8xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>
  %h = vector.scatter %t[%i, %i] [%at], %on, %v
      : tensor<?x8xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> -> tensor<?x8xf32>
  %whole = vector.type_cast %rows : memref<4xvector<8xf32>> to memref<vector<4x8xf32>>
  %w = vector.mask %both { vector.transfer_write %a, %t[%i, %i] : vector<2x4xf32>, tensor<?x8xf32> }
      : vector<2x4xi1> -> tensor<?x8xf32>
  vector.mask %on { vector.transfer_write %v, %m[%i, %i] : vector<4xf32>, memref<?x8xf32> } {note} : vector<4xi1>
  %picked = vector.mask %on, %v { vector.yield %e : vector<4xf32> } : vector<4xi1> -> vector<4xf32>
  vector.mask %on { } : vector<4xi1>
  return
}

// -----

#product = {
  indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
  iterator_types = ["parallel", "reduction"]
}
func.func @arithmetic(%a: vector<2x4xf32>, %v: vector<4xf32>, %u: vector<2xf32>, %x: f32, %on: vector<4xi1>) {
  %0 = vector.contract #product %a, %v, %u {note} : vector<2x4xf32>, vector<4xf32> into vector<2xf32>
  %1 = vector.reduction <add>, %v, %x fastmath<reassoc> : vector<4xf32> into f32
  %2 = vector.mask %on { vector.reduction <maxnumf>, %v : vector<4xf32> into f32 } : vector<4xi1> -> f32
  %3 = vector.multi_reduction <mul>, %a, %u [1] : vector<2x4xf32> to vector<2xf32>
  %4:2 = vector.scan <add>, %a, %u {inclusive = true, reduction_dim = 1 : i64} : vector<2x4xf32>, vector<2xf32>
  %5 = vector.outerproduct %u, %v, %a {kind = #vector.kind<minimumf>} : vector<2xf32>, vector<4xf32>
  %6 = vector.outerproduct %u, %x : vector<2xf32>, f32
  %7 = vector.fma %v, %v, %v : vector<4xf32>
  return
}

// -----

func.func @shapes(%a: vector<2x4xf32>, %v: vector<4xf32>, %long: vector<[8]xf32>, %x: f32, %i: index) {
  %0 = vector.broadcast %x : f32 to vector<2x[4]xf32>
  %1 = vector.extract %a[%i, 3] : f32 from vector<2x4xf32>
  %2 = vector.insert %v, %a [1] : vector<4xf32> into vector<2x4xf32>
  %3 = vector.extract_strided_slice %a {offsets = [1], sizes = [1], strides = [1]} : vector<2x4xf32> to vector<1x4xf32>
  %4 = vector.insert_strided_slice %v, %a {offsets = [1, 0], strides = [1]} : vector<4xf32> into vector<2x4xf32>
  %5 = vector.scalable.extract %long[4] : vector<4xf32> from vector<[8]xf32>
  %6 = vector.scalable.insert %v, %long[0] : vector<4xf32> into vector<[8]xf32>
  %7 = vector.from_elements %x, %x : vector<1x2xf32>
  %8:4 = vector.to_elements %v : vector<4xf32>
  %9 = vector.shuffle %v, %v [7, -1, 0] : vector<4xf32>, vector<4xf32>
  %10 = vector.interleave %v, %v : vector<4xf32> -> vector<8xf32>
  %11:2 = vector.deinterleave %a : vector<2x4xf32> -> vector<2x2xf32>
  %12 = vector.shape_cast %a : vector<2x4xf32> to vector<8xf32>
  %13 = vector.bitcast %a : vector<2x4xf32> to vector<2x8xi16>
  %14 = vector.transpose %a, [1, 0] : vector<2x4xf32> to vector<4x2xf32>
  %15 = vector.step : vector<4xindex>
  %16 = vector.vscale
  %17 = vector.create_mask %i, %i : vector<2x4xi1>
  %18 = vector.constant_mask [1, 3] : vector<2x4xi1>
  vector.print %a : vector<2x4xf32>
  vector.print %x : f32 punctuation <comma>
  vector.print str "done\n"
  vector.print punctuation <open>
  return
}
