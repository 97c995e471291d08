// RUN: tenbuf opt %s --promote-buffers-to-stack | FileCheck %s

// A small temporary goes on the stack, and loses its free. A result stays on the heap.
// CHECK: memref.alloca()
// CHECK: memref.alloc()
// CHECK-NOT: memref.dealloc
func.func @small(%x: f32) -> memref<4xf32> {
  %tmp = memref.alloc() : memref<4xf32>
  linalg.fill ins(%x : f32) outs(%tmp : memref<4xf32>)
  %r = memref.alloc() : memref<4xf32>
  memref.copy %tmp, %r : memref<4xf32> to memref<4xf32>
  memref.dealloc %tmp : memref<4xf32>
  return %r : memref<4xf32>
}
