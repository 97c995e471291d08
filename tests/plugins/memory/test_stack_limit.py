"""`stack_limit` puts small temporaries on the stack, where that is safe and bounded."""

import numpy as np
import pytest
from support.checking import assert_close, check_in_interpreter, parse
from support.mlir import needs_mlir
from support.native import run_native

import tenbuf

T = "tensor<16xf32>"  # 64 bytes
INPUTS = np.arange(16, dtype=np.float32), np.float32(-1), 3, 5


def program(body, others=""):
    return f"""{others}
    func.func @entry(%t: {T}, %x: f32, %i: index, %j: index) -> f32 {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {body}
      return %y : f32
    }}"""


def temporary(result, number="%x", at="%i"):
    """Reads `result` from a changed copy of %t."""
    return f"""{result}_u = tensor.insert {number} into %t[{at}] : {T}
      {result} = tensor.extract {result}_u[%j] : {T}\n"""


def run(text, limit, **options):
    return check_in_interpreter(text, *INPUTS, function="entry", stack_limit=limit, **options).after


IN_TURN = program(temporary("%a") + temporary("%b", "%a") + temporary("%y", "%b"))
TOGETHER = program(f"""
  %u = tensor.insert %x into %t[%i] : {T}
  %v = tensor.insert %x into %t[%j] : {T}
  %w = linalg.dot ins(%u, %v : {T}, {T}) outs(%zero : tensor<f32>) -> tensor<f32>
  %y = tensor.extract %w[] : tensor<f32>
""").replace("%c1 =", "%zero = arith.constant dense<0.0> : tensor<f32>\n%c1 =")
ON_THE_STACK = {
    "loop": f"""%y = scf.for %k = %c0 to %j step %c1 iter_args(%old = %x) -> f32 {{
        {temporary("%new", "%old", "%k")} scf.yield %new : f32 }}""",
    "blocks": f"""cf.br ^loop(%c0, %x : index, f32)
      ^loop(%k: index, %old: f32):
        {temporary("%y", "%old", "%k")}
        %next = arith.addi %k, %c1 : index
        %more = arith.cmpi ule, %next, %j : index
        cf.cond_br %more, ^loop(%next, %y : index, f32), ^end
      ^end:""",
    "out of a branch in a loop": f"""%y = scf.for %k = %c0 to %j step %c1 iter_args(%old = %x) -> f32 {{
        %is_early = arith.cmpi ult, %k, %i : index
        %u = scf.if %is_early -> {T} {{
          %v = tensor.insert %old into %t[%j] : {T}
          scf.yield %v : {T}
        }} else {{ scf.yield %t : {T} }}
        %new = tensor.extract %u[%j] : {T}
        scf.yield %new : f32 }}""",
    "swapped by a loop": f"""%u = scf.for %k = %c0 to %j step %c1 iter_args(%old = %t) -> {T} {{
        %new = tensor.generate {{ ^bb0(%at: index):
          %from = affine.apply affine_map<(at) -> ((at + 1) mod 16)>(%at)
          %each = tensor.extract %old[%from] : {T}
          tensor.yield %each : f32 }} : {T}
        scf.yield %new : {T} }}
      %y = tensor.extract %u[%j] : {T}""",
    "used by a task": f"""%u = tensor.insert %x into %t[%i] : {T}
      %token, %future = async.execute -> !async.value<f32> {{
        %a = tensor.extract %u[%i] : {T}
        async.yield %a : f32 }}
      {temporary("%b", at="%j")}
      %c = async.await %future : !async.value<f32>
      %y = arith.addf %b, %c : f32""",
}
ON_THE_HEAP = {
    "threads": program(f"""%u = scf.forall (%k) in (16) shared_outs(%out = %t) -> {T} {{
        {temporary("%a", at="%k")}
        %one = tensor.from_elements %a : tensor<1xf32>
        scf.forall.in_parallel {{
          tensor.parallel_insert_slice %one into %out[%k] [1] [1] : tensor<1xf32> into {T} }} }}
      %y = tensor.extract %u[%j] : {T}"""),
    "task": program(f"""%token, %future = async.execute -> !async.value<f32> {{
        {temporary("%a")} async.yield %a : f32 }}
      %y = async.await %future : !async.value<f32>"""),
    "recursion": program(f"""%is_last = arith.cmpi eq, %i, %c0 : index
      %a = scf.if %is_last -> f32 {{ scf.yield %x : f32 }} else {{
        %fewer = arith.subi %i, %c1 : index
        %inner = func.call @entry(%t, %x, %fewer, %j) : ({T}, f32, index, index) -> f32
        scf.yield %inner : f32 }}
      {temporary("%y", "%a")}"""),
    "dynamic": program("""%u = tensor.splat %x[%j] : tensor<?xf32>
      %v = tensor.insert %x into %u[%c1] : tensor<?xf32>
      %y = tensor.extract %v[%i] : tensor<?xf32>"""),
}


def test_temporaries_take_turns_in_the_frame():
    after = run(IN_TURN, 64)
    assert (after.allocated, after.stack_peak) == (0, 64)
    assert run(IN_TURN, 63).stack_peak == 0


@pytest.mark.parametrize("options", [{}, {"arena": True}], ids=str)
@pytest.mark.parametrize(("limit", "heap"), [(0, 132), (4, 128), (127, 128), (128, 64), ("1KiB", 0)])
def test_the_smallest_go_first_and_the_frame_keeps_its_limit(limit, heap, options):
    after = run(TOGETHER, limit, **options)
    assert after.peak == heap and after.stack_peak <= (1024 if limit == "1KiB" else limit)


@pytest.mark.parametrize(("limit", "workspace"), [(0, 132), (4, 128), (128, 64), (1024, 0)])
def test_the_workspace_holds_what_the_stack_does_not(limit, workspace):
    after = run(TOGETHER, limit, workspace=True)
    assert after.allocated == 0 and after.stack_peak <= limit
    printed = str(tenbuf.bufferize(parse(TOGETHER), stack_limit=limit, workspace=True))
    assert f"memref<{workspace}xi8> {{tenbuf.workspace_alignment" in printed


@pytest.mark.parametrize("name", ON_THE_STACK)
def test_no_heap_is_left_and_the_stack_does_not_grow(name):
    after = run(program(ON_THE_STACK[name]), 4096)
    assert after.allocated == 0 and 0 < after.stack_peak <= 128


@pytest.mark.parametrize("name", ON_THE_HEAP)
def test_what_stays_on_the_heap(name):
    after = run(ON_THE_HEAP[name], 4096)
    assert after.allocated > 0 and after.stack_peak == (64 if name == "threads" else 0)


@needs_mlir
def test_native_code_tells_swapped_buffers_apart():
    original = parse(program(ON_THE_STACK["swapped by a loop"]))
    native = run_native(str(tenbuf.bufferize(original, stack_limit=4096)), "entry", *INPUTS)
    assert_close(native.results[0], tenbuf.run(original, "entry", *INPUTS)[0])
    assert native.allocated == 0
