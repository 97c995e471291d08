// RUN: tenbuf bufferize %s --print-ir-after expand 2>&1 >/dev/null | FileCheck %s

// A pad has no buffer form. It becomes a fill and an insert.
// CHECK-LABEL: @pad
// CHECK: linalg.fill
// CHECK: tensor.insert_slice %{{.*}}[1] [4] [1]
func.func @pad(%t: tensor<4xf32>, %x: f32) -> tensor<8xf32> {
  %r = tensor.pad %t low[1] high[3] {
  ^bb0(%i: index):
    tensor.yield %x : f32
  } : tensor<4xf32> to tensor<8xf32>
  return %r : tensor<8xf32>
}

// A concat becomes one insert for each part.
// CHECK-LABEL: @concat
// CHECK: tensor.empty() : tensor<6xf32>
// CHECK: tensor.insert_slice %{{.*}}[0] [4] [1]
// CHECK: tensor.insert_slice %{{.*}}[4] [2] [1]
func.func @concat(%a: tensor<4xf32>, %b: tensor<2xf32>) -> tensor<6xf32> {
  %r = tensor.concat dim(0) %a, %b : (tensor<4xf32>, tensor<2xf32>) -> tensor<6xf32>
  return %r : tensor<6xf32>
}
