"""Ownership is passed on with few run-time flags and comparisons."""

import random
from itertools import product

import numpy as np
import pytest
from support.checking import check_in_interpreter, parse

import tenbuf

ROW = "tensor<4xi32>"
ROW_BYTES = 16


def add(result, left, right="%a"):
    return f"{result} = linalg.add ins({left}, {right} : {ROW}, {ROW}) outs(%e : {ROW}) -> {ROW}"


def function(*body):
    lines = "\n".join(body)
    return f"""func.func @f(%a: {ROW}, %c0: i1, %c1: i1, %c2: i1) -> {ROW} {{
      %e = tensor.empty() : {ROW}
      {lines}
    }}"""


def peak_on_all_paths(text):
    row = np.arange(1, 5, dtype="i")
    return max(check_in_interpreter(text, row, *path).after.peak for path in product((0, 1), repeat=3))


def selects(count, start="%a"):
    """Each link picks a new value or the link before it, and the last is `%t{count}`."""
    names = [start, *(f"%t{n + 1}" for n in range(count))]
    for n in range(count):
        choices = [f"%p{n}", names[n]][:: -1 if n % 2 else 1]
        yield add(f"%p{n}", names[n])
        yield f"{names[n + 1]} = arith.select %c{n % 3}, {', '.join(choices)} : {ROW}"


def test_a_chain_of_selects_compares_addresses_only_at_its_start():
    short, long = (function(*selects(count), f"return %t{count} : {ROW}") for count in (4, 10))
    assert peak_on_all_paths(long) <= 3 * ROW_BYTES
    assert len({str(tenbuf.bufferize(text)).count("aligned_pointer") for text in (short, long)}) == 1


def test_a_chain_of_selects_in_a_loop():
    text = function(
        "%lo = arith.constant 1 : index\n%hi = arith.constant 4 : index",
        f"%r = scf.for %i = %lo to %hi step %lo iter_args(%x = %a) -> {ROW} {{",
        *selects(6, "%x"),
        f"scf.yield %t6 : {ROW}\n}}\nreturn %r : {ROW}",
    )
    assert peak_on_all_paths(text) <= 4 * ROW_BYTES


@pytest.mark.parametrize("seed", range(2))
def test_selects_among_values_that_may_share_a_buffer(seed):
    choose, lines, names = random.Random(seed), list(selects(4)), ["%a", "%t3", "%p3", "%t4"]
    for n in range(8):
        first, second = choose.sample(names[-3:], 2)
        is_new = choose.random() < 0.4
        select = f"%v{n} = arith.select %c{choose.randrange(3)}, {first}, {second} : {ROW}"
        lines.append(add(f"%v{n}", first, second) if is_new else select)
        names.append(f"%v{n}")
    peak_on_all_paths(function(*lines, f"return %v7 : {ROW}"))


def test_a_loop_of_blocks_that_always_owns_its_buffer_needs_no_flag():
    text = function(
        "%true = arith.constant true\n%false = arith.constant false",
        f"cf.br ^head(%a, %true : {ROW}, i1)\n^head(%x: {ROW}, %again: i1):",
        f"cf.cond_br %c0, ^new, ^join(%x : {ROW})\n^new:",
        "%y = tensor.generate {\n^bb0(%i: index):\n%zero = arith.constant 0 : index",
        f"%first = tensor.extract %x[%zero] : {ROW}\n%sum = arith.addi %first, %first : i32",
        f"tensor.yield %sum : i32\n}} : {ROW}\ncf.br ^join(%y : {ROW})\n^join(%z: {ROW}):",
        f"cf.cond_br %again, ^head(%z, %false : {ROW}, i1), ^end\n^end:\nreturn %z : {ROW}",
    )
    assert peak_on_all_paths(text) == 2 * ROW_BYTES
    assert "scf.if" not in str(tenbuf.bufferize(text))


def test_a_buffer_that_dies_on_an_edge_is_freed_on_that_edge_alone():
    text = function(
        add("%t", "%a"),
        add("%u", "%t"),
        "cf.cond_br %c0, ^first, ^end\n^first:\ncf.cond_br %c1, ^second, ^third\n^second:",
        add("%v", "%t", "%u"),
        f"return %v : {ROW}\n^third:\ncf.cond_br %c2, ^second, ^end\n^end:\nreturn %u : {ROW}",
    )
    assert peak_on_all_paths(text) == 2 * ROW_BYTES


def test_a_block_that_an_unknown_op_leads_to_does_not_free_its_argument():
    text = """func.func @f(%c: i1, %m: memref<f32>, %x: f32) {
      cf.cond_br %c, ^new, ^given
    ^new:
      %a = memref.alloc() : memref<f32>
      cf.br ^join(%a : memref<f32>)
    ^given:
      "other.jump"(%m)[^join] : (memref<f32>) -> ()
    ^join(%z: memref<f32>):
      memref.store %x, %z[] : memref<f32>
      return
    }"""
    assert "memref.dealloc" not in str(tenbuf.optimize(text, "ownership-based-buffer-deallocation"))


@pytest.mark.parametrize("targets", ["^frees, ^end", "^end, ^frees"])
def test_a_buffer_that_the_program_frees_on_one_path_is_freed_on_the_other(targets):
    text = f"""func.func @f(%c: i1) {{
      %a = memref.alloc() : memref<f32>
      cf.cond_br %c, {targets}
    ^frees:
      memref.dealloc %a : memref<f32>
      cf.br ^end
    ^end:
      return
    }}"""
    module = tenbuf.optimize(text, "ownership-based-buffer-deallocation")
    for condition in (0, 1):
        tenbuf.check(parse(text), "f", condition, against=module, strict=True)


def test_a_block_that_never_runs_may_jump_to_one_that_gains_a_flag():
    text = """func.func @f(%c: i1, %m: memref<f32>, %x: f32) {
      %a = memref.alloc() : memref<f32>
      cf.cond_br %c, ^join(%a : memref<f32>), ^join(%m : memref<f32>)
    ^dead:
      cf.br ^join(%m : memref<f32>)
    ^join(%z: memref<f32>):
      memref.store %x, %z[] : memref<f32>
      return
    }"""
    module = tenbuf.optimize(text, "ownership-based-buffer-deallocation")
    for condition in (0, 1):
        tenbuf.check(parse(text), "f", condition, np.float32(1), 2, against=module, strict=True)


def test_the_result_of_a_loop_that_swaps_two_buffers_is_returned_with_no_branch():
    square = "tensor<3x3xi32>"
    text = f"""func.func @f(%a: {square}, %n: index) -> {square} {{
      %e = tensor.empty() : {square}
      %one = arith.constant 1 : index
      %r = scf.for %i = %one to %n step %one iter_args(%x = %a) -> {square} {{
        %t = linalg.transpose ins(%x : {square}) outs(%e : {square}) permutation = [1, 0]
        %y = linalg.add ins(%t, %a : {square}, {square}) outs(%e : {square}) -> {square}
        scf.yield %y : {square}
      }}
      return %r : {square}
    }}"""
    for end in range(1, 5):
        assert check_in_interpreter(text, np.arange(9, dtype="i").reshape(3, 3), end).after.peak == 2 * 36
    assert "scf.if" not in str(tenbuf.bufferize(text))


CELL = "memref<i32>"
FREE = f"%s = arith.select %d, %a, %b : {CELL}\nmemref.dealloc %s : {CELL}"
# It reads %a unless that has been freed.
READ = f"""%gone = arith.andi %c, %d : i1\ncf.cond_br %gone, ^end, ^read
^read:\nmemref.copy %a, %m : {CELL} to {CELL}\ncf.br ^end\n^end:\nreturn"""
FREES_OF_A_CHOICE = {
    "in an arm": f"cf.cond_br %c, ^frees, ^join\n^frees:\n{FREE}\ncf.br ^join\n^join:\n{READ}",
    "ahead of a branch that passes a buffer": f"""cf.cond_br %c, ^frees, ^join(%m : {CELL})
      ^frees:\n{FREE}\ncf.cond_br %d, ^join(%m : {CELL}), ^join(%m : {CELL})
      ^join(%z: {CELL}):\nmemref.store %v, %z[] : {CELL}\n{READ}""",
    "in the second round of a loop": f"""%no = arith.constant false\n%yes = arith.constant true
      cf.br ^head(%no, %yes : i1, i1)\n^head(%now: i1, %again: i1):\ncf.cond_br %now, ^frees, ^latch
      ^frees:\n{FREE}\ncf.br ^latch
      ^latch:\ncf.cond_br %again, ^head(%c, %no : i1, i1), ^exit\n^exit:\n{READ}""",
    "in an scf.if": f"scf.if %c {{\n{FREE}\n}}\n{READ}",
    "in a region of blocks": f"""scf.execute_region {{
      cf.cond_br %c, ^frees, ^join\n^frees:\n{FREE}\ncf.br ^join\n^join:\nscf.yield\n}}\n{READ}""",
    "in an scf.for that may not run": f"""%zero = arith.constant 0 : i32\n%n = arith.extui %c : i1 to i32
      scf.for %i = %zero to %n step %v : i32 {{\n{FREE}\n}}\n{READ}""",
    "in an scf.while": f"""%no = arith.constant false
      scf.while (%go = %c) : (i1) -> () {{ scf.condition(%go) }}
      do {{\n{FREE}\nscf.yield %no : i1\n}}\n{READ}""",
}


@pytest.mark.parametrize("where", FREES_OF_A_CHOICE)
@pytest.mark.parametrize("is_named", [False, True])
def test_what_the_program_frees_on_one_path_is_freed_on_the_others(where, is_named):
    text = f"""func.func @f(%c: i1, %d: i1, %m: {CELL}) {{
      %a = memref.alloc() : {CELL}\n%b = memref.alloc() : {CELL}
      %v = arith.constant 7 : i32\nmemref.store %v, %a[] : {CELL}
      {FREES_OF_A_CHOICE[where]}
    }}"""
    if is_named:
        text = text.replace("dealloc %s", "dealloc %a").replace("andi %c, %d", "andi %c, %c")
    module = tenbuf.optimize(text, "ownership-based-buffer-deallocation")
    for path in product((0, 1), repeat=2):
        assert not tenbuf.check(parse(text), "f", *path, np.int32(1), against=module).after.leaks


CHOICES = {
    "selects": f"%s = arith.select %c, %a, %b : {CELL}\n%r = arith.select %d, %s, THIRD : {CELL}",
    "branch": f"""%s = scf.if %c -> {CELL} {{ scf.yield %a : {CELL} }} else {{ scf.yield THIRD : {CELL} }}
      memref.copy %a, %b : {CELL} to {CELL}
      memref.copy THIRD, %b : {CELL} to {CELL}
      %r = arith.select %d, %s, %b : {CELL}""",
    "rotation": f"""%r, %s, %t = scf.for %i = %one to %n step %one
        iter_args(%x = %a, %y = %b, %z = THIRD) -> ({CELL}, {CELL}, {CELL}) {{
        scf.yield %y, %z, %x : {CELL}, {CELL}, {CELL}
      }}""",
    "choice in a loop": f"""%r = scf.for %i = %one to %n step %one iter_args(%x = %a) -> {CELL} {{
        %s = arith.select %c, %x, %b : {CELL}
        %t = scf.if %d -> {CELL} {{ scf.yield %s : {CELL} }} else {{ scf.yield THIRD : {CELL} }}
        scf.yield %t : {CELL}
      }}""",
}


@pytest.mark.parametrize("third", ["%new", "%global"])
@pytest.mark.parametrize("choice", CHOICES)
def test_a_returned_choice_is_cloned_only_if_it_may_be_no_allocation(choice, third):
    cells = "\n".join(
        f"{name} = memref.alloc() : {CELL}\n%v{at} = arith.constant {at} : i32\n"
        f"memref.store %v{at}, {name}[] : {CELL}"
        for at, name in enumerate(["%a", "%b", "%new"])
    )
    text = f"""memref.global "private" constant @g : {CELL} = dense<7>
    func.func @f(%c: i1, %d: i1, %n: index) -> {CELL} {{
      %one = arith.constant 1 : index
      %global = memref.get_global @g : {CELL}
      {cells}
      {CHOICES[choice].replace("THIRD", third)}
      return %r : {CELL}
    }}"""
    module = tenbuf.optimize(text, "ownership-based-buffer-deallocation")
    assert (str(module).count("memref.alloc(") > 3) == (third == "%global")
    for path in product((0, 1), (0, 1), (1, 2, 3)):
        tenbuf.check(parse(text), "f", *path, against=module, strict=True)
