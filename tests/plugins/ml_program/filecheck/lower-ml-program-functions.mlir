// RUN: tenbuf bufferize %s --print-ir-after lower-ml-program-functions 2>&1 >/dev/null | FileCheck %s

// CHECK: func.func @same
// CHECK-NEXT: {{^ *}}return %arg0
ml_program.subgraph @same(%t: tensor<4xf32>) -> tensor<4xf32> {
  ml_program.output %t : tensor<4xf32>
}
