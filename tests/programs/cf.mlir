// A loop of blocks whose switch takes each of its edges.
func.func @entry(%a: tensor<5xf32>, %b: tensor<5xf32>) -> (tensor<5xf32>, tensor<5xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %mark = arith.constant -2.0 : f32
  cf.br ^head(%c0, %a, %b : index, tensor<5xf32>, tensor<5xf32>)
^head(%i: index, %x: tensor<5xf32>, %y: tensor<5xf32>):
  %more = arith.cmpi slt, %i, %c5 : index
  cf.cond_br %more, ^body, ^exit(%y : tensor<5xf32>)
^body:
  %next = arith.addi %i, %c1 : index
  %flag = arith.index_cast %i : index to i32
  %z = tensor.insert %mark into %x[%i] : tensor<5xf32>
  cf.switch %flag : i32, [
    default: ^head(%next, %z, %y : index, tensor<5xf32>, tensor<5xf32>),
    1: ^head(%next, %y, %z : index, tensor<5xf32>, tensor<5xf32>),
    3: ^head(%next, %z, %x : index, tensor<5xf32>, tensor<5xf32>)
  ]
^exit(%last: tensor<5xf32>):
  return %x, %last : tensor<5xf32>, tensor<5xf32>
}
