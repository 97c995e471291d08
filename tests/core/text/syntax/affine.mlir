#two = affine_map<(d0)[s0] -> (d0 floordiv 2, s0 - 1)>
#inside = affine_set<(d0)[s0] : (s0 - d0 - 1 >= 0, d0 mod 2 == 0)>

func.func @indices(%i: index, %n: index) {
  %0 = affine.apply affine_map<(d0)[s0] -> (d0 * s0 - 3)>(%i)[%n] {note}
  %1 = affine.apply affine_map<() -> (4)>()
  %2 = affine.min #two(%i)[%n]
  %3 = affine.max #two(%i)[%n]
  %4:3 = affine.delinearize_index %i into (4, %n) : index, index, index
  %5 = affine.linearize_index disjoint [%4#0, %4#1] by (%n, 4) : index
  %6 = affine.linearize_index [%i] by () : index
  return
}

func.func @control(%n: index, %x: f32, %t: tensor<4xf32>) {
  affine.for %i = -2 to %n step 3 {
    affine.for %j = affine_map<(d0) -> (d0)>(%i) to min #two(%i)[%n] {
      affine.if #inside(%j)[%n] {
        %0 = arith.negf %x : f32
      }
    } {note}
  }
  %1:2 = affine.for %i = max #two(%n)[%n] to 9 iter_args(%a = %x, %b = %t) -> (f32, tensor<4xf32>) {
    %2 = affine.if #inside(%i)[%n] -> f32 {
      affine.yield %a : f32
    } else {
      affine.yield %x : f32
    } {note}
    affine.yield %2, %b : f32, tensor<4xf32>
  }
  %3 = affine.parallel (%i, %j) = (0, max(%n, 1)) to (4, min(symbol(%n) * 2, (%n + 1) ceildiv 2)) step (2, 1)
      reduce ("maximumf") -> f32 {
    affine.yield %x : f32
  }
  affine.parallel (%i, %j) = (0, 0) to (2, 3) {
  } {note}
  affine.parallel () = () to () {
  }
  return
}

func.func @memory(%m: memref<8x?xf32>, %cell: memref<f32>, %tag: memref<1xi32>, %i: index, %n: index) {
  %0 = affine.load %m[%i - 1, symbol(%n) * %i + // a comment with %names
                      2] {note} : memref<8x?xf32>
  affine.store %0, %cell[] : memref<f32>
  %1 = affine.vector_load %m[%i, %i mod 4] : memref<8x?xf32>, vector<4xf32>
  affine.vector_store %1, %m[0, -%i] : memref<8x?xf32>, vector<4xf32>
  affine.prefetch %m[%i, %n], write, locality<1>, instr : memref<8x?xf32>
  affine.dma_start %m[%i, 0], %cell[], %tag[0], %n, %i, %i : memref<8x?xf32>, memref<f32>, memref<1xi32>
  affine.dma_wait %tag[%i floordiv 8], %n : memref<1xi32>
  // MLIR 22 has no custom form for two results of one op as subscripts.
  %2:2 = affine.delinearize_index %i into (8, 8) : index, index
  %3 = "affine.load"(%m, %2#0, %2#1) <{map = affine_map<(d0, d1) -> (d0, d1)>}>
      : (memref<8x?xf32>, index, index) -> f32
  %4 = affine.load %m[%2#1, %i] : memref<8x?xf32>
  return
}
