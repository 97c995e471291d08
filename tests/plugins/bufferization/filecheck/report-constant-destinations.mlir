// RUN: tenbuf bufferize %s 2>&1 >/dev/null | FileCheck %s

// A constant cannot be written, so the value lands in a copy of it.
func.func @constant(%source: tensor<4xf32>) -> tensor<4xf32> {
  %dest = arith.constant dense<0.0> : tensor<4xf32>
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: warning: {{.*}}which is read-only
  %r = bufferization.materialize_in_destination %source in %dest : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
