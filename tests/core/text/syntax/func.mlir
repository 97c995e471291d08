func.func private @declared(i32 {test.note = 1 : i32}, tensor<?xf32>) -> (f32 {test.out}, index)
func.func nested @"needs quotes"() -> ((i32) -> i32)

func.func @twice(%x: i32 {test.in}) -> i32 attributes {no_inline, test.tag = "t"} {
  %sum = arith.addi %x, %x : i32
  return %sum : i32
}

func.func public @calls(%x: i32, %t: tensor<?xf32>) {
  %a:2 = call @declared(%x, %t) {no_inline} : (i32, tensor<?xf32>) -> (f32, index)
  %f = constant @twice : (i32) -> i32
  %b = call_indirect %f(%x) : (i32) -> i32
  %g = func.call @"needs quotes"() : () -> ((i32) -> i32)
  func.return
}

func.func @labelled(i1) {
^entry(%flag: i1):
  return
}
