"""Transforms move no work to where it traps, is seen, or did not run."""

import numpy as np
import pytest
from support.checking import CONTEXT, check_in_interpreter, parse

import tenbuf

T4, T8 = "tensor<4xf32>", "tensor<8xf32>"
PART, WHOLE = np.arange(1, 5, dtype=np.float32), np.arange(10, 18, dtype=np.float32)
DONATED = "{bufferization.writable = true}"  # An op on read-only inputs alone would be delayed anyway.
FOREIGN = tenbuf.Context(allow_unregistered=True)
PRODUCER = f"""%e = tensor.empty() : {T4}
  %v = linalg.negf ins(%a : {T4}) outs(%e : {T4}) -> {T4}"""
ASSERT = 'cf.assert %fits, "out of range"'
GUARDS = {
    "assertion": f"{PRODUCER}\n{ASSERT}",
    "branch": f"{PRODUCER}\nscf.if %yes {{ {ASSERT} }}",
    "call": f"{PRODUCER}\nfunc.call @require(%fits) : (i1) -> ()",
    "in the producer's branch": f"""%v = scf.if %yes -> {T4} {{
        {PRODUCER.replace("%v", "%w")}  {ASSERT}  scf.yield %w : {T4} }} else {{ scf.yield %a : {T4} }}""",
    "in the producer's loop": f"""{PRODUCER.replace("%v", "%w")}
      %v = scf.for %i = %c0 to %c4 step %c4 iter_args(%c = %w) -> {T4} {{
        %n = linalg.negf ins(%c : {T4}) outs(%c : {T4}) -> {T4}  {ASSERT}  scf.yield %n : {T4} }}""",
}


def assert_aborts(text, *arrays):
    bufferized = tenbuf.bufferize(parse(text))
    with pytest.raises(tenbuf.TenbufError, match="assertion failed"):
        tenbuf.run(bufferized, "entry", *arrays)


def put(producer):
    return f"""func.func @entry(%t: {T8} {DONATED}, %a: {T4} {DONATED}, %at: index, %yes: i1)
        -> {T8} {{
      %c0 = arith.constant 0 : index
      %c4 = arith.constant 4 : index
      %fits = arith.cmpi ule, %at, %c4 : index
      {producer}
      %r = tensor.insert_slice %v into %t[%at] [4] [1] : {T4} into {T8}
      return %r : {T8}
    }}
    func.func private @require(%c: i1) {{ cf.assert %c, "out of range"  return }}
    func.func private @same(%n: index) -> index {{ return %n : index }}"""


@pytest.mark.parametrize("guard", GUARDS)
def test_a_write_waits_for_the_assertion_on_its_window(guard):
    text = put(GUARDS[guard])
    assert_aborts(text, WHOLE, PART, 100, True)
    cost = check_in_interpreter(text, WHOLE, PART, 3, True).after
    assert (cost.copied == 0) == ("producer" not in guard)  # Elsewhere, the producer can move down.


def test_a_write_passes_a_call_that_does_nothing():
    loop = GUARDS["in the producer's loop"].replace(ASSERT, "func.call @same(%i) : (index) -> index")
    assert check_in_interpreter(put(loop), WHOLE, PART, 3, True).after.allocated == 0


def test_a_write_stays_behind_a_loop_that_may_not_end():
    spin = "scf.while : () -> () { scf.condition(%yes) } do { scf.yield }"
    output = str(tenbuf.bufferize(parse(put(f"{PRODUCER}\n{spin}"))))
    assert output.index("scf.while") < output.index("memref.subview")


def test_a_producer_stays_ahead_of_the_free_of_its_input():
    producer = f"""%b = bufferization.alloc_tensor() copy(%a) : {T4}
      {PRODUCER.replace("%a", "%b")}
      bufferization.dealloc_tensor %b : {T4}
      {ASSERT}"""
    output = str(tenbuf.optimize(put(producer), "eliminate-empty-tensors", CONTEXT))
    assert output.index("linalg.negf") < output.index("dealloc_tensor")


UPDATE = f"""{PRODUCER}
  %seen = memref.load %m[%c2] : memref<8xf32>
  %r = tensor.insert_slice %v into %u[2] [4] [1] : {T4} into {T8}"""
ROUTES = {
    "directly": UPDATE.replace("%u", "%t"),
    "branch": f"""%u = scf.if %yes -> {T8} {{ scf.yield %t : {T8} }} else {{ scf.yield %other : {T8} }}
        {UPDATE}""",
    "loop": f"""%r, %seen = scf.for %i = %c0 to %c2 step %c2 iter_args(%u = %t, %s = %zero) -> ({T8}, f32) {{
        {UPDATE.replace("%r", "%q").replace("%seen", "%x")}  scf.yield %q, %x : {T8}, f32 }}""",
    "block": f"cf.br ^next(%t : {T8})  ^next(%u: {T8}): {UPDATE}",
    "call": f"%r, %seen = call @update(%t, %a, %m) : ({T8}, {T4}, memref<8xf32>) -> ({T8}, f32)",
    "result": f"%u = call @same(%t) : ({T8}) -> {T8} {UPDATE}",
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_write_does_not_pass_a_load_of_its_memory(route):
    text = f"""func.func @entry(%m: memref<8xf32>, %a: {T4} {DONATED}, %yes: i1) -> (f32, f32) {{
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %zero = arith.constant 0.0 : f32
      %other = tensor.splat %zero : {T8}
      %t = bufferization.to_tensor %m restrict writable : memref<8xf32> to {T8}
      {ROUTES[route]}
      %new = tensor.extract %r[%c2] : {T8}
      return %seen, %new : f32, f32
    }}
    func.func private @same(%t: {T8}) -> {T8} {{ return %t : {T8} }}
    func.func private @update(%u: {T8}, %a: {T4}, %m: memref<8xf32>) -> ({T8}, f32) {{
      %c2 = arith.constant 2 : index
      {UPDATE}
      return %r, %seen : {T8}, f32
    }}"""
    assert tenbuf.run(tenbuf.bufferize(parse(text)), "entry", WHOLE, PART, True) == (12, -1)


def test_under_opt_an_argument_may_be_the_programs_memory():
    update = UPDATE.replace(f"negf ins(%a : {T4})", "fill ins(%x : f32)")
    text = f"""func.func @f(%u: {T8}, %x: f32, %m: memref<8xf32>) -> ({T8}, f32) {{
      %c2 = arith.constant 2 : index
      {update}
      return %r, %seen : {T8}, f32
    }}"""
    output = str(tenbuf.optimize(text, "eliminate-empty-tensors", CONTEXT))
    assert output.index("memref.load") < output.index("tensor.extract_slice") < output.index("linalg.fill")


def test_a_read_stays_behind_the_assertion_in_a_call():
    text = f"""func.func @entry(%t: {T4} {DONATED}, %x: f32, %at: index)
        -> ({T4}, f32) {{
      %c0 = arith.constant 0 : index
      %fits = arith.cmpi eq, %at, %c0 : index
      %u = tensor.insert %x into %t[%c0] : {T4}
      call @require(%fits) : (i1) -> ()
      %old = tensor.extract %t[%at] : {T4}
      return %u, %old : {T4}, f32
    }}
    func.func private @require(%c: i1) {{ cf.assert %c, "out of range"  return }}"""
    assert_aborts(text, PART, 1.0, 100)


def test_the_scheduler_keeps_the_update_of_a_donated_argument_behind_an_assertion():
    """With the update first, %second could take the buffer of %first."""
    text = f"""func.func @entry(%t: {T4} {DONATED}, %a: {T4}, %x: f32) -> ({T4}, {T4}) {{
      %c0 = arith.constant 0 : index
      %e = tensor.empty() : {T4}
      %first = linalg.negf ins(%a : {T4}) outs(%e : {T4}) -> {T4}
      %second = linalg.add ins(%first, %first : {T4}, {T4}) outs(%e : {T4}) -> {T4}
      %seen = tensor.extract %second[%c0] : {T4}
      %holds = arith.cmpf oeq, %seen, %x : f32
      cf.assert %holds, "differs"
      %u = linalg.add ins(%t, %first : {T4}, {T4}) outs(%t : {T4}) -> {T4}
      return %u, %second : {T4}, {T4}
    }}"""
    check_in_interpreter(text, PART, PART, 0.0, traps=True)


@pytest.mark.parametrize(
    ("before", "after"),
    [('"gpu.barrier"() : () -> ()', ""), ('"my.task"() ({', '"my.yield"() : () -> () }) : () -> ()')],
    ids=["barrier", "task"],
)
@pytest.mark.parametrize(
    "user",
    [
        f"linalg.conv_1d ins(%f, %a : {T4}, tensor<1xf32>) outs(%f : {T4}) -> {T4}",
        f"tensor.insert_slice %f into %t[2] [4] [1] : {T4} into {T8}",
    ],
    ids=["refill", "placement"],
)
def test_a_fill_crosses_no_barrier_and_enters_no_task(before, after, user):
    text = f"""func.func @f(%t: {T8} {DONATED}, %a: tensor<1xf32>, %x: f32) {{
      %e = tensor.empty() : {T4}
      %f = linalg.fill ins(%x : f32) outs(%e : {T4}) -> {T4}
      {before}
      %r = {user}
      "my.use"(%r) : ({user.split()[-1]}) -> ()
      {after}
      return
    }}"""
    output = tenbuf.bufferize(tenbuf.parse(text, context=FOREIGN), allow_unknown_ops=True)
    ahead, behind = str(output).split(before.split('"')[1])
    assert "linalg.fill" in ahead
    assert "linalg.fill" not in behind
    assert "memref.subview" not in ahead


@pytest.mark.parametrize("pipeline", ["cse", "canonicalize"])
def test_a_task_keeps_its_own_constants(pipeline):
    text = """func.func @f(%m: memref<i32>) {
      %a = arith.constant 7 : i32
      memref.store %a, %m[] : memref<i32>
      %token = "async.execute"() <{operandSegmentSizes = array<i32: 0, 0>}> ({
        %b = arith.constant 7 : i32
        memref.store %b, %m[] : memref<i32>
        "async.yield"() : () -> ()
      }) : () -> !async.token
      "async.await"(%token) : (!async.token) -> ()
      return
    }"""
    assert str(tenbuf.optimize(text, pipeline, FOREIGN)).count("arith.constant") == 2


BIG = "tensor<1000000000000xf32>"
PADDED = f"""tensor.pad %part low[0] high[999999999996] {{ ^bb0(%p: index): tensor.yield %x : f32 }}
    : {T4} to {BIG}"""
NESTS = {
    "one tile": f"""%tile = {PADDED.replace("%part", "%a")}
        %y = tensor.extract %tile[%i] : {BIG}
        %next = tensor.insert %y into %c[%i] : {T4}""",
    "packed tiles": f"""%next = scf.for %j = %c0 to %c4 step %c1 iter_args(%d = %c) -> {T4} {{
        %at = arith.divui %j, %n : index
        %part = tensor.extract_slice %a[%at] [4] [1] : {T4} to {T4}
        %tile = {PADDED}
        %y = tensor.extract %tile[%i] : {BIG}
        %new = tensor.insert %y into %d[%j] : {T4}
        scf.yield %new : {T4} }}""",
    "accumulator": f"""%tile = {PADDED.replace("%part", "%c")}
        %new = linalg.negf ins(%tile : {BIG}) outs(%tile : {BIG}) -> {BIG}
        %next = tensor.extract_slice %new[0] [4] [1] : {BIG} to {T4}""",
}


@pytest.mark.parametrize("nest", NESTS)
def test_a_hoisted_pad_takes_no_memory_if_its_loop_does_not_run(nest):
    text = f"""func.func @entry(%t: {T4} {DONATED}, %a: {T4}, %x: f32, %n: index)
        -> {T4} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%c = %t) -> {T4} {{
        {NESTS[nest]}
        scf.yield %next : {T4}
      }}
      return %r : {T4}
    }}"""
    hoisted = str(tenbuf.optimize(text, "hoist-padding", CONTEXT))
    assert hoisted != str(parse(text))
    output = tenbuf.bufferize(parse(text), hoist_padding=True)
    assert tenbuf.execute(output, "entry", PART, PART, 1.0, 0).allocated == 0


M = "tensor<4x4xi32>"
COUNT = """%old = memref.load %m[] : memref<i32>
  %new = arith.addi %old, %one : i32
  memref.store %new, %m[] : memref<i32>"""
INNER_PAD = """%y = scf.if %yes -> i32 {
    %p = tensor.pad %a low[1, 1] high[1, 1] { ^bb0(%k: index, %l: index): tensor.yield %one : i32 }
        : tensor<2x2xi32> to tensor<4x4xi32>
    %sum = arith.addi %p, %p : tensor<4x4xi32>
    %element = tensor.extract %sum[%i, %j] : tensor<4x4xi32>
    scf.yield %element : i32
  } else { scf.yield %one : i32 }"""
HOLDERS = {
    "generate": f"tensor.generate {{ ^bb0(%i: index, %j: index): $ tensor.yield %y : i32 }} : {M}",
    "pad": f"""tensor.pad %a low[1, 1] high[1, 1] {{ ^bb0(%i: index, %j: index): $ tensor.yield %y : i32 }}
        : tensor<2x2xi32> to {M}""",
    "generic": f"""linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>],
        iterator_types = ["parallel", "parallel"]}} outs(%e : {M}) {{ ^bb0(%out: i32):
        %i = linalg.index 0 : index  %j = linalg.index 1 : index $ linalg.yield %y : i32 }} -> {M}""",
}
BODIES = {
    "store": COUNT.replace("%new", "%y"),
    "call": "%y = func.call @count(%m) : (memref<i32>) -> i32",
    "pad in a branch": INNER_PAD,
}


@pytest.mark.parametrize("is_used", [True, False])
@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("holder", HOLDERS)
def test_a_body_runs_as_often_and_in_the_same_order(holder, body, is_used):
    text = f"""func.func @entry(%m: memref<i32>, %a: tensor<2x2xi32>, %b: {M}, %yes: i1) -> ({M}, {M}, i32) {{
      %one = arith.constant 1 : i32
      %e = tensor.empty() : {M}
      %r = {HOLDERS[holder].replace("$", BODIES[body])}
      %count = memref.load %m[] : memref<i32>
      %twice = linalg.add ins(%r, %r : {M}, {M}) outs(%r : {M}) -> {M}
      return {"%r, %twice" if is_used else "%b, %b"}, %count : {M}, {M}, i32
    }}
    func.func private @count(%m: memref<i32>) -> i32 {{
      %one = arith.constant 1 : i32
      {COUNT}
      return %new : i32
    }}"""
    a, b = (np.arange(size * size, dtype=np.int32).reshape(size, size) for size in (2, 4))
    count = check_in_interpreter(text, np.zeros((), np.int32), a, b, True).after.results[2]
    assert count == (0 if body == "pad in a branch" else 12 if holder == "pad" else 16)
