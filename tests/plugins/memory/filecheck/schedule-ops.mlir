// RUN: tenbuf bufferize %s --print-ir-after schedule-ops 2>&1 >/dev/null | FileCheck %s

// The old table is read ahead of its update, which is then in place.
// CHECK-LABEL: @read_first
// CHECK: linalg.matvec
// CHECK: tensor.insert_slice
func.func @read_first(%table: tensor<4x4xf32> {bufferization.writable = true},
                      %sums: tensor<4xf32> {bufferization.writable = true}, %row: tensor<4xf32>)
    -> (tensor<4x4xf32>, tensor<4xf32>) {
  %new = tensor.insert_slice %row into %table[1, 0] [1, 4] [1, 1] : tensor<4xf32> into tensor<4x4xf32>
  %s = linalg.matvec ins(%table, %row : tensor<4x4xf32>, tensor<4xf32>) outs(%sums : tensor<4xf32>) -> tensor<4xf32>
  return %new, %s : tensor<4x4xf32>, tensor<4xf32>
}

// One branch is finished before the other starts.
// CHECK-LABEL: @branches
// CHECK: linalg.abs
// CHECK: linalg.matvec
// CHECK: linalg.negf
// CHECK: linalg.matvec
func.func @branches(%a: tensor<4x4xf32>, %v: tensor<4xf32>, %sums: tensor<4xf32> {bufferization.writable = true})
    -> tensor<4xf32> {
  %e = tensor.empty() : tensor<4x4xf32>
  %x = linalg.abs ins(%a : tensor<4x4xf32>) outs(%e : tensor<4x4xf32>) -> tensor<4x4xf32>
  %y = linalg.negf ins(%a : tensor<4x4xf32>) outs(%e : tensor<4x4xf32>) -> tensor<4x4xf32>
  %s = linalg.matvec ins(%x, %v : tensor<4x4xf32>, tensor<4xf32>) outs(%sums : tensor<4xf32>) -> tensor<4xf32>
  %r = linalg.matvec ins(%y, %v : tensor<4x4xf32>, tensor<4xf32>) outs(%s : tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// No order is better, so the program's own stays.
// CHECK-LABEL: @as_written
// CHECK: linalg.abs
// CHECK: linalg.negf
// CHECK: linalg.matmul
func.func @as_written(%a: tensor<4x4xf32>, %acc: tensor<4x4xf32> {bufferization.writable = true}) -> tensor<4x4xf32> {
  %e = tensor.empty() : tensor<4x4xf32>
  %x = linalg.abs ins(%a : tensor<4x4xf32>) outs(%e : tensor<4x4xf32>) -> tensor<4x4xf32>
  %y = linalg.negf ins(%a : tensor<4x4xf32>) outs(%e : tensor<4x4xf32>) -> tensor<4x4xf32>
  %r = linalg.matmul ins(%y, %x : tensor<4x4xf32>, tensor<4x4xf32>) outs(%acc : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}
