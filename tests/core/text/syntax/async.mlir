!future = !async.value<tensor<4xf32>>
async.func private @declared(f32) -> !async.token
async.func @coroutine(%x: f32) -> (!async.token, !async.value<f32>) {
  async.return %x : f32
}
func.func @tasks(%x: f32, %t: tensor<4xf32>, %n: index) {
  %first = async.execute {
    async.yield
  }
  %second, %a, %b = async.execute [%first] -> (!async.value<f32>, !future) attributes {note} {
    async.yield %x, %t : f32, tensor<4xf32>
  }
  %third = async.execute [%first, %second] (%a as %y: !async.value<f32>, %b as %u: !async.value<tensor<4xf32>>) {
    async.yield
  }
  %value = async.await %b : !future
  async.await %third : !async.token {note}
  %group = async.create_group %n : !async.group
  %rank = async.add_to_group %third, %group : !async.token
  async.await_all %group
  %called:2 = async.call @coroutine(%x) : (f32) -> (!async.token, !async.value<f32>)
  return
}
func.func @runtime(%x: f32, %n: index) {
  %value = async.runtime.create : !async.value<f32>
  %group = async.runtime.create_group %n : !async.group
  %rank = async.runtime.add_to_group %value, %group : !async.value<f32>
  async.runtime.store %x, %value : !async.value<f32>
  async.runtime.set_available %value : !async.value<f32>
  async.runtime.set_error %value : !async.value<f32>
  async.runtime.await %group : !async.group
  %failed = async.runtime.is_error %value : !async.value<f32>
  %loaded = async.runtime.load %value : !async.value<f32>
  async.runtime.add_ref %value {count = 1 : i64} : !async.value<f32>
  async.runtime.drop_ref %group {count = 2 : i64} : !async.group
  %workers = async.runtime.num_worker_threads : index
  return
}
func.func @frame(%token: !async.token) {
  %id = async.coro.id
  %handle = async.coro.begin %id
  %state = async.coro.save %handle
  async.runtime.resume %handle
  async.runtime.await_and_resume %token, %handle : !async.token
  async.coro.suspend %state, ^suspend, ^resume, ^cleanup
^resume:
  cf.br ^cleanup
^cleanup:
  async.coro.free %id, %handle
  cf.br ^suspend
^suspend:
  async.coro.end %handle
  return
}
