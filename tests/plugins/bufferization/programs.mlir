// A store through a global's name, in a callee, does not show in an earlier tensor.
// allocated 16, copied 16
memref.global "private" @g : memref<4xf32> = dense<1.0>
func.func private @poke(%x: f32) {
  %c0 = arith.constant 0 : index
  %g = memref.get_global @g : memref<4xf32>
  memref.store %x, %g[%c0] : memref<4xf32>
  return
}
func.func @entry(%x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %g = memref.get_global @g : memref<4xf32>
  %t = bufferization.to_tensor %g : memref<4xf32> to tensor<4xf32>
  call @poke(%x) : (f32) -> ()
  %y = tensor.extract %t[%c0] : tensor<4xf32>
  return %y : f32
}

// -----
// A call that writes no memory needs no snapshot.
// allocated 0, copied 0
func.func private @twice(%x: f32) -> f32 {
  %y = arith.addf %x, %x : f32
  return %y : f32
}
func.func @entry(%m: memref<4xf32>, %x: f32) -> (f32, f32) {
  %c0 = arith.constant 0 : index
  %t = bufferization.to_tensor %m : memref<4xf32> to tensor<4xf32>
  %z = call @twice(%x) : (f32) -> f32
  %y = tensor.extract %t[%c0] : tensor<4xf32>
  return %y, %z : f32, f32
}

// -----
// A concat of one part is expanded into a view, which must not see the later store.
// allocated 16, copied 16
func.func @entry(%m: memref<4xf32>, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %t = bufferization.to_tensor %m : memref<4xf32> to tensor<4xf32>
  %c = tensor.concat dim(0) %t : (tensor<4xf32>) -> tensor<4xf32>
  memref.store %x, %m[%c0] : memref<4xf32>
  %y = tensor.extract %c[%c0] : tensor<4xf32>
  return %y : f32
}

// -----
// What is materialized stays in the memref when the result is updated.
// allocated 16, copied 32
func.func @entry(%m: memref<4xf32>, %a: tensor<4xf32>, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %t = bufferization.to_tensor %m restrict writable : memref<4xf32> to tensor<4xf32>
  %r = bufferization.materialize_in_destination %a in %t : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %u = tensor.insert %x into %r[%c0] : tensor<4xf32>
  %v = tensor.insert %x into %u[%c1] : tensor<4xf32>
  %y = tensor.extract %v[%c0] : tensor<4xf32>
  return %y : f32
}

// -----
// A loop that does not carry the destination materializes in its memref all the same.
// allocated 0, copied 48
func.func @entry(%m: memref<4xf32>, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %t = bufferization.to_tensor %m restrict writable : memref<4xf32> to tensor<4xf32>
  %v = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  scf.for %i = %c0 to %c3 step %c1 {
    %r = bufferization.materialize_in_destination %v in %t : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  }
  return
}

// -----
// The program frees a buffer on one path only; it is freed on both.
// allocated 16, copied 0
func.func @entry(%x: f32, %c: i1) -> f32 {
  %c0 = arith.constant 0 : index
  %t = tensor.splat %x : tensor<4xf32>
  %m = bufferization.to_buffer %t : tensor<4xf32> to memref<4xf32>
  %y = memref.load %m[%c0] : memref<4xf32>
  scf.if %c {
    memref.dealloc %m : memref<4xf32>
  }
  return %y : f32
}

// -----
// A callee frees what it is given, so it cannot be given the caller's argument.
// allocated 16, copied 16
func.func private @consume(%m: memref<4xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %y = memref.load %m[%c0] : memref<4xf32>
  memref.dealloc %m : memref<4xf32>
  return %y : f32
}
func.func @entry(%t: tensor<4xf32> {bufferization.writable = true}) -> f32 {
  %m = bufferization.to_buffer %t read_only : tensor<4xf32> to memref<4xf32>
  %y = call @consume(%m) : (memref<4xf32>) -> f32
  return %y : f32
}

// -----
// A callee frees one of two buffers; the other is freed too.
// allocated 32, copied 0
func.func private @consume(%m: memref<4xf32>) {
  memref.dealloc %m : memref<4xf32>
  return
}
func.func @entry(%x: f32, %y: f32, %c: i1) {
  %s = tensor.splat %x : tensor<4xf32>
  %t = tensor.splat %y : tensor<4xf32>
  %m = bufferization.to_buffer %s : tensor<4xf32> to memref<4xf32>
  %n = bufferization.to_buffer %t : tensor<4xf32> to memref<4xf32>
  %either = arith.select %c, %m, %n : memref<4xf32>
  call @consume(%either) : (memref<4xf32>) -> ()
  return
}

// -----
// A callee returns new memory or a global, and tells its caller which.
// allocated 16, copied 0
memref.global "private" @g : memref<4xf32> = dense<1.0>
func.func private @choose(%x: f32, %c: i1) -> memref<4xf32> {
  %m = scf.if %c -> memref<4xf32> {
    %g = memref.get_global @g : memref<4xf32>
    scf.yield %g : memref<4xf32>
  } else {
    %t = tensor.splat %x : tensor<4xf32>
    %new = bufferization.to_buffer %t : tensor<4xf32> to memref<4xf32>
    scf.yield %new : memref<4xf32>
  }
  return %m : memref<4xf32>
}
func.func @entry(%x: f32) -> (f32, f32) {
  %c0 = arith.constant 0 : index
  %true = arith.constant true
  %false = arith.constant false
  %m = call @choose(%x, %true) : (f32, i1) -> memref<4xf32>
  %n = call @choose(%x, %false) : (f32, i1) -> memref<4xf32>
  %y = memref.load %m[%c0] : memref<4xf32>
  %z = memref.load %n[%c0] : memref<4xf32>
  return %y, %z : f32, f32
}

// -----
// A recursion returns a new buffer from its deepest call, with a view of it.
// allocated 16, copied 0
func.func private @deepest(%x: f32, %n: index) -> (memref<4xf32>, memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %done = arith.cmpi eq, %n, %c0 : index
  %m:2 = scf.if %done -> (memref<4xf32>, memref<?xf32>) {
    %t = tensor.splat %x : tensor<4xf32>
    %new = bufferization.to_buffer %t : tensor<4xf32> to memref<4xf32>
    %view = memref.cast %new : memref<4xf32> to memref<?xf32>
    scf.yield %new, %view : memref<4xf32>, memref<?xf32>
  } else {
    %less = arith.subi %n, %c1 : index
    %inner:2 = func.call @deepest(%x, %less) : (f32, index) -> (memref<4xf32>, memref<?xf32>)
    scf.yield %inner#0, %inner#1 : memref<4xf32>, memref<?xf32>
  }
  return %m#0, %m#1 : memref<4xf32>, memref<?xf32>
}
func.func @entry(%x: f32) -> f32 {
  %c3 = arith.constant 3 : index
  %m:2 = call @deepest(%x, %c3) : (f32, index) -> (memref<4xf32>, memref<?xf32>)
  %y = memref.load %m#1[%c3] : memref<?xf32>
  return %y : f32
}

// -----
// Nine buffers from a loop are kept in a table, and freed when the function returns.
// allocated 864, copied 0
func.func @entry(%x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %table = memref.alloca() : memref<9xmemref<4xf32>>
  %last = scf.for %i = %c0 to %c9 step %c1 iter_args(%y = %x) -> f32 {
    %t = tensor.splat %y : tensor<4xf32>
    %m = bufferization.to_buffer %t : tensor<4xf32> to memref<4xf32>
    memref.store %m, %table[%i] : memref<9xmemref<4xf32>>
    %next = arith.addf %y, %x : f32
    scf.yield %next : f32
  }
  %second = memref.load %table[%c1] : memref<9xmemref<4xf32>>
  %z = memref.load %second[%c0] : memref<4xf32>
  return %z : f32
}

// -----
// A task reads the tensor as it was, whatever is inserted before the wait.
// allocated 32, copied 16
func.func @entry(%x: f32, %y: f32) -> (f32, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %s = tensor.splat %x : tensor<4xf32>
  %t = tensor.insert %y into %s[%c1] : tensor<4xf32>
  %task:2 = "async.execute"() <{operandSegmentSizes = array<i32: 0, 0>}> ({
    %old = tensor.extract %t[%c0] : tensor<4xf32>
    "async.yield"(%old) : (f32) -> ()
  }) : () -> (!async.token, !async.value<f32>)
  %u = tensor.insert %y into %t[%c0] : tensor<4xf32>
  %new = tensor.extract %u[%c0] : tensor<4xf32>
  %read = "async.await"(%task#1) : (!async.value<f32>) -> f32
  return %read, %new : f32, f32
}

// -----
// Each iteration waits for its own DMA, so its buffer is allocated once.
// allocated 16, copied 0
func.func @entry(%x: f32, %out: memref<4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %tag = memref.alloca() : memref<1xi32>
  scf.for %i = %c0 to %c4 step %c1 {
    %t = tensor.splat %x : tensor<4xf32>
    %m = bufferization.to_buffer %t : tensor<4xf32> to memref<4xf32>
    memref.dma_start %m[%c0], %out[%c0], %c4, %tag[%c0] : memref<4xf32>, memref<4xf32>, memref<1xi32>
    memref.dma_wait %tag[%c0], %c4 : memref<1xi32>
  }
  return
}

// -----
// A `dealloc_tensor` frees the memref that the program made the tensor from.
// allocated 16, copied 0
func.func @entry(%x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %m = memref.alloc() : memref<4xf32>
  linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)
  %t = bufferization.to_tensor %m restrict writable : memref<4xf32> to tensor<4xf32>
  %y = tensor.extract %t[%c0] : tensor<4xf32>
  bufferization.dealloc_tensor %t : tensor<4xf32>
  return %y : f32
}

// -----
// A callee that updates a tensor in place must not show that in the memref which it also gets.
// allocated 16, copied 16
func.func private @both(%t: tensor<4xf32>, %m: memref<4xf32>, %x: f32) -> (f32, f32) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %u = tensor.insert %x into %t[%c1] : tensor<4xf32>
  %old = memref.load %m[%c1] : memref<4xf32>
  %kept = tensor.extract %u[%c2] : tensor<4xf32>
  return %old, %kept : f32, f32
}
func.func @entry(%m: memref<4xf32>, %x: f32) -> (f32, f32) {
  %t = bufferization.to_tensor %m restrict writable : memref<4xf32> to tensor<4xf32>
  %r:2 = call @both(%t, %m, %x) : (tensor<4xf32>, memref<4xf32>, f32) -> (f32, f32)
  return %r#0, %r#1 : f32, f32
}

// -----
// A store ahead of a callee's materialization needs no snapshot, which would swallow the value.
// allocated 0, copied 16
func.func private @put(%a: tensor<4xf32>, %t: tensor<4xf32>) {
  %r = bufferization.materialize_in_destination %a in %t : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}
func.func @entry(%m: memref<4xf32>, %a: tensor<4xf32>, %x: f32) {
  %c1 = arith.constant 1 : index
  %t = bufferization.to_tensor %m restrict writable : memref<4xf32> to tensor<4xf32>
  memref.store %x, %m[%c1] : memref<4xf32>
  call @put(%a, %t) : (tensor<4xf32>, tensor<4xf32>) -> ()
  return
}

// -----
// An address goes through a fill and a vector, and its buffer lives until the load.
// allocated 16, copied 0
func.func @entry(%x: f32) -> f32 {
  %c1 = arith.constant 1 : index
  %t = tensor.splat %x : tensor<4xf32>
  %m = bufferization.to_buffer %t : tensor<4xf32> to memref<4xf32>
  %address = memref.extract_aligned_pointer_as_index %m : memref<4xf32> -> index
  %table = memref.alloca() : memref<2xindex>
  linalg.fill ins(%address : index) outs(%table : memref<2xindex>)
  %loaded = memref.load %table[%c1] : memref<2xindex>
  %bits = arith.index_cast %loaded : index to i64
  %lanes = vector.broadcast %bits : i64 to vector<2xi64>
  %lane = vector.extract %lanes[1] : i64 from vector<2xi64>
  %pointer = "llvm.inttoptr"(%lane) : (i64) -> !llvm.ptr
  %y = "llvm.load"(%pointer) : (!llvm.ptr) -> f32
  return %y : f32
}

// -----
// A callee that puts its argument's buffer in the caller's table copies nothing.
// allocated 0, copied 0
func.func private @register(%t: tensor<4xf32>, %table: memref<memref<4xf32>>) {
  %m = bufferization.to_buffer %t read_only : tensor<4xf32> to memref<4xf32>
  memref.store %m, %table[] : memref<memref<4xf32>>
  return
}
func.func @entry(%a: tensor<4xf32>) -> f32 {
  %c1 = arith.constant 1 : index
  %table = memref.alloca() : memref<memref<4xf32>>
  call @register(%a, %table) : (tensor<4xf32>, memref<memref<4xf32>>) -> ()
  %m = memref.load %table[] : memref<memref<4xf32>>
  %y = memref.load %m[%c1] : memref<4xf32>
  return %y : f32
}

// -----
// A callee returns new memory or the program's own allocation, and says which in one more result.
// allocated 32, copied 0
func.func private @make(%x: f32, %own: i1) -> memref<4xf32> {
  %m = scf.if %own -> memref<4xf32> {
    %mine = memref.alloc() : memref<4xf32>
    scf.yield %mine : memref<4xf32>
  } else {
    %t = tensor.splat %x : tensor<4xf32>
    %new = bufferization.to_buffer %t : tensor<4xf32> to memref<4xf32>
    scf.yield %new : memref<4xf32>
  }
  return %m : memref<4xf32>
}
func.func @entry(%x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %true = arith.constant true
  %false = arith.constant false
  %mine = call @make(%x, %true) : (f32, i1) -> memref<4xf32>
  memref.dealloc %mine : memref<4xf32>
  %m = call @make(%x, %false) : (f32, i1) -> memref<4xf32>
  %y = memref.load %m[%c0] : memref<4xf32>
  return %y : f32
}
