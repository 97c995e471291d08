// Destinations that are also inputs, in place only where each point keeps to its own element.
!m = tensor<4x4xf32>
func.func @entry(%a: !m, %b: !m) -> (!m, !m) {
  %0 = linalg.add ins(%a, %b : !m, !m) outs(%a : !m) -> !m
  %1 = linalg.mul ins(%0, %b : !m, !m) outs(%0 : !m) -> !m
  %2 = linalg.transpose ins(%1 : !m) outs(%1 : !m) permutation = [1, 0]
  %3 = linalg.matmul ins(%2, %b : !m, !m) outs(%2 : !m) -> !m
  %4 = linalg.map ins(%b : !m) outs(%3 : !m) (%x: f32, %old: f32) {
    %new = arith.subf %old, %x : f32
    linalg.yield %new : f32
  }
  %5 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      outs(%4 : !m) {
  ^bb0(%out: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %x = tensor.extract %4[%j, %i] : !m
    linalg.yield %x : f32
  } -> !m
  return %3, %5 : !m, !m
}

// -----

// Maps that are not permutations: reversed, repeating, colliding, and with several outputs.
!v = tensor<8xf32>
!m = tensor<4x5xf32>
#ij = affine_map<(i, j) -> (i, j)>
func.func @entry(%v: !v, %m: !m, %row: tensor<4xf32>) -> (!m, !v, !m, tensor<4xf32>) {
  %0 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (7 - i - j)>, affine_map<(i, j) -> (i floordiv 2 + j mod 3)>, #ij],
                       iterator_types = ["parallel", "parallel"]} ins(%v, %v : !v, !v) outs(%m : !m) {
  ^bb0(%x: f32, %y: f32, %out: f32):
    %z = arith.mulf %x, %y : f32
    linalg.yield %z : f32
  } -> !m
  %1 = linalg.generic {indexing_maps = [#ij, affine_map<(i, j) -> (i + j)>], iterator_types = ["reduction", "reduction"]}
      ins(%m : !m) outs(%v : !v) {
  ^bb0(%x: f32, %out: f32):
    %z = arith.subf %x, %out : f32
    linalg.yield %z : f32
  } -> !v
  %2:2 = linalg.generic {indexing_maps = [#ij, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
      outs(%m, %row : !m, tensor<4xf32>) {
  ^bb0(%x: f32, %sum: f32):
    %next = arith.addf %sum, %x : f32
    linalg.yield %sum, %next : f32, f32
  } -> (!m, tensor<4xf32>)
  return %0, %1, %2#0, %2#1 : !m, !v, !m, tensor<4xf32>
}

// -----

// Reductions: an argmax, one where the last write wins, one to a scalar, and a body that branches.
!m = tensor<?x6xf32>
!v = tensor<6xf32>
!n = tensor<6xi64>
#ij = affine_map<(i, j) -> (i, j)>
#j = affine_map<(i, j) -> (j)>
func.func @entry(%m: !m, %v: !v, %n: !n, %s: tensor<f32>) -> (!v, !n, !v, tensor<f32>, !v) {
  %0:2 = linalg.generic {indexing_maps = [#ij, #j, #j], iterator_types = ["reduction", "parallel"]}
      ins(%m : !m) outs(%v, %n : !v, !n) {
  ^bb0(%x: f32, %best: f32, %at: i64):
    %i = linalg.index 0 : index
    %here = arith.index_cast %i : index to i64
    %wins = arith.cmpf ogt, %x, %best : f32
    %new_best = arith.select %wins, %x, %best : f32
    %new_at = arith.select %wins, %here, %at : i64
    linalg.yield %new_best, %new_at : f32, i64
  } -> (!v, !n)
  %1 = linalg.reduce ins(%m : !m) outs(%v : !v) dimensions = [0] (%x: f32, %out: f32) {
    linalg.yield %x : f32
  }
  %2 = linalg.reduce { arith.mulf } ins(%m : !m) outs(%s : tensor<f32>) dimensions = [0, 1]
  %3 = linalg.reduce ins(%m : !m) outs(%v : !v) dimensions = [0] (%x: f32, %out: f32) {
    %less = arith.cmpf olt, %x, %out : f32
    %new = scf.if %less -> f32 {
      %sum = arith.addf %x, %out : f32
      scf.yield %sum : f32
    } else {
      scf.yield %x : f32
    }
    linalg.yield %new : f32
  }
  return %0#0, %0#1, %1, %2, %3 : !v, !n, !v, tensor<f32>, !v
}

// -----

// A structured op within another, whose linalg.index must still mean the outer loop afterwards.
func.func @entry(%v: tensor<5xi32>, %s: tensor<i32>) -> tensor<5xi32> {
  %0 = linalg.map ins(%v : tensor<5xi32>) outs(%v : tensor<5xi32>) (%x: i32, %old: i32) {
    %start = linalg.fill ins(%x : i32) outs(%s : tensor<i32>) -> tensor<i32>
    %total = linalg.reduce ins(%v : tensor<5xi32>) outs(%start : tensor<i32>) dimensions = [0] (%y: i32, %sum: i32) {
      %j = linalg.index 0 : index
      %weight = arith.index_cast %j : index to i32
      %term = arith.muli %y, %weight : i32
      %next = arith.addi %sum, %term : i32
      linalg.yield %next : i32
    }
    %sum = tensor.extract %total[] : tensor<i32>
    %i = linalg.index 0 : index
    %position = arith.index_cast %i : index to i32
    %result = arith.subi %sum, %position : i32
    linalg.yield %result : i32
  }
  return %0 : tensor<5xi32>
}
