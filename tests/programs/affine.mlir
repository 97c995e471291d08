// Tensors through a loop and a branch, with the initial value still read inside.
func.func @entry(%a: tensor<8xf32>, %n: index) -> (tensor<8xf32>, tensor<8xf32>) {
  %0:2 = affine.for %i = %n to min affine_map<()[s0] -> (s0 + 9, 8)>()[%n]
      iter_args(%p = %a, %q = %a) -> (tensor<8xf32>, tensor<8xf32>) {
    %mirror = affine.apply affine_map<(d0) -> ((3 - d0) mod 8)>(%i)
    %x = tensor.extract %a[%mirror] : tensor<8xf32>
    %next = affine.if affine_set<(d0) : (d0 mod 2 == 0, 5 - d0 >= 0)>(%i) -> tensor<8xf32> {
      %1 = tensor.insert %x into %p[%i] : tensor<8xf32>
      affine.yield %1 : tensor<8xf32>
    } else {
      %2 = arith.addf %p, %q : tensor<8xf32>
      affine.yield %2 : tensor<8xf32>
    }
    affine.yield %q, %next : tensor<8xf32>, tensor<8xf32>
  }
  return %0#0, %0#1 : tensor<8xf32>, tensor<8xf32>
}

// -----

// Index arithmetic on negative numbers too.
func.func @entry(%n: index) -> tensor<6xindex> {
  %i = affine.apply affine_map<()[s0] -> (s0 * -23)>()[%n]
  %radix = affine.max affine_map<()[s0] -> (s0 + 2, -s0)>()[%n]
  %up = affine.apply affine_map<(d0)[s0] -> (d0 ceildiv s0 + (d0 floordiv 4) * 100)>(%i)[%radix]
  %least = affine.min affine_map<(d0) -> (d0 mod 5, 4)>(%i)
  %d:3 = affine.delinearize_index %i into (2, %radix) : index, index, index
  %back = affine.linearize_index [%d#2, %d#1, %d#0] by (9, 7, %radix) : index
  %all = tensor.from_elements %up, %least, %d#0, %d#1, %d#2, %back : tensor<6xindex>
  return %all : tensor<6xindex>
}

// -----

// Memory ops and reductions.
func.func @entry(%a: tensor<4x8xf32>, %n: index) -> (f32, f32, i32) {
  %m = memref.alloca() : memref<4x8xf32>
  affine.parallel (%i, %j) = (0, 0) to (4, 8) {
    %x = tensor.extract %a[%i, %j] : tensor<4x8xf32>
    affine.store %x, %m[3 - %i, %j] : memref<4x8xf32>
  }
  %row = affine.vector_load %m[0, symbol(%n)] : memref<4x8xf32>, vector<4xf32>
  affine.vector_store %row, %m[symbol(%n), 4] : memref<4x8xf32>, vector<4xf32>
  %0:3 = affine.parallel (%i, %j) = (max(0, symbol(%n)), 0) to (4, min(9, 8)) step (1, 3)
      reduce ("addf", "mulf", "addi") -> (f32, f32, i32) {
    %x = affine.load %m[%i, %j] : memref<4x8xf32>
    %k = arith.index_cast %j : index to i32
    affine.yield %x, %x, %k : f32, f32, i32
  }
  return %0#0, %0#1, %0#2 : f32, f32, i32
}
