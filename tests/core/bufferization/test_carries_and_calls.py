"""What loops and calls cost. Each program runs on both values of its condition."""

from itertools import pairwise

import numpy as np
import pytest
from support.checking import check_in_interpreter, parse
from support.mlir import mlir_opt, needs_mlir

import tenbuf

T, D = "tensor<8x8xf32>", "tensor<?x8xf32>"
DONATED = "{bufferization.writable = true}"
BYTES = 256
ROW = 32


def cost(body, *, helper="", donated="", result=T, type_=T, flag=True, trips=5):
    """The bytes at the peak, allocated and copied."""
    text = f"""{helper}
    func.func @entry(%a: $T {donated}, %b: $T {donated}, %w: {T}, %c: i1, %n: index) -> {result} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %zero = arith.constant 0.0 : f32
      {body}
    }}""".replace("$T", type_)
    tensors = np.random.default_rng(0).integers(-2, 3, (3, 8, 8)).astype(np.float32)
    after = check_in_interpreter(text, *tensors, np.array(flag), np.array(trips), function="entry").after
    return after.peak, after.allocated, after.copied


def added(name, first, second):
    return f"""{name}.e = tensor.empty() : $T
      {name} = linalg.add ins({first}, {second} : $T, $T) outs({name}.e : $T) -> $T"""


def product(name, first, second):
    return f"""{name}.zero = arith.constant 0.0 : f32
      {name}.e = tensor.empty() : $T
      {name}.z = linalg.fill ins({name}.zero : f32) outs({name}.e : $T) -> $T
      {name} = linalg.matmul ins({first}, {second} : $T, $T) outs({name}.z : $T) -> $T"""


def loop_of_two(body):
    """`body` turns %x and %y into %p and %q. %odd changes from one iteration to the next."""
    return f"""%r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%x = %a, %y = %b) -> ($T, $T) {{
        %odd = arith.index_cast %i : index to i1
        {body}
        scf.yield %p, %q : $T, $T
      }}
      %u = tensor.extract %r#0[%c1, %c1] : $T
      %v = tensor.extract %r#1[%c1, %c2] : $T
      %d = arith.subf %u, %v : f32
      return %d : f32"""


SWAPS = {
    "branch": """%s, %q = scf.if %odd -> ($T, $T) { scf.yield %y, %x : $T, $T }
        else { scf.yield %x, %y : $T, $T }""",
    "selects": """%s = arith.select %odd, %y, %x : $T
        %q = arith.select %odd, %x, %y : $T""",
    "twice": """%k = arith.select %c, %y, %x : $T
        %l = arith.select %c, %x, %y : $T
        %s, %q = scf.if %odd -> ($T, $T) { scf.yield %l, %k : $T, $T } else { scf.yield %k, %l : $T, $T }""",
}
UPDATE = "\n%p = linalg.add ins(%s, %q : $T, $T) outs(%s : $T) -> $T"


@pytest.mark.parametrize("type_", [T, D])
@pytest.mark.parametrize("swap", SWAPS.values(), ids=SWAPS)
def test_carries_that_trade_places_swap_buffers(swap, type_):
    assert cost(loop_of_two(swap + UPDATE), donated=DONATED, result="f32", type_=type_) == (0, 0, 0)


def test_a_long_chain_of_swaps_copies_nothing():
    names = [("%x", "%y"), *[(f"%x{at}", f"%y{at}") for at in range(11)], ("%s", "%q")]
    swaps = [
        f"{first} = arith.select %odd, {y}, {x} : $T\n{second} = arith.select %odd, {x}, {y} : $T"
        for (x, y), (first, second) in pairwise(names)
    ]
    assert cost(loop_of_two("\n".join(swaps) + UPDATE), donated=DONATED, result="f32") == (0, 0, 0)


@pytest.mark.parametrize("flag", [False, True])
def test_selects_by_different_conditions_may_give_one_buffer(flag):
    swap = "%s = arith.select %odd, %y, %x : $T\n%q = arith.select %c, %x, %y : $T"
    assert cost(loop_of_two(swap + UPDATE), donated=DONATED, result="f32", flag=flag)[1] > 0


KEEPS = {
    "select": f"{product('%new', '%x', '%w')}\n%p = arith.select %odd, %new, %x : $T",
    "in one arm": f"""%p = scf.if %odd -> $T {{
          {product("%new", "%x", "%w")}
          scf.yield %new : $T
        }} else {{ scf.yield %x : $T }}""",
    "in both arms": f"""%p = scf.if %odd -> $T {{
          {product("%new", "%x", "%w")}
          scf.yield %new : $T
        }} else {{
          {product("%other", "%w", "%x")}
          scf.yield %other : $T
        }}""",
}


@pytest.mark.parametrize("keep", KEEPS.values(), ids=KEEPS)
def test_a_new_or_old_carry_needs_one_spare(keep):
    body = f"{keep}\n%q = linalg.add ins(%y, %p : $T, $T) outs(%y : $T) -> $T"
    assert cost(loop_of_two(body), donated=DONATED, result="f32") == (BYTES, BYTES, 0)


def test_the_buffer_that_is_not_kept_is_no_spare_if_another_slot_takes_it():
    body = f"""{product("%new", "%x", "%y")}
        %p = arith.select %odd, %new, %x : $T
        %q = arith.select %odd, %x, %new : $T"""
    assert cost(loop_of_two(body), donated=DONATED, result="f32")[2] == 0


@pytest.mark.parametrize("trips", [0, 1, 5])
@pytest.mark.parametrize("parts", [("%rows", "%row"), ("%row", "%rows")], ids=["append", "prepend"])
def test_a_growing_carry_is_allocated_once(parts, trips):
    row = "tensor<1x8xf32>"
    types = ", ".join(row if part == "%row" else D for part in parts)
    body = f"""%r = scf.for %i = %c0 to %n step %c2 iter_args(%rows = %a) -> {D} {{
        %old = tensor.extract_slice %rows[%i, 0] [1, 8] [1, 1] : {D} to {row}
        %e = tensor.empty() : {row}
        %row = linalg.negf ins(%old : {row}) outs(%e : {row}) -> {row}
        %longer = tensor.concat dim(0) {", ".join(parts)} : ({types}) -> {D}
        scf.yield %longer : {D}
      }}
      return %r : {D}"""
    final = BYTES + ROW * ((trips + 1) // 2)
    assert cost(body, result=D, type_=D, trips=trips) == (final, final, BYTES)


def helper(body):
    return f"func.func private @f(%x: $T, %y: $T, %c: i1) -> $T {{\n{body}\nreturn %r : $T\n}}"


def call(name, first, second="%b"):
    return f"{name} = func.call @f({first}, {second}, %c) : ($T, $T, i1) -> $T\n"


CHAIN = call("%p", "%a") + call("%q", "%p") + call("%r", "%q") + "return %r : $T"
ELEMENTWISE = helper(f"{added('%h', '%x', '%y')}\n{added('%r', '%h', '%y')}")
TWO_LAYERS = helper(f"{product('%h', '%x', '%y')}\n{product('%r', '%h', '%y')}")
MAYBE = helper(f"""%r = scf.if %c -> $T {{
    {product("%h", "%x", "%y")}
    scf.yield %h : $T
  }} else {{ scf.yield %x : $T }}""")


def test_calls_compute_in_their_dying_argument():
    assert cost(CHAIN, helper=ELEMENTWISE) == (BYTES, BYTES, 0)


def test_calls_of_dynamic_size_do_too():
    body = """%c0 = arith.constant 0 : index
      %rows = tensor.dim %x, %c0 : $T
      %e = tensor.empty(%rows) : $T
      %r = linalg.add ins(%x, %y : $T, $T) outs(%e : $T) -> $T"""
    assert cost(CHAIN, helper=helper(body), result=D, type_=D) == (BYTES, BYTES, 0)


@pytest.mark.parametrize("last", ["%x", "%y"])
def test_an_argument_that_is_read_after_the_first_write_is_not_the_destination(last):
    body = f"{added('%h', '%x', '%y')}\n{added('%r', '%h', last)}"
    chain = call("%p", "%a") + call("%r", "%p", "%p") + "return %r : $T"
    assert cost(chain, helper=helper(body)) == (2 * BYTES, 2 * BYTES, 0)


def test_calls_share_their_scratch():
    assert cost(CHAIN, helper=TWO_LAYERS) == (2 * BYTES, 2 * BYTES, 0)


def test_calls_in_a_loop_allocate_nothing_in_each_iteration():
    body = f"""%r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %a) -> $T {{
        {call("%p", "%t")}
        scf.yield %p : $T
      }}
      return %r : $T"""
    assert cost(body, helper=TWO_LAYERS, donated=DONATED, trips=3) == (BYTES, BYTES, 0)


def test_a_call_computes_its_part_of_a_concat():
    wide = "tensor<8x16xf32>"
    body = call("%p", "%a") + call("%q", "%w")
    body += f"%r = tensor.concat dim(1) %p, %q : ($T, $T) -> {wide}\nreturn %r : {wide}"
    assert cost(body, helper=ELEMENTWISE, result=wide) == (2 * BYTES, 2 * BYTES, 0)


def test_a_result_that_is_allocated_late_does_not_raise_the_peak():
    layers = f"{product('%g', '%x', '%y')}\n{product('%h', '%g', '%y')}\n{product('%r', '%h', '%y')}"
    assert cost(call("%r", "%a") + "return %r : $T", helper=helper(layers))[0] == 2 * BYTES


@pytest.mark.parametrize("flag", [False, True])
def test_a_helper_returns_its_argument_with_no_copy(flag):
    body = call("%p", "%a") + "%v = tensor.extract %p[%c1, %c1] : $T\nreturn %v : f32"
    assert cost(body, helper=MAYBE, result="f32", flag=flag) == (BYTES * flag, BYTES * flag, 0)


@pytest.mark.parametrize("flag", [False, True])
def test_a_caller_that_updates_the_result_copies_only_on_that_path(flag):
    body = call("%p", "%a") + "%r = tensor.insert %zero into %p[%c1, %c1] : $T\nreturn %r : $T"
    assert cost(body, helper=MAYBE, flag=flag) == (BYTES, BYTES, 0 if flag else BYTES)


@pytest.mark.parametrize("flag", [False, True])
def test_an_argument_that_was_not_returned_is_freed_after_the_call(flag):
    body = f"{added('%t', '%a', '%b')}\n{call('%p', '%t')}{product('%r', '%p', '%w')}\nreturn %r : $T"
    peak, _, copied = cost(body, helper=MAYBE, flag=flag)
    assert (peak, copied) == (2 * BYTES, 0)


def check_and_verify(text):
    check_in_interpreter(text, function="entry")
    mlir_opt(str(tenbuf.bufferize(parse(text))))


@needs_mlir
@pytest.mark.parametrize("parts", ["%rows, %row", "%row, %rows"], ids=["append", "prepend"])
@pytest.mark.parametrize(("first", "added", "width"), [(0, 1, 8), (2, 0, 8), (0, 0, 8), (2, 1, 0)])
def test_a_growing_carry_may_have_empty_parts(parts, first, added, width):
    start, row, rows = (f"tensor<{count}x{width}xf32>" for count in (first, added, "?"))
    types = parts.replace("%rows", rows).replace("%row", row)
    check_and_verify(f"""func.func @entry(%a: {start}, %row: {row}) -> {rows} {{
      %init = tensor.cast %a : {start} to {rows}
      %r = affine.for %i = 0 to 3 iter_args(%rows = %init) -> {rows} {{
        %longer = tensor.concat dim(0) {parts} : ({types}) -> {rows}
        affine.yield %longer : {rows}
      }}
      return %r : {rows} }}""")


@needs_mlir
def test_a_carry_may_grow_by_a_memref():
    check_and_verify(f"""func.func @entry(%a: {D}, %m: memref<?x8xf32>) -> {D} {{
      %r = affine.for %i = 0 to 3 iter_args(%rows = %a) -> {D} {{
        %new = bufferization.to_tensor %m restrict : memref<?x8xf32> to {D}
        %longer = tensor.concat dim(0) %rows, %new : ({D}, {D}) -> {D}
        affine.yield %longer : {D}
      }}
      return %r : {D} }}""")


@needs_mlir
def test_a_result_size_may_follow_from_an_affine_induction_variable():
    check_and_verify(f"""func.func private @f(%n: index, %x: f32) -> {D} {{
      %rows = affine.apply affine_map<()[n] -> (n + 1)>()[%n]
      %e = tensor.empty(%rows) : {D}
      %r = linalg.fill ins(%x : f32) outs(%e : {D}) -> {D}
      return %r : {D}
    }}
    func.func @entry(%m: memref<4xf32>, %x: f32) {{
      affine.for %i = 0 to 4 {{
        %r = func.call @f(%i, %x) : (index, f32) -> {D}
        %v = tensor.extract %r[%i, %i] : {D}
        affine.store %v, %m[%i] : memref<4xf32>
      }}
      return }}""")
