// RUN: tenbuf bufferize %s | FileCheck %s --implicit-check-not=memref.alloc

// Shapes of known rank take no memory.
// CHECK-COUNT-2: memref.dim
// CHECK: arith.cmpi eq
// CHECK: %[[WITNESS:.*]] = shape.cstr_require
// CHECK: shape.assuming %[[WITNESS]]
func.func @count(%a: tensor<?xf32>, %b: tensor<?xf32>) -> index {
  %sa = shape.shape_of %a : tensor<?xf32> -> tensor<1xindex>
  %sb = shape.shape_of %b : tensor<?xf32> -> tensor<1xindex>
  %witness = shape.cstr_eq %sa, %sb : tensor<1xindex>, tensor<1xindex>
  %r = shape.assuming %witness -> (index) {
    %n = shape.num_elements %sa : tensor<1xindex> -> index
    shape.assuming_yield %n : index
  }
  return %r : index
}
