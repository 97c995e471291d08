// Recursion, and a callee that returns its argument beside an update of it.
func.func private @bump(%t: tensor<6xi32>, %n: index) -> (tensor<6xi32>, tensor<6xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %done = arith.cmpi eq, %n, %c0 : index
  %r = scf.if %done -> tensor<6xi32> {
    scf.yield %t : tensor<6xi32>
  } else {
    %m = arith.subi %n, %c1 : index
    %old = tensor.extract %t[%m] : tensor<6xi32>
    %u = tensor.insert %old into %t[%n] : tensor<6xi32>
    %inner:2 = func.call @bump(%u, %m) : (tensor<6xi32>, index) -> (tensor<6xi32>, tensor<6xi32>)
    scf.yield %inner#0 : tensor<6xi32>
  }
  return %r, %t : tensor<6xi32>, tensor<6xi32>
}

func.func @entry(%t: tensor<6xi32>) -> (tensor<6xi32>, tensor<6xi32>) {
  %c4 = arith.constant 4 : index
  %r:2 = call @bump(%t, %c4) : (tensor<6xi32>, index) -> (tensor<6xi32>, tensor<6xi32>)
  return %r#0, %r#1 : tensor<6xi32>, tensor<6xi32>
}

// -----

// A call through a function value.
func.func private @square(%x: f32) -> f32 {
  %y = arith.mulf %x, %x : f32
  return %y : f32
}

func.func @entry(%t: tensor<4xf32>, %i: index) -> tensor<4xf32> {
  %f = constant @square : (f32) -> f32
  %x = tensor.extract %t[%i] : tensor<4xf32>
  %y = call_indirect %f(%x) : (f32) -> f32
  %u = tensor.insert %y into %t[%i] : tensor<4xf32>
  return %u : tensor<4xf32>
}
