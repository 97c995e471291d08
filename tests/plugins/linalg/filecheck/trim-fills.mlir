// RUN: tenbuf bufferize %s --print-ir-after trim-fills 2>&1 >/dev/null | FileCheck %s

// The insert overwrites six of the eight zeros, so only two are written.
// CHECK-NOT: linalg.fill
// CHECK: %[[INSERTED:.*]] = tensor.insert_slice %arg0
// CHECK: %[[REST:.*]] = tensor.extract_slice %[[INSERTED]][6] [2] [1]
// CHECK: linalg.fill {{.*}} outs(%[[REST]] :
func.func @window(%x: tensor<6xf32>) -> tensor<8xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<8xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<8xf32>) -> tensor<8xf32>
  %r = tensor.insert_slice %x into %zeros[0] [6] [1] : tensor<6xf32> into tensor<8xf32>
  return %r : tensor<8xf32>
}
