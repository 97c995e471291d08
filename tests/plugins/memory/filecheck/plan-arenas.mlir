// RUN: tenbuf bufferize %s --arena | FileCheck %s

#turned = affine_map<(i, j) -> (j, i)>
#same = affine_map<(i, j) -> (i, j)>

// Two temporaries that are live together lie side by side in one allocation.
// CHECK: %[[ARENA:.*]] = memref.alloc() {{.*}}: memref<128xi8>
// CHECK-COUNT-2: memref.view %[[ARENA]][
// CHECK: memref.dealloc %[[ARENA]]
// CHECK-NEXT: return
func.func @two(%t: tensor<4x4xf32>, %i: index) -> f32 {
  %a = linalg.abs ins(%t : tensor<4x4xf32>) outs(%t : tensor<4x4xf32>) -> tensor<4x4xf32>
  %b = linalg.elementwise kind=#linalg.elementwise_kind<negf> indexing_maps = [#turned, #same] ins(%a : tensor<4x4xf32>) outs(%t : tensor<4x4xf32>) -> tensor<4x4xf32>
  %x = tensor.extract %b[%i, %i] : tensor<4x4xf32>
  return %x : f32
}
