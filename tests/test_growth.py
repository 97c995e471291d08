"""No input takes superlinear work. The generator's moves are repeated, alone and in pairs, and steps counted.

`TENBUF_PROGRAMS=10000 pytest -n 2 tests/test_growth.py` is the long mode. It gives each job every move alone,
and a seeded pair for every 25 programs.
"""

import os
import random
import re
import runpy
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from support.checking import CONTEXT
from support.growth import superlinear
from support.programs import MOVES, repeated_moves

import tenbuf
from tenbuf.api import Phase, Run
from tenbuf.bufferization.options import Options
from tenbuf.bufferization.pipeline import decide, run_steps
from tenbuf.ir import nodes
from tenbuf.testing import assert_keeps_values

pytestmark = pytest.mark.skipif(not nodes.__file__.endswith(".py"), reason="compiled code takes no steps")

PROGRAMS = int(os.environ.get("TENBUF_PROGRAMS", "0"))
SHAPE = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "shapes.py"))["program"]
PIPELINE = (
    "eliminate-empty-tensors,"
    "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops},"
    "canonicalize,cse,buffer-hoisting,buffer-loop-hoisting,buffer-deallocation-pipeline,"
    "optimize-allocation-liveness"
)
JOBS = {
    "bufferize": lambda text: str(tenbuf.bufferize(text, context=CONTEXT)),
    "arena": partial(tenbuf.bufferize, context=CONTEXT, arena=True),
    "opt": lambda text: tenbuf.optimize(text, PIPELINE, CONTEXT),
    "explain": lambda text: tenbuf.explain(text, context=CONTEXT).text(),
    "workspace": partial(tenbuf.bufferize, context=CONTEXT, workspace=True),
    "stack-limit": partial(tenbuf.bufferize, context=CONTEXT, stack_limit=4096),
    "memory-budget": partial(tenbuf.bufferize, context=CONTEXT, memory_budget="least"),
}
QUICK = ("bufferize", "arena", "opt")  # The others run only in the long mode.
REFUSALS = {"workspace": "workspace|no buffer from the caller", "opt": "under the given constraints"}
BY_NAME = {move.name: move for move in MOVES}
# Each of these once was superlinear.
KNOWN = [
    ("bufferize", "if_with_two_sizes+unranked_copy_in_loop", 2),
    ("opt", "dealloc_tensor+materialize_in_any_value", 4),
]
# Work under one of these limits grows until it reaches the limit, which may take 30,000 lines. With lower
# ones it levels off early, and only work that has no limit is left.
LOW_LIMITS = {
    "tenbuf.analysis.symbolic_bounds.MAX_ATOMS": 24,
    "tenbuf.bufferization.joins.MAX_ALIASES": 8,
    "tenbuf.bufferization.later_reads.MAX_USES_VISITED": 25,
    "tenbuf.bufferization.state.CHECKS_PER_TENSOR": 16,
    "tenbuf.explanation.peaks.WORK_PER_STEP": 16,
    "tenbuf.explanation.trials.TRIAL_BUDGET": 0,
    "tenbuf_bufferization.transforms.forwarding.MAX_OPS_CHECKED": 16,
    "tenbuf_memory.scheduling.orders.MAX_HOISTED": 8,
    "tenbuf_memory.arena.frames.AFFORDABLE_INTERFERENCES": 10_000,
    "tenbuf_memory.arena.hosts.MAX_TRIED": 16,
    "tenbuf_memory.arena.slots.MAX_COMPARISONS": 0,
}


@pytest.fixture
def low_limits(monkeypatch):
    for name, limit in LOW_LIMITS.items():
        monkeypatch.setattr(name, limit)


def cases():
    """Each is a job, some moves and a seed. An even seed gives a chain of the moves, and an odd one a web."""
    pairs = random.Random(0).sample(["+".join(pair) for pair in combinations(BY_NAME, 2)], 8000)
    if PROGRAMS < 1000:
        return KNOWN + [(job, pairs[at], at) for at, job in enumerate(QUICK)]
    alone = [(name, seed) for name in BY_NAME for seed in (0, 1)]
    paired = [(pair, seed) for seed, pair in enumerate(pairs[: PROGRAMS // 25])]
    return KNOWN + [(job, moves, seed) for moves, seed in alone + paired for job in JOBS]


@pytest.mark.parametrize(("job", "moves", "seed"), cases())
def test_repeated_moves(job, moves, seed, request):
    if (job, moves, seed) not in KNOWN:
        request.getfixturevalue("low_limits")
    make = partial(repeated_moves, [BY_NAME[name] for name in moves.split("+")], seed=seed)
    try:
        assert not superlinear(make, JOBS[job])
    except tenbuf.BufferizeError as error:
        if job not in REFUSALS or not re.search(REFUSALS[job], error.message):
            raise
        pytest.skip("this calling convention refuses the program")


@pytest.mark.parametrize(
    "name", ["swapping-loops", "counted-rotation", "rotating-arguments", "chosen-arguments"]
)
def test_values_that_may_be_any_of_many_buffers(name):
    assert not superlinear(partial(SHAPE, name), JOBS["bufferize"], sizes=(100, 200, 400))


@pytest.mark.parametrize(
    ("job", "name"), [("explain", "rotating-arguments"), ("arena", "rotating-loop"), ("workspace", "blocks")]
)
def test_wide_ops(job, name):
    assert not superlinear(partial(SHAPE, name), JOBS[job], sizes=(20, 40, 80))


def memref_selects(count):
    row = "memref<16xf32>"
    lines = [f"func.func @main(%m0: {row}, %c: i1, %i: index) -> f32 {{"]
    for n in range(count):
        lines += [f"%a{n} = memref.alloc() : {row}", f"%m{n + 1} = arith.select %c, %a{n}, %m{n} : {row}"]
    return "\n".join([*lines, f"%r = memref.load %m{count}[%i] : {row}", "return %r : f32", "}"])


def test_a_workspace_for_buffers_that_are_never_freed():
    assert not superlinear(memref_selects, JOBS["workspace"], sizes=(25, 50, 100))


def test_a_call_that_permutes_values_which_are_each_returned_twice():
    def program(count):
        row, numbers = "memref<4xf32>", range(count)
        types = ", ".join([row] * count)
        given, results = ", ".join(f"%a{n}" for n in numbers), ", ".join(f"%r#{n}" for n in numbers)
        return "\n".join([
            f"func.func private @f({given.replace(',', f': {row},')}: {row}) -> ({types}) {{",
            f"return {', '.join(f'%a{n}' for n in reversed(numbers))} : {types} }}",
            f"func.func @main() -> ({types}, {types}) {{",
            *[f"%a{n} = memref.alloc() : {row}" for n in numbers],
            f"%r:{count} = call @f({given}) : ({types}) -> ({types})",
            f"return {results}, {results} : {types}, {types} }}",
        ])  # fmt: skip

    def job(text):
        tenbuf.bufferize(text, context=CONTEXT, arena=True, free_input_allocations=True)

    assert not superlinear(program, job, sizes=(65, 130, 260))


WIDE_BODIES = {
    "destinations": "%r{n} = arith.negf %a{n} : {row}",
    "aliases": "%n{n} = arith.negf %a{n} : {row}\n%r{n} = arith.select %c, %n{n}, %a{n} : {row}",
}


@pytest.mark.parametrize("body", WIDE_BODIES)
def test_wide_private_functions(body):
    """@main passes slices to @g, which passes them on to @f, and each gives a result."""

    def program(count):
        row = "tensor<4xf32>"

        def each(form, between=", "):
            return between.join(form.format(n=n, row=row) for n in range(count))

        types = each("{row}")
        signature = f"({each('%a{n}: {row}')}, %c: i1) -> ({types}) {{"
        call = f"({each('%a{n}')}, %c) : ({types}, i1) -> ({types})\nreturn {each('%r#{n}')} : {types} }}"
        return "\n".join([
            f"func.func private @f{signature}",
            each(WIDE_BODIES[body], "\n"),
            f"return {each('%r{n}')} : {types} }}",
            f"func.func private @g{signature} %r:{count} = call @f{call}",
            f"func.func @main(%t: tensor<8xf32>, %c: i1) -> ({types}) {{",
            each("%a{n} = tensor.extract_slice %t[0] [4] [2] : tensor<8xf32> to {row}", "\n"),
            f"%r:{count} = call @g{call}",
        ])  # fmt: skip

    def analyze(text):
        decide(Run(tenbuf.parse(text, context=CONTEXT), Options()))

    assert not superlinear(program, analyze, sizes=(65, 130))


def test_a_chain_gets_past_choices_that_add_nothing():
    assert repeated_moves([BY_NAME["cast_shape"]], 50, seed=0).count("\n") >= 50


def schedule(text):
    """Run the steps up to the scheduler."""
    run_steps(Run(tenbuf.parse(text, context=CONTEXT), Options()), lambda step: step.phase <= Phase.PLACE)


def late_reads(count):
    row = "tensor<16xf32>"
    lines = [f"func.func @main(%t: {row}, %i0: index, %s0: f32) -> ({row}, f32) {{"]
    lines += [f"%u = tensor.insert %s0 into %t[%i0] : {row}"]
    for n in range(count):
        lines += [
            f"%i{n + 1} = arith.muli %i{n}, %i0 : index",
            f"%x{n} = tensor.extract %t[%i{n + 1}] : {row}",
        ]
        lines += [f"%s{n + 1} = arith.addf %s{n}, %x{n} : f32"]
    return "\n".join([*lines, f"return %u, %s{count} : {row}, f32", "}"])


def test_many_ops_that_move_to_one_spot():
    assert not superlinear(late_reads, schedule, sizes=(50, 150))


def reads_behind_a_wide_call(count):
    """Each read frees a tensor, and may move up only as far as the call."""
    row, wider = "tensor<16xf32>", "tensor<32xf32>"
    arguments = ", ".join(f"%a{n}: {row}" for n in range(count))
    lines = [f"func.func private @g({arguments}) -> {wider} {{", f"%e = tensor.empty() : {wider}"]
    lines += [
        f"return %e : {wider}",
        "}",
        f"func.func @main(%t0: {row}, %i: index, %s0: f32) -> ({wider}, f32) {{",
    ]
    lines += [f"%t{n + 1} = linalg.exp ins(%t{n} : {row}) outs(%t0 : {row}) -> {row}" for n in range(count)]
    lines += [
        f"%y = tensor.extract %t{count}[%i] : {row}",
        "%ok = arith.cmpf oeq, %y, %s0 : f32",
        'cf.assert %ok, ""',
    ]
    lines += [
        f"%r = func.call @g({', '.join([f'%t{count}'] * count)}) : ({', '.join([row] * count)}) -> {wider}"
    ]
    for n in range(count):
        lines += [f"%x{n} = tensor.extract %t{n}[%i] : {row}", f"%s{n + 1} = arith.addf %s{n}, %x{n} : f32"]
    return "\n".join([*lines, f"return %r, %s{count} : {wider}, f32", "}"])


def test_many_ops_that_move_ahead_of_a_wide_one():
    assert not superlinear(reads_behind_a_wide_call, schedule, sizes=(70, 140))


def test_many_ops_that_try_to_hoist_a_wide_one():
    """The call would free `%t0`, which is live all along, but its result is larger."""
    row, square, wider = "tensor<16xf32>", "tensor<16x16xf32>", "tensor<64xf32>"

    def make(count):
        types = ", ".join([row] * (count + 1))
        return "\n".join([
            f"func.func private @g({', '.join(f'%a{n}: {row}' for n in range(count + 1))}) -> {wider} {{",
            f"%e = tensor.empty() : {wider}",
            f"return %e : {wider} }}",
            f"func.func @main(%a: {row}, %b: {row}, %m: {square}) -> ({row}, {wider}) {{",
            f"%t0 = linalg.exp ins(%b : {row}) outs(%b : {row}) -> {row}",
            *[f"%t{n + 1} = linalg.matvec ins(%m, %t{n} : {square}, {row}) outs(%a : {row}) -> {row}"
              for n in range(count)],
            f"%w = func.call @g(%t0{', %a' * count}) : ({types}) -> {wider}",
            f"return %t{count}, %w : {row}, {wider} }}",
        ])  # fmt: skip

    assert not superlinear(make, schedule, sizes=(70, 140))


def live_values(count, written):
    """Each write leaves a slice of its old tensor live, until a branch reads them all."""
    row, part = "tensor<16xf32>", "tensor<4xf32>"
    lines = [f"func.func @main(%t0: {row}, %i: index, %c: i1, %s0: f32) -> ({row}, f32) {{"]
    lines += ["%c0 = arith.constant 0 : index", "%c1 = arith.constant 1 : index"]
    for n in range(count):
        lines += [f"%v{n} = tensor.extract_slice %t{n}[0] [4] [1] : {row} to {part}"]
        lines += [f"%t{n + 1} = tensor.insert %s0 into %t{n}[{written}] : {row}"]
    lines += ["%r = scf.if %c -> f32 {"]
    for n in range(count):
        lines += [f"%x{n} = tensor.extract %v{n}[%c1] : {part}", f"%s{n + 1} = arith.addf %s{n}, %x{n} : f32"]
    lines += [f"scf.yield %s{count} : f32", "} else {", "scf.yield %s0 : f32", "}"]
    return "\n".join([*lines, f"return %t{count}, %r : {row}, f32", "}"])


@pytest.mark.parametrize("written", ["%c0", "%i"], ids=["none is hit", "each is copied out"])
def test_writes_beside_many_live_values(written, monkeypatch):
    monkeypatch.setattr("tenbuf.bufferization.state.CHECKS_PER_TENSOR", 2 if written == "%c0" else 128)
    make = partial(live_values, written=written)
    job = partial(tenbuf.bufferize, context=CONTEXT, donate=True, optimize=False)
    assert not superlinear(make, job, sizes=(25, 50))
    assert_keeps_values(make(25), "main", np.arange(16, dtype=np.float32), 1, True, 0.5, donate=True)


def test_many_functions_that_return_a_part_of_their_workspace():
    row = "memref<4xf32>"

    def make(count):
        return "\n".join([
            f"func.func private @f{n}() -> {row} {{ %m = memref.alloc() : {row}\n return %m : {row} }}\n"
            f"func.func @g{n}(%out: {row}) {{ %m = call @f{n}() : () -> {row}\n"
            f"memref.copy %m, %out : {row} to {row}\n return }}" for n in range(count)
        ])  # fmt: skip

    assert not superlinear(make, JOBS["workspace"], sizes=(6, 12))


def test_a_workspace_for_many_loops_that_allocate_and_whose_results_stay_live(monkeypatch):
    for name in ("slots.MAX_COMPARISONS", "frames.AFFORDABLE_INTERFERENCES", "frames.MAX_INTERFERENCES"):
        monkeypatch.setattr(f"tenbuf_memory.arena.{name}", 0)
    cell = "memref<f32>"

    def make(count):
        lines = [f"func.func @main(%m0: {cell}, %n: index, %s0: f32) -> f32 {{"]
        lines += ["%c0 = arith.constant 0 : index", "%c1 = arith.constant 1 : index"]
        for n in range(count):
            lines += [
                f"%m{n + 1} = scf.for %i = %c0 to %n step %c1 iter_args(%old = %m{n}) -> {cell} {{",
                f"%new = memref.alloc() : {cell}",
                f"memref.store %s0, %new[] : {cell}",
                f"%x = memref.load %old[] : {cell}",
                "%y = arith.addf %x, %s0 : f32",
                f"memref.store %y, %new[] : {cell}",
                f"scf.yield %new : {cell} }}",
            ]
        for n in range(count):
            lines += [f"%x{n} = memref.load %m{n + 1}[] : {cell}"]
            lines += [f"%s{n + 1} = arith.addf %s{n}, %x{n} : f32"]
        return "\n".join([*lines, f"return %s{count} : f32 }}"])

    assert not superlinear(make, JOBS["workspace"], sizes=(12, 24))
    for trips in (0, 3):
        assert_keeps_values(make(12), "main", np.array(2, np.float32), trips, 1.0, workspace=True)


def test_many_results_beside_a_long_chain_of_temporaries():
    row, wider = "tensor<4xf32>", "tensor<8xf32>"

    def make(count):
        lines = [f"func.func @f(%i: index, %j: index, %s0: f32) -> ({', '.join([row] * count)}) {{"]
        for n in range(count):
            lines += [f"%e{n} = tensor.splat %s{n} : {wider}"]
            lines += [f"%t{n} = tensor.insert %s0 into %e{n}[%j] : {wider}"]
            lines += [f"%s{n + 1} = tensor.extract %t{n}[%i] : {wider}"]
        lines += [f"%r{n} = tensor.splat %s{count} : {row}" for n in range(count)]
        results = ", ".join(f"%r{n}" for n in range(count))
        return "\n".join([*lines, f"return {results} : {', '.join([row] * count)} }}"])

    assert not superlinear(make, JOBS["bufferize"], sizes=(20, 40))


def test_a_value_that_is_materialized_many_times(low_limits):
    row, memref = "tensor<4xf32>", "memref<4xf32>"

    def make(count):
        return "\n".join([
            f"func.func @f(%m: {memref}, %a: {row}, %i: index, %s: f32) {{",
            f"%v = tensor.insert %s into %a[%i] : {row}",
            *[f"bufferization.materialize_in_destination %v in writable %m : ({row}, {memref}) -> ()"]
            * count,
            "return }",
        ])  # fmt: skip

    assert not superlinear(make, JOBS["bufferize"], sizes=(20, 40))


@pytest.mark.parametrize("live", ["arguments", "views"])
def test_many_exits_that_each_free_one_buffer(live):
    """At each exit, many borrowed values die, or the buffer has had many views."""
    row = "memref<4xf32>"

    def make(count):
        names = [f"%m{n}: {row}" for n in range(count) if live == "arguments"]
        lines = [f"func.func @f({', '.join(['%c: i1', *names])}) {{", f"%a = memref.alloc() : {row}"]
        for n in range(count):
            lines += [f"%m{n} = memref.cast %a : {row} to {row}"] * (live == "views")
            lines += [f"cf.cond_br %c, ^n{n}, ^end", f"^n{n}:", f"memref.copy %m{n}, %a : {row} to {row}"]
        return "\n".join([*lines, "cf.br ^end", "^end:", "return", "}"])

    job = partial(tenbuf.optimize, pipeline="ownership-based-buffer-deallocation", context=CONTEXT)
    assert not superlinear(make, job, sizes=(50, 100, 200))


def test_quadratic_work_is_found():
    def compare_all(text):
        return [first == second for first in text.splitlines() for second in text.splitlines()]

    [steps] = superlinear(lambda lines: "line\n" * lines, compare_all, sizes=(50, 100, 200)).values()
    assert steps[-1] >= 200
