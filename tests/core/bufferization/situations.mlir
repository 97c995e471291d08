// A tensor made from a memref keeps its value when the memref is stored to.
// allocated 32, copied 32
func.func @entry(%m: memref<8xf32>, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %t = bufferization.to_tensor %m restrict : memref<8xf32> to tensor<8xf32>
  memref.store %x, %m[%c0] : memref<8xf32>
  %v = tensor.extract %t[%c0] : tensor<8xf32>
  return %v : f32
}

// -----
// It needs no copy if the memref is freed only after the tensor's last use.
// allocated 32, copied 0
func.func @entry(%x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %m = memref.alloc() : memref<8xf32>
  linalg.fill ins(%x : f32) outs(%m : memref<8xf32>)
  %t = bufferization.to_tensor %m restrict : memref<8xf32> to tensor<8xf32>
  %v = tensor.extract %t[%c0] : tensor<8xf32>
  memref.dealloc %m : memref<8xf32>
  return %v : f32
}

// -----
// A memref is updated as a tensor and written back.
// allocated 0, copied 0
func.func @entry(%m: memref<8xf32>) {
  %t = bufferization.to_tensor %m restrict writable : memref<8xf32> to tensor<8xf32>
  %n = linalg.negf ins(%t : tensor<8xf32>) outs(%t : tensor<8xf32>) -> tensor<8xf32>
  bufferization.materialize_in_destination %n in writable %m : (tensor<8xf32>, memref<8xf32>) -> ()
  return
}

// -----
// A store through a tensor's buffer does not reach the tensor.
// allocated 32, copied 32
func.func @entry(%a: tensor<8xf32> {bufferization.writable = true}, %x: f32) -> (f32, f32) {
  %c0 = arith.constant 0 : index
  %m = bufferization.to_buffer %a : tensor<8xf32> to memref<8xf32>
  memref.store %x, %m[%c0] : memref<8xf32>
  %old = tensor.extract %a[%c0] : tensor<8xf32>
  %new = memref.load %m[%c0] : memref<8xf32>
  return %old, %new : f32, f32
}

// -----
// Nor does a later write to the tensor reach its read-only buffer.
// allocated 32, copied 32
func.func @entry(%a: tensor<8xf32> {bufferization.writable = true}, %x: f32) -> (tensor<8xf32>, f32) {
  %c0 = arith.constant 0 : index
  %m = bufferization.to_buffer %a read_only : tensor<8xf32> to memref<8xf32>
  %u = tensor.insert %x into %a[%c0] : tensor<8xf32>
  %old = memref.load %m[%c0] : memref<8xf32>
  return %u, %old : tensor<8xf32>, f32
}

// -----
// A function value takes and gives tensors.
// allocated 64, copied 0
func.func private @twice(%t: tensor<8xf32>) -> tensor<8xf32> {
  %r = linalg.add ins(%t, %t : tensor<8xf32>, tensor<8xf32>) outs(%t : tensor<8xf32>) -> tensor<8xf32>
  return %r : tensor<8xf32>
}
func.func private @apply(%f: (tensor<8xf32>) -> tensor<8xf32>, %t: tensor<8xf32>) -> tensor<8xf32> {
  %r = func.call_indirect %f(%t) : (tensor<8xf32>) -> tensor<8xf32>
  return %r : tensor<8xf32>
}
func.func @entry(%a: tensor<8xf32>) -> tensor<8xf32> {
  %f = func.constant @twice : (tensor<8xf32>) -> tensor<8xf32>
  %b = call @apply(%f, %a) : ((tensor<8xf32>) -> tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
  %c = call @twice(%b) : (tensor<8xf32>) -> tensor<8xf32>
  return %c : tensor<8xf32>
}

// -----
// Two functions call each other and update their argument in place.
// allocated 0, copied 0
func.func private @even(%t: tensor<8xf32>, %n: index) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %done = arith.cmpi eq, %n, %c0 : index
  cf.cond_br %done, ^stop, ^go
^stop:
  return %t : tensor<8xf32>
^go:
  %r = call @odd(%t, %n) : (tensor<8xf32>, index) -> tensor<8xf32>
  return %r : tensor<8xf32>
}
func.func private @odd(%t: tensor<8xf32>, %n: index) -> tensor<8xf32> {
  %c1 = arith.constant 1 : index
  %m = arith.subi %n, %c1 : index
  %u = linalg.add ins(%t, %t : tensor<8xf32>, tensor<8xf32>) outs(%t : tensor<8xf32>) -> tensor<8xf32>
  %r = call @even(%u, %m) : (tensor<8xf32>, index) -> tensor<8xf32>
  return %r : tensor<8xf32>
}
func.func @entry(%a: tensor<8xf32> {bufferization.writable = true}) -> tensor<8xf32> {
  %c3 = arith.constant 3 : index
  %r = call @even(%a, %c3) : (tensor<8xf32>, index) -> tensor<8xf32>
  return %r : tensor<8xf32>
}

// -----
// A parallel loop reduces tensors.
// allocated 32, copied 32
func.func @entry(%a: tensor<4x8xi32>, %zero: tensor<8xi32>) -> tensor<8xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %r = scf.parallel (%i) = (%c0) to (%c4) step (%c1) init (%zero) -> tensor<8xi32> {
    %row = tensor.extract_slice %a[%i, 0] [1, 8] [1, 1] : tensor<4x8xi32> to tensor<8xi32>
    scf.reduce(%row : tensor<8xi32>) {
    ^bb0(%x: tensor<8xi32>, %y: tensor<8xi32>):
      %s = arith.addi %x, %y : tensor<8xi32>
      scf.reduce.return %s : tensor<8xi32>
    }
  }
  return %r : tensor<8xi32>
}

// -----
// A loop with two entries, whose blocks swap two tensors.
// allocated 64, copied 0
func.func @entry(%a: tensor<8xi32>, %b: tensor<8xi32>, %c: i1) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %p = arith.addi %a, %a : tensor<8xi32>
  %q = arith.muli %b, %b : tensor<8xi32>
  cf.cond_br %c, ^second(%c0, %p, %q : index, tensor<8xi32>, tensor<8xi32>), ^first(%c0, %q, %p : index, tensor<8xi32>, tensor<8xi32>)
^first(%i: index, %s: tensor<8xi32>, %t: tensor<8xi32>):
  %u = linalg.add ins(%s, %t : tensor<8xi32>, tensor<8xi32>) outs(%s : tensor<8xi32>) -> tensor<8xi32>
  cf.br ^second(%i, %t, %u : index, tensor<8xi32>, tensor<8xi32>)
^second(%j: index, %v: tensor<8xi32>, %w: tensor<8xi32>):
  %k = arith.addi %j, %c1 : index
  %more = arith.cmpi ult, %k, %c5 : index
  cf.cond_br %more, ^first(%k, %v, %w : index, tensor<8xi32>, tensor<8xi32>), ^done
^done:
  %x = tensor.extract %w[%c1] : tensor<8xi32>
  return %x : i32
}

// -----
// Threads are numbered along one axis and work on tiles of two.
// allocated 0, copied 0
func.func @entry(%a: tensor<8x8xf32> {bufferization.writable = true}) -> tensor<8x8xf32> {
  %r = scf.forall (%n) in (4) shared_outs(%o = %a) -> (tensor<8x8xf32>) {
    %i = affine.apply affine_map<(n) -> ((n floordiv 2) * 4)>(%n)
    %j = affine.apply affine_map<(n) -> ((n mod 2) * 4)>(%n)
    %s = tensor.extract_slice %o[%i, %j] [4, 4] [1, 1] : tensor<8x8xf32> to tensor<4x4xf32>
    %u = linalg.add ins(%s, %s : tensor<4x4xf32>, tensor<4x4xf32>) outs(%s : tensor<4x4xf32>) -> tensor<4x4xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %u into %o[%i, %j] [4, 4] [1, 1] : tensor<4x4xf32> into tensor<8x8xf32>
    }
  }
  return %r : tensor<8x8xf32>
}

// -----
// A fixed number of threads share a dynamic size, as tiling by thread count emits it.
// allocated 0, copied 0
func.func @entry(%a: tensor<?xf32> {bufferization.writable = true}) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %a, %c0 : tensor<?xf32>
  %r = scf.forall (%i) in (3) shared_outs(%o = %a) -> (tensor<?xf32>) {
    %at = affine.apply affine_map<(i)[n] -> (i * (n ceildiv 3))>(%i)[%n]
    %most = affine.min affine_map<(i)[n] -> (n - i * (n ceildiv 3), n ceildiv 3)>(%i)[%n]
    %size = affine.max affine_map<(m) -> (0, m)>(%most)
    %s = tensor.extract_slice %o[%at] [%size] [1] : tensor<?xf32> to tensor<?xf32>
    %u = linalg.add ins(%s, %s : tensor<?xf32>, tensor<?xf32>) outs(%s : tensor<?xf32>) -> tensor<?xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %u into %o[%at] [%size] [1] : tensor<?xf32> into tensor<?xf32>
    }
  }
  return %r : tensor<?xf32>
}

// -----
// Every thread publishes the same update of the same window; none may see another's.
// allocated 32, copied 32
func.func @entry(%a: tensor<8xi32> {bufferization.writable = true}) -> tensor<8xi32> {
  %r = scf.forall (%i) in (2) shared_outs(%o = %a) -> (tensor<8xi32>) {
    %u = linalg.add ins(%o, %o : tensor<8xi32>, tensor<8xi32>) outs(%o : tensor<8xi32>) -> tensor<8xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %u into %o[0] [8] [1] : tensor<8xi32> into tensor<8xi32>
    }
  }
  return %r : tensor<8xi32>
}

// -----
// A result that is one of two donated arguments settles in the first.
// allocated 0, copied 0
func.func @entry(%c: i1, %a: tensor<8xf32> {bufferization.writable = true}, %b: tensor<8xf32> {bufferization.writable = true}) -> tensor<8xf32> {
  %r = arith.select %c, %a, %b : tensor<8xf32>
  return %r : tensor<8xf32>
}

// -----
// A small slice is copied out of the way, though it is taken after the write.
// allocated 8, copied 8
func.func @entry(%a: tensor<64xf32> {bufferization.writable = true}, %x: f32, %i: index) -> (tensor<64xf32>, tensor<2xf32>) {
  %u = tensor.insert %x into %a[%i] : tensor<64xf32>
  %s = tensor.extract_slice %a[0] [2] [1] : tensor<64xf32> to tensor<2xf32>
  return %u, %s : tensor<64xf32>, tensor<2xf32>
}

// -----
// A window of a read-only argument is updated: one copy of the argument, and none of the window.
// allocated 256, copied 256
func.func @entry(%a: tensor<64xf32>, %x: f32, %i: index) -> tensor<64xf32> {
  %s = tensor.extract_slice %a[8] [16] [1] : tensor<64xf32> to tensor<16xf32>
  %u = tensor.insert %x into %s[%i] : tensor<16xf32>
  %r = tensor.insert_slice %u into %a[8] [16] [1] : tensor<16xf32> into tensor<64xf32>
  return %r : tensor<64xf32>
}

// -----
// Even and odd elements never meet.
// allocated 0, copied 0
func.func @entry(%a: tensor<16xf32> {bufferization.writable = true}) -> tensor<16xf32> {
  %even = tensor.extract_slice %a[0] [8] [2] : tensor<16xf32> to tensor<8xf32>
  %odd = tensor.extract_slice %a[1] [8] [2] : tensor<16xf32> to tensor<8xf32>
  %s = linalg.add ins(%even, %odd : tensor<8xf32>, tensor<8xf32>) outs(%even : tensor<8xf32>) -> tensor<8xf32>
  %r = tensor.insert_slice %s into %a[0] [8] [2] : tensor<8xf32> into tensor<16xf32>
  return %r : tensor<16xf32>
}

// -----
// Tensors with no elements.
// allocated 32, copied 32
func.func @entry(%a: tensor<0xf32>, %b: tensor<8xf32>) -> (tensor<8xf32>, tensor<0xf32>) {
  %n = arith.negf %a : tensor<0xf32>
  %c = tensor.concat dim(0) %n, %b, %a : (tensor<0xf32>, tensor<8xf32>, tensor<0xf32>) -> tensor<8xf32>
  return %c, %n : tensor<8xf32>, tensor<0xf32>
}

// -----
// An unranked tensor goes round a loop, and through a private function.
// allocated 32, copied 32
func.func private @same(%t: tensor<*xf32>) -> tensor<*xf32> {
  return %t : tensor<*xf32>
}
func.func @entry(%a: tensor<8xf32>, %x: f32) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %any = tensor.cast %a : tensor<8xf32> to tensor<*xf32>
  %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %any) -> (tensor<*xf32>) {
    %s = func.call @same(%t) : (tensor<*xf32>) -> tensor<*xf32>
    %ranked = tensor.cast %s : tensor<*xf32> to tensor<8xf32>
    %u = tensor.insert %x into %ranked[%i] : tensor<8xf32>
    %back = tensor.cast %u : tensor<8xf32> to tensor<*xf32>
    scf.yield %back : tensor<*xf32>
  }
  %out = tensor.cast %r : tensor<*xf32> to tensor<8xf32>
  return %out : tensor<8xf32>
}

// -----
// Branches yield buffers of two memory spaces.
// allocated 64, copied 32
func.func @entry(%c: i1, %x: f32) -> tensor<8xf32> {
  %r = scf.if %c -> (tensor<8xf32>) {
    %e = bufferization.alloc_tensor() {memory_space = 1 : i64} : tensor<8xf32>
    %f = linalg.fill ins(%x : f32) outs(%e : tensor<8xf32>) -> tensor<8xf32>
    scf.yield %f : tensor<8xf32>
  } else {
    %s = tensor.splat %x : tensor<8xf32>
    scf.yield %s : tensor<8xf32>
  }
  return %r : tensor<8xf32>
}

// -----
// An argument with a layout of its own, updated and returned.
// allocated 32, copied 32
func.func @entry(%a: tensor<2x4xf32> {bufferization.writable = true, bufferization.buffer_layout = affine_map<(i, j) -> (j * 2 + i)>}, %x: f32, %i: index) -> tensor<2x4xf32> {
  %u = tensor.insert %x into %a[%i, %i] : tensor<2x4xf32>
  return %u : tensor<2x4xf32>
}

// -----
// A block that ends nowhere, and one that nothing reaches.
// allocated 32, copied 0
func.func @entry(%a: tensor<8xf32>, %c: i1) -> tensor<8xf32> {
  %n = arith.negf %a : tensor<8xf32>
  cf.cond_br %c, ^fine, ^never
^never:
  ub.unreachable
^lost:
  return %a : tensor<8xf32>
^fine:
  return %n : tensor<8xf32>
}

// -----
// A tensor grows by one element in every round, and is allocated once.
// allocated 48, copied 44
func.func @entry(%a: tensor<?xi32>, %x: i32) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %a) -> (tensor<?xi32>) {
    %one = tensor.from_elements %x : tensor<1xi32>
    %more = tensor.concat dim(0) %t, %one : (tensor<?xi32>, tensor<1xi32>) -> tensor<?xi32>
    scf.yield %more : tensor<?xi32>
  }
  return %r : tensor<?xi32>
}

// -----
// A loop only picks among read-only tensors, and so copies none.
// allocated 0, copied 0
func.func @entry(%a: tensor<64xf32>, %b: tensor<64xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %r:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%s = %a, %t = %b) -> (tensor<64xf32>, tensor<64xf32>) {
    scf.yield %t, %s : tensor<64xf32>, tensor<64xf32>
  }
  %x = tensor.extract %r#0[%c1] : tensor<64xf32>
  return %x : f32
}

// -----
// A weight is only handed round a loop of blocks.
// allocated 0, copied 0
func.func @entry(%w: tensor<64xf32>, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  cf.br ^head(%c0, %x, %w : index, f32, tensor<64xf32>)
^head(%i: index, %sum: f32, %t: tensor<64xf32>):
  %more = arith.cmpi ult, %i, %c3 : index
  cf.cond_br %more, ^body(%t : tensor<64xf32>), ^done
^body(%u: tensor<64xf32>):
  %v = tensor.extract %u[%i] : tensor<64xf32>
  %next = arith.addf %sum, %v : f32
  %j = arith.addi %i, %c1 : index
  cf.br ^head(%j, %next, %u : index, f32, tensor<64xf32>)
^done:
  return %sum : f32
}

// -----
// A state of dynamic size is computed anew in each round; two buffers take turns.
// allocated 512, copied 256
func.func @entry(%a: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %zero = arith.constant 0.0 : f32
  %r = scf.for %i = %c0 to %c5 step %c1 iter_args(%t = %a) -> (tensor<?x?xf32>) {
    %rows = tensor.dim %t, %c0 : tensor<?x?xf32>
    %columns = tensor.dim %a, %c1 : tensor<?x?xf32>
    %e = tensor.empty(%rows, %columns) : tensor<?x?xf32>
    %z = linalg.fill ins(%zero : f32) outs(%e : tensor<?x?xf32>) -> tensor<?x?xf32>
    %m = linalg.matmul ins(%t, %a : tensor<?x?xf32>, tensor<?x?xf32>) outs(%z : tensor<?x?xf32>) -> tensor<?x?xf32>
    scf.yield %m : tensor<?x?xf32>
  }
  return %r : tensor<?x?xf32>
}

// -----
// A donated argument is no scratch if a caller in the module still needs it.
// allocated 64, copied 0
func.func @g(%a: tensor<8xf32> {bufferization.writable = true}) -> f32 {
  %c0 = arith.constant 0 : index
  %v = tensor.extract %a[%c0] : tensor<8xf32>
  %w = arith.addf %v, %v : f32
  %t = tensor.splat %w : tensor<8xf32>
  %u = tensor.insert %v into %t[%c0] : tensor<8xf32>
  %r = tensor.extract %u[%c0] : tensor<8xf32>
  return %r : f32
}

func.func @entry(%a: tensor<8xf32>) -> (f32, tensor<8xf32>) {
  %n = arith.negf %a : tensor<8xf32>
  %r = call @g(%n) : (tensor<8xf32>) -> f32
  return %r, %n : f32, tensor<8xf32>
}

// -----
// An inner loop hands on a copy of an outer tensor, to a slot that is read and to one that is written.
// allocated 48, copied 272
func.func @entry(%a: tensor<4xf32>, %b: tensor<4xf32>, %x: f32) -> (f32, tensor<4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %o:3 = scf.for %i = %c0 to %c3 step %c1 iter_args(%p = %a, %w = %b, %s = %x) -> (tensor<4xf32>, tensor<4xf32>, f32) {
    %w2 = tensor.insert %s into %w[%i] : tensor<4xf32>
    %r:2 = scf.for %j = %c0 to %c3 step %c1 iter_args(%q = %b, %t = %s) -> (tensor<4xf32>, f32) {
      %y = tensor.insert %t into %q[%j] : tensor<4xf32>
      %e = tensor.extract %y[%i] : tensor<4xf32>
      scf.yield %a, %e : tensor<4xf32>, f32
    }
    %e = tensor.extract %p[%i] : tensor<4xf32>
    %f = tensor.extract %w2[%c1] : tensor<4xf32>
    %g = arith.addf %e, %f : f32
    %h = arith.addf %g, %r#1 : f32
    scf.yield %r#0, %r#0, %h : tensor<4xf32>, tensor<4xf32>, f32
  }
  return %o#2, %o#0 : f32, tensor<4xf32>
}

// -----
// The elements of a slice with stride 0 are written one at a time.
// allocated 12, copied 12
func.func @entry(%a: tensor<4xf32> {bufferization.writable = true}, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %s = tensor.extract_slice %a[1][3][0] : tensor<4xf32> to tensor<3xf32>
  %t = tensor.insert %x into %s[%c0] : tensor<3xf32>
  %e = tensor.extract %t[%c1] : tensor<3xf32>
  return %e : f32
}

// -----
// A memref of a carried tensor outlasts the next round's write.
// allocated 48, copied 48
func.func @entry(%a: tensor<4xf32> {bufferization.writable = true}, %m0: memref<4xf32>, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %o:3 = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %a, %m = %m0, %s = %x) -> (tensor<4xf32>, memref<4xf32>, f32) {
    %u = tensor.insert %s into %t[%c0] : tensor<4xf32>
    %l = memref.load %m[%c0] : memref<4xf32>
    %n = bufferization.to_buffer %u read_only : tensor<4xf32> to memref<4xf32>
    %h = arith.addf %l, %s : f32
    scf.yield %u, %n, %h : tensor<4xf32>, memref<4xf32>, f32
  }
  return %o#2 : f32
}

// -----
// It outlasts a write after the loop too.
// allocated 48, copied 48
func.func @entry(%a: tensor<4xf32> {bufferization.writable = true}, %m0: memref<4xf32>, %x: f32) -> (f32, tensor<4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %o:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %a, %m = %m0) -> (tensor<4xf32>, memref<4xf32>) {
    %u = tensor.insert %x into %t[%c1] : tensor<4xf32>
    %n = bufferization.to_buffer %u read_only : tensor<4xf32> to memref<4xf32>
    scf.yield %u, %n : tensor<4xf32>, memref<4xf32>
  }
  %v = tensor.insert %x into %o#0[%c0] : tensor<4xf32>
  %l = memref.load %o#1[%c0] : memref<4xf32>
  return %l, %v : f32, tensor<4xf32>
}

// -----
// And a write in a loop of blocks.
// allocated 48, copied 48
func.func @entry(%a: tensor<4xf32> {bufferization.writable = true}, %m0: memref<4xf32>, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  cf.br ^head(%c0, %m0, %x : index, memref<4xf32>, f32)
^head(%i: index, %m: memref<4xf32>, %s: f32):
  %u = linalg.fill ins(%s : f32) outs(%a : tensor<4xf32>) -> tensor<4xf32>
  %l = memref.load %m[%c0] : memref<4xf32>
  %n = bufferization.to_buffer %u read_only : tensor<4xf32> to memref<4xf32>
  %h = arith.addf %l, %s : f32
  %j = arith.addi %i, %c1 : index
  %k = arith.cmpi ult, %j, %c3 : index
  cf.cond_br %k, ^head(%j, %n, %h : index, memref<4xf32>, f32), ^done
^done:
  return %h : f32
}

// -----
// A memref is written back in reverse.
// allocated 32, copied 64
func.func @entry(%m: memref<8xf32>) {
  %t = bufferization.to_tensor %m restrict writable : memref<8xf32> to tensor<8xf32>
  %s = tensor.extract_slice %t[7][8][-1] : tensor<8xf32> to tensor<8xf32>
  bufferization.materialize_in_destination %s in writable %m : (tensor<8xf32>, memref<8xf32>) -> ()
  return
}

// -----
// A window of a memref is written back to another that overlaps it.
// allocated 24, copied 48
func.func @entry(%m: memref<8xf32>) {
  %from = memref.subview %m[0][6][1] : memref<8xf32> to memref<6xf32, strided<[1]>>
  %to = memref.subview %m[2][6][1] : memref<8xf32> to memref<6xf32, strided<[1], offset: 2>>
  %t = bufferization.to_tensor %from restrict : memref<6xf32, strided<[1]>> to tensor<6xf32>
  bufferization.materialize_in_destination %t in writable %to
    : (tensor<6xf32>, memref<6xf32, strided<[1], offset: 2>>) -> ()
  return
}

// -----
// A loop's read-only tensor is handed the old contents of a buffer that the yield also copies into.
// allocated 52, copied 100
func.func @entry(%a: tensor<8xf32> {bufferization.writable = true}, %b: tensor<?xf32>, %x: f32) -> (tensor<4xf32>, tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %w = tensor.extract_slice %a[1][4][2] : tensor<8xf32> to tensor<4xf32>
  %r:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %w, %old = %b) -> (tensor<4xf32>, tensor<?xf32>) {
    %v = tensor.extract %old[%c0] : tensor<?xf32>
    %part = tensor.extract_slice %t[0][%c3][1] : tensor<4xf32> to tensor<?xf32>
    %n = tensor.from_elements %x, %v, %x, %v : tensor<4xf32>
    scf.yield %n, %part : tensor<4xf32>, tensor<?xf32>
  }
  return %r#0, %r#1 : tensor<4xf32>, tensor<?xf32>
}

// -----
// A function's tensor keeps its value when the caller stores to the global that it came from.
// allocated 16, copied 16
memref.global "private" @g : memref<4xf32> = dense<1.0>
func.func private @get() -> tensor<4xf32> {
  %m = memref.get_global @g : memref<4xf32>
  %t = bufferization.to_tensor %m restrict : memref<4xf32> to tensor<4xf32>
  return %t : tensor<4xf32>
}
func.func @entry(%x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %t = call @get() : () -> tensor<4xf32>
  %m = memref.get_global @g : memref<4xf32>
  memref.store %x, %m[%c0] : memref<4xf32>
  %v = tensor.extract %t[%c0] : tensor<4xf32>
  return %v : f32
}

// -----
// A tensor outlives the stack memory that it came from.
// allocated 16, copied 16
func.func private @get(%x: f32) -> tensor<4xf32> {
  %m = memref.alloca() : memref<4xf32>
  linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)
  %t = bufferization.to_tensor %m restrict : memref<4xf32> to tensor<4xf32>
  return %t : tensor<4xf32>
}
func.func @entry(%x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %t = call @get(%x) : (f32) -> tensor<4xf32>
  %v = tensor.extract %t[%c0] : tensor<4xf32>
  return %v : f32
}

// -----
// A tensor's memref keeps the old value when the tensor is updated in the memory that it came from.
// allocated 32, copied 32
func.func @entry(%m: memref<8xf32>, %x: f32) -> (f32, f32) {
  %c0 = arith.constant 0 : index
  %t = bufferization.to_tensor %m restrict writable : memref<8xf32> to tensor<8xf32>
  %u = tensor.insert %x into %t[%c0] : tensor<8xf32>
  %b = bufferization.to_buffer %t read_only : tensor<8xf32> to memref<8xf32>
  %p = memref.load %b[%c0] : memref<8xf32>
  %q = tensor.extract %u[%c0] : tensor<8xf32>
  return %p, %q : f32, f32
}

// -----
// It does so too when that memory is stored to.
// allocated 32, copied 32
func.func @entry(%m: memref<8xf32>, %x: f32) -> (f32, f32) {
  %c0 = arith.constant 0 : index
  %t = bufferization.to_tensor %m restrict : memref<8xf32> to tensor<8xf32>
  %b = bufferization.to_buffer %t read_only : tensor<8xf32> to memref<8xf32>
  memref.store %x, %m[%c0] : memref<8xf32>
  %p = memref.load %b[%c0] : memref<8xf32>
  return %p, %p : f32, f32
}

// -----
// An unsigned loop from a bound that would be negative runs no round.
// allocated 0, copied 0
func.func @entry(%a: tensor<4xf32> {bufferization.writable = true}, %b: tensor<4xf32> {bufferization.writable = true}) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = arith.constant -3 : index
  %r:2 = scf.for unsigned %i = %m to %c0 step %c1 iter_args(%p = %a, %q = %b) -> (tensor<4xf32>, tensor<4xf32>) {
    %n = linalg.negf ins(%p : tensor<4xf32>) outs(%q : tensor<4xf32>) -> tensor<4xf32>
    scf.yield %n, %p : tensor<4xf32>, tensor<4xf32>
  }
  return %r#0 : tensor<4xf32>
}

// -----
// A reduction over no elements keeps its init, even if the body ignores it.
// allocated 16, copied 16
func.func @entry(%a: tensor<4x3xf32>, %b: tensor<4xf32>, %k: index) -> tensor<4xf32> {
  %z = arith.subi %k, %k : index
  %s = tensor.extract_slice %a[0, 0][4, %z][1, 1] : tensor<4x3xf32> to tensor<4x?xf32>
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]} ins(%s : tensor<4x?xf32>) outs(%b : tensor<4xf32>) {
  ^bb0(%x: f32, %o: f32):
    linalg.yield %x : f32
  } -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----
// A thread of an inner loop reads what other threads of both loops publish.
// allocated 128, copied 192
func.func @entry(%a: tensor<4x4xf32> {bufferization.writable = true}) -> tensor<4x4xf32> {
  %r = scf.forall (%i) in (4) shared_outs(%o = %a) -> tensor<4x4xf32> {
    %row = tensor.extract_slice %o[%i, 0][1, 4][1, 1] : tensor<4x4xf32> to tensor<4xf32>
    %n = scf.forall (%j) in (4) shared_outs(%p = %row) -> tensor<4xf32> {
      %t = tensor.extract_slice %o[%j, %i][1, 1][1, 1] : tensor<4x4xf32> to tensor<1xf32>
      %jj = affine.apply affine_map<(d0) -> (3 - d0)>(%j)
      %w = tensor.extract_slice %o[%i, %jj][1, 1][1, 1] : tensor<4x4xf32> to tensor<1xf32>
      %s = arith.subf %t, %w : tensor<1xf32>
      scf.forall.in_parallel { tensor.parallel_insert_slice %s into %p[%j][1][1] : tensor<1xf32> into tensor<4xf32> }
    }
    scf.forall.in_parallel { tensor.parallel_insert_slice %n into %o[%i, 0][1, 4][1, 1] : tensor<4xf32> into tensor<4x4xf32> }
  }
  return %r : tensor<4x4xf32>
}

// -----
// A temporary that is lifted out of a loop of blocks is freed, though a call is given it.
// allocated 16, copied 0
func.func private @pick(%t: tensor<4xf32>, %i: index) -> f32 {
  %v = tensor.extract %t[%i] : tensor<4xf32>
  return %v : f32
}

func.func @entry(%x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  cf.br ^head(%c0, %x : index, f32)
^head(%i: index, %s: f32):
  %t = tensor.from_elements %s, %x, %s, %x : tensor<4xf32>
  %v = call @pick(%t, %i) : (tensor<4xf32>, index) -> f32
  %j = arith.addi %i, %c1 : index
  %more = arith.cmpi ult, %j, %c3 : index
  cf.cond_br %more, ^head(%j, %v : index, f32), ^done
^done:
  return %v : f32
}

// -----
// A loop's read-only tensor is handed all of a buffer that the yield then refills from outside.
// allocated 48, copied 96
func.func @entry(%a: tensor<4xf32> {bufferization.writable = true}, %b: tensor<4xf32>, %x: f32)
    -> (tensor<4xf32>, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %first = tensor.extract_slice %b[0][%c3][1] : tensor<4xf32> to tensor<?xf32>
  %r:3 = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %a, %old = %first, %s = %x)
      -> (tensor<4xf32>, tensor<?xf32>, f32) {
    %v = tensor.extract %old[%c0] : tensor<?xf32>
    %sum = arith.addf %s, %v : f32
    %u = tensor.insert %sum into %t[%c0] : tensor<4xf32>
    %next = tensor.cast %u : tensor<4xf32> to tensor<?xf32>
    scf.yield %b, %next, %sum : tensor<4xf32>, tensor<?xf32>, f32
  }
  return %r#0, %r#2 : tensor<4xf32>, f32
}

// -----
// A stride turns out to be 0 at run time, so the slice's elements are all one element of the argument.
// allocated 16, copied 16
func.func @entry(%a: tensor<8xf32> {bufferization.writable = true}, %x: f32, %one: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %stride = arith.subi %one, %c1 : index
  %s = tensor.extract_slice %a[0] [4] [%stride] : tensor<8xf32> to tensor<4xf32>
  %u = tensor.insert %x into %s[%c0] : tensor<4xf32>
  %v = tensor.extract %u[%c1] : tensor<4xf32>
  return %v : f32
}

// -----
// Three temporaries die at a call whose result is one of them, and so is dropped.
// allocated 48, copied 16
func.func private @sum(%a: tensor<4xf32>, %b: tensor<4xf32>, %c: tensor<4xf32>, %m: memref<4xf32>) -> tensor<4xf32> {
  %s = linalg.add ins(%b, %c : tensor<4xf32>, tensor<4xf32>) outs(%b : tensor<4xf32>) -> tensor<4xf32>
  %t = linalg.add ins(%a, %s : tensor<4xf32>, tensor<4xf32>) outs(%a : tensor<4xf32>) -> tensor<4xf32>
  bufferization.materialize_in_destination %t in writable %m : (tensor<4xf32>, memref<4xf32>) -> ()
  return %t : tensor<4xf32>
}
func.func @entry(%x: tensor<4xf32>, %m: memref<4xf32>) {
  %e = tensor.empty() : tensor<4xf32>
  %a = linalg.negf ins(%x : tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
  %b = linalg.abs ins(%x : tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
  %c = linalg.square ins(%x : tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
  %r = func.call @sum(%a, %b, %c, %m) : (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, memref<4xf32>) -> tensor<4xf32>
  return
}

// -----
// A recurrence only reads its last three values, of dynamic size, so they move on from slot to slot uncopied.
// allocated 80, copied 0
func.func @entry(%a: tensor<4xf32>, %b: tensor<4xf32>, %d: tensor<4xf32>, %one: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %c5 = arith.constant 5 : index
  %n = arith.addi %one, %c3 : index
  %x0 = tensor.extract_slice %a[0] [%n] [1] : tensor<4xf32> to tensor<?xf32>
  %y0 = tensor.cast %b : tensor<4xf32> to tensor<?xf32>
  %z0 = tensor.cast %d : tensor<4xf32> to tensor<?xf32>
  %r:3 = scf.for %i = %c0 to %c5 step %one iter_args(%x = %x0, %y = %y0, %z = %z0)
      -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) {
    %next = arith.subf %x, %z : tensor<?xf32>
    scf.yield %y, %z, %next : tensor<?xf32>, tensor<?xf32>, tensor<?xf32>
  }
  %v = tensor.extract %r#0[%c3] : tensor<?xf32>
  return %v : f32
}

// -----
// An empty slice at the end of a transpose folds into one of its source, whose offset MLIR must not see.
// allocated 0, copied 0
// scalar-ints: 0
func.func @entry(%t: tensor<4x3xf32>, %n: index) -> tensor<?x4xf32> {
  %c3 = arith.constant 3 : index
  %e = tensor.empty() : tensor<3x4xf32>
  %u = linalg.transpose ins(%t : tensor<4x3xf32>) outs(%e : tensor<3x4xf32>) permutation = [1, 0]
  %tail = tensor.extract_slice %u[%c3, 0] [%n, 4] [1, 1] : tensor<3x4xf32> to tensor<?x4xf32>
  %r = math.exp %tail : tensor<?x4xf32>
  return %r : tensor<?x4xf32>
}
