// RUN: tenbuf bufferize %s | FileCheck %s

#turned = affine_map<(i, j) -> (j, i)>
#same = affine_map<(i, j) -> (i, j)>

// The third temporary takes the buffer of the first, which is dead by then.
// CHECK-LABEL: @chain
// CHECK: linalg.abs {{.*}} outs(%[[FIRST:.*]] : memref<4x4xf32>)
// CHECK: linalg.elementwise {{.*}} ins(%[[FIRST]] :
// CHECK-NEXT: linalg.elementwise {{.*}} outs(%[[FIRST]] :
func.func @chain(%t: tensor<4x4xf32>, %i: index) -> f32 {
  %a = linalg.abs ins(%t : tensor<4x4xf32>) outs(%t : tensor<4x4xf32>) -> tensor<4x4xf32>
  %b = linalg.elementwise kind=#linalg.elementwise_kind<negf> indexing_maps = [#turned, #same] ins(%a : tensor<4x4xf32>) outs(%t : tensor<4x4xf32>) -> tensor<4x4xf32>
  %c = linalg.elementwise kind=#linalg.elementwise_kind<negf> indexing_maps = [#turned, #same] ins(%b : tensor<4x4xf32>) outs(%t : tensor<4x4xf32>) -> tensor<4x4xf32>
  %x = tensor.extract %c[%i, %i] : tensor<4x4xf32>
  return %x : f32
}

// All iterations share one temporary.
// CHECK-LABEL: @loop
// CHECK: memref.alloc
// CHECK-NEXT: scf.for
// CHECK: }
// CHECK-NEXT: memref.dealloc
func.func @loop(%x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%sum = %x) -> f32 {
    %empty = tensor.empty() : tensor<4xf32>
    %tmp = linalg.fill ins(%sum : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
    %y = tensor.extract %tmp[%i] : tensor<4xf32>
    %next = arith.addf %sum, %y : f32
    scf.yield %next : f32
  }
  return %r : f32
}

// The scratch of each tile is the start of one buffer, as large as the first tile's.
// CHECK-LABEL: @tiles
// CHECK: %[[SCRATCH:.*]] = memref.alloc() {{.*}} : memref<4xf32>
// CHECK-NEXT: scf.for
// CHECK: memref.reinterpret_cast %[[SCRATCH]]
func.func @tiles(%x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c10 = arith.constant 10 : index
  %r = scf.for %i = %c0 to %c10 step %c4 iter_args(%sum = %x) -> f32 {
    %n = affine.min affine_map<(i) -> (4, 10 - i)>(%i)
    %empty = tensor.empty(%n) : tensor<?xf32>
    %tmp = linalg.fill ins(%sum : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
    %y = tensor.extract %tmp[%c0] : tensor<?xf32>
    %next = arith.addf %sum, %y : f32
    scf.yield %next : f32
  }
  return %r : f32
}
