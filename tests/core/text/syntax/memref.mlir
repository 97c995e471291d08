memref.global "private" constant @table : memref<2x2xf32> = dense<[[1.0, 2.0], [3.0, 4.0]]> {alignment = 64 : i64}
memref.global @scratch : memref<4xi32> = uninitialized
memref.global @elsewhere : memref<4xi32>

func.func @memory(%n: index, %x: f32, %k: i32) {
  %table = memref.get_global @table : memref<2x2xf32>
  %a = memref.alloc(%n) {alignment = 32} : memref<?x4xf32>
  %b = memref.alloc()[%n] : memref<4xf32, strided<[2], offset: ?>, 1>
  %c = memref.alloca() : memref<8xi32>
  %d = memref.alloc(%n) : memref<?xf32>
  %e = memref.realloc %d : memref<?xf32> to memref<8xf32>
  %f = memref.realloc %e(%n) {alignment = 8} : memref<8xf32> to memref<?xf32>
  %y = memref.load %a[%n, %n] {nontemporal = true} : memref<?x4xf32>
  memref.store %x, %a[%n, %n] {alignment = 4} : memref<?x4xf32>
  %old = memref.atomic_rmw maxu %k, %c[%n] : (i32, memref<8xi32>) -> i32
  %was = memref.generic_atomic_rmw %f[%n] : memref<?xf32> {
  ^bb0(%now: f32):
    %sum = arith.addf %now, %x : f32
    memref.atomic_yield %sum : f32
  } {note}
  memref.prefetch %a[%n, %n], write, locality<2>, data : memref<?x4xf32>
  memref.dma_start %a[%n, %n], %f[%n], %n, %c[%n] : memref<?x4xf32>, memref<?xf32>, memref<8xi32>
  memref.dma_start %f[%n], %a[%n, %n], %n, %c[%n], %n, %n : memref<?xf32>, memref<?x4xf32>, memref<8xi32>
  memref.dma_wait %c[%n], %n : memref<8xi32>
  memref.alloca_scope {
  }
  %scoped = memref.alloca_scope -> f32 {
    memref.alloca_scope.return %x : f32
  }
  memref.copy %f, %f : memref<?xf32> to memref<?xf32>
  memref.dealloc %a : memref<?x4xf32>
  return
}

// -----

func.func @views(%m: memref<?x6xf32>, %bytes: memref<256xi8>, %shape: memref<2xindex>, %n: index) {
  %any = memref.cast %m : memref<?x6xf32> to memref<*xf32>
  %far = memref.memory_space_cast %m : memref<?x6xf32> to memref<?x6xf32, 3>
  %aligned = memref.assume_alignment %m, 16 : memref<?x6xf32>
  %apart:2 = memref.distinct_objects %m, %bytes : memref<?x6xf32>, memref<256xi8>
  %row = memref.subview %m[%n, 1] [1, 2] [1, 2] : memref<?x6xf32> to memref<2xf32, strided<[2], offset: ?>>
  %again = memref.reinterpret_cast %any to offset: [%n], sizes: [2, %n], strides: [%n, 1]
      : memref<*xf32> to memref<2x?xf32, strided<[?, 1], offset: ?>>
  %turned = memref.transpose %m (i, j) -> (j, i) : memref<?x6xf32> to memref<6x?xf32, strided<[1, 6]>>
  %floats = memref.view %bytes[%n][%n] : memref<256xi8> to memref<?x2xf32>
  %wide = memref.expand_shape %m [[0], [1, 2]] output_shape [%n, 2, 3] : memref<?x6xf32> into memref<?x2x3xf32>
  %flat = memref.collapse_shape %m [[0, 1]] : memref<?x6xf32> into memref<?xf32>
  %other = memref.reshape %m(%shape) : (memref<?x6xf32>, memref<2xindex>) -> memref<?x?xf32>
  %rank = memref.rank %any : memref<*xf32>
  %size = memref.dim %any, %n : memref<*xf32>
  %address = memref.extract_aligned_pointer_as_index %m : memref<?x6xf32> -> index
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %m
      : memref<?x6xf32> -> memref<f32>, index, index, index, index, index
  return
}

// -----

func.func @bufferization(%t: tensor<?xf32>, %m: memref<?xf32>, %n: index, %owned: i1) {
  %new = bufferization.alloc_tensor(%n) {memory_space = 1 : i64} : tensor<?xf32>
  %same = bufferization.alloc_tensor() copy(%t) size_hint=%n : tensor<?xf32>
  %put = bufferization.materialize_in_destination %t in %new : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  bufferization.materialize_in_destination %t in restrict writable %m : (tensor<?xf32>, memref<?xf32>) -> ()
  bufferization.dealloc_tensor %same : tensor<?xf32>
  %tensor = bufferization.to_tensor %m restrict writable : memref<?xf32> to tensor<?xf32>
  %buffer = bufferization.to_buffer %t read_only : tensor<?xf32> to memref<?xf32, strided<[?], offset: ?>>
  %clone = bufferization.clone %m : memref<?xf32> to memref<?xf32>
  %kept = bufferization.dealloc (%clone : memref<?xf32>) if (%owned) retain (%m : memref<?xf32>)
  %none = bufferization.dealloc retain (%m : memref<?xf32>)
  bufferization.dealloc
  return
}
