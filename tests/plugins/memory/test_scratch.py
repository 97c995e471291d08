"""Scratch is shared and hoisted wherever that does not raise the peak."""

import numpy as np
import pytest
from support.checking import check_in_interpreter

CONSTANTS = "\n".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 3, 8, 20))


def scratch(name, shape, sizes="", element="f32", total="%sum"):
    """Ops that make a temporary, and give `%name`, which is `total`."""
    type_, zeros = f"tensor<{shape}x{element}>", ", ".join(["%c0"] * len(shape.split("x")))
    there, back = ("extf", "truncf") if element == "f64" else ("bitcast", "bitcast")
    return f"""
      %{name}_x = arith.{there} {total} : f32 to {element}
      %{name}_t = tensor.splat %{name}_x{f"[{sizes}]" if sizes else ""} : {type_}
      %{name}_u = tensor.insert %{name}_x into %{name}_t[{zeros}] : {type_}
      %{name}_y = tensor.extract %{name}_u[{zeros.replace("%c0", "%at")}] : {type_}
      %{name} = arith.{back} %{name}_y : {element} to f32"""


def run(body, *numbers, functions=""):
    """`body` gives `%r`, from `%x` and from the indices `%n` and `%m`."""
    text = f"""{functions}
    func.func @entry(%x: f32, %at: index, %n: index, %m: index) -> f32 {{
      {CONSTANTS}
      {body}
      return %r : f32
    }}"""
    return check_in_interpreter(text, np.float32(2), 0, *(*numbers, 0, 0)[:2], function="entry").after


def loop(body, upper="%c20", step="%c8", result="r", counter="i", init="%x", total="sum", last="%next"):
    return f"""%{result} = scf.for %{counter} = %c0 to {upper} step {step}
        iter_args(%{total} = {init}) -> f32 {{
      {body}
      scf.yield {last} : f32
    }}"""


TILE = "%rows = affine.min affine_map<(i)[n] -> (8, n - i)>(%i)[%n]"
SIZES = {
    "affine.min": (TILE, 8),
    "arith.minsi": ("%left = arith.subi %n, %i : index\n%rows = arith.minsi %left, %c8 : index", 8),
    "shrinking": ("%rows = arith.subi %n, %i : index", 20),
}


@pytest.mark.parametrize("size", SIZES)
def test_scratch_of_bounded_size_is_allocated_once(size):
    ops, most = SIZES[size]
    after = run(loop(ops + scratch("next", "?x4", "%rows"), "%n"), 20)
    assert after.allocated == after.peak == most * 16


@pytest.mark.parametrize(("upper", "step", "most"), [("%n", "%c1", 20), ("%c20", "%c8", 17)])
def test_scratch_that_grows_has_its_last_size_from_the_start(upper, step, most):
    after = run(loop("%rows = arith.addi %i, %c1 : index" + scratch("next", "?x4", "%rows"), upper, step), 20)
    assert after.allocated == after.peak == most * 16


def test_static_and_dynamic_buffers_do_not_wait_through_one_another():
    first = scratch("a", "?", "%n", total="%x") + scratch("b", "100", total="%a")
    second = scratch("c", "?", "%n", total="%b") + scratch("r", "100", total="%c")
    assert run(first + second, 50).peak == 400


@pytest.mark.parametrize("count", [-3, 0, 5])
def test_the_bound_is_no_more_than_the_largest_tile(count):
    assert run(loop(TILE + scratch("next", "?x4", "%rows"), "%n"), count).peak == max(count, 0) * 16


@pytest.mark.parametrize("counts", [(20, 20), (20, 3), (3, 20), (20, -1)])
def test_bounded_scratch_leaves_a_nest(counts):
    columns = "%columns = affine.min affine_map<(j)[m] -> (8, m - j)>(%j)[%m]"
    body = columns + scratch("inner", "?x?", "%rows, %columns", total="%part")
    inner = loop(body, "%m", result="next", counter="j", init="%sum", total="part", last="%inner")
    after = run(loop(f"{TILE}\n{inner}", "%n"), *counts)
    assert after.allocated == after.peak == 4 * np.prod(np.clip(counts, 0, 8))


def test_scratch_of_two_types_takes_turns_outside_its_loop():
    after = run(loop(scratch("a", "64") + scratch("next", "64", element="f64", total="%a")))
    assert after.allocated == after.peak == 512


def test_dynamic_temporaries_of_two_types_share_memory():
    after = run(scratch("a", "?", "%n", "f64", "%x") + scratch("r", "?", "%n", total="%a"), 100)
    assert after.allocated == after.peak == 800


def test_scratch_is_not_held_while_other_scratch_is_at_its_peak():
    body = f"""{scratch("a", "64")}
      %odd = arith.cmpi ne, %i, %c0 : index
      %next = scf.if %odd -> f32 {{
        {scratch("b", "100", total="%a")}
        scf.yield %b : f32
      }} else {{
        {scratch("c", "90", total="%a")}
        scf.yield %c : f32
      }}"""
    assert run(loop(body)).peak == 400


def test_scratch_is_not_held_while_a_callee_is_at_its_peak():
    callee = f"""func.func private @callee(%sum: f32, %at: index) -> f32 {{
      {CONSTANTS}
      {scratch("r", "100")}
      return %r : f32
    }}"""
    body = scratch("a", "64") + "\n%next = func.call @callee(%a, %at) : (f32, index) -> f32"
    assert run(loop(body), functions=callee).peak == 400


def test_a_loop_may_hold_as_much_as_its_function_does_elsewhere():
    body = f"""{scratch("a", "64")}
      %odd = arith.cmpi ne, %i, %c0 : index
      %next = scf.if %odd -> f32 {{
        {scratch("b", "100", total="%a")}
        scf.yield %b : f32
      }} else {{
        scf.yield %a : f32
      }}"""
    after = run(scratch("first", "200", total="%x") + "\n" + loop(body, init="%first"))
    assert after.peak == 800 and after.allocated <= 800 + 400 + 256


def test_each_thread_keeps_scratch_of_its_own_size():
    text = f"""func.func @entry(%sum: f32, %at: index, %out: tensor<3xf32> {{bufferization.writable = true}})
        -> tensor<3xf32> {{
      {CONSTANTS}
      %r = scf.forall (%i) in (3) shared_outs(%t = %out) -> tensor<3xf32> {{
        %rows = affine.min affine_map<(i) -> (8, 20 - i * 8)>(%i)
        {scratch("a", "?", "%rows", "f64")}
        {scratch("b", "?", "%rows", total="%a")}
        %slot = tensor.extract_slice %t[%i] [1] [1] : tensor<3xf32> to tensor<1xf32>
        %one = tensor.insert %b into %slot[%c0] : tensor<1xf32>
        scf.forall.in_parallel {{
          tensor.parallel_insert_slice %one into %t[%i] [1] [1] : tensor<1xf32> into tensor<3xf32>
        }}
      }}
      return %r : tensor<3xf32>
    }}"""
    assert check_in_interpreter(text, np.float32(2), 0, np.zeros(3, np.float32)).after.allocated == 20 * 8


@pytest.mark.parametrize("kind", ["for", "while"])
def test_a_carry_of_dynamic_size_is_updated_in_place(kind):
    t = "tensor<?xf32>"
    step = f"""%e = tensor.empty(%n) : {t}
        %s = linalg.negf ins(%t : {t}) outs(%e : {t}) -> {t}"""
    loops = {
        "for": f"""%r = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %p) -> {t} {{
          {step}
          scf.yield %s : {t}
        }}""",
        "while": f"""%count, %r = scf.while (%j = %c0, %u = %p) : (index, {t}) -> (index, {t}) {{
          %more = arith.cmpi slt, %j, %c3 : index
          scf.condition(%more) %j, %u : index, {t}
        }} do {{
        ^bb0(%i: index, %t: {t}):
          {step}
          %next = arith.addi %i, %c1 : index
          scf.yield %next, %s : index, {t}
        }}""",
    }
    text = f"""func.func @entry(%a: {t}, %n: index) -> {t} {{
      {CONSTANTS}
      %p = linalg.abs ins(%a : {t}) outs(%a : {t}) -> {t}
      {loops[kind]}
      return %r : {t}
    }}"""
    assert check_in_interpreter(text, np.arange(50, dtype=np.float32), 50).after.allocated == 200


def test_scratch_of_a_loop_that_never_runs_may_have_a_negative_size():
    body = "%rows = arith.subi %c3, %i : index" + scratch("next", "?x4", "%rows")
    assert run(loop(body, "%n").replace("%c0 to", "%c8 to"), 0).peak == 0
