// RUN: tenbuf bufferize %s | FileCheck %s --implicit-check-not=quant.

// The quantized values between the casts are of i8.
// CHECK: arith.divf
// CHECK: arith.fptosi {{.*}} to i8
// CHECK: arith.sitofp
// CHECK: arith.mulf
!q = tensor<4x!quant.uniform<i8:f32, 0.125>>
func.func @rounded(%x: tensor<4xf32>) -> tensor<4xf32> {
  %q = quant.qcast %x : tensor<4xf32> to !q
  %y = quant.dcast %q : !q to tensor<4xf32>
  return %y : tensor<4xf32>
}
