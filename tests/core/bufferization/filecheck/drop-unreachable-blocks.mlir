// RUN: tenbuf bufferize %s --print-ir-after drop-unreachable-blocks 2>&1 >/dev/null | FileCheck %s

// No edge leads to ^never, so its write cannot cost a copy.
// CHECK-LABEL: @dead_block
// CHECK-NOT: tensor.insert
func.func @dead_block(%t: tensor<4xf32>, %i: index, %x: f32) -> tensor<4xf32> {
  return %t : tensor<4xf32>
^never:
  %r = tensor.insert %x into %t[%i] : tensor<4xf32>
  return %r : tensor<4xf32>
}
