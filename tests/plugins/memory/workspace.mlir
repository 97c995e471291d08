// Each part is run with `%c` false and true. `bytes` is its workspace and then its result buffers, where `?` is 8.

// A loop swaps two buffers, and the result's is one of them.
// bytes: 256 256
func.func @f(%w: tensor<8x8xf32>, %c: i1) -> tensor<8x8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %n = arith.select %c, %c2, %c3 : index
  %x = linalg.abs ins(%w : tensor<8x8xf32>) outs(%w : tensor<8x8xf32>) -> tensor<8x8xf32>
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> tensor<8x8xf32> {
    %b = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>) outs(%w : tensor<8x8xf32>) -> tensor<8x8xf32>
    scf.yield %b : tensor<8x8xf32>
  }
  return %r : tensor<8x8xf32>
}

// -----
// Each of a chain of loops has a spare, but two buffers do for all.
// bytes: 256 256
func.func @f(%w: tensor<8x8xf32>, %c: i1) -> tensor<8x8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.index_castui %c : i1 to index
  %x = linalg.abs ins(%w : tensor<8x8xf32>) outs(%w : tensor<8x8xf32>) -> tensor<8x8xf32>
  %p = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> tensor<8x8xf32> {
    %b = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>) outs(%w : tensor<8x8xf32>) -> tensor<8x8xf32>
    scf.yield %b : tensor<8x8xf32>
  }
  %q = scf.for %i = %c0 to %n step %c1 iter_args(%a = %p) -> tensor<8x8xf32> {
    %b = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>) outs(%w : tensor<8x8xf32>) -> tensor<8x8xf32>
    scf.yield %b : tensor<8x8xf32>
  }
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %q) -> tensor<8x8xf32> {
    %b = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>) outs(%w : tensor<8x8xf32>) -> tensor<8x8xf32>
    scf.yield %b : tensor<8x8xf32>
  }
  return %r : tensor<8x8xf32>
}

// -----
// Either arm computes the result in its buffer.
// bytes: 0 256
func.func @f(%w: tensor<8x8xf32>, %c: i1) -> tensor<8x8xf32> {
  %r = scf.if %c -> tensor<8x8xf32> {
    %a = linalg.abs ins(%w : tensor<8x8xf32>) outs(%w : tensor<8x8xf32>) -> tensor<8x8xf32>
    scf.yield %a : tensor<8x8xf32>
  } else {
    %a = linalg.negf ins(%w : tensor<8x8xf32>) outs(%w : tensor<8x8xf32>) -> tensor<8x8xf32>
    scf.yield %a : tensor<8x8xf32>
  }
  return %r : tensor<8x8xf32>
}

// -----
// Either buffer may be either result, so neither may lie where the other is copied to.
// bytes: 512 512
func.func @f(%w: tensor<8x8xf32>, %c: i1) -> (tensor<8x8xf32>, tensor<8x8xf32>) {
  %a = linalg.abs ins(%w : tensor<8x8xf32>) outs(%w : tensor<8x8xf32>) -> tensor<8x8xf32>
  %b = linalg.negf ins(%w : tensor<8x8xf32>) outs(%w : tensor<8x8xf32>) -> tensor<8x8xf32>
  %p = arith.select %c, %a, %b : tensor<8x8xf32>
  %q = arith.select %c, %b, %a : tensor<8x8xf32>
  return %p, %q : tensor<8x8xf32>, tensor<8x8xf32>
}

// -----
// A loop of blocks allocates in each iteration, while the last one's buffer is read.
// bytes: 256 256
func.func @f(%w: tensor<?x?xf32>, %c: i1) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %n = arith.select %c, %c2, %c3 : index
  cf.br ^head(%c0, %w : index, tensor<?x?xf32>)
^head(%i: index, %a: tensor<?x?xf32>):
  %more = arith.cmpi slt, %i, %n : index
  cf.cond_br %more, ^body, ^end
^body:
  %b = linalg.matmul ins(%a, %a : tensor<?x?xf32>, tensor<?x?xf32>) outs(%w : tensor<?x?xf32>) -> tensor<?x?xf32>
  %next = arith.addi %i, %c1 : index
  cf.br ^head(%next, %b : index, tensor<?x?xf32>)
^end:
  return %a : tensor<?x?xf32>
}

// -----
// Two temporaries lie side by side in the result's buffer, before it is written.
// bytes: 256 1024
func.func @f(%w: tensor<8x8xf32>, %v: tensor<8x32xf32>, %c: i1) -> tensor<8x32xf32> {
  %a = linalg.matmul ins(%w, %w : tensor<8x8xf32>, tensor<8x8xf32>) outs(%w : tensor<8x8xf32>) -> tensor<8x8xf32>
  %b = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>) outs(%w : tensor<8x8xf32>) -> tensor<8x8xf32>
  %d = linalg.matmul ins(%a, %b : tensor<8x8xf32>, tensor<8x8xf32>) outs(%w : tensor<8x8xf32>) -> tensor<8x8xf32>
  %r = linalg.matmul ins(%d, %v : tensor<8x8xf32>, tensor<8x32xf32>) outs(%v : tensor<8x32xf32>) -> tensor<8x32xf32>
  return %r : tensor<8x32xf32>
}

// -----
// Temporaries of f64 never lie in a buffer of f32, which may be less aligned.
// bytes: 1024 4096
func.func @f(%w: tensor<8x8xf64>, %c: i1) -> tensor<1024xf32> {
  %i = arith.index_castui %c : i1 to index
  %a = linalg.matmul ins(%w, %w : tensor<8x8xf64>, tensor<8x8xf64>) outs(%w : tensor<8x8xf64>) -> tensor<8x8xf64>
  %b = linalg.matmul ins(%a, %a : tensor<8x8xf64>, tensor<8x8xf64>) outs(%w : tensor<8x8xf64>) -> tensor<8x8xf64>
  %x = tensor.extract %b[%i, %i] : tensor<8x8xf64>
  %y = arith.truncf %x : f64 to f32
  %r = tensor.splat %y : tensor<1024xf32>
  return %r : tensor<1024xf32>
}

// -----
// A donated argument serves as scratch once it is read, and one that holds a result gets no buffer.
// bytes: 256 0
func.func @f(%t: tensor<8x8xf32> {bufferization.writable = true}, %u: tensor<8x8xf32> {bufferization.writable = true},
             %w: tensor<8x8xf32>, %c: i1) -> tensor<8x8xf32> {
  %a = linalg.matmul ins(%t, %t : tensor<8x8xf32>, tensor<8x8xf32>) outs(%w : tensor<8x8xf32>) -> tensor<8x8xf32>
  %b = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>) outs(%w : tensor<8x8xf32>) -> tensor<8x8xf32>
  %r = linalg.matmul ins(%a, %b : tensor<8x8xf32>, tensor<8x8xf32>) outs(%u : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %r : tensor<8x8xf32>
}

// -----
// Each thread has a slot, however many threads there are.
// bytes: 2560 256
func.func @f(%t: tensor<?x8xf32>, %w: tensor<8x8xf32>, %c: i1) -> tensor<?x8xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %t, %c0 : tensor<?x8xf32>
  %r = scf.forall (%i) in (%n) shared_outs(%o = %t) -> tensor<?x8xf32> {
    %row = tensor.extract_slice %o[%i, 0] [1, 8] [1, 1] : tensor<?x8xf32> to tensor<8xf32>
    %x = tensor.extract %row[%c0] : tensor<8xf32>
    %m = tensor.insert %x into %w[%c0, %c0] : tensor<8x8xf32>
    %v = tensor.extract_slice %t[%i, 0] [1, 8] [1, 1] : tensor<?x8xf32> to tensor<8xf32>
    %y = linalg.matvec ins(%m, %v : tensor<8x8xf32>, tensor<8xf32>) outs(%row : tensor<8xf32>) -> tensor<8xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %y into %o[%i, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<?x8xf32>
    }
  }
  return %r : tensor<?x8xf32>
}

// -----
// So it has in an affine.parallel.
// bytes: 384 0
func.func @f(%t: tensor<8xf32>, %x: f32, %c: i1) -> f32 {
  %r = affine.parallel (%i, %j) = (1, 0) to (7, 2) step (2, 1) reduce ("addf") -> f32 {
    %m = tensor.insert %x into %t[%i] : tensor<8xf32>
    %y = tensor.extract %m[%j] : tensor<8xf32>
    affine.yield %y : f32
  }
  return %r : f32
}

// -----
// The points of a tensor.generate take turns in one slot.
// bytes: 32 32
func.func @f(%t: tensor<8xf32>, %x: f32, %c: i1) -> tensor<8xf32> {
  %j = arith.index_castui %c : i1 to index
  %r = tensor.generate {
  ^bb0(%i: index):
    %m = tensor.insert %x into %t[%i] : tensor<8xf32>
    %y = tensor.extract %m[%j] : tensor<8xf32>
    tensor.yield %y : f32
  } : tensor<8xf32>
  return %r : tensor<8xf32>
}

// -----
// Slices of up to three rows need room for three.
// bytes: 96 256
func.func @f(%t: tensor<8x8xf32>, %w: tensor<8x8xf32>, %c: i1) -> tensor<8x8xf32> {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %c8 = arith.constant 8 : index
  %r = scf.for %i = %c0 to %c8 step %c3 iter_args(%o = %t) -> tensor<8x8xf32> {
    %n = affine.min affine_map<(i) -> (3, 8 - i)>(%i)
    %s = tensor.extract_slice %t[%i, 0] [%n, 8] [1, 1] : tensor<8x8xf32> to tensor<?x8xf32>
    %d = tensor.extract_slice %o[%i, 0] [%n, 8] [1, 1] : tensor<8x8xf32> to tensor<?x8xf32>
    %a = linalg.matmul ins(%s, %w : tensor<?x8xf32>, tensor<8x8xf32>) outs(%s : tensor<?x8xf32>) -> tensor<?x8xf32>
    %b = linalg.matmul ins(%a, %w : tensor<?x8xf32>, tensor<8x8xf32>) outs(%d : tensor<?x8xf32>) -> tensor<?x8xf32>
    %u = tensor.insert_slice %b into %o[%i, 0] [%n, 8] [1, 1] : tensor<?x8xf32> into tensor<8x8xf32>
    scf.yield %u : tensor<8x8xf32>
  }
  return %r : tensor<8x8xf32>
}

// -----
// A size may come by way of floats, as that of an upsampled image does.
// bytes: 0 48
func.func @f(%t: tensor<?xf32>, %x: f32, %c: i1) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %factor = arith.constant 1.5 : f64
  %n = tensor.dim %t, %c0 : tensor<?xf32>
  %whole = arith.index_cast %n : index to i64
  %real = arith.sitofp %whole : i64 to f64
  %scaled = arith.mulf %real, %factor : f64
  %rounded = arith.fptosi %scaled : f64 to i64
  %m = arith.index_cast %rounded : i64 to index
  %r = tensor.splat %x[%m] : tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----
// Calls share the callee's scratch, and a public callee is called by its new convention.
// bytes: 512 256
func.func private @cube(%x: tensor<?x?xf32> {bufferization.writable = false}) -> tensor<?x?xf32> {
  %a = linalg.matmul ins(%x, %x : tensor<?x?xf32>, tensor<?x?xf32>) outs(%x : tensor<?x?xf32>) -> tensor<?x?xf32>
  %b = linalg.matmul ins(%a, %a : tensor<?x?xf32>, tensor<?x?xf32>) outs(%x : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %b : tensor<?x?xf32>
}
func.func @g(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %a = func.call @cube(%x) : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %a : tensor<?x?xf32>
}
func.func @f(%w: tensor<?x?xf32>, %c: i1) -> tensor<?x?xf32> {
  %a = func.call @g(%w) : (tensor<?x?xf32>) -> tensor<?x?xf32>
  %b = func.call @cube(%a) : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %b : tensor<?x?xf32>
}

// -----
// A private result whose size the data chooses, up to a cap, stays in its function's workspace.
// bytes: 96 0
func.func private @some(%sizes: tensor<2xindex>, %x: f32) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %wanted = tensor.extract %sizes[%c0] : tensor<2xindex>
  %least = arith.maxsi %wanted, %c1 : index
  %n = arith.minsi %least, %c8 : index
  %r = tensor.splat %x[%n] : tensor<?xf32>
  return %r : tensor<?xf32>
}
func.func @f(%sizes: tensor<2xindex>, %x: f32, %y: f32, %c: i1) -> f32 {
  %c0 = arith.constant 0 : index
  %a = func.call @some(%sizes, %x) : (tensor<2xindex>, f32) -> tensor<?xf32>
  %b = func.call @some(%sizes, %y) : (tensor<2xindex>, f32) -> tensor<?xf32>
  %d = linalg.sub ins(%a, %b : tensor<?xf32>, tensor<?xf32>) outs(%a : tensor<?xf32>) -> tensor<?xf32>
  %r = tensor.extract %d[%c0] : tensor<?xf32>
  return %r : f32
}

// -----
// The program's own allocations are planned too, and its frees go.
// bytes: 96 0
func.func private @make(%x: f32) -> memref<4xf32> {
  %m = memref.alloc() : memref<4xf32>
  linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)
  return %m : memref<4xf32>
}
func.func @f(%x: f32, %c: i1) -> f32 {
  %i = arith.index_castui %c : i1 to index
  %m = func.call @make(%x) : (f32) -> memref<4xf32>
  %grown = memref.realloc %m : memref<4xf32> to memref<8xf32>
  %r = memref.load %grown[%i] : memref<8xf32>
  memref.dealloc %grown : memref<8xf32>
  return %r : f32
}

// -----
// Tasks that outlast their iterations get a slot each, and so does what they read.
// bytes: 384 0
func.func @f(%t: tensor<8xf32>, %x: f32, %out: memref<3xf32>, %c: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %group = async.create_group %c3 : !async.group
  scf.for %i = %c0 to %c3 step %c1 {
    %given = tensor.insert %x into %t[%i] : tensor<8xf32>
    %token = async.execute {
      %own = linalg.add ins(%given, %t : tensor<8xf32>, tensor<8xf32>) outs(%t : tensor<8xf32>) -> tensor<8xf32>
      %y = tensor.extract %own[%c1] : tensor<8xf32>
      memref.store %y, %out[%i] : memref<3xf32>
      async.yield
    }
    %rank = async.add_to_group %token, %group : !async.token
  }
  async.await_all %group
  return
}

// -----
// A task's result outlasts the task.
// bytes: 64 32
func.func @f(%t: tensor<8xf32>, %c: i1) -> tensor<8xf32> {
  %token, %future = async.execute -> !async.value<tensor<8xf32>> {
    %a = linalg.negf ins(%t : tensor<8xf32>) outs(%t : tensor<8xf32>) -> tensor<8xf32>
    async.yield %a : tensor<8xf32>
  }
  %a = async.await %future : !async.value<tensor<8xf32>>
  %b = linalg.exp ins(%t : tensor<8xf32>) outs(%t : tensor<8xf32>) -> tensor<8xf32>
  %r = linalg.mul ins(%a, %b : tensor<8xf32>, tensor<8xf32>) outs(%t : tensor<8xf32>) -> tensor<8xf32>
  return %r : tensor<8xf32>
}

// -----
// Recursion that allocates nothing needs no plan.
// bytes: 0 0
func.func @f(%t: tensor<8xf32>, %c: i1) -> f32 {
  %false = arith.constant false
  %i = arith.index_castui %c : i1 to index
  %r = scf.if %c -> f32 {
    %x = func.call @f(%t, %false) : (tensor<8xf32>, i1) -> f32
    scf.yield %x : f32
  } else {
    %x = tensor.extract %t[%i] : tensor<8xf32>
    scf.yield %x : f32
  }
  return %r : f32
}

// -----
// A size that an argument makes huge costs nothing where its branch is not taken.
// bytes: 0 0
func.func @f(%x: f32, %k: index, %c: i1) -> f32 {
  %c1 = arith.constant 1 : index
  %huge = arith.constant 1125899906842624 : index
  %n = arith.addi %k, %huge : index
  %is_wanted = arith.cmpi sgt, %k, %c1 : index
  %r = scf.if %is_wanted -> f32 {
    %e = tensor.empty(%n) : tensor<?xf32>
    %t = tensor.insert %x into %e[%k] : tensor<?xf32>
    %y = tensor.extract %t[%c1] : tensor<?xf32>
    scf.yield %y : f32
  } else {
    scf.yield %x : f32
  }
  return %r : f32
}

// -----
// Within a loop of blocks, a value holds a slot only until its last use.
// bytes: 256 256
func.func @f(%w: tensor<8x8xf32>, %c: i1) -> tensor<8x8xf32> {
  %false = arith.constant false
  cf.br ^first(%w, %c : tensor<8x8xf32>, i1)
^first(%a: tensor<8x8xf32>, %again: i1):
  cf.cond_br %again, ^square, ^second(%a : tensor<8x8xf32>)
^square:
  %p = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>) outs(%w : tensor<8x8xf32>) -> tensor<8x8xf32>
  cf.br ^second(%p : tensor<8x8xf32>)
^second(%b: tensor<8x8xf32>):
  cf.cond_br %c, ^scale, ^third(%b : tensor<8x8xf32>)
^scale:
  %q = linalg.matmul ins(%b, %w : tensor<8x8xf32>, tensor<8x8xf32>) outs(%w : tensor<8x8xf32>) -> tensor<8x8xf32>
  cf.br ^third(%q : tensor<8x8xf32>)
^third(%r: tensor<8x8xf32>):
  cf.cond_br %again, ^first(%r, %false : tensor<8x8xf32>, i1), ^end
^end:
  return %r : tensor<8x8xf32>
}

// -----
// What is read as whole vectors, here in a callee, needs more alignment than a caller's buffer has.
// bytes: 64 64
func.func private @square(%m: memref<16xf32>) -> vector<16xf32> {
  %whole = vector.type_cast %m : memref<16xf32> to memref<vector<16xf32>>
  %v = memref.load %whole[] : memref<vector<16xf32>>
  %w = arith.mulf %v, %v : vector<16xf32>
  return %w : vector<16xf32>
}
func.func @f(%x: tensor<16xf32>, %c: i1) -> tensor<16xf32> {
  %c0 = arith.constant 0 : index
  %a = arith.addf %x, %x : tensor<16xf32>
  %m = bufferization.to_buffer %a read_only : tensor<16xf32> to memref<16xf32>
  %w = call @square(%m) : (memref<16xf32>) -> vector<16xf32>
  %e = tensor.empty() : tensor<16xf32>
  %r = vector.transfer_write %w, %e[%c0] {in_bounds = [true]} : vector<16xf32>, tensor<16xf32>
  return %r : tensor<16xf32>
}

// -----
// A result that the program takes to be aligned is copied to its buffer.
// bytes: 64 64
func.func @f(%x: tensor<16xf32>, %c: i1) -> (tensor<16xf32>, f32) {
  %c0 = arith.constant 0 : index
  %a = arith.addf %x, %x : tensor<16xf32>
  %m = bufferization.to_buffer %a read_only : tensor<16xf32> to memref<16xf32>
  %aligned = memref.assume_alignment %m, 64 : memref<16xf32>
  %first = memref.load %aligned[%c0] : memref<16xf32>
  return %a, %first : tensor<16xf32>, f32
}

// -----
// A callee may divide, as unsigned, a size that it gets as an index.
// bytes: 0 16
func.func private @half(%n: index, %x: tensor<?xf32>) -> tensor<?xf32> {
  %c2 = arith.constant 2 : index
  %m = arith.ceildivui %n, %c2 : index
  %even = tensor.extract_slice %x[0] [%m] [2] : tensor<?xf32> to tensor<?xf32>
  %r = arith.addf %even, %even : tensor<?xf32>
  return %r : tensor<?xf32>
}
func.func @f(%x: tensor<?xf32>, %c: i1) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %r = call @half(%n, %x) : (index, tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}
