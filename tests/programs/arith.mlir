// Elementwise ops on tensors, with a repeated operand, two results and a dynamic size.
func.func @entry(%a: tensor<?x3xf32>, %b: tensor<?x3xf32>, %n: tensor<?x3xi32>)
    -> (tensor<?x3xf32>, tensor<?x3xi32>, tensor<?x3xi32>, tensor<?x3xf64>) {
  %square = arith.mulf %a, %a : tensor<?x3xf32>
  %less = arith.cmpf olt, %square, %b : tensor<?x3xf32>
  %size = math.absf %b : tensor<?x3xf32>
  %mixed = arith.select %less, %a, %size : tensor<?x3xi1>, tensor<?x3xf32>
  %bits = arith.bitcast %mixed : tensor<?x3xf32> to tensor<?x3xi32>
  %low, %high = arith.mulsi_extended %bits, %n : tensor<?x3xi32>
  %wide = arith.extf %square : tensor<?x3xf32> to tensor<?x3xf64>
  return %mixed, %low, %high, %wide : tensor<?x3xf32>, tensor<?x3xi32>, tensor<?x3xi32>, tensor<?x3xf64>
}

// -----

// A write to a selected tensor changes neither choice, be it a constant or a slice.
func.func @entry(%a: tensor<8xf32>, %x: f32, %i: index) -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {
  %one = arith.constant 1 : index
  %yes = arith.cmpi eq, %i, %one : index
  %table = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %odd = tensor.extract_slice %a[1] [4] [2] : tensor<8xf32> to tensor<4xf32>
  %first = arith.select %yes, %table, %odd : tensor<4xf32>
  %second = arith.select %yes, %odd, %table : tensor<4xf32>
  %0 = tensor.insert %x into %first[%i] : tensor<4xf32>
  %1 = tensor.insert %x into %second[%i] : tensor<4xf32>
  %2 = arith.addf %table, %odd : tensor<4xf32>
  return %0, %1, %2 : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
}

// -----

// Every kind of constant.
func.func @entry(%a: tensor<2x2xi32>) -> (tensor<2x2xi32>, tensor<3xi1>, tensor<f16>, tensor<2xindex>) {
  %dense = arith.constant dense<[[1, -2], [3, 4]]> : tensor<2x2xi32>
  %splat = arith.constant dense<7> : tensor<2x2xi32>
  %sparse = arith.constant sparse<[[0, 1], [1, 0]], [5, 6]> : tensor<2x2xi32>
  %blob = arith.constant dense_resource<blob> : tensor<2x2xi32>
  %flags = arith.constant dense<[true, false, true]> : tensor<3xi1>
  %half = arith.constant dense<0.1> : tensor<f16>
  %sizes = arith.constant dense<[3, 9]> : tensor<2xindex>
  %0 = arith.addi %a, %dense : tensor<2x2xi32>
  %1 = arith.muli %0, %splat : tensor<2x2xi32>
  %2 = arith.subi %1, %sparse : tensor<2x2xi32>
  %3 = arith.xori %2, %blob : tensor<2x2xi32>
  return %3, %flags, %half, %sizes : tensor<2x2xi32>, tensor<3xi1>, tensor<f16>, tensor<2xindex>
}

{-#
  dialect_resources: {
    builtin: {
      blob: "0x0400000011000000220000003300000044000000"
    }
  }
#-}
