!q = !quant.uniform<i8:f32, 0.5>
!channels = !quant.uniform<u8<1:200>:f32:1, {0.5:3, 2.0}>
!blocks = !quant.uniform<i8:f32:{0:1,1:2}, {{1.0, 2.0:1},{3.0,0.123456789012}}>
func.func private @types(!quant.any<i8<-8:7>:f32>, !quant.any<i8>, !quant.calibrated<f32<-1.0:2.0>>,
                         !quant.uniform<i4:f16, 1.0e-1:-2>, !quant.uniform<i8<-128:127>:bf16, 2.0:0>, !quant.uniform<u32:f64, 1.0>)
func.func @casts(%x: f32, %t: tensor<?x2xf32>, %u: tensor<2x4xf32>, %any: tensor<*xf32>) {
  %0 = quant.qcast %x {note} : f32 to !q
  %1 = quant.dcast %0 : !quant.uniform<i8:f32, 5.000000e-01> to f32
  %2 = quant.scast %0 : !q to i8
  %3 = quant.qcast %t : tensor<?x2xf32> to tensor<?x2x!channels>
  %4 = quant.scast %3 : tensor<?x2x!channels> to tensor<?x2xi8>
  %5 = quant.qcast %u : tensor<2x4xf32> to tensor<2x4x!blocks>
  %6 = quant.qcast %any : tensor<*xf32> to tensor<*x!channels>
  return
}
