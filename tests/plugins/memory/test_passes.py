"""The passes that take memref programs, on programs that no bufferizer wrote."""

import numpy as np
import pytest
from support.checking import parse

import tenbuf

M = "memref<4xf32>"
ALLOC = f"%m = memref.alloc() : {M}\n linalg.fill ins(%x : f32) outs(%m : {M})"
ADD = f"linalg.add ins(%m, %out : {M}, {M}) outs(%out : {M})"
FREE = f"memref.dealloc %m : {M}"
LOOP = "scf.for %i = %c0 to %c3 step %c1"
CALLEES = f"""func.func private @release(%m: {M}) {{ {FREE}\n return }}
func.func private @same(%m: {M}) -> {M} {{ return %m : {M} }}
func.func private @make(%x: f32) -> {M} {{ {ALLOC}\n return %m : {M} }}
"""


def program(body, results=""):
    constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 3))
    ending = "" if results else "return"
    head = f"func.func @f(%out: {M}, %x: f32, %c: i1) -> ({results})"
    return f"{CALLEES}{head} {{\n{constants}{body}\n{ending}\n}}"


def after(text, pipeline, condition=True):
    """The output, and its execution, which agrees with the original's."""
    original, inputs = parse(text), (np.arange(4, dtype=np.float32), np.float32(2), np.bool_(condition))
    result = str(tenbuf.optimize(original, pipeline))
    return result, tenbuf.check(original, "f", *inputs, against=parse(result)).after


@pytest.mark.parametrize("ending", ["", FREE])
def test_a_temporary_leaves_its_loops(ending):
    text = program(f"{LOOP} {{ {LOOP.replace('%i', '%j')} {{ {ALLOC}\n {ADD}\n {ending} }} }}")
    _, run = after(text, "buffer-loop-hoisting")
    assert (run.allocated, bool(run.leaks)) == (16, not ending)


STAYING = {
    "yielded": f"""%r = {LOOP} iter_args(%old = %out) -> {M} {{ {ALLOC}
        linalg.add ins(%old, %m : {M}, {M}) outs(%m : {M})\n scf.yield %m : {M} }}
        memref.copy %r, %out : {M} to {M}""",
    "freed by a callee": f"{LOOP} {{ {ALLOC}\n {ADD}\n func.call @release(%m) : ({M}) -> () }}",
    "freed on one path": f"{LOOP} {{ {ALLOC}\n {ADD}\n scf.if %c {{ {FREE} }} }}",
    "in a parallel loop": f"scf.forall (%i) in (3) {{ {ALLOC} }}",
}


@pytest.mark.parametrize("name", STAYING)
def test_a_buffer_that_outlives_its_round_or_is_not_private_stays(name):
    pipeline = "buffer-hoisting,buffer-loop-hoisting,promote-buffers-to-stack,optimize-allocation-liveness"
    assert after(program(STAYING[name]), pipeline)[1].allocated == 48


def test_a_stored_buffer_stays():
    text = program(
        f"%box = memref.alloca() : memref<{M}>\n {LOOP} {{ {ALLOC}\n memref.store %m, %box[] : memref<{M}> }}"
    )
    assert str(tenbuf.optimize(parse(text), "buffer-loop-hoisting")) == str(parse(text))


def test_a_raw_pointer_keeps_its_buffer_until_the_block_ends():
    body = f"""{ALLOC}\n %p = memref.extract_aligned_pointer_as_index %m : {M} -> index
        "my.read"(%p) : (index) -> ()"""
    result = tenbuf.optimize(
        parse(program(body)), "buffer-deallocation-pipeline,optimize-allocation-liveness"
    )
    assert [op.name for op in result.functions()[-1].body][-3:] == [
        "my.read",
        "memref.dealloc",
        "func.return",
    ]


def test_what_an_unregistered_region_yields_is_not_freed():
    text = program(f'%r = "my.region"() ({{ {ALLOC}\n "my.yield"(%m) : ({M}) -> () }}) : () -> {M}')
    function = tenbuf.optimize(parse(text), "buffer-deallocation-pipeline").functions()[-1]
    assert [op.name for op in function.walk()[-2:]] == ["my.yield", "func.return"]


def test_a_yielded_buffer_is_allocated_ahead_of_its_branch():
    body = f"""%r = scf.if %c -> {M} {{ {ALLOC}\n scf.yield %m : {M} }} else {{ scf.yield %out : {M} }}
        linalg.add ins(%r, %out : {M}, {M}) outs(%out : {M})"""
    for condition in (True, False):
        _, run = after(program(body), "buffer-hoisting,buffer-deallocation-pipeline", condition)
        assert (run.allocated, bool(run.leaks)) == (16, False)


def test_stack_promotion():
    text = program(f"{ALLOC}\n {ADD}\n {FREE}")
    assert after(text, "promote-buffers-to-stack")[0].count("memref.alloca") == 1
    assert "memref.alloca" not in after(text, "promote-buffers-to-stack{max-alloc-size-in-bytes=15}")[0]
    returned = program(f"{ALLOC}\n %r = call @same(%m) : ({M}) -> {M}\n return %r : {M}", M)
    assert "memref.alloca" not in after(returned, "promote-buffers-to-stack")[0]


def test_a_free_moves_up_to_the_last_use_of_any_alias():
    second = f"{ALLOC}\n {ADD}\n {FREE}".replace("%m", "%n")
    alias = f"%v = call @same(%m) : ({M}) -> {M}\n {ADD.replace('%m', '%v')}"
    text = program(f"{ALLOC}\n {alias}\n {second}\n {FREE}")
    assert [after(text, pipeline)[1].peak for pipeline in ("", "optimize-allocation-liveness")] == [32, 16]


@pytest.mark.parametrize("name", ["yielded", "freed by a callee"])
def test_deallocation_frees_each_buffer_once(name):
    assert not after(program(STAYING[name]), "buffer-deallocation-pipeline")[1].leaks


@pytest.mark.parametrize(("options", "copied"), [("", 16), ("private-function-dynamic-ownership", 0)])
def test_a_caller_owns_what_is_returned(options, copied):
    text = program(f"%m = call @same(%out) : ({M}) -> {M}\n {ADD}")
    _, run = after(text, f"buffer-deallocation-pipeline{{{options}}}")
    assert (run.copied, bool(run.leaks)) == (copied, False)


@pytest.mark.parametrize("size", [2, 8, "?"])
@pytest.mark.parametrize("pipeline", ["expand-realloc", "buffer-deallocation-pipeline"])
def test_realloc(size, pipeline):
    new = f"memref<{size}xf32>"
    ending = f"memref.dealloc %n : {new}" if pipeline == "expand-realloc" else ""
    body = f"{ALLOC}\n %n = memref.realloc %m{'(%c3)' * (size == '?')} : {M} to {new}"
    body += f"\n %y = memref.load %n[%c1] : {new}"
    result, run = after(program(f"{body}\n {ending}\n return %y : f32", "f32"), pipeline)
    assert "realloc" not in result and not run.leaks


@pytest.mark.parametrize("condition", [True, False])
def test_a_conditional_dealloc_frees_aliases_once_and_spares_what_is_retained(condition):
    body = f"""{ALLOC}\n %n = memref.alloc() : {M}\n %true = arith.constant true
        %either = arith.select %c, %m, %n : {M}
        %kept = bufferization.dealloc (%m, %n, %either : {M}, {M}, {M}) if (%true, %true, %c)
            retain (%m : {M})
        {ADD}\n bufferization.dealloc (%m : {M}) if (%kept)"""
    result, run = after(
        program(body), "buffer-deallocation-simplification,bufferization-lower-deallocations", condition
    )
    assert "bufferization" not in result and not run.leaks


def test_equivalent_results_are_dropped():
    result, _ = after(
        program(f"%m = call @same(%out) : ({M}) -> {M}\n {ADD}"), "drop-equivalent-buffer-results"
    )
    assert f"@same(%arg0: {M}) {{" in result


@pytest.mark.parametrize(("options", "copied"), [("", 16), ("hoist-static-allocs", 0)])
def test_out_parameters(options, copied):
    text = program(f"%m = call @make(%x) : (f32) -> {M}\n {ADD}")
    result, run = after(text, f"buffer-results-to-out-params{{add-result-attr {options}}}")
    assert f"@make(%arg0: f32, %arg1: {M} {{bufferize.result}}) {{" in result
    assert run.copied == copied


def test_an_out_parameter_of_dynamic_shape_needs_its_sizes():
    text = """func.func private @sized(%n: index) -> memref<?xf32> {
      %m = memref.alloc(%n) : memref<?xf32>
      return %m : memref<?xf32>
    }""" + program(
        "%m = call @sized(%c3) : (index) -> memref<?xf32>\n"
        "%n = memref.dim %m, %c0 : memref<?xf32>\n return %n : index",
        "index",
    )
    assert (
        "@sized(%arg0: index, %arg1: memref<?xf32>) {"
        in after(text, "buffer-results-to-out-params{hoist-dynamic-allocs}")[0]
    )
    with pytest.raises(tenbuf.TenbufError, match="dynamically shaped result"):
        after(text, "buffer-results-to-out-params")


def test_cse_respects_writes_and_dominance():
    load = f"memref.load %out[%c0] : {M}"
    body = f"""%a = {load}\n %b = {load}\n memref.store %x, %out[%c0] : {M}\n %d = {load}
        cf.cond_br %c, ^left, ^right
      ^left:\n %l = arith.mulf %a, %d : f32\n %k = arith.mulf %b, %d : f32\n return %l, %k : f32, f32
      ^right:\n %r = arith.mulf %a, %d : f32\n return %r, %b : f32, f32"""
    result, _ = after(program(body, "f32, f32"), "cse")
    assert (result.count("memref.load"), result.count("arith.mulf")) == (2, 2)
