// `error` has a part of the message, and stands on the line that the message points to.

func.func private @down(%t: tensor<4xindex>, %i: index) -> index {
  %a = tensor.insert %i into %t[%i] : tensor<4xindex>
  %j = func.call @down(%a, %i) : (tensor<4xindex>, index) -> index  // error: @down: it is recursive
  %k = tensor.extract %t[%j] : tensor<4xindex>
  return %k : index
}

// -----
func.func @f(%sizes: tensor<1xindex>, %x: f32, %i: index) -> f32 {
  %n = tensor.extract %sizes[%i] : tensor<1xindex>
  %e = tensor.empty(%n) : tensor<?xf32>
  %a = tensor.insert %x into %e[%i] : tensor<?xf32>  // error: depends on a value at line 3
  %y = tensor.extract %a[%n] : tensor<?xf32>
  return %y : f32
}

// -----
func.func @f(%t: tensor<8xf32>, %sizes: tensor<1xindex>, %i: index) -> tensor<?xf32> {
  %n = tensor.extract %sizes[%i] : tensor<1xindex>
  %r = tensor.extract_slice %t[0] [%n] [1] : tensor<8xf32> to tensor<?xf32>
  return %r : tensor<?xf32>  // error: result 0 of @f can have no buffer
}

// -----
func.func private @external() -> tensor<4xf32>
func.func @f() -> tensor<4xf32> {
  %r = func.call @external() : () -> tensor<4xf32>  // error: @external has no body
  return %r : tensor<4xf32>
}

// -----
func.func @f() -> memref<4xf32> {
  %m = memref.alloc() : memref<4xf32>  // error: in use after the call
  return %m : memref<4xf32>
}

// -----
func.func @f(%m: memref<4xf32>) {  // error: may come from outside the module
  memref.dealloc %m : memref<4xf32>
  return
}

// -----
func.func private @register(memref<4xf32>)
func.func @f() {
  %m = memref.alloc() : memref<4xf32>  // error: may keep it
  func.call @register(%m) : (memref<4xf32>) -> ()
  return
}

// -----
func.func private @hook(%t: tensor<4xf32>) -> tensor<4xf32> {  // error: its address is taken
  return %t : tensor<4xf32>
}
"rt.register"() {hooks = [@hook]} : () -> ()

// -----
func.func @f(%t: tensor<*xf32>) -> tensor<*xf32> {  // error: returns an unranked memref
  return %t : tensor<*xf32>
}

// -----
func.func @f(%x: f32, %i: index) -> f32 {
  %m = memref.alloc() : memref<4xf32, 3>  // error: another memory space
  memref.store %x, %m[%i] : memref<4xf32, 3>
  %y = memref.load %m[%i] : memref<4xf32, 3>
  return %y : f32
}

// -----
func.func @f(%from: memref<*xf32>, %to: memref<*xf32>) {
  memref.copy %from, %to : memref<*xf32> to memref<*xf32>  // error: rank is unknown
  return
}
