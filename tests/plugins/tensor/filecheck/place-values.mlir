// RUN: tenbuf bufferize %s --print-ir-after place-values 2>&1 >/dev/null | FileCheck %s

// The value is computed in the window that it is inserted into.
// CHECK-LABEL: @window
// CHECK: %[[WINDOW:.*]] = tensor.extract_slice %{{.*}}[2] [4] [1]
// CHECK-NEXT: linalg.negf {{.*}} outs(%[[WINDOW]] :
func.func @window(%t: tensor<8xf32>, %a: tensor<4xf32>) -> tensor<8xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %part = linalg.negf ins(%a : tensor<4xf32>) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %r = tensor.insert_slice %part into %t[2] [4] [1] : tensor<4xf32> into tensor<8xf32>
  return %r : tensor<8xf32>
}

// The window may be out of bounds until the assertion has passed, so the producer moves below it.
// CHECK-LABEL: @guarded
// CHECK: cf.assert
// CHECK: linalg.negf
func.func @guarded(%t: tensor<8xf32>, %a: tensor<4xf32>, %at: index) -> tensor<8xf32> {
  %c4 = arith.constant 4 : index
  %empty = tensor.empty() : tensor<4xf32>
  %part = linalg.negf ins(%a : tensor<4xf32>) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %fits = arith.cmpi ule, %at, %c4 : index
  cf.assert %fits, "the window does not fit"
  %r = tensor.insert_slice %part into %t[%at] [4] [1] : tensor<4xf32> into tensor<8xf32>
  return %r : tensor<8xf32>
}
