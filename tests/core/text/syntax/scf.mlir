func.func @sequential(%n: index, %k: i16, %flag: i1, %t: tensor<4xf32>) {
  scf.for %i = %n to %n step %n {
  } {test.tag}
  %a:2 = scf.for unsigned %i = %k to %k step %k iter_args(%u = %t, %j = %k) -> (tensor<4xf32>, i16) : i16 {
    scf.yield %u, %i : tensor<4xf32>, i16
  }
  scf.if %flag {
  }
  scf.if %flag {
  } else {
    scf.yield {test.tag}
  }
  %b = scf.if %flag -> index {
    scf.yield %n : index
  } else {
    scf.yield %n : index
  }
  %c:2 = scf.while (%i = %n) : (index) -> (i16, index) {
    scf.condition(%flag) %k, %i : i16, index
  } do {
  ^body(%j: i16, %i: index):
    scf.yield %i : index
  } attributes {test.tag}
  scf.while : () -> () {
    scf.condition(%flag)
  } do {
    scf.yield
  }
  %d = scf.execute_region -> i16 no_inline {
    cf.br ^next
  ^next:
    scf.yield %k : i16
  }
  %e:2 = scf.index_switch %n {test.tag} -> i16, i1
  case -1 {
    scf.yield %k, %flag : i16, i1
  }
  default {
    scf.yield %a#1, %flag : i16, i1
  }
  scf.index_switch %n
  case 2 {
    scf.yield
  }
  default {
  }
  return
}

func.func @parallel(%n: index, %x: f32, %t: tensor<4xf32>, %part: tensor<1xf32>) {
  scf.forall (%i, %j) in (4, %n) {
  } {mapping = [#gpu.thread<y>, #gpu.thread<x>]}
  %a:2 = scf.forall (%i) = (1) to (%n) step (%n) shared_outs(%u = %t, %v = %t) -> (tensor<4xf32>, tensor<4xf32>) {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %part into %v[%i] [1] [1] : tensor<1xf32> into tensor<4xf32>
    }
  }
  scf.parallel (%i, %j) = (%n, %n) to (%n, %n) step (%n, %n) {
  }
  %b:2 = scf.parallel (%i) = (%n) to (%n) step (%n) init (%x, %n) -> (f32, index) {
    scf.reduce(%x, %i : f32, index) {
    ^first(%l: f32, %r: f32):
      scf.reduce.return %l : f32
    }, {
    ^second(%l: index, %r: index):
      scf.reduce.return %r : index
    }
  }
  return
}
