// RUN: tenbuf bufferize %s 2>&1 >/dev/null | FileCheck %s

// The destination is an argument that is not donated, so the value lands in a copy of it.
func.func @read_only(%source: tensor<4xf32>, %dest: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: warning: the value is materialized in a copy of its destination
  %r = bufferization.materialize_in_destination %source in %dest : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
