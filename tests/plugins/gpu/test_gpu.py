"""Kernels on tensors. Threads are interleaved at barriers, so scratch that they shared would show."""

import numpy as np
import pytest
from support.checking import check_in_interpreter

import tenbuf

X = np.arange(8, dtype=np.float32).reshape(4, 2)
HEAD = "!t = tensor<4x2xf32>\n!row = tensor<2xf32>\n"
CONSTANTS = "%c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index  %c4 = arith.constant 4 : index"
GRID = """blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
  threads(%i, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1)"""
SQUARE = """%row = tensor.extract_slice %x[%i, 0] [1, 2] [1, 1] : !t to !row
  %squares = linalg.mul ins(%row, %row : !row, !row) outs(%scratch : !row) -> !row
  %first = tensor.extract_slice %x[0, 0] [1, 2] [1, 1] : !t to !row
  %sums = linalg.add ins(%squares, %first : !row, !row) outs(%first : !row) -> !row
  gpu.barrier
  %v = tensor.extract %sums[%c1] : !row
  memref.store %v, %out[%i] : memref<4xf32>"""
PROGRAMS = {
    "launch": f"""func.func @f(%x: !t, %out: memref<4xf32>) {{ {CONSTANTS}
      %scratch = tensor.empty() : !row
      gpu.launch {GRID} {{ {SQUARE}  gpu.terminator }}
      return
    }}""",
    "launches in a loop": f"""func.func @f(%x: !t, %out: memref<4xf32>) {{ {CONSTANTS}
      scf.for %k = %c0 to %c4 step %c1 {{
        gpu.launch {GRID} {{ %scratch = tensor.empty() : !row  {SQUARE}  gpu.terminator }}
      }}
      return
    }}""",
    "async launch": f"""func.func @f(%given: !t, %out: memref<4xf32>) {{ {CONSTANTS}
      %x = linalg.abs ins(%given : !t) outs(%given : !t) -> !t
      %scratch = tensor.empty() : !row
      %token = gpu.launch async {GRID} {{ {SQUARE}  gpu.terminator }}
      %later = linalg.negf ins(%x : !t) outs(%x : !t) -> !t
      gpu.wait [%token]
      %zero = tensor.extract %later[%c0, %c0] : !t
      %old = memref.load %out[%c0] : memref<4xf32>
      %new = arith.addf %old, %zero : f32
      memref.store %new, %out[%c0] : memref<4xf32>
      return
    }}""",
    "kernel": f"""module attributes {{gpu.container_module}} {{
      gpu.module @kernels {{
        gpu.func @square(%x: !t, %out: memref<4xf32>) kernel {{ {CONSTANTS}
          %i = gpu.thread_id x
          %scratch = arith.constant dense<[1.0, 2.0]> : !row
          {SQUARE}
          gpu.return
        }}
      }}
      func.func @f(%x: !t, %out: memref<4xf32>) {{ {CONSTANTS}
        gpu.launch_func @kernels::@square blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1)
            args(%x : !t, %out : memref<4xf32>)
        return
      }}
    }}""",
}


@pytest.mark.parametrize("options", [{}, {"donate": True}, {"arena": True}], ids=str)
@pytest.mark.parametrize("text", PROGRAMS.values(), ids=PROGRAMS)
def test_threads_share_no_scratch(text, options):
    after = check_in_interpreter(HEAD + text, X, np.zeros(4), function="f", **options).after
    assert after.arguments[1].tolist() == [2, 10, 26, 50]


def test_workgroup_memory_and_barriers_in_a_loop():
    text = f"""!m = memref<4xf32, 3>
    func.func @f(%out: memref<4xf32>) {{ {CONSTANTS}
      %device = gpu.alloc () : memref<4xf32>
      %copied = gpu.memcpy async %device, %out : memref<4xf32>, memref<4xf32>
      %done = gpu.launch async [%copied] {GRID} workgroup(%shared: !m) {{
        %own = memref.load %device[%i] : memref<4xf32>
        %next = affine.apply affine_map<(i) -> ((i + 1) mod 4)>(%i)
        %last = scf.for %k = %c1 to %c4 step %c1 iter_args(%v = %own) -> f32 {{
          memref.store %v, %shared[%i] : !m
          gpu.barrier
          %all = bufferization.to_tensor %shared restrict : !m to tensor<4xf32>
          gpu.barrier
          memref.store %own, %shared[%i] : !m
          gpu.barrier
          %w = tensor.extract %all[%next] : tensor<4xf32>
          scf.yield %w : f32
        }}
        memref.store %last, %out[%i] : memref<4xf32>
        gpu.terminator
      }}
      gpu.dealloc [%done] %device : memref<4xf32>
      return
    }}"""
    assert check_in_interpreter(text, np.float32([1, 2, 3, 4])).after.arguments[0].tolist() == [4, 1, 2, 3]


def test_a_launch_must_match_its_kernel():
    with pytest.raises(tenbuf.TenbufError, match="type mismatch"):
        tenbuf.parse(HEAD + PROGRAMS["kernel"].replace("args(%x : !t, ", "args("))
