"""Values that may each be any of many buffers keep their contents, and cost no needless copy."""

import numpy as np
import pytest
from support.checking import check_in_interpreter

import tenbuf
from tenbuf.analysis.size_formulas import SizeFormulas
from tenbuf.ir.indices import unknown

ROW = "tensor<4xi32>"
COUNT = 70  # more than a value's aliases or roots are listed for
SWAPS = {
    "loop": "%x{n}, %y{n} = scf.for %i = %c0 to %k step %c1 iter_args(%p = %x{m}, %q = %y{m}) -> (!t, !t) "
    "{{ scf.yield %q, %p : !t, !t }}",
    "branch": "%x{n}, %y{n} = scf.if %c -> (!t, !t) {{ scf.yield %y{m}, %x{m} : !t, !t }} "
    "else {{ scf.yield %x{m}, %y{m} : !t, !t }}",
}


def add(result, left, right, out="%e"):
    return f"{result} = linalg.add ins({left}, {right} : !t, !t) outs({out} : !t) -> !t"


def function(parameters, lines, results, name="@f"):
    types, body = ", ".join(["!t"] * len(results)), "\n".join(lines)
    return f"""func.func {name}({", ".join(parameters)}, %k: index, %c: i1) -> ({types}) {{
      %e = tensor.empty() : !t
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {body}
      return {", ".join(results)} : {types}
    }}
    """


def run(text, arguments, trips):
    rows = np.arange(4 * arguments, dtype="i").reshape(-1, 4) + 1
    return check_in_interpreter(f"!t = {ROW}\n{text}", *rows, trips, trips % 2, function="f").after


@pytest.mark.parametrize("trips", [0, 1])
@pytest.mark.parametrize("swap", SWAPS)
@pytest.mark.parametrize("second", ["%x0", "%other"])
def test_a_write_after_a_chain_of_swaps_spares_the_other_value(swap, second, trips):
    lines = [add("%x0", "%a", "%a"), add("%other", "%x0", "%a"), f"%y0 = tensor.cast {second} : !t to !t"]
    lines += [SWAPS[swap].format(n=n + 1, m=n) for n in range(COUNT)]
    lines += [add("%w", f"%x{COUNT}", "%a", f"%x{COUNT}"), add("%r", "%w", f"%y{COUNT}")]
    assert run(function(["%a: !t"], lines, ["%r"]), 1, trips).copied == 0


@pytest.mark.parametrize("trips", [0, 1, 2])
def test_a_chain_of_swaps_whose_results_stay_live_is_cut_by_few_copies(trips):
    lines = [add("%x0", "%a", "%a"), add("%y0", "%x0", "%a"), add("%s0", "%a", "%a")]
    lines += [SWAPS["loop"].format(n=n + 1, m=n) for n in range(COUNT)]
    lines += [add(f"%s{n + 1}", f"%s{n}", f"%{'xy'[n % 2]}{n + 1}", f"%x{n + 1}") for n in range(COUNT)]
    assert run(function(["%a: !t"], lines, [f"%s{COUNT}"]), 1, trips).copied <= 4 * 16


def test_read_only_slots_alias_only_what_they_are_given():
    lines = [add("%x", "%a", "%a"), add("%y", "%x", "%a")]
    lines.append(
        "%r:2 = scf.for %i = %c0 to %k step %c1 iter_args(%p = %x, %q = %a) -> (!t, !t) "
        "{ scf.yield %y, %b : !t, !t }"
    )
    lines.append("%v = tensor.extract %r#1[%c0] : !t\n%w = tensor.insert %v into %r#0[%c1] : !t")
    assert run(function(["%a: !t", "%b: !t"], lines, ["%w"]), 2, 1).copied == 0


@pytest.mark.parametrize("taken", [0, 20, COUNT - 1])
def test_a_caller_learns_of_a_write_to_any_of_many_arguments(taken):
    names = [f"%a{n}" for n in range(COUNT)]
    lines = ["%t0 = tensor.cast %a0 : !t to !t"]
    for n in range(1, COUNT):
        lines.append(f"%n{n} = arith.constant {n} : index\n%is{n} = arith.cmpi eq, %k, %n{n} : index")
        lines.append(f"%t{n} = arith.select %is{n}, %a{n}, %t{n - 1} : !t")
    lines.append(f"%v = arith.constant 9 : i32\n%w = tensor.insert %v into %t{COUNT - 1}[%c0] : !t")
    callee = function([f"{name}: !t" for name in names], lines, ["%w"], "private @g")
    lines = [add(name, before, "%a") for name, before in zip(names, ["%a", *names], strict=False)]
    lines.append(f"%w = call @g({', '.join(names)}, %k, %c) : ({'!t, ' * COUNT}index, i1) -> !t")
    run(callee + function(["%a: !t"], [*lines, add("%r", "%w", names[taken])], ["%r"]), 1, taken)


def wide_loop(inits, body, yielded):
    types = ", ".join(["!t"] * len(inits))
    carried = ", ".join(f"%x{n} = {init}" for n, init in enumerate(inits))
    head = f"%r:{len(inits)} = scf.for %i = %c0 to %k step %c1 iter_args({carried}) -> ({types}) {{"
    return [head, *body, f"scf.yield {', '.join(yielded)} : {types} }}"]


def own_buffers(count):
    return [add(f"%p{n}", f"%p{n - 1}" if n else "%a", "%a") for n in range(count)]


def sorting_network(count):
    body = [f"%y{n} = arith.select %c, %x{n}, %x{n ^ 1} : !t" for n in range(count)]
    loop = wide_loop([f"%p{n}" for n in range(count)], body, [f"%y{(n + 1) % count}" for n in range(count)])
    return function(["%a: !t"], own_buffers(count) + loop, [f"%r#{n}" for n in range(count)])


def skipped_updates(count):
    body = [add(f"%n{n}", f"%x{n}", "%a") for n in range(count)]
    body += [f"%y{n} = arith.select %c, %n{n}, %x{n} : !t" for n in range(count)]
    loop = wide_loop([f"%p{n}" for n in range(count)], body, [f"%y{n}" for n in range(count)])
    return function(["%a: !t"], own_buffers(count) + loop, [f"%r#{n}" for n in range(count)])


def switch_among_buffers(count):
    cases = [f"case {n} {{ scf.yield %p{n} : !t }}" for n in range(count)]
    switch = ["%r = scf.index_switch %k -> !t", *cases, "default { scf.yield %a : !t }"]
    return function(["%a: !t"], [*own_buffers(count), *switch, add("%s", "%r", "%a")], ["%s"])


@pytest.mark.parametrize("make", [sorting_network, skipped_updates, switch_among_buffers])
def test_the_ops_that_find_owners_grow_linearly(make):
    for trips in (0, 1, 2, 3):
        assert run(make(20), 1, trips).copied == 0
    small, large = (str(tenbuf.bufferize(f"!t = {ROW}\n{make(count)}")).count("\n") for count in (20, 40))
    assert large <= 2.1 * small


def test_explain_follows_no_formula_through_addresses():
    text = str(tenbuf.bufferize(f"!t = {ROW}\n{skipped_updates(2)}"))
    comparisons = [op for op in tenbuf.parse(text).op.walk() if op.name == "arith.cmpi"]
    assert comparisons and all(SizeFormulas().form(op.result) == unknown(op.result) for op in comparisons)


def test_a_private_function_that_rotates_many_arguments_returns_buffers_of_its_own():
    names, results = [f"%p{n}" for n in range(COUNT)], [f"%r#{n}" for n in range(COUNT)]
    loop = wide_loop(names, [], [f"%x{(n + 1) % COUNT}" for n in range(COUNT)])
    callee = function([f"{name}: !t" for name in names], loop, results, "private @g")
    types = ", ".join(["!t"] * COUNT)
    call = f"%r:{COUNT} = call @g({', '.join(names)}, %k, %c) : ({types}, index, i1) -> ({types})"
    text = callee + function(["%a: !t"], [*own_buffers(COUNT), call], results)
    run(text, 1, 3)
    assert "arith.cmpi" not in str(tenbuf.bufferize(f"!t = {ROW}\n{text}"))


def test_a_clone_names_the_first_of_many_arguments():
    lines = [add("%t0", "%a0", "%a0")]
    lines += [f"%t{n} = arith.select %c, %a{n}, %t{n - 1} : !t" for n in range(1, COUNT)]
    text = function([f"%a{n}: !t" for n in range(COUNT)], lines, [f"%t{COUNT - 1}"])
    assert "%a1" in tenbuf.explain(f"!t = {ROW}\n{text}").text()
