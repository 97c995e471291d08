// Signed and unsigned counting in a narrow type, with swapped yields.
func.func @entry(%a: tensor<4xi8>, %b: tensor<4xi8>, %at: index) -> (tensor<4xi8>, tensor<4xi8>, i8) {
  %low = arith.constant 100 : i8
  %high = arith.constant -106 : i8
  %step = arith.constant 20 : i8
  %r:2 = scf.for unsigned %i = %low to %high step %step iter_args(%x = %a, %y = %b) -> (tensor<4xi8>, tensor<4xi8>) : i8 {
    %z = tensor.insert %i into %x[%at] : tensor<4xi8>
    scf.yield %y, %z : tensor<4xi8>, tensor<4xi8>
  }
  %sum = scf.for %i = %high to %low step %step iter_args(%s = %step) -> i8 : i8 {
    %t = arith.addi %s, %i : i8
    scf.yield %t : i8
  }
  return %r#0, %r#1, %sum : tensor<4xi8>, tensor<4xi8>, i8
}

// -----

// Each way of choosing a region, within a while loop.
func.func @entry(%a: tensor<?xf32>, %b: tensor<?xf32>, %x: f32) -> (tensor<?xf32>, tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %r:3 = scf.while (%i = %c0, %t = %a, %kept = %b) : (index, tensor<?xf32>, tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>, index) {
    %more = arith.cmpi slt, %i, %c5 : index
    scf.condition(%more) %kept, %t, %i : tensor<?xf32>, tensor<?xf32>, index
  } do {
  ^body(%kept: tensor<?xf32>, %t: tensor<?xf32>, %i: index):
    %chosen = scf.index_switch %i -> tensor<?xf32>
    case 1 {
      scf.yield %kept : tensor<?xf32>
    }
    case 3 {
      %first = tensor.extract %a[%c0] : tensor<?xf32>
      %u = tensor.insert %first into %t[%c5] : tensor<?xf32>
      scf.yield %u : tensor<?xf32>
    }
    default {
      scf.yield %t : tensor<?xf32>
    }
    %late = arith.cmpi sgt, %i, %c1 : index
    %updated = scf.execute_region -> tensor<?xf32> {
      cf.cond_br %late, ^write, ^keep
    ^write:
      %u = tensor.insert %x into %chosen[%i] : tensor<?xf32>
      scf.yield %u : tensor<?xf32>
    ^keep:
      scf.yield %chosen : tensor<?xf32>
    }
    %next = arith.addi %i, %c1 : index
    scf.yield %next, %updated, %kept : index, tensor<?xf32>, tensor<?xf32>
  }
  return %r#0, %r#1 : tensor<?xf32>, tensor<?xf32>
}

// -----

// Every iteration reads the initial value of a shared output, here its neighbour's part.
func.func @entry(%t: tensor<8xf32>) -> tensor<8xf32> {
  %c6 = arith.constant 6 : index
  %r = scf.forall (%i) = (0) to (8) step (2) shared_outs(%out = %t) -> tensor<8xf32> {
    %mirror = arith.subi %c6, %i : index
    %part = tensor.extract_slice %out[%mirror] [2] [1] : tensor<8xf32> to tensor<2xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %part into %out[%i] [2] [1] : tensor<2xf32> into tensor<8xf32>
    }
  }
  return %r : tensor<8xf32>
}

// -----

// Two reductions; the second shows their order.
func.func @entry(%t: tensor<3x4xi64>) -> (i64, i64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %ten = arith.constant 10 : i64
  %r:2 = scf.parallel (%i, %j) = (%c0, %c1) to (%c3, %c4) step (%c1, %c1) init (%ten, %ten) -> (i64, i64) {
    %x = tensor.extract %t[%i, %j] : tensor<3x4xi64>
    scf.reduce(%x, %x : i64, i64) {
    ^sum(%l: i64, %r: i64):
      %s = arith.addi %l, %r : i64
      scf.reduce.return %s : i64
    }, {
    ^digits(%l: i64, %r: i64):
      %shifted = arith.muli %l, %ten : i64
      %s = arith.addi %shifted, %r : i64
      scf.reduce.return %s : i64
    }
  }
  return %r#0, %r#1 : i64, i64
}
