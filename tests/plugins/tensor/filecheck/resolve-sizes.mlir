// RUN: tenbuf bufferize %s --print-ir-after resolve-sizes 2>&1 >/dev/null | FileCheck %s

// The loop keeps the size of its init, so asking for it does not keep the loop's result alive.
// CHECK: @size(%[[N:.*]]: index,
// CHECK-NOT: tensor.dim
// CHECK: return %{{.*}}, %[[N]] :
func.func @size(%n: index, %x: f32) -> (tensor<?xf32>, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %empty = tensor.empty(%n) : tensor<?xf32>
  %t = scf.for %i = %c0 to %n step %c1 iter_args(%a = %empty) -> tensor<?xf32> {
    %b = tensor.insert %x into %a[%i] : tensor<?xf32>
    scf.yield %b : tensor<?xf32>
  }
  %size = tensor.dim %t, %c0 : tensor<?xf32>
  return %t, %size : tensor<?xf32>, index
}
