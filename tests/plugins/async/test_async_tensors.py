"""Tensors that tasks capture, yield and await. The interpreter runs each task as late as it may."""

import numpy as np
import pytest
from support.checking import check_in_interpreter
from support.llvm import LLVM_BIN, call
from support.mlir import mlir_opt, needs_mlir

import tenbuf

HEAD = """!t = tensor<?xf32>
!v = !async.value<!t>
async.func private @negated(%a: !t) -> (!async.token, !v) {
  %n = linalg.negf ins(%a : !t) outs(%a : !t) -> !t
  async.return %n : !t
}
func.func private @finish(%f: !v) -> !t { %t = async.await %f : !v  return %t : !t }
"""


def task(name, inputs, body):
    return f"%token_{name}, %{name} = async.execute {inputs} -> !v {{ {body} async.yield %out : !t }}\n"


def add(first, second, result="%out"):
    return f"{result} = linalg.add ins({first}, {second} : !t, !t) outs({first} : !t) -> !t\n"


TWICE = task("f", "", add("%a", "%a"))
AWAIT = "%r = async.await %f : !v\n"
LOOP = "%c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index  %c2 = arith.constant 2 : index\n"
FOR = "scf.for %i = %c0 to %c2 step %c1"
# Each gives so many times its argument.
PROGRAMS = {
    "yield": (TWICE + AWAIT, 2),
    "captured is yielded": (f"%t, %f = async.execute -> !v {{ async.yield %a : !t }} {AWAIT}", 1),
    "captured is written": (
        f"{add('%a', '%a', '%b')}{task('f', '', add('%b', '%a'))}{add('%b', '%b', '%c')}"
        f"%d = async.await %f : !v {add('%c', '%d', '%r')}",
        7,
    ),
    "yielded twice": (
        f"""%t, %f:2 = async.execute -> (!v, !v) {{
          {add("%a", "%a")} async.yield %out, %out : !t, !t
        }}
        %x = async.await %f#0 : !v  %y = async.await %f#1 : !v
        {add("%x", "%a", "%z")}{add("%z", "%y", "%r")}""",
        5,
    ),
    "chain": (f"{TWICE}{task('g', '(%f as %x: !v)', add('%x', '%a'))}%r = async.await %g : !v", 3),
    "awaited twice": (
        f"{TWICE}%x = async.await %f : !v {add('%x', '%a', '%z')}"
        f"%y = async.await %f : !v {add('%z', '%y', '%r')}",
        5,
    ),
    "two tasks": (
        f"""{TWICE}{task("g", "(%f as %x: !v)", add("%x", "%a"))}
        {task("h", "(%f as %x: !v)", add("%x", "%x"))}
        %y = async.await %h : !v  %z = async.await %g : !v {add("%y", "%z", "%r")}""",
        7,
    ),
    "never awaited": (f"{TWICE}async.await %token_f : !async.token {add('%a', '%a', '%r')}", 2),
    "awaited in a loop": (
        f"{TWICE}{LOOP}%r = {FOR} iter_args(%s = %a) -> !t {{ "
        f"%x = async.await %f : !v {add('%x', '%s')} scf.yield %out : !t }}",
        5,
    ),
    "carried": (
        f"""{TWICE}{LOOP}%last = {FOR} iter_args(%p = %f) -> !v {{
          {task("g", "(%p as %x: !v)", add("%x", "%x"))} scf.yield %g : !v
        }}
        %r = async.await %last : !v""",
        8,
    ),
    "group": (
        f"""{TWICE}{LOOP}%group = async.create_group %c1 : !async.group
        %n = async.add_to_group %f, %group : !v  async.await_all %group {AWAIT}""",
        2,
    ),
    "passed to a function": (
        f"{TWICE}%x = call @finish(%f) : (!v) -> !t %y = async.await %f : !v {add('%x', '%y', '%r')}",
        4,
    ),
    "coroutine": (
        f"""{add("%a", "%a", "%b")}%t, %f = async.call @negated(%b) : (!t) -> (!async.token, !v)
        {add("%b", "%b", "%c")}%d = async.await %f : !v {add("%c", "%d", "%r")}""",
        2,
    ),
}


def program(body):
    return f"{HEAD}func.func @f(%a: !t) -> !t {{\n{body}\nreturn %r : !t }}"


@pytest.mark.parametrize("options", [{}, {"donate": True}, {"optimize": False}], ids=str)
@pytest.mark.parametrize(("body", "factor"), PROGRAMS.values(), ids=PROGRAMS)
def test_values(body, factor, options):
    (result,) = check_in_interpreter(program(body), np.float32([1, 2, 3]), **options).after.results
    assert result.tolist() == [factor, 2 * factor, 3 * factor]


@pytest.mark.parametrize("name", ["yield", "chain"])
def test_a_buffer_goes_from_task_to_task(name):
    after = check_in_interpreter(program(PROGRAMS[name][0]), np.float32([1, 2, 3])).after
    assert (after.allocated, after.copied) == (12, 0)


def test_a_task_that_nobody_awaits_keeps_its_inputs():
    """The wait that frees its result is in another task, so it says nothing of when the first is done."""
    body = add("%a", "%a", "%b") + task("f", "", add("%b", "%b")) + add("%a", "%a", "%r")
    bufferized = tenbuf.bufferize(program(body))
    assert tenbuf.execute(bufferized, "f", [1, 2], allow_leaks=True).results[0].tolist() == [2, 4]


def test_a_future_with_no_known_end_is_refused():
    body = f"{TWICE}{LOOP}{FOR} {{ {task('g', '(%f as %x: !v)', add('%x', '%a'))} }} {AWAIT}"
    with pytest.raises(tenbuf.TenbufError, match="cannot tell when"):
        tenbuf.bufferize(program(body))
    assert "!async.value<tensor" in str(tenbuf.bufferize(program(body), allow_unknown_ops=True))


@needs_mlir
@pytest.mark.parametrize("name", [name for name in PROGRAMS if name not in ("carried", "group")])
def test_native_code_gives_the_same(name):
    """MLIR lowers no async value that a loop carries, or that is added to a group."""
    body, factor = PROGRAMS[name]
    main = """func.func @main() -> f32 {
      %c2 = arith.constant 2 : index  %x = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
      %a = tensor.cast %x : tensor<3xf32> to !t
      %r = call @f(%a) : (!t) -> !t
      %last = tensor.extract %r[%c2] : !t
      return %last : f32
    }"""
    passes = """async-func-to-async-runtime async-to-async-runtime async-runtime-ref-counting
        convert-async-to-llvm convert-linalg-to-loops convert-scf-to-cf convert-to-llvm
        reconcile-unrealized-casts"""
    lowered = mlir_opt(str(tenbuf.bufferize(program(body) + main)), *[f"--{each}" for each in passes.split()])
    libraries = [
        f"-shared-libs={LLVM_BIN}/../lib/libmlir_{each}.so" for each in ("async_runtime", "c_runner_utils")
    ]
    assert float(call(LLVM_BIN / "mlir-runner", "-O0", *libraries, text=lowered)) == 3 * factor
