"""A loaded value survives whatever is stored later."""

import numpy as np
import pytest
from support.checking import check_in_interpreter, parse

import tenbuf

HEAD = """!t = tensor<4xf32>
ml_program.global private mutable @g(dense<[1.0, 2.0, 3.0, 4.0]> : !t) : !t
ml_program.global private mutable @h(dense<5.0> : !t) : !t
ml_program.global private @fixed(dense<7.0> : !t) : !t
ml_program.global private mutable @count(2 : i32) : i32
func.func private @put(%t: !t) { ml_program.global_store @g = %t : !t  return }
func.func private @get() -> !t { %t = ml_program.global_load @g : !t  return %t : !t }
func.func private @bump(%x: f32, %i: index) {
  %old = ml_program.global_load @g : !t
  %new = tensor.insert %x into %old[%i] : !t
  ml_program.global_store @g = %new : !t
  return
}
"""
LOAD = "%r = ml_program.global_load @g : !t\n"
OLD = "%old = ml_program.global_load @g : !t\n"
INSERT = "%new = tensor.insert %x into %old[%i] : !t\n"
UPDATE = f"{LOAD}%new = tensor.insert %x into %r[%i] : !t\n"
STORE = "ml_program.global_store @g = %new : !t\n"
LOOP = "%c0 = arith.constant 0 : index  %c3 = arith.constant 3 : index  %r = scf.for %k = %c0 to %c3 step %i"
GIVEN, FIRST, UPDATED = [9, 8, 7, 6], [1, 2, 3, 4], [1, 0.5, 3, 4]
PROGRAMS = {
    "store": (f"{LOAD}ml_program.global_store @g = %a : !t", FIRST),
    "update": (UPDATE + STORE, FIRST),
    "store in a callee": (f"{LOAD}call @put(%a) : (!t) -> ()", FIRST),
    "update in a callee": (f"{LOAD}call @bump(%x, %i) : (f32, index) -> ()", FIRST),
    "load in a callee": ("%r = call @get() : () -> !t  call @bump(%x, %i) : (f32, index) -> ()", FIRST),
    "no store": (f"{UPDATE}ml_program.global_store @h = %new : !t", FIRST),
    "load amid an update": (
        f"{OLD}{INSERT} %r = call @get() : () -> !t {STORE}",
        FIRST,
    ),
    "write after the store": (
        f"{OLD}{INSERT}{STORE} %r = linalg.negf ins(%new : !t) outs(%new : !t) -> !t",
        [-1, -0.5, -3, -4],
    ),
    "another value is stored": (
        f"{OLD}%r = tensor.insert %x into %old[%i] : !t  ml_program.global_store @g = %a : !t",
        UPDATED,
    ),
    "old value is stored": (
        "%new = ml_program.global_load @g : !t  %r = tensor.insert %x into %new[%i] : !t " + STORE,
        UPDATED,
    ),
    "swap": (
        f"{LOAD}%new = ml_program.global_load @h : !t  ml_program.global_store @h = %r : !t {STORE}",
        FIRST,
    ),
    "later iteration": (
        f"""{LOOP} iter_args(%last = %a) -> !t {{
          %old = ml_program.global_load @g : !t
          %new = linalg.add ins(%old, %last : !t, !t) outs(%old : !t) -> !t
          {STORE} scf.yield %old : !t
        }}""",
        [11, 12, 13, 14],
    ),
    "carried update": (
        f"""{LOOP} iter_args(%last = %a) -> !t {{
          %old = ml_program.global_load @g : !t
          %twice = linalg.add ins(%old, %old : !t, !t) outs(%old : !t) -> !t
          %new = linalg.add ins(%twice, %last : !t, !t) outs(%twice : !t) -> !t
          {STORE} scf.yield %new : !t
        }}""",
        [99, 108, 117, 126],
    ),
    "shifted": (
        f"""%old = ml_program.global_load @g : !t
        %head = tensor.extract_slice %old[0] [3] [1] : !t to tensor<3xf32>
        %new = tensor.insert_slice %head into %old[1] [3] [1] : tensor<3xf32> into !t
        {STORE} %r = call @get() : () -> !t""",
        [1, 1, 2, 3],
    ),
    "constant": (
        "%c = ml_program.global_load_const @fixed : !t  %r = tensor.insert %x into %c[%i] : !t",
        [7, 0.5, 7, 7],
    ),
    "scalar": (
        """%n = ml_program.global_load @count : i32  %m = arith.addi %n, %n : i32
        ml_program.global_store @count = %m : i32  %k = ml_program.global_load @count : i32
        %y = arith.sitofp %k : i32 to f32  %r = tensor.insert %y into %a[%i] : !t""",
        [9, 4, 7, 6],
    ),
}


def program(body, result="return %r : !t"):
    return (
        f"{HEAD}func.func @f(%a: !t, %x: f32, %i: index){' -> !t' * ('%r' in result)} {{\n{body}\n{result} }}"
    )


@pytest.mark.parametrize("options", [{}, {"donate": True}, {"optimize": False}, {"arena": True}], ids=str)
@pytest.mark.parametrize(("body", "expected"), PROGRAMS.values(), ids=PROGRAMS)
def test_values(body, expected, options):
    agreement = check_in_interpreter(program(body), np.float32(GIVEN), 0.5, 1, **options)
    assert agreement.after.results[0].tolist() == expected


def test_an_update_is_made_in_the_global():
    after = check_in_interpreter(program(UPDATE + STORE, "return")).after
    assert (after.allocated, after.copied) == (0, 0)


def test_a_trap_leaves_no_half_of_an_update():
    body = f"""{LOAD}%half = tensor.insert %x into %r[%i] : !t  %far = arith.muli %i, %i : index
      %new = tensor.insert %x into %half[%far] : !t {STORE}"""
    check_in_interpreter(program(body, "return"), np.float32(GIVEN), 0.5, 3, traps=True)


def test_a_subgraph_runs_in_the_order_of_its_tokens():
    text = f"""{HEAD}ml_program.subgraph @f(%a: !t) -> (!t, !t) {{
      %new, %done = ml_program.global_load_graph @g ordering(%stored -> !ml_program.token) : !t
      %stored = ml_program.global_store_graph @g = %a ordering(%loaded -> !ml_program.token) : !t
      %old, %loaded = ml_program.global_load_graph @g ordering(() -> !ml_program.token) : !t
      ml_program.output %old, %new : !t, !t
    }}"""
    bufferized = tenbuf.bufferize(text)
    assert "ml_program" not in str(bufferized)
    assert [each.tolist() for each in tenbuf.run(bufferized, "f", GIVEN)] == [FIRST, GIVEN]


def test_a_function_of_the_dialect():
    text = f"""{HEAD}ml_program.func @f(%x: f32, %i: index) -> !t {{
      {UPDATE}{STORE} ml_program.return %new : !t
    }}"""
    assert check_in_interpreter(text, 0.5, 1).after.results[0].tolist() == UPDATED


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("ml_program.global_store @fixed = %a : !t", "immutable"),
        ("%r = ml_program.global_load_const @g : !t", "mutable"),
        ("%r = ml_program.global_load @none : !t", "@none"),
        ("%r = ml_program.global_load @count : !t", "type mismatch"),
    ],
)
def test_a_wrong_access_is_refused(body, cause):
    with pytest.raises(tenbuf.TenbufError, match=cause):
        parse(program(body, "return"))


@pytest.mark.parametrize("options", [{}, {"donate": True}, {"deallocate": False}], ids=str)
def test_a_global_of_dynamic_shape_grows(options):
    text = """!t = tensor<?xf32>
    ml_program.global private mutable @seen(dense<1.0> : tensor<1xf32>) : !t
    func.func private @append(%new: !t) -> !t {
      %old = ml_program.global_load @seen : !t
      %all = tensor.concat dim(0) %old, %new : (!t, !t) -> !t
      ml_program.global_store @seen = %all : !t
      return %old : !t
    }
    func.func @f(%a: !t) -> (!t, !t, !t) {
      %first = call @append(%a) : (!t) -> !t
      %second = call @append(%first) : (!t) -> !t
      %third = ml_program.global_load @seen : !t
      ml_program.global_store @seen = %third : !t
      ml_program.global_store @seen = %a : !t
      return %first, %second, %third : !t, !t, !t
    }"""
    results = check_in_interpreter(text, [2, 3], **options).after.results
    assert [each.tolist() for each in results] == [[1], [1, 2, 3], [1, 2, 3, 1]]


def test_a_public_global_of_dynamic_shape_is_refused():
    with pytest.raises(tenbuf.TenbufError, match="static shape"):
        tenbuf.bufferize("ml_program.global public mutable @g : tensor<?xf32>")
