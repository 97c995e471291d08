func.func @jumps(%flag: i1, %x: i32, %t: tensor<4xf32>) -> i32 {
  cf.assert %flag, "a \"quoted\" message" {test.tag}
  cf.cond_br %flag weights([3, 1]), ^both(%x, %t : i32, tensor<4xf32>), ^none
^none:
  cf.br ^both(%x, %t : i32, tensor<4xf32>)
^both(%y: i32, %u: tensor<4xf32>):
  cf.switch %y : i32, [
    default: ^exit(%x : i32),
    -3: ^none,
    7: ^both(%y, %u : i32, tensor<4xf32>),
    8: ^single
  ]
^single:
  cf.switch %x : i32, [
    default: ^only_default,
    4: ^exit(%y : i32)
  ] {test.tag}
^only_default:
  cf.switch %flag : i1, [
    default: ^exit(%y : i32)
  ]
^exit(%z: i32):
  return %z : i32
}
