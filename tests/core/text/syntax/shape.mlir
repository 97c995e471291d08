func.func @all(%t: tensor<?x4xf32>, %m: memref<*xf32>, %i: index, %p: i1, %ints: tensor<2xi32>) {
  %e = shape.shape_of %t : tensor<?x4xf32> -> tensor<2xindex>
  %s = shape.shape_of %m : memref<*xf32> -> !shape.shape
  %c = shape.const_shape {note} [1, 2] : tensor<2xindex>
  %none = shape.const_shape [] : !shape.shape
  %alike = shape.const_shape [3, 3] : !shape.shape
  %n = shape.const_size 3
  %0 = shape.add %n, %i : !shape.size, index -> !shape.size
  %1 = shape.mul %i, %i : index, index -> index
  %2 = shape.div %n, %n : !shape.size, !shape.size -> !shape.size
  %3 = shape.max %s, %s : !shape.shape, !shape.shape -> !shape.shape
  %4 = shape.min %n, %n : !shape.size, !shape.size -> !shape.size
  %5 = shape.meet %s, %s, error = "differ" : !shape.shape, !shape.shape -> !shape.shape
  %6 = shape.any %e, %c : tensor<2xindex>, tensor<2xindex> -> tensor<2xindex>
  %7 = shape.broadcast %e, %s {error = "no"} : tensor<2xindex>, !shape.shape -> !shape.shape
  %8 = shape.concat %s, %s : !shape.shape, !shape.shape -> !shape.shape
  %9:2 = "shape.split_at"(%s, %i) : (!shape.shape, index) -> (!shape.shape, !shape.shape)
  %10 = shape.is_broadcastable %e, %c : tensor<2xindex>, tensor<2xindex>
  %11 = shape.shape_eq %e, %s : tensor<2xindex>, !shape.shape
  %12 = shape.rank %s : !shape.shape -> !shape.size
  %13 = shape.num_elements %e : tensor<2xindex> -> index
  %14 = shape.get_extent %e, %i : tensor<2xindex>, index -> index
  %15 = shape.dim %t, %i : tensor<?x4xf32>, index -> index
  %16 = shape.value_as_shape %ints : tensor<2xi32> -> !shape.shape
  %17 = shape.with_shape %t, %s : tensor<?x4xf32>, !shape.shape
  %18 = shape.value_of %17 : tensor<?x4xf32>
  %19 = shape.from_extents %i, %n : index, !shape.size
  %20 = shape.from_extent_tensor %e : tensor<2xindex>
  %21 = shape.to_extent_tensor %s : !shape.shape -> tensor<?xindex>
  %22 = shape.index_to_size %i
  %23 = shape.size_to_index %n : !shape.size
  %24 = shape.reduce(%s, %i) : !shape.shape -> index {
  ^bb0(%axis: index, %size: !shape.size, %total: index):
    shape.yield %total : index
  } {note}
  %w0 = shape.const_witness true
  %w1 = shape.cstr_require %p, "must hold"
  %w2 = shape.cstr_eq %e, %c : tensor<2xindex>, tensor<2xindex>
  %w3 = shape.cstr_broadcastable %e, %s : tensor<2xindex>, !shape.shape
  %w = shape.assuming_all %w0, %w1, %w2, %w3
  shape.assuming %w {
  } {note}
  %r:2 = shape.assuming %w -> (tensor<?x4xf32>, index) {
    shape.assuming_yield %t, %i : tensor<?x4xf32>, index
  }
  return
}
shape.function_library @library {
  func @same(%value: !shape.value_shape) -> !shape.shape {
    %s = shape_of %value : !shape.value_shape -> !shape.shape
    return %s : !shape.shape
  }
} mapping {my.op = @same}
