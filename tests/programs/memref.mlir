memref.global "private" constant @table : memref<2x3xf32> = dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]>
memref.global "private" @counter : memref<i32> = dense<7>

// Views of views, all reading and writing one allocation.
func.func @entry(%t: tensor<4x6xf32>, %i: index) -> (tensor<6x4xf32>, f32, f32, i32, index) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %m = memref.alloc() : memref<4x6xf32>
  bufferization.materialize_in_destination %t in writable %m : (tensor<4x6xf32>, memref<4x6xf32>) -> ()
  %table = memref.get_global @table : memref<2x3xf32>
  %part = memref.subview %m[%i, 0] [2, 3] [2, 2] : memref<4x6xf32> to memref<2x3xf32, strided<[12, 2], offset: ?>>
  memref.copy %table, %part : memref<2x3xf32> to memref<2x3xf32, strided<[12, 2], offset: ?>>
  %wide = memref.expand_shape %m [[0], [1, 2]] output_shape [4, 2, 3] : memref<4x6xf32> into memref<4x2x3xf32>
  %tall = memref.collapse_shape %wide [[0, 1], [2]] : memref<4x2x3xf32> into memref<8x3xf32>
  %x = memref.load %tall[%c2, %c2] : memref<8x3xf32>
  %odd = memref.reinterpret_cast %m to offset: [1], sizes: [3, 3], strides: [7, 2]
      : memref<4x6xf32> to memref<3x3xf32, strided<[7, 2], offset: 1>>
  %y = memref.atomic_rmw addf %x, %odd[%c2, %i] : (f32, memref<3x3xf32, strided<[7, 2], offset: 1>>) -> f32
  %counter = memref.get_global @counter : memref<i32>
  %was = memref.generic_atomic_rmw %counter[] : memref<i32> {
  ^bb0(%now: i32):
    %next = arith.muli %now, %now : i32
    memref.atomic_yield %next : i32
  }
  %count = memref.load %counter[] : memref<i32>
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %part
      : memref<2x3xf32, strided<[12, 2], offset: ?>> -> memref<f32>, index, index, index, index, index
  %where = arith.addi %offset, %strides#0 : index
  %turned = memref.transpose %m (i, j) -> (j, i) : memref<4x6xf32> to memref<6x4xf32, strided<[1, 6]>>
  %result = bufferization.to_tensor %turned restrict : memref<6x4xf32, strided<[1, 6]>> to tensor<6x4xf32>
  %copy = bufferization.alloc_tensor() copy(%result) : tensor<6x4xf32>
  memref.dealloc %m : memref<4x6xf32>
  return %copy, %x, %y, %count, %where : tensor<6x4xf32>, f32, f32, i32, index
}

// -----

// Two typed views of one arena, and a reshape by a shape in memory.
func.func @entry(%x: f32, %i: index) -> (i32, f32, index, i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c16 = arith.constant 16 : index
  %c24 = arith.constant 24 : index
  %arena = memref.alloc() : memref<64xi8>
  %floats = memref.view %arena[%c16][] : memref<64xi8> to memref<4xf32>
  %words = memref.view %arena[%c24][%c2] : memref<64xi8> to memref<?xi32>
  memref.store %x, %floats[%c2] : memref<4xf32>
  %bits = memref.load %words[%c0] : memref<?xi32>
  %shape = memref.alloca() : memref<2xindex>
  memref.store %c2, %shape[%c0] : memref<2xindex>
  memref.store %c2, %shape[%c1] : memref<2xindex>
  %square = memref.reshape %floats(%shape) : (memref<4xf32>, memref<2xindex>) -> memref<?x?xf32>
  %y = memref.load %square[%i, %c0] : memref<?x?xf32>
  %any = memref.cast %square : memref<?x?xf32> to memref<*xf32>
  %rank = memref.rank %any : memref<*xf32>
  %first = memref.extract_aligned_pointer_as_index %arena : memref<64xi8> -> index
  %second = memref.extract_aligned_pointer_as_index %shape : memref<2xindex> -> index
  %same = arith.cmpi eq, %first, %second : index
  memref.dealloc %arena : memref<64xi8>
  return %bits, %y, %rank, %same : i32, f32, index, i1
}

// -----

// A destination that is still read, and writes to the buffer of a tensor that is still read.
func.func @entry(%a: tensor<?xf32>, %b: tensor<?xf32>, %x: f32, %i: index)
    -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>, f32, f32) {
  %c0 = arith.constant 0 : index
  %put = bufferization.materialize_in_destination %a in %b : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %n = tensor.dim %a, %c0 : tensor<?xf32>
  %new = bufferization.alloc_tensor(%n) : tensor<?xf32>
  %filled = bufferization.materialize_in_destination %b in %new : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %buffer = bufferization.to_buffer %a : tensor<?xf32> to memref<?xf32>
  memref.store %x, %buffer[%i] : memref<?xf32>
  %y = memref.load %buffer[%i] : memref<?xf32>
  %part = tensor.extract_slice %b[1] [3] [2] : tensor<?xf32> to tensor<3xf32>
  %spaced = bufferization.to_buffer %part read_only : tensor<3xf32> to memref<3xf32, strided<[3], offset: 2>>
  %z = memref.load %spaced[%i] : memref<3xf32, strided<[3], offset: 2>>
  return %put, %filled, %a, %y, %z : tensor<?xf32>, tensor<?xf32>, tensor<?xf32>, f32, f32
}
