// Each op as LLVM 24 prints it. MLIR 22 must read what tenbuf makes of this.
memref.global "private" @g : memref<4xi32> = uninitialized alignment = 8 {note}
memref.global "private" constant @c : memref<2xi32> = dense<[1, 2]> alignment = 64
func.func private @callee()

func.func @memory(%m: memref<8xf32>, %i: index, %x: f32) {
  %0 = memref.alloc(%i) alignment = 32 : memref<?xf32>
  %1 = memref.alloca() alignment = 4 {note} : memref<8xf32>
  %2 = memref.realloc %0(%i) alignment = 8 : memref<?xf32> to memref<?xf32>
  %3 = memref.load %m[%i] alignment(4) nontemporal(true) invariant(true) {note} : memref<8xf32>
  memref.store %x, %m[%i] nontemporal(true) : memref<8xf32>
  %4 = bufferization.alloc_tensor() <{memory_space = 1 : i64}> {note} : tensor<8xf32>
  call @callee() <no_inline> {note} : () -> ()
  %f = constant @callee : () -> ()
  call_indirect %f() arg_attrs = [], res_attrs = [] : () -> ()
  return
}

func.func @vectors(%m: memref<8xf32>, %i: index, %x: f32, %v: vector<4xf32>, %k: vector<4xi1>, %at: vector<4xindex>, %w: vector<2x4xf32>) {
  %0 = vector.load %m[%i] alignment = 4 nontemporal = true {note} : memref<8xf32>, vector<4xf32>
  vector.store %v, %m[%i] alignment = 16 : memref<8xf32>, vector<4xf32>
  %1 = vector.maskedload %m[%i], %k, %v alignment = 4 : memref<8xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.maskedstore %m[%i], %k, %v alignment = 4 : memref<8xf32>, vector<4xi1>, vector<4xf32>
  %2 = vector.expandload %m[%i], %k, %v alignment = 4 : memref<8xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.compressstore %m[%i], %k, %v alignment = 4 : memref<8xf32>, vector<4xi1>, vector<4xf32>
  %3 = vector.gather %m[%i] [%at], %k, %v alignment = 4 : memref<8xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.scatter %m[%i] [%at], %k, %v alignment = 4 : memref<8xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32>
  %4 = vector.extract_strided_slice %v offsets = [2], sizes = [2], strides = [1] : vector<4xf32> to vector<2xf32>
  %5 = vector.insert_strided_slice %v, %w offsets = [1, 0], strides = [1] : vector<4xf32> into vector<2x4xf32>
  %6:2 = vector.scan <add>, %w, %v reduction_dim = 0, inclusive = true : vector<2x4xf32>, vector<4xf32>
  %7 = vector.multi_reduction <add>, %v, %x fastmath<fast> {note} [0] : vector<4xf32> to f32
  return
}

func.func @numbers(%n: i32, %t: tensor<4x4xf32>) {
  %0 = arith.extui %n nneg {note} : i32 to i64
  %1 = arith.uitofp %n nneg : i32 to f32
  %2 = arith.index_castui %n nneg : i32 to index
  %3 = linalg.elementwise <square> indexing_maps = [affine_map<(d0, d1) -> (d1, d0)>, affine_map<(d0, d1) -> (d0, d1)>] ins(%t : tensor<4x4xf32>) outs(%t : tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}
