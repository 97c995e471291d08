module attributes {gpu.container_module} {
  gpu.module @empty {
  }
  gpu.binary @built [#gpu.object<#nvvm.target, "">]
  gpu.binary @chosen <#gpu.select_object<0>> [#gpu.object<#nvvm.target, "">]
  gpu.module @kernels <#gpu.select_object<0>> [#nvvm.target] attributes {note} {
    gpu.func @helper(%x: f32) -> f32 {
      gpu.return %x : f32
    }
    gpu.func @kernel(%x: f32 {my.mark}, %n: i32) workgroup(%w: memref<4xf32, 3> {my.mark}) private(%p: memref<1xf32, 5>)
        kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
      %0 = gpu.thread_id x upper_bound 4
      %1 = gpu.block_id y
      %2 = gpu.block_dim z
      %3 = gpu.grid_dim x
      %4 = gpu.global_id x
      %5 = gpu.cluster_id x
      %6 = gpu.cluster_dim y
      %7 = gpu.cluster_block_id z
      %8 = gpu.cluster_dim_blocks x
      %9 = gpu.lane_id
      %10 = gpu.subgroup_id : index
      %11 = gpu.num_subgroups upper_bound 8 : index
      %12 = gpu.subgroup_size : index
      gpu.barrier
      %13 = gpu.all_reduce add %x uniform {} : (f32) -> f32
      %14 = gpu.all_reduce %x {
      ^bb0(%lhs: f32, %rhs: f32):
        gpu.yield %lhs : f32
      } : (f32) -> f32
      %15 = gpu.subgroup_reduce maximumf %x : (f32) -> f32
      %16 = gpu.subgroup_reduce add %x uniform cluster(size = 4, stride = 2) : (f32) -> f32
      %17:2 = gpu.shuffle xor %x, %n, %n : f32
      %18:2 = gpu.rotate %x, 1, 16 : f32
      %19 = gpu.subgroup_broadcast %x, specific_lane %n : f32
      %20 = gpu.subgroup_broadcast %x, first_active_lane : f32
      %21 = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
      %a = gpu.subgroup_mma_load_matrix %w[%0] {leadDimension = 32 : index, transpose} : memref<4xf32, 3> -> !gpu.mma_matrix<16x16xf32, "AOp">
      %b = gpu.subgroup_mma_constant_matrix %x : !gpu.mma_matrix<16x16xf32, "BOp">
      %c = gpu.subgroup_mma_constant_matrix %x : !gpu.mma_matrix<16x16xf32, "COp">
      %d = gpu.subgroup_mma_compute %a, %b, %c {a_transpose} : !gpu.mma_matrix<16x16xf32, "AOp">, !gpu.mma_matrix<16x16xf32, "BOp"> -> !gpu.mma_matrix<16x16xf32, "COp">
      %e = gpu.subgroup_mma_elementwise negatef %d : (!gpu.mma_matrix<16x16xf32, "COp">) -> !gpu.mma_matrix<16x16xf32, "COp">
      %f = gpu.subgroup_mma_extract_thread_local %e[%0] : !gpu.mma_matrix<16x16xf32, "COp"> -> f32
      %g = gpu.subgroup_mma_insert_thread_local %f, %e[%0] : f32, !gpu.mma_matrix<16x16xf32, "COp"> -> !gpu.mma_matrix<16x16xf32, "COp">
      gpu.subgroup_mma_store_matrix %g, %w[%0] {leadDimension = 32 : index} : !gpu.mma_matrix<16x16xf32, "COp">, memref<4xf32, 3>
      gpu.printf "plain\n"
      gpu.printf "%f %d", %x, %n : f32, i32
      gpu.return
    }
  }
  func.func @host(%c: index, %n: i32, %x: f32, %m: memref<?xf32>, %any: memref<*xf32>, %stream: !llvm.ptr) {
    gpu.set_default_device %n
    gpu.host_register %any : memref<*xf32>
    %t0 = gpu.wait async
    %a, %t1 = gpu.alloc async [%t0] (%c) : memref<?xf32>
    %b = gpu.alloc host_shared () : memref<4xf32>
    %t2 = gpu.memcpy async [%t0, %t1] %a, %m : memref<?xf32>, memref<?xf32>
    gpu.memset %b, %x : memref<4xf32>, f32
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c, %gy = %c, %gz = %c) threads(%tx, %ty, %tz) in (%sx = %c, %sy = %c, %sz = %c) {
      gpu.terminator
    }
    %t3 = gpu.launch async [%t2] clusters(%cx, %cy, %cz) in (%dx = %c, %dy = %c, %dz = %c)
        blocks(%bx, %by, %bz) in (%gx = %c, %gy = %c, %gz = %c) threads(%tx, %ty, %tz) in (%sx = %c, %sy = %c, %sz = %c)
        dynamic_shared_memory_size %n module(@m) function(@f) workgroup(%w: memref<4xf32, 3>) private(%p: memref<1xf32, 5>) {
      "my.use"(%cx, %dy, %bz, %gx, %ty, %sz, %w, %p) : (index, index, index, index, index, index, memref<4xf32, 3>, memref<1xf32, 5>) -> ()
      gpu.terminator
    } {note}
    gpu.launch_func @kernels::@kernel blocks in (%c, %c, %c) threads in (%c, %c, %c) args(%x : f32, %n : i32)
    %t4 = gpu.launch_func async [%t3] @kernels::@kernel clusters in (%n, %n, %n) blocks in (%n, %n, %n) threads in (%n, %n, %n) : i32
        dynamic_shared_memory_size %n args(%x : f32, %n : i32) {note}
    gpu.launch_func <%stream : !llvm.ptr> @built::@kernel blocks in (%c, %c, %c) threads in (%c, %c, %c)
    %t5 = gpu.dealloc async [%t4] %a : memref<?xf32>
    gpu.dealloc %b : memref<4xf32>
    gpu.wait [%t5]
    gpu.host_unregister %any : memref<*xf32>
    return
  }
}
