// RUN: not tenbuf bufferize %s 2>&1 >/dev/null | FileCheck %s

// A memref has no encoding, and none is dropped silently.
// CHECK: :[[@LINE+1]]:{{[0-9]+}}: error: {{.*}}encoding
func.func @encoded(%t: tensor<4xf32, "packed">, %i: index) -> f32 {
  %x = tensor.extract %t[%i] : tensor<4xf32, "packed">
  return %x : f32
}
