"""Tensors that meet the program's own memory, its tasks and its traps."""

import re
from pathlib import Path

import numpy as np
import pytest
from support.checking import check_in_interpreter, parse, parts_of
from support.mlir import mlir_opt, needs_mlir

import tenbuf
from tenbuf.api import Bufferizable, Effect, Hazard, IntegerAttr, OpDef, hookimpl

PARTS = parts_of(Path(__file__).with_name("programs.mlir"))


@pytest.mark.parametrize("text", PARTS.values(), ids=PARTS)
def test_values_and_cost(text):
    cost = check_in_interpreter(text, function="entry").after
    allocated, copied = map(int, re.search(r"// allocated (\d+), copied (\d+)", text).groups())
    assert (cost.allocated, cost.copied, cost.leaks) == (allocated, copied, ())
    for options in ({"arena": True}, {"optimize": False}, {"donate": True}, {"copy_before_write": True}):
        check_in_interpreter(text, function="entry", **options)


@needs_mlir
def test_mlir_opt_verifies_the_output():
    outputs = [str(tenbuf.bufferize(parse(text))) for text in PARTS.values()]
    printed = mlir_opt("\n// -----\n".join(outputs), "--split-input-file")
    assert printed.count("func.func @entry") == len(PARTS)


def names_after_bufferizing(body, arguments="", results="", **options):
    """The names of the ops, for a function in which %m is the buffer of a new tensor."""
    text = f"""
    func.func private @outside()
    func.func @f(%x: f32{arguments}) {results} {{
      %t = tensor.splat %x : tensor<4xf32>
      %m = bufferization.to_buffer %t : tensor<4xf32> to memref<4xf32>
      {body}
    }}"""
    return [op.name for op in tenbuf.bufferize(parse(text), **options).op.walk()]


@pytest.mark.parametrize(
    ("body", "wait"),
    [
        (
            '%k = "dev.start"(%m) : (memref<4xf32>) -> !dev.token\n"dev.wait"(%k) : (!dev.token) -> ()',
            "dev.wait",
        ),
        ('"dev.start"(%m) : (memref<4xf32>) -> ()\n"dev.sync"() : () -> ()', "dev.sync"),
        ('"dev.start"(%m) : (memref<4xf32>) -> ()\ncall @outside() : () -> ()', "func.call"),
        (
            '%k = "gpu.memset"(%m, %x) : (memref<4xf32>, f32) -> !gpu.async.token\n'
            '%j = "gpu.wait"(%k) : (!gpu.async.token) -> !gpu.async.token\n'
            '"gpu.wait"(%j) : (!gpu.async.token) -> ()',
            "gpu.wait",
        ),
    ],
)
def test_a_buffer_is_freed_right_after_its_wait(body, wait):
    assert names_after_bufferizing(body + "\nreturn")[-3:] == [wait, "memref.dealloc", "func.return"]


def test_a_buffer_whose_token_is_returned_is_never_freed():
    body = '%k = "dev.start"(%m) : (memref<4xf32>) -> !dev.token\nreturn %k : !dev.token'
    assert "memref.dealloc" not in names_after_bufferizing(body, results="-> !dev.token")


def loop_with_scratch(size):
    return f"""
    func.func @entry(%n: index, %x: f32) -> f32 {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%y = %x) -> f32 {{
        %s = tensor.splat %y : tensor<{size}xf32>
        %t = tensor.insert %x into %s[%i] : tensor<{size}xf32>
        %z = tensor.extract %t[%c1] : tensor<{size}xf32>
        scf.yield %z : f32
      }}
      return %r : f32
    }}"""


@pytest.mark.parametrize(("trips", "allocated"), [(0, 0), (3, 400_000)])
def test_large_scratch_leaves_its_loop_but_takes_nothing_if_that_never_runs(trips, allocated):
    cost = check_in_interpreter(loop_with_scratch(100_000), np.int64(trips), np.float32(1)).after
    assert cost.allocated == allocated


def test_a_huge_buffer_that_is_never_needed_stays_out_of_the_arena():
    cost = check_in_interpreter(loop_with_scratch(2**50), np.int64(0), np.float32(1), arena=True).after
    assert cost.allocated == 0


MATERIALIZE = """
func.func @f(%a: tensor<4xf32>, %out: tensor<4xf32> {{bufferization.writable = {writable}}})
    -> (tensor<4xf32>, tensor<4xf32>) {{
  %r = bufferization.materialize_in_destination %a in %out : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %r, {read} : tensor<4xf32>, tensor<4xf32>
}}"""


@pytest.mark.parametrize(
    ("writable", "read", "problem"),
    [("false", "%a", "would write to read-only buffer"), ("true", "%out", "cannot avoid RaW conflict")],
)
def test_a_destination_that_cannot_be_used_is_reported(writable, read, problem):
    text = MATERIALIZE.format(writable=writable, read=read)
    (warning,) = tenbuf.bufferize(parse(text)).warnings
    assert "materialized in a copy" in warning.message and warning.location.line == 4
    with pytest.raises(tenbuf.BufferizeError, match=problem):
        tenbuf.optimize(parse(text), "one-shot-bufferize{bufferize-function-boundaries}")


def test_under_opt_a_restrict_tensor_is_a_view():
    text = """
    func.func @f(%m: memref<4xf32>, %x: f32, %i: index) -> f32 {
      %t = bufferization.to_tensor %m restrict : memref<4xf32> to tensor<4xf32>
      memref.store %x, %m[%i] : memref<4xf32>
      %y = tensor.extract %t[%i] : tensor<4xf32>
      return %y : f32
    }"""
    inputs = np.zeros(4, "f4"), 7, 1
    assert tenbuf.run(tenbuf.optimize(parse(text), "one-shot-bufferize"), "f", *inputs) == (7,)
    assert tenbuf.run(tenbuf.bufferize(parse(text)), "f", *inputs) == (0,)


def test_under_opt_a_dealloc_tensor_frees_after_the_last_use_of_the_buffer():
    text = """
    func.func @f(%x: f32, %i: index) -> f32 {
      %e = bufferization.alloc_tensor() : tensor<4xf32>
      %t = linalg.fill ins(%x : f32) outs(%e : tensor<4xf32>) -> tensor<4xf32>
      %u = linalg.negf ins(%t : tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
      bufferization.dealloc_tensor %t : tensor<4xf32>
      %y = tensor.extract %u[%i] : tensor<4xf32>
      bufferization.dealloc_tensor %u : tensor<4xf32>
      return %y : f32
    }"""
    execution = tenbuf.execute(tenbuf.optimize(parse(text), "one-shot-bufferize"), "f", 7, 1)
    assert execution.results == (-7,) and not execution.leaks


class Staged(OpDef, Bufferizable):
    """Copies through a buffer that its hook allocates by itself."""

    name = "toy.staged"
    operands = "source:tensor"
    results = "result:tensor"
    effect = Effect.NONE
    hazard = Hazard.NONE

    def bufferize(self, op, rewriter):
        type_ = rewriter.buffer_type(op.result)
        staging = rewriter.value("memref.alloc", type=type_, alignment=IntegerAttr(256))
        result = rewriter.value("memref.alloc", type=type_)
        rewriter.copy(op.operands[0], staging)
        rewriter.copy(staging, result)
        rewriter.replace(op, [result])

    def evaluate(self, op, args, machine):
        return args


class Toy:
    @hookimpl
    def tenbuf_ops(self):
        return [Staged]


@pytest.mark.parametrize("options", [{}, {"arena": True}], ids=str)
def test_what_a_hook_allocates_is_freed(options):
    text = """
    func.func @f(%t: tensor<4xf32>) -> tensor<4xf32> {
      %r = "toy.staged"(%t) : (tensor<4xf32>) -> tensor<4xf32>
      return %r : tensor<4xf32>
    }"""
    module = tenbuf.bufferize(text, context=tenbuf.Context([Toy()]), **options)
    execution = tenbuf.execute(module, "f", [1, 2, 3, 4])
    assert execution.results[0].tolist() == [1, 2, 3, 4]
    assert (execution.allocated, execution.copied, execution.leaks) == (32, 32, ())
    assert "alignment = 256" in str(module)


def temporaries_of(element, **options):
    text = f"""
    func.func @f(%x: {element}, %i: index, %j: index) -> {element} {{
      %e = tensor.empty() : tensor<64x{element}>
      %t = tensor.insert %x into %e[%i] : tensor<64x{element}>
      %y = tensor.extract %t[%j] : tensor<64x{element}>
      return %y : {element}
    }}"""
    ops = tenbuf.bufferize(parse(text), **options).op.walk()
    return [(str(op.result.type), op.attrs["alignment"].value) for op in ops if op.name == "memref.alloc"]


def test_arenas_suit_their_elements():
    assert temporaries_of("i4", arena=True) == [("memref<64xi4>", 64)]
    assert temporaries_of("vector<16xf32>", arena=True, alignment=0) == [("memref<4096xi8>", 64)]
    assert temporaries_of("vector<64xf32>") == [("memref<64xvector<64xf32>>", 256)]


@pytest.mark.parametrize("name", ["optimize-allocation-liveness", "buffer-loop-hoisting"])
def test_passes_leave_each_task_its_buffer(name):
    original = parse("""
    func.func @f(%out: memref<2xindex>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %shared = memref.alloc() : memref<index>
      memref.store %c1, %shared[] : memref<index>
      %group = "async.create_group"(%c2) : (index) -> !async.group
      scf.for %i = %c0 to %c2 step %c1 {
        %own = memref.alloc() : memref<index>
        memref.store %i, %own[] : memref<index>
        %token = "async.execute"() <{operandSegmentSizes = array<i32: 0, 0>}> ({
          %x = memref.load %own[] : memref<index>
          %y = memref.load %shared[] : memref<index>
          %sum = arith.addi %x, %y : index
          memref.store %sum, %out[%i] : memref<2xindex>
          "async.yield"() : () -> ()
        }) : () -> !async.token
        %rank = "async.add_to_group"(%token, %group) : (!async.token, !async.group) -> index
      }
      "async.await_all"(%group) : (!async.group) -> ()
      memref.dealloc %shared : memref<index>
      return
    }""")
    after = tenbuf.execute(tenbuf.optimize(original, name), "f", np.zeros(2, "i8"), allow_leaks=True)
    assert after.arguments[0].tolist() == [1, 2]


@pytest.mark.parametrize("boundaries", ["true", "false"])
def test_under_opt_a_dealloc_tensor_frees_an_argument(boundaries):
    text = "func.func @f(%t: tensor<4xf32>) { bufferization.dealloc_tensor %t : tensor<4xf32>\nreturn }"
    module = tenbuf.optimize(parse(text), f"one-shot-bufferize{{bufferize-function-boundaries={boundaries}}}")
    assert [op.name for op in module.op.walk()][-2:] == ["memref.dealloc", "func.return"]


def test_under_opt_a_dealloc_tensor_frees_a_tensor_of_dynamic_size():
    text = """
    func.func @f(%n: index) {
      %t = bufferization.alloc_tensor(%n) : tensor<?xf32>
      bufferization.dealloc_tensor %t : tensor<?xf32>
      return
    }"""
    execution = tenbuf.execute(tenbuf.optimize(parse(text), "one-shot-bufferize"), "f", 5)
    assert not execution.leaks and execution.allocated == 20


def test_a_wait_for_another_task_does_not_end_one_that_nothing_awaits():
    body = """
    %c0 = arith.constant 0 : index
    %forgotten = async.execute {
      %y = memref.load %m[%c0] : memref<4xf32>
      memref.store %y, %out[] : memref<f32>
      async.yield
    }
    %other = async.execute { async.yield }
    async.await %other : !async.token
    return"""
    assert "memref.dealloc" not in names_after_bufferizing(body, ", %out: memref<f32>")


PUT = "bufferization.materialize_in_destination %v in {} : (!t, !t) -> !t"
WAYS_TO_MATERIALIZE = {
    "directly": PUT.format("%t"),
    "after an update": f"%u = tensor.insert %x into %t[%c0] : !t\n%r = {PUT.format('%u')}",
    "after a callee's update": f"%u = call @update(%t, %x) : (!t, i32) -> !t\n%r = {PUT.format('%u')}",
    "in a callee": "%r = call @put(%v, %t) : (!t, !t) -> !t",
    "in a loop": f"""%r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %t) -> !t {{
      %b = {PUT.format("%a")}
      scf.yield %b : !t
    }}""",
}


@pytest.mark.parametrize("functions", [True, ["entry"], ["put", "update"]], ids=str)
@pytest.mark.parametrize("body", WAYS_TO_MATERIALIZE.values(), ids=WAYS_TO_MATERIALIZE)
def test_a_value_reaches_its_memref_though_writes_are_copied(body, functions):
    text = f"""
    !t = tensor<4xi32>
    func.func private @put(%v: !t, %out: !t) -> !t {{
      %r = {PUT.format("%out")}
      return %r : !t
    }}
    func.func private @update(%t: !t, %x: i32) -> !t {{
      %c0 = arith.constant 0 : index
      %r = tensor.insert %x into %t[%c0] : !t
      return %r : !t
    }}
    func.func @entry(%m: memref<4xi32>, %v: !t, %x: i32, %n: index) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %t = bufferization.to_tensor %m restrict writable : memref<4xi32> to !t
      {body}
      return
    }}"""
    module = tenbuf.bufferize(parse(text), copy_before_write=functions)
    after = tenbuf.execute(module, "entry", np.zeros(4, np.int32), np.arange(1, 5, dtype=np.int32), 9, 2)
    assert (after.arguments[0].tolist(), module.warnings) == ([1, 2, 3, 4], [])


FREEING = "%m = bufferization.to_buffer %t : T to M\nfunc.call @consume(%m) : (M) -> ()"


def with_types(text):
    return re.sub(r"\bT\b", "tensor<4xf32>", re.sub(r"\bM\b", "memref<4xf32>", text))


@pytest.mark.parametrize(
    "body",
    [
        f"scf.if %c {{ {FREEING} }}",
        f"scf.if %c {{ }} else {{ scf.execute_region {{ {FREEING}\nscf.yield }} }}",
        f"%r = scf.if %c -> T {{ {FREEING}\nscf.yield %u : T }} else {{ scf.yield %t : T }}\n"
        "%y = tensor.extract %r[%i] : T\nmemref.store %y, %out[%i] : M",
        f"cf.cond_br %c, ^frees, ^end\n^frees:\n{FREEING}\ncf.br ^end\n^end:",
    ],
)
@pytest.mark.parametrize("condition", [False, True])
def test_a_callee_frees_on_one_path_a_buffer_from_outside_the_branch(body, condition):
    text = f"""
    func.func private @consume(%m: M) {{
      memref.dealloc %m : M
      return
    }}
    func.func @entry(%x: f32, %u: T, %out: M) {{
      %i = arith.constant 0 : index
      %s = tensor.splat %x : T
      %t = tensor.insert %x into %s[%i] : T
      %z = tensor.extract %t[%i] : T
      memref.store %z, %out[%i] : M
      %c = arith.cmpf {"ord" if condition else "uno"}, %x, %x : f32
      {body}
      return
    }}"""
    assert check_in_interpreter(with_types(text), function="entry").after.leaks == ()


def test_an_empty_slice_of_a_tensor_whose_buffer_a_callee_has_freed():
    text = f"""
    func.func private @consume(%m: M) {{
      memref.dealloc %m : M
      return
    }}
    func.func @entry(%x: f32, %u: T) -> T {{
      %t = arith.addf %u, %u : T
      {FREEING}
      %none = tensor.extract_slice %t[1] [0] [1] : T to tensor<0xf32>
      %r = tensor.insert_slice %none into %u[1] [0] [1] : tensor<0xf32> into T
      return %r : T
    }}"""
    check_in_interpreter(with_types(text), function="entry")
