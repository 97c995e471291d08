// RUN: tenbuf bufferize %s --print-ir-after unify-sizes 2>&1 >/dev/null | FileCheck %s

// The result is as large as the input, whatever its own size was taken from.
// CHECK: @negate(%[[T:[a-z0-9]+]]:
// CHECK: %[[N:.*]] = tensor.dim %[[T]],
// CHECK-NEXT: %[[E:.*]] = tensor.empty(%[[N]])
// CHECK-NEXT: linalg.negf {{.*}} outs(%[[E]] :
func.func @negate(%t: tensor<?xf32> {bufferization.writable = true}, %like: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %like, %c0 : tensor<?xf32>
  %e = tensor.empty(%n) : tensor<?xf32>
  %r = linalg.negf ins(%t : tensor<?xf32>) outs(%e : tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}
